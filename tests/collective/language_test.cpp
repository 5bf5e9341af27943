#include "helpers.hpp"

namespace {

TEST(Language, MistakesNameTheLineAndRecordNothing) {
  Program p("mine", Collective::Custom, 2, {.chunks = 2});
  const Worker w = p.on(0);
  const Chunks in = p.input(0);
  const Chunks packets = p.packets(0, 2);
  const auto expect_error = [](const char* text, auto action) {
    EXPECT_THAT(error_of([&] { return action(), 0; }),
                AllOf(HasSubstr(text), HasSubstr("language_test.cpp:")));
  };
  expect_error("there is no rank 2", [&] { p.on(2); });
  expect_error("have 1 and 2 chunks", [&] { w.copy(p.output(0)[0], in); });
  expect_error("its source is on rank 1", [&] { w.copy(in, p.input(1)); });
  expect_error("on rank 0 itself; the target comes first", [&] { w.put(p.output(0), in); });
  expect_error("unpack them with copy", [&] { w.put(p.output(1), packets); });
  expect_error("has no scratch[0..2)", [&] { w.copy({0, Buffer::Scratch, 0, 2}, in); });
  expect_error("set sync_by_hand", [&] { w.signal(1); });
  expect_error("is not among its ranks", [&] { w.store(in, in, {1}); });
  expect_error("listed twice", [&] { p.group(0, {1, 1}); });
  expect_error("a partial sum would overwrite",
               [&] { w.reduce(in, {p.output(0), p.input(1), in}); });
  expect_error("cannot be in a pipeline", [&] {
    p.pipeline(16, [&] {
      w.copy(p.output(0), in);
      w.copy(packets, in);
    });
  });
  expect_error("do not nest", [&] { p.pipeline(16, [&] { p.pipeline(16, [] {}); }); });
  EXPECT_THAT(error_of([&] { return in[2]; }), HasSubstr("no chunk 2 in input[0..2) of rank 0"));
  EXPECT_EQ(instructions_of(p.compile()), "");
}

TEST(Language, BothPoliciesKeepEveryLayout) {
  for (const Replication replication : {Replication::Interleaved, Replication::Duplicated}) {
    for (const bool mixed_sizes : {false, true}) {
      Program p("gather", Collective::AllGather, 3,
                {.chunks = 2, .instances = 3, .replication = replication});
      for (int r = 0; r < 3; ++r) {
        const Chunks own = p.output(r).slice(2 * r, 2 * r + 2);
        p.on(r).copy(own, p.input(r));
        for (const int q : {(r + 1) % 3, (r + 2) % 3}) {
          if (!mixed_sizes) p.on(r).put(p.output(q).slice(2 * r, 2 * r + 2), own);
          for (int k = 0; k < 2 && mixed_sizes; ++k) p.on(r).put(p.output(q)[2 * r + k], own[k]);
        }
      }
      const Plan plan = p.compile();
      EXPECT_EQ(plan.blocks(0), 3);
      expect_runs_right(plan);
    }
  }
}

TEST(Language, AThreeStagePipelineThroughASwitch) {
  constexpr int n = 4;
  Program p("staged", Collective::AllReduce, n, {.chunks = n, .in_place = true, .instances = 2});
  std::vector<Chunks> staged(n);
  for (int r = 0; r < n; ++r) staged[r] = p.scratch(r, n);
  p.pipeline(512, [&] {
    for (int k = 0; k < n * n; ++k)
      p.on(k / n, 0).copy(staged[k / n][k % n], p.input(k / n)[k % n]);
    for (int r = 0; r < n; ++r) {
      p.on(r, 1).load_reduce(staged[r][r], staged[r][r], {0, 1, 2, 3});
      p.on(r, 1).store(staged[r][r], staged[r][r], {0, 1, 2, 3});
    }
    for (int k = 0; k < n * n; ++k)
      p.on(k / n, 2).copy(p.input(k / n)[k % n], staged[k / n][k % n]);
  });
  const Plan written = Plan::parse(p.compile().to_json());
  EXPECT_THAT(written.steps(),
              AllOf(HasSubstr("in rounds of 512 bytes"), HasSubstr("sem_acquire")));
  EXPECT_EQ(written.verify().text(), "");
  expect_runs_right(written);
}

TEST(Language, AGroupsMembersEachFollowTheirOwnSlice) {
  Program p("shared", Collective::ReduceScatter, 2, {.in_place = true});
  for (const int r : {0, 1}) p.group(r, {0, 1, 2}).add(p.output(r), p.input(1 - r)[r]);
  const Plan written = Plan::parse(p.compile().to_json());
  EXPECT_EQ(instructions_of(written, 1, 2), "rlxsignal rlxwait nop rre nop signal wait");
  expect_runs_right(written);
}

TEST(Language, WhatTheExecutorCannotRunIsRefusedWithTheReason) {
  const auto refusal = [](auto write) {
    Program p("odd", Collective::Custom, 2, {.chunks = 2});
    write(p);
    const Plan plan = p.compile();
    EXPECT_TRUE(Plan::parse(plan.to_json(Limits::Ignore)).verify().right());
    return error_of([&] { return plan.to_json(); });
  };
  EXPECT_THAT(refusal([](Program& p) { p.on(0).get(p.output(0)[0], p.input(1)[1]); }),
              HasSubstr("must be equal"));
  EXPECT_THAT(refusal([](Program& p) { p.on(0).load_reduce(p.output(0), p.input(0), {0, 1}); }),
              HasSubstr("loads from a switch only to store"));
  EXPECT_THAT(refusal([](Program& p) {
                p.pipeline(16, [&] {
                  for (int k = 0; k < 70; ++k) p.on(0).copy(p.output(0), p.input(0));
                });
              }),
              HasSubstr("ops; MSCCL++ takes 64"));
}

}  // namespace
