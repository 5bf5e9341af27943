#include "helpers.hpp"

namespace {

/// Rank 0 of three, with packets that its peers have sent.
class Fusion : public testing::Test {
 protected:
  Chunks sent_packets(int from) {
    const Chunks packets = p.packets(0, 1);
    p.on(from).put(packets, p.input(from)[0]);
    return packets;
  }
  std::string fused() { return instructions_of(p.compile()); }

  Program p = by_hand(3);
  Worker w = p.on(0);
  Chunks in = p.input(0);
  Chunks out = p.output(0);
};

TEST_F(Fusion, LocalReductionsAndTheirPuts) {
  w.reduce(out[0], {in[0], in[1]});
  w.add(out[0], in[2]);
  EXPECT_EQ(fused(), "re");
  for (const int q : {1, 2}) w.put(p.output(q)[0], out[0]);
  EXPECT_EQ(fused(), "res");
}

TEST_F(Fusion, RemoteReductionsAndTheirPutsFollowTheData) {
  for (const int k : {0, 1}) w.reduce(out[k], {in[k], p.input(1)[k]});
  for (const int k : {0, 1}) w.add(out[k], p.input(2)[k]);
  EXPECT_EQ(fused(), "rre rre");
  for (const int k : {0, 1}) w.put(p.output(1)[k], out[k]);
  EXPECT_EQ(fused(), "rres rres");
}

TEST_F(Fusion, ASumThatStartsAfreshIsNotJoined) {
  w.reduce(out[0], {in[0], in[1]});
  w.reduce(out[0], {in[0], in[2]});
  EXPECT_EQ(fused(), "re nop re");
  EXPECT_EQ(p.compile().run(RankData(3, {1, 10, 100, 0}))[0][0], 101);
}

TEST_F(Fusion, PacketReductions) {
  w.reduce(out[0], {in[0], sent_packets(1)});
  w.add(out[0], sent_packets(2));
  EXPECT_EQ(fused(), "repkt");
  w.put(p.packets(1, 1), out[0]);
  EXPECT_EQ(fused(), "respkt");
}

TEST_F(Fusion, PacketReductionsThatPackTheirResult) {
  const Chunks packed = p.packets(0, 1);
  w.reduce(out[0], {in[0], sent_packets(1)});
  w.copy(packed, out[0]);
  EXPECT_EQ(fused(), "recpkt");
  w.put(p.packets(1, 1), out[0]);
  w.put(p.packets(2, 1), packed);
  EXPECT_EQ(fused(), "recspkt");
}

TEST_F(Fusion, Lists) {
  const Chunks arrived = sent_packets(1);
  for (const int q : {1, 2}) w.put(p.output(q)[0], in[0]);
  for (const int q : {1, 2}) w.get(out[q], p.input(q)[q]);
  for (const int q : {1, 2}) w.put(p.packets(q, 1), in[q]);
  for (const int q : {1, 2}) w.put(p.packets(q, 1), arrived);
  EXPECT_EQ(fused(), "put get nop ppkt nop rppkt");
}

TEST_F(Fusion, PutsFromTwoBuffersStayApart) {
  w.copy(out[0], in[0]);
  w.put(p.output(1)[0], out[0]);
  w.put(p.output(2)[0], in[0]);
  EXPECT_EQ(fused(), "copy nop put put");
}

TEST_F(Fusion, Ports) {
  for (const int q : {1, 2}) {
    w.put(p.output(q)[0], in[0], Via::Port);
    w.signal(q, Via::Port);
    p.on(q).wait(0, Via::Port);
  }
  EXPECT_EQ(fused(), "pws");
  for (const int q : {1, 2}) w.flush(q);
  EXPECT_EQ(fused(), "pwsf");
}

TEST_F(Fusion, SemaphoresAndFlushes) {
  const std::array semaphores{p.semaphore(0), p.semaphore(0)};
  for (const int q : {1, 2}) w.put(p.output(q)[0], in[0], Via::Port);
  for (const int q : {1, 2}) w.flush(q);
  w.copy(out[0], in[0]);
  for (const int k : {0, 1}) w.release(semaphores[k]);
  for (const int k : {0, 1}) p.on(0, 1 + k).acquire(semaphores[k]);
  EXPECT_EQ(fused(), "put flush nop copy nop sem_release");
}

TEST_F(Fusion, ASwitchKeepsBothIndices) {
  const Chunks sum = p.scratch(0, 1);
  w.load_reduce(sum, in[1], {0, 1, 2});
  w.store(out[3], sum, {0, 1, 2});
  EXPECT_EQ(fused(), "glres");
  EXPECT_EQ(Plan::parse(p.compile().to_json()).run(RankData(3, {0, 7, 0, 0}))[2][3], 21);
}

TEST_F(Fusion, ABarrierIsANopToo) {
  w.copy(out[0], in[0]);
  p.group(0, {0, 1}).barrier();
  w.copy(out[0], in[1]);
  EXPECT_EQ(fused(), "copy barrier copy");
}

TEST_F(Fusion, ASumIsNotHeldBackFromThePeerThatMustAnswerIt) {
  w.reduce(out[0], {in[0], p.input(2)[0]});
  w.signal(1);
  p.on(1).wait(0);
  p.on(1).get(p.output(1)[0], out[0]);
  p.on(1).signal(0);
  w.wait(1);
  w.add(out[0], p.output(1)[0]);
  EXPECT_EQ(fused(), "rre nop signal wait nop rre");
}

TEST_F(Fusion, SignalsThatTellNothingGo) {
  w.put(p.output(1)[0], in[0]);
  for (int twice = 0; twice < 2; ++twice) {
    w.signal(1);
    p.on(1).wait(0);
  }
  p.on(1).signal(2);
  p.on(2).wait(1);
  w.signal(2);  // rank 2 has heard already, from rank 1
  p.on(2).wait(0);
  const Plan plan = p.compile();
  EXPECT_EQ(instructions_of(plan, 1), "wait signal");
  EXPECT_EQ(instructions_of(plan, 2), "wait");
  EXPECT_THAT(plan.steps(), testing::Not(HasSubstr("rank 2 (memory 2)")));
}

/// As MSCCL++'s example writes it: a block for each chunk, synchronised by hand.
TEST(UpstreamExample, AllPairsIsSevenInstructions) {
  constexpr int n = 4;
  Program p("allpairs", Collective::AllReduce, n,
            {.chunks = n * n, .in_place = true, .sync_by_hand = true, .instances = 2});
  for (int r = 0; r < n; ++r) {
    for (int t = 0; t < n; ++t) {
      const Worker w = p.on(r, t);
      const auto to_peers = [&](auto action) {
        for (int q = 0; q < n; ++q) {
          if (q != r) action(q);
        }
      };
      to_peers([&](int q) { w.signal(q); });
      to_peers([&](int q) { w.wait(q); });
      to_peers([&](int q) { w.add(p.input(r)[r * n + t], p.input(q)[r * n + t]); });
      to_peers([&](int q) { w.put(p.input(q)[r * n + t], p.input(r)[r * n + t]); });
      to_peers([&](int q) { w.signal(q); });
      to_peers([&](int q) { w.wait(q); });
    }
  }
  const Plan plan = p.compile();
  EXPECT_EQ(plan.blocks(3), 8);
  EXPECT_EQ(instructions_of(plan, 3, 7), "signal wait nop rres nop signal wait");
  EXPECT_EQ(plan.verify().text(), "");
  expect_runs_right(plan);
}

TEST(FixedTree, SurvivesTheFusionOfPacketSums) {
  Program p("chain", Collective::Reduce, 3, {.in_place = true});
  for (const int q : {1, 2}) {
    const Chunks inbox = p.packets(0, 1);
    p.on(q).put(inbox, p.input(q));
    p.on(0).add(p.input(0), inbox);
  }
  EXPECT_TRUE(p.compile().verify().fixed_tree);
}

}  // namespace
