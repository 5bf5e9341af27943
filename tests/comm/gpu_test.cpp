// What the CUDA backend does in ways of its own. The other tests here run on it too.
#include <cmath>
#include <complex>
#include <thread>

#include "helpers.hpp"

namespace {

class Gpu : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_on_gpu()) GTEST_SKIP();
  }
};

template <class T>
View<T> strided(std::int64_t n) {
  return subview(View<T>("strided", 3 * n), Strided(1, 3 * n, 3));
}

auto from(int rank) {
  return [rank](std::int64_t k) { return tagged(rank, k); };
}

/// tests/system reads what this prints.
TEST_F(Gpu, EachKindOfTransferSaysHowItTravels) {
  const View<double> x = mine(100), y = mine(100), z = mine(100), in("in", 100);
  const View<double> most = mine(9), first("first", 100);
  const Graph graph = capture([&] {
    all_reduce(world(), x);
    all_reduce(world(), most, Max<double>{});
    all_reduce(world(), y, {.plan = collective::build("allreduce_allpairs_packet", ranks())});
    all_reduce(world(), z, {.plan = collective::build("allreduce_nvls", ranks())});
    send(world(), x, next_rank());
    recv(world(), in, previous_rank());
    send_first(world(), x, Scalar<int>(7), next_rank());
    static_cast<void>(recv_up_to(world(), first, previous_rank()));
  });
  graph.launch();
  for (const View<double>& sums : {x, y, z, in, first.slice(0, 7)})
    EXPECT_EQ(wrong_in(sums, sum_of_tagged), 0);
  EXPECT_EQ(wrong_in(most, from(ranks() - 1)), 0);
  if (me() == 0) std::puts(graph.explain().c_str());
}

TEST_F(Gpu, CollectivesLieBetweenTheKernelsThatFeedAndUseThem) {
  const View<double> x = mine(500), a("a", 500), b("b", 300);
  capture([&] {
    parallel_for("a", 500, [=](Index i) { a(i) = 2 * x(i); });
    parallel_for("b", 300, [=](Index i) { b(i) = 3 * x(i); });
    all_reduce(world(), a);
    all_reduce(world(), b);
    parallel_for("both", 300, [=](Index i) { x(i) = b(i) - a(i); });
  }).launch();
  EXPECT_EQ(wrong_in(x.slice(0, 300), sum_of_tagged), 0);
}

/// tests/system has NCCL fail. The host learns of it only at a later step, which needs nothing of
/// it.
TEST_F(Gpu, AnAbortedCollectiveLeavesNoResult) {
  if (number_in("NCCL_FAILS") == 0) GTEST_SKIP();
  const View<double> x = mine(500);
  const Graph graph = capture([&] {
    all_reduce(world(), x);
    if (number_in("NCCL_FAILS") == 1) on_host({}, {}, [] {});
    if (number_in("NCCL_FAILS") == 2) run_if(sum_of(x) > 0.0, [&] { on_host({x}, {}, [] {}); });
  });
  std::puts(error_of([&] { graph.launch(); }).c_str());
  EXPECT_THAT(error_of([&] { x.host_read(); }), HasSubstr("holds no result"));
}

TEST_F(Gpu, AllRanksGetTheSameBits) {
  const auto awkward = [](std::int64_t k) { return std::sin(k * 7 + me()) * (1 << 5 * me() % 20); };
  const View<float> sums = made<float>(5000, awkward), roots("root's", 5000);
  all_reduce(world(), sums);
  deep_copy(roots, sums);
  broadcast(world(), roots, 0);
  EXPECT_TRUE(contents(sums) == contents(roots));
}

TEST_F(Gpu, ReductionsThatNcclLacksOnStridedViews) {
  const std::int64_t n = 3001;
  const auto own = [](std::int64_t k) { return k * (me() + 1); };
  const View<std::int16_t> whole = filled(strided<std::int16_t>(n * ranks()), own);
  const View<std::int16_t> part = strided<std::int16_t>(n);
  reduce_scatter(world(), whole, part);
  const int factor = ranks() * (ranks() + 1) / 2;
  EXPECT_EQ(wrong_in(part, [&](std::int64_t k) { return (me() * n + k) * factor; }), 0);
  all_reduce(world(), whole);
  EXPECT_EQ(wrong_in(whole, [&](std::int64_t k) { return k * factor; }), 0);
  using Complex = std::complex<float>;
  const View<Complex> z = filled(strided<Complex>(n), [](std::int64_t k) {
    return Complex(static_cast<float>(k), static_cast<float>(me() + 1));
  });
  all_reduce(world(), z);
  EXPECT_EQ(wrong_in(z,
                     [&](std::int64_t k) {
                       return Complex(static_cast<float>(k * ranks()), static_cast<float>(factor));
                     }),
            0);
}

