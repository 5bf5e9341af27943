// Plans that are wrong only in what a block's threads, a port or a long pipeline may do.
#include <fmt/format.h>

#include "helpers.hpp"

namespace {

using Kind = Finding::Kind;

/// Two ranks that each have these blocks, a port to the other, and two semaphores that start at 1.
Plan pair_of(const std::vector<std::string>& blocks) {
  std::vector<std::string> gpus;
  for (const int rank : {0, 1}) {
    std::vector<std::string> listed;
    listed.reserve(blocks.size());
    for (const std::string& ops : blocks) {
      listed.push_back(fmt::format(
          R"({{"id":{},"ops":[{}],"channels":[{{"channel_type":"port","channel_ids":[0]}}],
          "remote_buffer_refs":[{{"access_channel_type":"port","remote_buffer_ids":[0]}}]}})",
          listed.size(), ops));
    }
    gpus.push_back(fmt::format(
        R"({{"id":{0},"input_chunks":2,"output_chunks":{3},"scratch_chunks":2,"threadblocks":[{2}],
        "channels":[{{"channel_type":"port","connected_to":[{1}]}}],
        "remote_buffers":[{{"rank":{1},"type":"s","access_channel_types":["port"]}}],
        "semaphores":[{{"init_value":1}},{{"init_value":1}}]}})",
        rank, 1 - rank, fmt::join(listed, ","), 3 - rank));
  }
  return Plan::parse(fmt::format(
      R"({{"name":"pair","collective":"mine","protocol":"Simple","inplace":false,"gpus":[{}]}})",
      fmt::join(gpus, ",")));
}

TEST(Soundness, OneOfAListsSignalsDoesNotFollowAllItsPuts) {
  const std::string puts = R"({"name":"pws","channel_type":"port","channel_ids":[0,0],
      "src_buff":[{"type":"i","index":0,"size":1},{"type":"i","index":1,"size":1}],
      "dst_buff":[{"buffer_id":0,"index":0,"size":1},{"buffer_id":0,"index":1,"size":1}]})";
  const std::string wait = R"({"name":"wait","channel_type":"port","channel_ids":[0]})";
  const std::string copy = R"({"name":"copy","src_buff":[{"type":"s","index":0,"size":1}],
      "dst_buff":[{"type":"o","index":0,"size":1}]})";
  EXPECT_TRUE(pair_of({puts + "," + wait + "," + copy + "," + wait}).verify().has(Kind::Race));
  EXPECT_TRUE(pair_of({puts + "," + wait + "," + wait + "," + copy}).verify().right());
}

TEST(Soundness, RivalsMayEachWinPartOfOneAcquire) {
  const std::string both = R"({"name":"sem_acquire","semaphore_ids":[0,1]},
                              {"name":"sem_release","semaphore_ids":[0,1]})";
  EXPECT_TRUE(pair_of({both, both}).verify().has(Kind::Deadlock));
  Program p = by_hand(1);
  const Semaphore a = p.semaphore(0, 1), b = p.semaphore(0, 1);
  for (const int block : {0, 1}) {
    for (const Semaphore lock : {a, b}) p.on(0, block).acquire(lock);
    for (const Semaphore lock : {a, b}) p.on(0, block).release(lock);
  }
  EXPECT_THAT(instructions_of(p.compile()), HasSubstr("sem_acquire sem_acquire"));
}

TEST(Soundness, EachRankOfACustomPlanHasItsOwnSizes) {
  const std::string copy = R"({"name":"copy","src_buff":[{"type":"i","index":0,"size":1}],
      "dst_buff":[{"type":"o","index":2,"size":1}]})";
  EXPECT_THAT(error_of([&] { return pair_of({copy}); }), HasSubstr("the output of rank 1 has 2"));
}

Program with_credits(int credits) {
  Program p = by_hand(1, 1, Collective::AllReduce);
  const Semaphore credit = p.semaphore(0);
  const Worker w = p.on(0);
  for (int k = 0; k < credits; ++k) w.release(credit);
  p.pipeline(1024, [&] {
    w.acquire(credit);
    w.copy(p.output(0), p.input(0));
  });
  p.pipeline(1024, [&] { w.release(credit); });
  for (int k = 0; k < credits; ++k) w.acquire(credit);
  return p;
}

