#include "helpers.hpp"

namespace {

using Kind = Finding::Kind;

TEST(Verifier, SaysWhatAChunkHoldsAndShould) {
  Program p("twice", Collective::Reduce, 3, {.in_place = true});
  for (const int q : {1, 1}) p.on(0).add(p.input(0), p.input(q));
  EXPECT_THAT(error_in(p),
              AllOf(HasSubstr("output[0] of rank 0 holds input[0] of ranks 0+1+1, but should hold "
                              "input[0] of ranks 0+1+2"),
                    HasSubstr("rank 0 block 0 step"), HasSubstr("verifier_test.cpp:9")));
}

TEST(Verifier, AnEmptyProgramIsWrongEvenInPlace) {
  for (const Collective collective :
       {Collective::AllGather, Collective::Broadcast, Collective::AllReduce, Collective::SendRecv,
        Collective::AllToAll, Collective::Gather, Collective::Scatter}) {
    EXPECT_THAT(error_in(Program("empty", collective, 2, {.in_place = true})),
                HasSubstr("no step writes it"));
  }
}

TEST(Verifier, ShowsTheCycleOfWaits) {
  Program p = by_hand(3);
  for (int r = 0; r < 3; ++r) {
    p.on(r).wait((r + 1) % 3);
    p.on(r).signal((r + 2) % 3);
  }
  EXPECT_THAT(error_in(p),
              AllOf(HasSubstr("a cycle of waits"), HasSubstr("due from rank 1 block 0 step 1"),
                    HasSubstr("waits for a memory signal from rank 0 to rank 2")));
}

TEST(Verifier, WaitsThatNothingAnswers) {
  Program packets = by_hand(2);
  packets.on(0).copy(packets.output(0)[0], packets.packets(0, 1));
  EXPECT_THAT(error_in(packets), HasSubstr("waits for packets[0] of rank 0, which never comes"));
  Program channels = by_hand(2);
  channels.on(0, 0).signal(1);
  channels.on(1, 1).wait(0);
  EXPECT_THAT(error_in(channels), HasSubstr("which never comes"));
  Program barriers = by_hand(1);
  const Semaphore never = barriers.semaphore(0);
  barriers.on(0, 1).acquire(never);
  barriers.group(0, {0, 1}).barrier();
  barriers.on(0, 0).release(never);
  EXPECT_THAT(error_in(barriers), HasSubstr("waits for 2 blocks at barrier 0"));
}

TEST(Verifier, SignalsMustBalance) {
  Program p = by_hand(2);
  p.on(0).signal(1);
  EXPECT_THAT(error_in(p), HasSubstr("is given 1 time and taken 0 times"));
}

TEST(Verifier, UnsetReads) {
  Program p = by_hand(1);
  p.on(0).copy(p.output(0)[0], p.scratch(0, 1));
  EXPECT_THAT(error_in(p), HasSubstr("reads scratch[0] of rank 0, which nothing has written"));
}

TEST(Verifier, ARelaxedSignalPublishesNothing) {
  Program p = by_hand(2);
  p.on(0).put(p.output(1)[0], p.input(0)[0]);
  p.on(0).signal_relaxed(1);
  p.on(1).wait_relaxed(0);
  p.on(1).copy(p.output(1)[1], p.output(1)[0]);
  EXPECT_THAT(error_in(p), HasSubstr("those publish no data"));
}

TEST(Verifier, APortWorksLater) {
  for (const bool flushed : {false, true}) {
    Program p = by_hand(2);
    p.on(0).copy(p.output(0)[0], p.input(0)[0]);
    p.on(0).put(p.output(1)[0], p.output(0)[0], Via::Port);
    if (flushed) p.on(0).flush(1);
    p.on(0).copy(p.output(0)[0], p.input(0)[1]);
    EXPECT_THAT(error_in(p), HasSubstr(flushed ? "no error" : "flush it"));
  }
  for (const int channel : {0, 1}) {  // another block's signal, on the put's channel or not
    Program p = by_hand(2);
    p.on(0, 0).put(p.output(1)[0], p.input(0)[0], {Via::Port, 0});
    p.group(0, {0, 1}).barrier();
    p.on(0, 1).signal(1, {Via::Port, channel});
    p.on(1).wait(0, {Via::Port, channel});
    p.on(1).copy(p.output(1)[1], p.output(1)[0]);
    EXPECT_THAT(error_in(p), HasSubstr(channel == 0 ? "no error" : "[race]"));
  }
}

TEST(Verifier, OneChunkOfPacketsSaysNothingOfTheNext) {
  for (const int overwritten : {0, 1}) {
    Program p = by_hand(2);
    const Chunks there = p.packets(1, 2);
    const Chunks back = p.packets(0, 1);
    p.on(0, 0).put(there, p.input(0).slice(0, 2));
    p.on(1).put(back, there[1]);
    p.on(0, 1).copy(p.input(0)[overwritten], back);
    EXPECT_THAT(error_in(p), HasSubstr(overwritten == 1 ? "no error" : "[race]"));
  }
}

TEST(Verifier, PacketsAreWrittenOnce) {
  Program p = by_hand(2);
  const Chunks slot = p.packets(1, 1);
  for (const int k : {0, 1}) p.on(0).put(slot, p.input(0)[k]);
  EXPECT_THAT(error_in(p), HasSubstr("a reader cannot tell which it has"));
}

TEST(Verifier, AMoveMayNotShiftOntoItself) {
  Program p = by_hand(1);
  p.on(0).copy(p.input(0).slice(1, 3), p.input(0).slice(0, 2));
  EXPECT_THAT(error_in(p), HasSubstr("partly overlaps"));
}

TEST(Verifier, SlicesThatMeetOnlyAtEvenSizes) {
  Program p = by_hand(1);
  p.group(0, {0, 1, 2, 3}).copy(p.output(0).slice(0, 2), p.input(0).slice(0, 2));
  p.group(0, {0, 1}).copy(p.output(0)[2], p.output(0)[0]);
  p.group(0, {2, 3}).copy(p.output(0)[3], p.output(0)[1]);
  EXPECT_THAT(error_in(p), AllOf(HasSubstr("[race]"), HasSubstr("when a chunk is 1 unit long")));
}

TEST(Verifier, ACountThatTwoBlocksRaiseSaysNotWhichDid) {
  for (const int taken_first : {1, 2}) {
    Program p = by_hand(1);
    const Semaphore done = p.semaphore(0);
    for (const int k : {0, 1}) {
      p.on(0, k).copy(p.output(0)[k], p.input(0)[k]);
      p.on(0, k).release(done);
    }
    for (int k = 1; k <= 2; ++k) {
      p.on(0, 2).acquire(done);
      if (k == taken_first) p.on(0, 2).copy(p.output(0)[2], p.output(0)[0]);
    }
    EXPECT_THAT(error_in(p), HasSubstr(taken_first == 2 ? "no error" : "[race]"));
  }
}

TEST(Verifier, ADeadlockThatOnlySomeInterleavingsReach) {
  for (const bool crossed : {false, true}) {
    Program p = by_hand(1);
    const std::array locks{p.semaphore(0, 1), p.semaphore(0, 1)};
    for (const int block : {0, 1}) {
      const int first = crossed ? block : 0;
      p.on(0, block).acquire(locks[first]);
      p.on(0, block).acquire(locks[1 - first]);
      for (const Semaphore lock : locks) p.on(0, block).release(lock);
    }
    EXPECT_THAT(error_in(p), HasSubstr(crossed ? "is served first: a cycle of waits" : "no error"));
  }
}

TEST(Verifier, APipelineIsJudgedAtManyLengths) {
  Program p = by_hand(1, 1);
  const Semaphore credit = p.semaphore(0, 5);
  const Semaphore finished = p.semaphore(0);
  p.pipeline(1024, [&] { p.on(0, 0).acquire(credit); });
  p.on(0, 0).release(finished);
  p.on(0, 1).acquire(finished);
  p.pipeline(1024, [&] { p.on(0, 1).release(credit); });
  EXPECT_THAT(error_in(p), HasSubstr("in round 5 waits for semaphore 0"));
}

TEST(Verifier, WarnsOfEachMissingHandshake) {
  for (int handshakes = 0; handshakes < 4; ++handshakes) {
    Program p = by_hand(2);
    const auto tell = [&](int from) {
      p.on(from).signal(1 - from);
      p.on(1 - from).wait(from);
    };
    if ((handshakes & 1) != 0) tell(1);
    p.on(0).put(p.output(1), p.input(0));
    if ((handshakes & 2) != 0) tell(0);
    const Report report = p.compile().verify();
    EXPECT_EQ(report.text().find("no opening handshake") == std::string::npos,
              (handshakes & 1) != 0);
    EXPECT_EQ(report.text().find("no closing handshake") == std::string::npos,
              (handshakes & 2) != 0);
    EXPECT_EQ(report.verdict(), handshakes == 3 ? "unchecked" : "hazard");
  }
}

TEST(Verifier, WarnsOfSumsInDifferentOrders) {
  Program p("each its own", Collective::AllReduce, 3);
  for (int r = 0; r < 3; ++r)
    p.on(r).reduce(p.output(r), {p.input(r), p.input((r + 1) % 3), p.input((r + 2) % 3)});
  const Report report = p.compile().verify();
  EXPECT_TRUE(report.has(Kind::SumOrder));
  EXPECT_FALSE(report.fixed_tree);
}

TEST(Verifier, WarnsOfPacketsThatALaterLaunchCouldOverwrite) {
  Program p = by_hand(2, 1, Collective::Broadcast);
  const Chunks inbox = p.packets(1, 1);
  p.on(0).copy(p.output(0), p.input(0));
  p.on(0).put(inbox, p.input(0));
  p.on(1).copy(p.output(1), inbox);
  EXPECT_TRUE(p.compile().verify().has(Kind::Relaunch));
  p.on(1).signal_relaxed(0);
  p.on(0).wait_relaxed(1);
  EXPECT_THAT(p.compile().verify().warnings, IsEmpty());
}

TEST(Verifier, ACustomPlanInPlaceIsSuspectIfAliasingBreaksIt) {
  Program p("shift", Collective::Custom, 1, {.chunks = 2, .in_place = true, .sync_by_hand = true});
  for (const int k : {0, 1}) p.on(0, k).copy(p.output(0)[k], p.input(0)[1 - k]);
  EXPECT_EQ(p.compile().verify().verdict(), "suspect");
}

}  // namespace