/// Each pass sends what the pass before received, and the tags come in another order.
TEST_F(Gpu, NeighboursSwapMessages) {
  const std::int64_t n = 5000;
  const int passes = 12;
  const View<double> rightward = mine(n), leftward = filled(strided<double>(n), from(me()));
  const View<double> none("none", 0), small = mine(3);
  const Graph graph = capture([&] {
    repeat(passes, [&] {
      send(world(), rightward, next_rank(), 2);
      send(world(), leftward, previous_rank(), 1);
      send(world(), none, next_rank());
      send(world(), small, next_rank());
      recv(world(), none, previous_rank());
      recv(world(), small, previous_rank());
      recv(world(), leftward, next_rank(), 1);
      recv(world(), rightward, previous_rank(), 2);
      parallel_for("age", n, [=](Index i) { rightward(i) += 1, leftward(i) -= 1; });
    });
  });
  for (const int launches : {1, 2}) {
    // The second time, one rank is too late for its neighbours' offers.
    if (launches == 2 && me() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(300));
    graph.launch();
    const int steps = launches * passes;
    const int left = (me() + steps * (ranks() - 1)) % ranks(), right = (me() + steps) % ranks();
    EXPECT_EQ(wrong_in(rightward, [&](std::int64_t k) { return tagged(left, k) + steps; }), 0);
    EXPECT_EQ(wrong_in(leftward, [&](std::int64_t k) { return tagged(right, k) - steps; }), 0);
    EXPECT_EQ(wrong_in(small, from(left)), 0);
  }
}

/// Diffusion round a ring of ranks, with a total that grows by the same on every pass.
class Ring {
 public:
  explicit Ring(int passes, bool has_host_step = false)
      : passes_(passes), graph_(capture([&] { repeat(passes, [&] { pass(has_host_step); }); })) {
    graph_.prepare();
  }

  void launch_and_check() {
    barrier(world());
    graph_.launch();
    done_ += passes_;
    const int origin = (me() + done_ * (ranks() - 1)) % ranks();
    EXPECT_EQ(wrong_in(x_, [&](std::int64_t k) { return tagged(origin, k) + done_; }), 0);
    EXPECT_EQ(wrong_in(total_, [&](std::int64_t /*k*/) { return done_ * ranks(); }), 0);
  }

 private:
  void pass(bool has_host_step) const {
    const View<double> x = x_, total = total_;
    const View<std::int16_t> ones = strided<std::int16_t>(3);
    send(world(), x, next_rank());
    recv(world(), x, previous_rank());
    parallel_for("age", x.size(), [=](Index i) { x(i) += 1; });
    fill(ones, 1);
    all_reduce(world(), ones);
    parallel_for("add", 3, [=](Index i) { total(i) += ones(i); });
    if (has_host_step) on_host({}, {}, [] {});
  }

  View<double> x_ = filled(strided<double>(40), from(me())), total_{"total", 3};
  int passes_;
  int done_ = 0;
  Graph graph_;
};

/// tests/system counts its launches.
TEST_F(Gpu, ARepeatWithTransfersIsOneLaunch) {
  Ring ring(10);
  for (int launch = 0; launch < 3; ++launch) ring.launch_and_check();
}

TEST_F(Gpu, ARepeatThatOneRankCannotCapture) {
  Ring ring(3, me() == 0), other(2);
  for (int launch = 0; launch < 3; ++launch) {
    ring.launch_and_check();
    other.launch_and_check();
  }
}

/// NCCL's sends would all wait for each other.
TEST_F(Gpu, ARepeatWhoseSendsAndReceivesAreApart) {
  const View<double> x = mine(8), y = mine(8);
  const Graph graph = capture([&] {
    repeat(ranks() * 2, [&] {
      send(world(), x, next_rank());
      broadcast(world(), y, 0);
      parallel_for("after", 8, [=](Index i) { x(i) = y(i); });
      recv(world(), x, previous_rank());
    });
  });
  graph.launch();
  EXPECT_EQ(wrong_in(x, from(me())), 0);
}