TEST(Soundness, APipelineRunsDryOnCreditGivenBeforeIt) {
  for (const int credits : {3, 40})
    EXPECT_THAT(error_in(with_credits(credits)), HasSubstr("deadlock"));
  EXPECT_EQ(with_credits(200).compile().verify().verdict(), "suspect");
}

TEST(Soundness, ARelaxedClosingHandshakePublishesNoOutput) {
  Program p = by_hand(2, 1, Collective::SendRecv);
  for (const int r : {0, 1}) {
    const Worker w = p.on(r);
    w.signal(1 - r);
    w.wait(1 - r);
    w.put(p.output(1 - r), p.input(r));
    w.signal_relaxed(1 - r);
    w.wait_relaxed(1 - r);
  }
  EXPECT_EQ(p.compile().verify().verdict(), "hazard");
}

TEST(Soundness, APortForwardsOnlyPacketsThatItsRankHasSeen) {
  const auto plan = [](const std::string& before) {
    const auto gpu = [](int rank, const std::string& ops) {
      return fmt::format(
          R"({{"id":{0},"input_chunks":1,"output_chunks":1,"scratch_chunks":2,"semaphores":[],
          "channels":[{{"channel_type":"memory","connected_to":[{1}]}},{{"channel_type":"port","connected_to":[{1}]}}],
          "remote_buffers":[{{"rank":{1},"type":"s","access_channel_types":["memory","port"]}}],
          "threadblocks":[{{"id":0,"ops":[{2}],
          "channels":[{{"channel_type":"memory","channel_ids":[0]}},{{"channel_type":"port","channel_ids":[0]}}],
          "remote_buffer_refs":[{{"access_channel_type":"memory","remote_buffer_ids":[0]}},
                                {{"access_channel_type":"port","remote_buffer_ids":[0]}}]}}]}})",
          rank, 1 - rank, ops);
    };
    const std::string to_peer = R"("dst_buff":[{"buffer_id":0,"index":0,"size":1}]})";
    const auto sync = [](const std::string& name) {
      return R"({"name":")" + name + R"(","channel_type":"memory","channel_ids":[0]})";
    };
    return Plan::parse(
        R"({"name":"f","collective":"mine","protocol":"LL","inplace":false,"gpus":[)" +
        gpu(0,
            R"({"name":"ppkt","channel_type":"memory","src_buff":[{"type":"i","index":0,"size":1}],)" +
                to_peer + "," + sync(before + "signal")) +
        "," +
        gpu(1,
            sync(before + "wait") +
                R"(,{"name":"ppkt","channel_type":"port","channel_ids":[0],"src_buff":[{"type":"s","index":0,"size":1}],)" +
                to_peer) +
        "]}");
  };
  EXPECT_TRUE(plan("rlx").verify().has(Kind::Race));
  EXPECT_TRUE(plan("").verify().right());
}

TEST(Soundness, AConnectionHoldsEightMessages) {
  const auto plan = [](int messages) {
    std::string gpus;
    for (const int rank : {0, 1}) {
      gpus += fmt::format(
          R"(<gpu id="{0}" i_chunks="16" o_chunks="16" s_chunks="0"><tb id="0" send="{1}" recv="{1}" chan="0">)",
          rank, 1 - rank);
      for (int k = 0; k < 2 * messages; ++k) {
        gpus += fmt::format(
            R"(<step s="{0}" type="{1}" srcbuf="i" srcoff="{2}" dstbuf="o" dstoff="{2}" cnt="1" depid="-1" deps="-1" hasdep="0"/>)",
            k, k < messages ? "s" : "r", k % messages);
      }
      gpus += "</tb></gpu>";
    }
    return Plan::parse(
        R"(<algo name="q" nchunksperloop="16" ngpus="2" coll="custom" inplace="0">)" + gpus +
        "</algo>");
  };
  EXPECT_TRUE(plan(8).verify().right());
  EXPECT_TRUE(plan(9).verify().has(Kind::Deadlock));
}

TEST(Soundness, AnOrderThatRestsOnAPacketGetsItsNop) {
  Program p("late", Collective::Broadcast, 2, {.chunks = 9, .in_place = true, .max_blocks = 1});
  const Chunks packet = p.packets(1, 1);
  p.on(0).put(packet, p.input(0)[0]);
  p.on(1).copy(p.output(1)[0], packet);
  p.on(1).get(p.output(1).slice(1, 9), p.input(0).slice(1, 9));
  EXPECT_THAT(instructions_of(p.compile(), 1), HasSubstr("upkt nop get"));
}

