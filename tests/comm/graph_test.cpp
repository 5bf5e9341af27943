// What the passes do with transfers, and how a launch checks them.
#include "helpers.hpp"

namespace {

using testing::ContainsRegex;

bool overlaps() {
  return ranks() > 1 && system_info().overlap && system_info().backend == "cpu" &&
         !system_info().check;
}

std::string after_overlap(const Graph& graph) {
  const std::string text = graph.explain();
  return text.substr(text.find("after overlap:"));
}

TEST(Overlap, ReceivesStartFirstAndFusionSparesWhatHidesThem) {
  if (!overlaps()) GTEST_SKIP();
  const std::int64_t n = 100000;
  const View<double> out = mine(n), a("a", n), b("b", n), own("own", n);
  const Graph graph = capture([&] {
    send(world(), out, next_rank());
    send(world(), out, next_rank());
    recv(world(), a, previous_rank());
    parallel_for("needs a", n, [=](Index i) { a(i) = sqrt(a(i)); });
    recv(world(), b, previous_rank());
    parallel_for("needs b", n, [=](Index i) { b(i) = sqrt(b(i)); });
    parallel_for("needs nothing", n, [=](Index i) { own(i) = sqrt(out(i)); });
  });
  graph.launch();
  EXPECT_EQ(wrong_in(b, [](std::int64_t k) { return std::sqrt(tagged(previous_rank(), k)); }), 0);
  EXPECT_THAT(graph.explain(), HasSubstr("before overlap:"));
  EXPECT_THAT(after_overlap(graph), ContainsRegex("start recv.*start recv.*wait for recv"));
  if (is_networked()) {
    EXPECT_THAT(after_overlap(graph),
                ContainsRegex("needs nothing.*wait for recv.*needs a.*wait for recv.*needs b"));
  } else if (is_one_node()) {
    EXPECT_EQ(graph.stats().kernels, 1);
  }
  EXPECT_EQ(std::ranges::count(graph.nodes(), NodeKind::Transfer, &GraphNode::kind), 4);
}

TEST(Overlap, AStencilRunsItsInteriorFirstInEitherOrderOfThePass) {
  if (!overlaps()) GTEST_SKIP();
  const Grid<2> grid(world(), {200 * ranks(), 1000}, {.periodic = {true, false}, .ranks = {0, 1}});
  const auto u = grid.view<double>("u"), v = grid.view<double>("v");
  const auto step = [&] {
    parallel_for("step", grid.block(),
                 [=](Index i, Index j) { v(i, j) = u(i - 1, j) + u(i + 1, j); });
  };
  const Graph exchange_first = capture([&] {
    exchange_halo(grid, u);
    step();
  });
  EXPECT_THAT(exchange_first.explain(), HasSubstr("the interior [2, 200) x [1, 1001) first"));
  const Graph exchange_last = capture([&] {
    repeat(3, [&] {
      step();
      rotate(u, v);
      exchange_halo(grid, u);
    });
  });
  EXPECT_THAT(exchange_last.explain(), HasSubstr("the interior [2, 200) x [1, 1001) first"));
  const Graph one_step = capture([&] {
    step();
    exchange_halo(grid, v);
  });
  if (is_networked() || is_one_node()) {
    EXPECT_EQ(one_step.explain().find("the rim first") != std::string::npos, is_networked());
  }
  fill(u, 1);
  for (const Graph& graph : {exchange_first, exchange_last, one_step}) graph.launch();
  EXPECT_EQ(v.host()(0, 5), 16);
}

TEST(Overlap, AProducerIsChunkedWithItsAllReduce) {
  if (!overlaps()) GTEST_SKIP();
  const std::int64_t n = 200000;
  const View<double> x = mine(n), g("g", n);
  const Graph graph = capture([&] {
    parallel_for("gradient", n, [=](Index i) { g(i) = 2 * x(i); });
    all_reduce(world(), g);
  });
  graph.launch();
  EXPECT_EQ(wrong_in(g, [](std::int64_t k) { return 2 * sum_of_tagged(k); }), 0);
  if (is_networked()) {
    EXPECT_THAT(graph.explain(),
                AllOf(HasSubstr("chunks, each travelling"), HasSubstr("over MPI: it is large")));
  }
}

TEST(Overlap, SmallAllReducesMergeOnlyIfAllRanksWould) {
  const View<double> x = mine(100);
  const View<std::int8_t> three("three", 3);
  for (const bool rank_0_differs : {false, true}) {
    Scalar<double> sum, most;
    const Graph graph = capture([&] {
      fill(three, 1);
      sum = all_reduce(world(), parallel_reduce("sum", 100, Sum<double>{},
                                                [=](Index i, auto& s) { s += x(i); }));
      if (rank_0_differs && me() == 0) on_host({sum}, {}, [] {});
      all_reduce(world(), three);
      most = all_reduce(
          world(),
          parallel_reduce("most", 100, Max<double>{}, [=](Index i, auto& m) { m = max(m, x(i)); }),
          Max<double>{});
    });
    for (int launch = 0; launch < 2; ++launch) graph.launch();
    EXPECT_EQ(sum.get(), 50 * (sum_of_tagged(0) + sum_of_tagged(99)));
    EXPECT_EQ(most.get(), tagged(ranks() - 1, 99));
    EXPECT_THAT(contents(three), Each(ranks()));
    if (overlaps() && !rank_0_differs) {
      EXPECT_THAT(graph.explain(), ContainsRegex("merged with the next.*merged with the next"));
    }
  }
}

TEST(Overlap, MoreAllReducesThanOneMessageHolds) {
  std::vector<View<double>> views(40);
  std::ranges::generate(views, [] { return mine(100); });
  capture([&] {
    for (const View<double>& view : views) all_reduce(world(), view);
  }).launch();
  for (const View<double>& view : views) EXPECT_EQ(wrong_in(view, sum_of_tagged), 0);
}

TEST(Launches, AllLeaveALoopOnAReducedFlag) {
  const Variable<bool> running("running", true);
  const Variable<int> steps("steps");
  const Scalar<std::int64_t> passes = repeat_while(running, [&] {
    steps += 1;
    running.set(steps < 3 + me());
    all_reduce(world(), running, LogicalOr{});
  });
  EXPECT_EQ(passes.get(), 2 + ranks());
}

TEST(Launches, OneRankMayCaptureAnewAndPartsMayBeEmpty) {
  const Variable<double> total("total");
  const auto make = [&](std::int64_t n) {
    return capture([&] {
      total.set(parallel_reduce("count", n, Sum<double>{}, [](Index, auto& s) { s += 1.0; }));
      all_reduce(world(), total);
    });
  };
  Graph graph = make(me());
  for (int launch = 0; launch < 3; ++launch) {
    if (me() == 0) graph = make(launch);
    graph.launch();
    const int others = ranks() * (ranks() - 1) / 2;
    EXPECT_EQ(total.get(), launch + others);
  }
}

TEST(Launches, InFlightChildrenAndUpdates) {
  const View<double> x("x", 3000), y("y", 3000);
  const Graph add_one = capture([&] {
    parallel_for("share", 3000, [=](Index i) { x(i) = me() == 0 ? x(i) + 1 : Val<double>(0.0); });
    all_reduce(world(), x);
  });
  for (int launch = 0; launch < 40; ++launch) add_one.launch_async();
  barrier(world());
  capture([&] {
    add_one.launch();
    repeat(2, [&] { add_one.launch(); });
  }).launch();
  EXPECT_THAT(contents(x), Each(43));
  add_one.update({{x, y}});
  EXPECT_EQ(add_one.profile().kernels.size(), ranks() == 1 ? 1 : 2);
  EXPECT_THAT(contents(y), Each(1));
  // Neither the graph nor its view outlives this line.
  capture([] { all_reduce(world(), View<double>("gone", 50000)); }).launch_async();
  fence();
}

TEST(Launches, ACallbackThatThrowsLeavesTransfersThatDoNotNeedIt) {
  const View<double> x = mine(50000), in("in", 50000), other("other", 1);
  const Graph graph = capture([&] {
    recv(world(), other, no_rank);
    send(world(), x, next_rank());
    recv(world(), in, previous_rank());
    launch_native("fails", 1, {}, {other}, [](Tile) { throw std::logic_error("mine"); });
    all_reduce(world(), x);
  });
  EXPECT_THROW(graph.launch(), std::logic_error);
  EXPECT_EQ(wrong_in(in, [](std::int64_t k) { return tagged(previous_rank(), k); }), 0);
  EXPECT_EQ(wrong_in(x, sum_of_tagged), 0);
}

TEST(Launches, MismatchedGraphsFailOnEveryRankBeforeAnythingRuns) {
  if (ranks() == 1) GTEST_SKIP();
  const View<double> x("x", 8), ran("ran", 1);
  const View<float> y("y", 8);
  const bool odd = me() == ranks() - 1;
  const auto error_with = [&](const auto& body) {
    const Graph graph = capture([&] {
      fill(ran, 1);
      barrier(world());
      body();
    });
    std::string first = error_of([&] { graph.launch(); });
    EXPECT_EQ(error_of([&] { graph.launch(); }), first);
    return first;
  };
  EXPECT_THAT(error_with([&] { all_reduce(world(), x.slice(0, odd ? 7 : 8)); }),
              ContainsRegex("at step 2 .* rank 0 has all_reduce of 8 double, sum "
                            ".graph_test.cpp:.* has all_reduce of 7 double"));
  EXPECT_THAT(error_with([&] { odd ? all_reduce(world(), y) : all_reduce(world(), x); }),
              HasSubstr("8 float"));
  EXPECT_THAT(error_with([&] { broadcast(world(), x, odd ? 1 : 0); }),
              HasSubstr("8 double from rank 1"));
  EXPECT_THAT(error_with([&] { odd ? void() : all_reduce(world(), x); }),
              HasSubstr("has nothing more"));
  EXPECT_THAT(error_with([&] {
                for (const bool first : {true, false})
                  first == odd ? broadcast(world(), x, 0) : all_reduce(world(), y);
              }),
              ContainsRegex("at step 2 .*all_reduce.*broadcast"));
  EXPECT_THAT(error_with([&] { repeat(odd ? 3 : 2, [&] { all_reduce(world(), x); }); }),
              HasSubstr("repeat of 3 passes"));
  EXPECT_THAT(error_with([&] { send(world(), x, odd ? 0 : no_rank, 4); }),
              ContainsRegex("send of 8 double to rank 0, tag 4 .* has no receive for it"));
  EXPECT_THAT(error_with([&] {
                send(world(), x, odd ? 0 : no_rank);
                recv(world(), y, me() == 0 ? ranks() - 1 : no_rank);
              }),
              HasSubstr("rank 0 has recv of 8 float"));
  EXPECT_EQ(ran.host()(0), 0);
  EXPECT_EQ(all_reduce(world(), Scalar<int>(1)).get(), ranks());
}

TEST(Launches, RanksMayRollTheSamePassesUpDifferently) {
  const View<double> x = mine(8), y("y", 8);
  const Variable<double> total("total");
  std::vector<Scalar<double>> kept;
  const Graph graph = capture([&] {
    double t = 0;
    repeat(20, [&] {
      t += me();
      send(world(), x, next_rank());
      recv(world(), y, previous_rank());
      const Scalar<double> sum = all_reduce(world(), Scalar<double>(t));
      total += sum;
      if (me() == 1) kept.push_back(sum);
    });
  });
  if (me() != 1) {
    EXPECT_LT(graph.nodes().size(), 20);
  }
  for (int launch = 0; launch < 2; ++launch) graph.launch();
  EXPECT_EQ(total.get(), 210 * ranks() * (ranks() - 1));
  EXPECT_EQ(y.host()(1), tagged(previous_rank(), 1));
}

TEST(Launches, MessagesNeedPairUpOnlyAsTheyRun) {
  const View<double> x = mine(8), y("y", 8);
  const Variable<bool> yes("yes", true);
  const Graph graph = capture([&] {
    repeat(2, [&] { send(world(), x, next_rank()); });
    run_if(yes, [&] { send(world(), x, next_rank()); });
    for (int k = 0; k < 3; ++k) recv(world(), y, previous_rank());
    barrier(world());
  });
  for (int launch = 0; launch < 2; ++launch) graph.launch();
  EXPECT_EQ(y.host()(1), tagged(previous_rank(), 1));
}

}  // namespace