/// The message from before is the first to be received, and the last one is left over.
TEST_F(Gpu, ARepeatAfterAMessageThatIsStillOnItsWay) {
  const View<double> x = mine(8), in("in", 8), sum("sum", 8);
  send(world(), made<double>(8, [](std::int64_t /*k*/) { return 1000; }), next_rank());
  capture([&] {
    repeat(2, [&] {
      send(world(), x, next_rank());
      recv(world(), in, previous_rank());
      parallel_for("add", 8, [=](Index i) { sum(i) += in(i); });
    });
  }).launch();
  recv(world(), in, previous_rank());
  EXPECT_EQ(wrong_in(sum, [](std::int64_t k) { return 1000 + tagged(previous_rank(), k); }), 0);
  EXPECT_EQ(wrong_in(in, from(previous_rank())), 0);
}

TEST_F(Gpu, DISABLED_ALongRepeatWithTransfers) { Ring(1003).launch_and_check(); }

TEST_F(Gpu, AShiftRoundARing) {
  const View<double> x = mine(3000);
  const int passes = 20 * ranks() + 1;
  capture([&] {
    repeat(passes, [&] { send(world(), x, next_rank()), recv(world(), x, previous_rank()); });
  }).launch();
  EXPECT_EQ(wrong_in(x, from(previous_rank())), 0);
}

/// Each rank's next receive ends only after what it holds has gone right round.
TEST_F(Gpu, ATokenRoundARing) {
  const Variable<int> token("token");
  const int laps = 100;
  capture([&] {
    repeat(laps, [&] {
      if (me() > 0) recv(world(), token, previous_rank());
      token += 1;
      send(world(), token, next_rank());
      if (me() == 0) recv(world(), token, previous_rank());
    });
  }).launch();
  EXPECT_EQ(token.get(), me() == 0 ? laps * ranks() : (laps - 1) * ranks() + me() + 1);
}

TEST_F(Gpu, AStencilsInteriorRunsWhileItsHaloTravels) {
  const Grid<2> grid(world(), {100 * ranks(), 400}, {.periodic = {true, false}, .ranks = {0, 1}});
  const auto u = grid.view<int>("u"), v = grid.view<int>("v");
  const Graph graph = capture([&] {
    parallel_for("set", grid.block(), [=](Index i, Index j) { u(i, j) = me() + 1; });
    exchange_halo(grid, u);
    parallel_for("step", grid.block(),
                 [=](Index i, Index j) { v(i, j) = u(i - 1, j) * 10 + u(i + 1, j); });
  });
  graph.launch();
  EXPECT_EQ(v.host()(1, 7), (previous_rank() + 1) * 10 + me() + 1);
  EXPECT_EQ(v.host()(50, 7), (me() + 1) * 11);
  EXPECT_EQ(v.host()(100, 7), (me() + 1) * 10 + next_rank() + 1);
  if (ranks() > 1 && uses_nccl() && system_info().overlap) {
    EXPECT_THAT(graph.explain(), HasSubstr("the interior [2, 100) x [1, 401) first"));
  }
}

/// The host is lent whole views, whatever part of them the kernel reaches.
TEST_F(Gpu, ANativeKernelNeverLooksAtAViewThatIsArriving) {
  const std::int64_t n = 70001;
  for (const std::int64_t unread : {0, 5}) {
    const View<double> a("a", n), b("b", n), out = mine(1);
    capture([&] {
      parallel_for("set", n, [=](Index i) { a(i) = -1; });
      send(world(), out, next_rank());
      recv(world(), a.slice(n - 1, n), previous_rank());
      launch_native("native", n - 1 - unread, {a}, {b},
                    [=](Tile tile) {
                      const auto in = a.host_read();
                      const auto to = b.host();
                      for (std::int64_t i = tile.begin(); i < tile.end(); ++i)
                        to.data()[i] = in.data()[i + 1];
                    },
                    {.reach = 1});
    }).launch();
    EXPECT_EQ(a.host_read()(n - 1), previous_rank());
    EXPECT_EQ(b.host_read()(n - 2 - unread), unread == 0 ? previous_rank() : -1);
  }
}