TEST(Soundness, PacketsCutInAnotherWayComeBackToOtherThreads) {
  Program p("swap", Collective::SendRecv, 2, {.chunks = 2, .in_place = true, .max_blocks = 1});
  const std::array inbox{p.packets(0, 2), p.packets(1, 2)};
  for (const int r : {0, 1}) p.on(r).put(inbox[1 - r], p.input(r));
  for (const int r : {0, 1}) {
    for (const int k : {1, 0}) p.on(r).copy(p.input(r)[k], inbox[r][k]);
  }
  EXPECT_THAT(instructions_of(p.compile()), HasSubstr("ppkt nop upkt"));
}

TEST(Soundness, APacketDoesNotRiseAboveAReadThatItProtects) {
  Program p("rise", Collective::AllReduce, 2,
            {.chunks = 2, .in_place = true, .sync_by_hand = true});
  const Chunks to_0 = p.packets(0, 1), to_1 = p.packets(1, 1);
  const Chunks got_0 = p.scratch(0, 1), got_1 = p.scratch(1, 1);
  p.on(1).put(to_0, p.input(1)[0]);
  p.on(1).get(got_1, p.input(0)[1]);
  p.on(1).signal(0);
  p.on(0).add(p.input(0)[0], to_0);
  p.on(0).get(got_0, p.input(1)[1]);
  p.on(0).put(to_1, p.input(0)[0]);
  p.on(1).copy(p.input(1)[0], to_1);
  p.on(1).add(p.input(1)[1], got_1);
  p.on(0).wait(1);
  p.on(0).add(p.input(0)[1], got_0);
  expect_runs_right(p.compile());
}

TEST(Soundness, ACustomPlanInPlaceKeepsItsOrder) {
  Program p("alias", Collective::Custom, 1, {.chunks = 3, .in_place = true});
  p.on(0).add(p.input(0)[0], p.input(0)[1]);
  p.on(0).copy(p.output(0)[2], p.input(0)[1]);
  p.on(0).add(p.input(0)[0], p.input(0)[2]);
  const Plan plan = p.compile();
  EXPECT_EQ(plan.verify().verdict(), "unchecked");
  EXPECT_EQ(instructions_of(plan), "re copy nop re");
}

TEST(Soundness, ACustomPlanMovesWholeChunksAtAnySize) {
  Program p("swap", Collective::Custom, 1, {.chunks = 2, .output_chunks = 3});
  for (const int k : {0, 1, 2}) p.group(0, {0, 1}).copy(p.output(0)[k], p.input(0)[1 - k % 2]);
  const Plan plan = p.compile();
  EXPECT_EQ(plan.run({{1, 2, 3, 4, 5, 6}}), (RankData{{4, 5, 6, 1, 2, 3, 4, 5, 6}}));
  EXPECT_EQ(plan.input_size(5), 6);
  EXPECT_THAT(error_of([&] { return plan.run({{1, 2, 3}}); }), HasSubstr("among 2 chunks"));
}

TEST(Soundness, TheCompilerRefusesWhatItCannotKeepInOrder) {
  Program shifted("shifted", Collective::Custom, 1, {.chunks = 2});
  const Chunks between = shifted.scratch(0, 2);
  shifted.pipeline(16, [&] {
    shifted.on(0).copy(between, shifted.input(0));
    shifted.on(0).copy(shifted.output(0)[0], between[1]);
  });
  EXPECT_THAT(error_in(shifted), HasSubstr("must start at the same chunk"));
  Program early("early", Collective::SendRecv, 2);
  early.on(0).copy(early.output(0), early.packets(0, 1));
  EXPECT_THAT(error_in(early), HasSubstr("write every rank's puts first"));
}

TEST(Soundness, ASignalOnAnotherChannelIsPointedOut) {
  Program p = by_hand(2);
  p.on(0, 0).signal(1);
  p.on(1, 1).wait(0);
  EXPECT_THAT(error_in(p), HasSubstr("uses another channel"));
}

}  // namespace