TEST_F(Gpu, ASendThatIsHeldNeverMakesAnyoneWaitForEver) {
  if (ranks() < 3) GTEST_SKIP();
  const View<double> x = mine(9000), a("a", 9000), b("b", 9000);
  // Ranks 0 and 1 swap, but 0 also waits for what 1 can send only afterwards.
  const Graph round_about = capture([&] {
    if (me() == 0)
      send(world(), x, 1), send(world(), x, 2), recv(world(), a, 1), recv(world(), b, 2);
    if (me() == 1) send(world(), x, 0), recv(world(), b, 0), send(world(), b, 2);
    if (me() == 2) recv(world(), b, 1), send(world(), b, 0), recv(world(), a, 0);
  });
  const Graph question_and_answer = capture([&] {
    if (me() == 0) send(world(), x, 1), recv(world(), b, 1);
    if (me() == 1) recv(world(), b, 0), send(world(), b, 0);
  });
  for (const Graph& graph : {round_about, round_about, question_and_answer}) {
    fill(b, me() < 3 ? 0 : 1);
    graph.launch();
    if (me() < 2) {
      EXPECT_EQ(wrong_in(b, from(0)), 0);
    }
  }
}

TEST_F(Gpu, AMismatchWithinASwapIsItsReceiversError) {
  if (ranks() % 2 != 0) GTEST_SKIP();
  const View<double> out = mine(50), in("in", me() == 0 ? 49 : 50);
  const Graph graph = capture([&] { send(world(), out, me() ^ 1), recv(world(), in, me() ^ 1); });
  if (me() == 0) {
    EXPECT_THAT(error_of([&] { graph.launch(); }), HasSubstr("the message holds 50 double"));
  } else {
    graph.launch();
    EXPECT_EQ(wrong_in(in, from(me() ^ 1)), 0);
  }
  barrier(world());
}

/// Launches follow each other with no wait, and sizes and plans change between them.
TEST_F(Gpu, PlansOnOtherTypesAndViews) {
  const auto packets = collective::build("allreduce_allpairs_packet", ranks());
  const auto nvls = collective::build("allreduce_nvls", ranks());
  const auto own = [](std::int64_t k) { return k % 7 - me(); };
  const View<std::int8_t> bytes = filled(strided<std::int8_t>(3001), own);
  const View<std::int32_t> words = made<std::int32_t>(2500, own), few = made<std::int32_t>(2, own);
  const View<float> least = made<float>(777, own);
  capture([&] {
    repeat(2, [&] {
      all_reduce(world(), bytes, {.plan = packets});
      all_reduce(world(), words, {.plan = nvls});
      all_reduce(world(), bytes.slice(0, 0), {.plan = packets});
      all_reduce(world(), least, Min<float>{}, {.plan = nvls});
      all_reduce(world(), few, {.plan = nvls});
    });
  }).launch();
  const auto twice = [](std::int64_t k) {
    return (k % 7 * ranks() - ranks() * (ranks() - 1) / 2) * ranks();
  };
  EXPECT_EQ(wrong_in(bytes, twice) + wrong_in(words, twice) + wrong_in(few, twice), 0);
  EXPECT_EQ(wrong_in(least, [](std::int64_t k) { return k % 7 - ranks() + 1; }), 0);

  const std::int64_t n = 3000;
  const View<double> both = mine(n * ranks() + 2500);
  const View<double> out = both.slice(2500, both.size());
  all_to_all(world(), both.slice(0, n * ranks()), out,
             {.plan = collective::build("alltoall", ranks())});
  EXPECT_EQ(
      wrong_in(out,
               [&](std::int64_t k) { return tagged(static_cast<int>(k / n), me() * n + k % n); }),
      0);
}

TEST_F(Gpu, APlanWithGroupsAndAPipeline) {
  collective::Program p("chained", collective::Collective::AllReduce, ranks(),
                        {.chunks = 2, .in_place = true});
  const int last = ranks() - 1;
  p.pipeline(64, [&] {
    for (int r = 1; r <= last; ++r) p.group(r, {0, 1, 2}).add(p.input(r)[0], p.input(r - 1)[0]);
  });
  for (int r = 1; r <= last; ++r) p.group(r, {3, 4}).add(p.input(r)[1], p.input(r - 1)[1]);
  for (int r = 0; r < last; ++r) p.group(last, {0, 1}).put(p.input(r), p.input(last));
  const View<double> x = mine(4001);
  all_reduce(world(), x, {.plan = p.compile()});
  EXPECT_EQ(wrong_in(x, sum_of_tagged), 0);
}

}  // namespace
