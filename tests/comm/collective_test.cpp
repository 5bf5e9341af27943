#include <bit>
#include <cmath>
#include <complex>
#include <filesystem>

#include "helpers.hpp"

namespace {

/// Round each change of algorithm, and each cut into cells and pieces.
constexpr std::array<std::int64_t, 9> counts{0, 1, 3, 128, 129, 2049, 16385, 40001, 100003};

double awkward(int rank, std::int64_t k) {
  return std::sin(static_cast<double>(k * 7 + rank)) *
         std::pow(10.0, static_cast<double>((k + 3L * rank) % 7));
}

template <class T>
T in_fixed_tree(std::int64_t k) {
  std::vector<T> terms(ranks());
  for (int rank = 0; rank < ranks(); ++rank) terms[rank] = static_cast<T>(awkward(rank, k));
  for (int half = 1; half < ranks(); half *= 2) {
    for (int low = 0; low + half < ranks(); low += 2 * half) terms[low] += terms[low + half];
  }
  return terms[0];
}

TEST(Collectives, SumsKeepToTheFixedTreeAtEverySize) {
  if (uses_nccl()) GTEST_SKIP();
  const auto own = [](std::int64_t k) { return awkward(me(), k); };
  for (const std::int64_t n : counts) {
    for (const View<float>& view :
         {View<float>("plain", n), world().allocate<float>("shared", n)}) {
      all_reduce(world(), filled(view, own));
      EXPECT_EQ(wrong_in(view, in_fixed_tree<float>), 0) << n << " " << view.label();
    }
    const View<double> part("part", n / 4);
    reduce_scatter(world(), made<double>(n / 4 * ranks(), own), part);
    EXPECT_EQ(
        wrong_in(part, [&](std::int64_t k) { return in_fixed_tree<double>(n / 4 * me() + k); }), 0)
        << n;
  }
}

TEST(Collectives, AReduceHasTheBitsOfAnAllReduceAndChangesOnlyTheRoot) {
  if (uses_nccl()) GTEST_SKIP();
  const auto own = [](std::int64_t k) { return awkward(me(), k); };
  for (int root = 0; const std::int64_t n : counts) {
    root = (root + 1) % ranks();
    for (const View<float>& view :
         {View<float>("plain", n), world().allocate<float>("shared", n)}) {
      reduce(world(), filled(view, own), root);
      EXPECT_EQ(me() == root ? wrong_in(view, in_fixed_tree<float>) : wrong_in(view, own), 0) << n;
    }
  }
}

TEST(Collectives, ExchangesWithARoot) {
  const int root = ranks() / 2;
  const auto by_plan = [&](const char* name, bool asked) {
    return asked ? CollectiveOptions{.plan = collective::build(name, ranks(), {.root = root})}
                 : CollectiveOptions();
  };
  for (const auto& [n, asked] :
       {std::pair(0L, false), {3L, false}, {3L, true}, {20011L, false}, {20011L, true}}) {
    const View<double> pairs("pairs", 2 * n + 2);
    const View<double> part = subview(pairs, Strided(0, 2 * n, 2));
    const View<double> back = subview(pairs, Strided(1, 2 * n + 1, 2));
    const View<double> whole = me() == root ? View<double>("whole", n * ranks()) : View<double>();
    const Graph graph = capture([&, asked = asked] {
      gather(world(), part, whole, root, by_plan("gather", asked));
      if (me() == root) parallel_for("double", whole.size(), [=](Index k) { whole(k) *= 2; });
      scatter(world(), whole, back, root, by_plan("scatter", asked));
      reduce(world(), part, root, Max<double>{}, by_plan("reduce", asked));
    });
    deep_copy(part, mine(n));
    graph.launch();
    EXPECT_EQ(wrong_in(back, [](std::int64_t k) { return 2 * tagged(me(), k); }), 0) << n;
    const int greatest = me() == root ? ranks() - 1 : me();
    EXPECT_EQ(wrong_in(part, [&](std::int64_t k) { return tagged(greatest, k); }), 0) << n;
  }
  const Scalar<double> one =
      parallel_reduce("one", 1, Sum<double>{}, [](Index, Val<double>& sum) { sum += 1; });
  EXPECT_EQ(reduce(world(), one, root).get(), me() == root ? ranks() : 1);
}

TEST(Collectives, NoPinnedWayChangesABitEvenIfTheRanksDisagree) {
  if (uses_nccl()) GTEST_SKIP();
  const View<float> view("view", 70001), part("part", 9001), whole("whole", 9001L * ranks());
  const Graph graph = capture([&] {
    all_reduce(world(), view);
    all_gather(world(), part, whole);
  });
  for (const std::string config :
       {"algorithm=doubling", "algorithm=allpairs instances=7", "algorithm=mpi instances=1",
        "algorithm=halving_doubling", "c0.instances=1024"}) {
    for (const bool all_agree : {true, false}) {
      graph.configure(all_agree || me() > 0 ? config : "");
      filled(view, [](std::int64_t k) { return awkward(me(), k); });
      fill(part, me());
      graph.launch();
      EXPECT_EQ(wrong_in(view, in_fixed_tree<float>), 0) << config;
      EXPECT_EQ(wrong_in(whole, [](std::int64_t k) { return k / 9001; }), 0) << config;
    }
  }
}

TEST(Collectives, NorOfASumInAnyOrder) {
  const View<float> view("view", 70001);
  const Graph graph = capture([&] { all_reduce(world(), view, {.any_order = true}); });
  const auto result_with = [&](const char* config) {
    graph.configure(config);
    filled(view, [](std::int64_t k) { return awkward(me(), k); });
    graph.launch();
    const auto host = view.host_read();
    return std::vector<float>(host.begin(), host.end());
  };
  const std::vector<float> usual = result_with("");
  EXPECT_TRUE(result_with("algorithm=doubling") == usual);
  EXPECT_TRUE(result_with("instances=16") == usual);
}

template <class T, class R, class Apply>
void expect_reduces(R reducer, const Apply& apply) {
  const auto value = [](int rank, std::int64_t k) {
    return static_cast<T>((k * 37 + rank * 101L) % 23 - (std::is_same_v<T, bool> ? 1 : 11));
  };
  const auto expected = [&](std::int64_t k) {
    T all = value(0, k);
    for (int rank = 1; rank < ranks(); ++rank) all = static_cast<T>(apply(all, value(rank, k)));
    return all;
  };
  for (const std::int64_t n : {37, 5003}) {
    const View<T> view = made<T>(n, [&](std::int64_t k) { return value(me(), k); });
    all_reduce(world(), view, reducer, {.any_order = true});
    EXPECT_EQ(wrong_in(view, expected), 0) << typeid(R).name() << " " << n;
  }
}

template <class T>
void expect_every_operation() {
  using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  expect_reduces<T>(Sum<T>{}, [](T a, T b) { return static_cast<Wide>(a) + static_cast<Wide>(b); });
  expect_reduces<T>(Prod<T>{},
                    [](T a, T b) { return static_cast<Wide>(a) * static_cast<Wide>(b); });
  expect_reduces<T>(Min<T>{}, std::ranges::min);
  expect_reduces<T>(Max<T>{}, std::ranges::max);
  if constexpr (std::is_integral_v<T>) {
    expect_reduces<T>(BitAnd<T>{}, std::bit_and());
    expect_reduces<T>(BitOr<T>{}, std::bit_or());
    expect_reduces<T>(BitXor<T>{}, std::bit_xor());
  }
}

TEST(Collectives, EveryTypeAndOperation) {
  []<class... T>(T...) { (expect_every_operation<T>(), ...); }(
      bool{}, std::int8_t{}, std::int16_t{}, std::int32_t{}, std::int64_t{}, std::uint8_t{},
      std::uint16_t{}, std::uint32_t{}, std::uint64_t{}, float{}, double{});
  using Complex = std::complex<double>;
  const View<Complex> z =
      made<Complex>(301, [](std::int64_t k) { return Complex(tagged(me(), k), 1); });
  all_reduce(world(), z);
  EXPECT_EQ(wrong_in(z, [](std::int64_t k) { return Complex(sum_of_tagged(k), ranks()); }), 0);
}

/// One rank has a NaN, or each has its own, or one has -0.
template <class T, class Bits>
void expect_nans_and_zeros(std::int64_t n, const CollectiveOptions& options) {
  const auto nan_with = [](int bits) {
    return std::bit_cast<T>(std::bit_cast<Bits>(std::numeric_limits<T>::quiet_NaN()) | bits);
  };
  const auto value = [&](std::int64_t k) {
    const bool is_odd_one = k / 3 % ranks() == me();
    if (k % 3 == 0) return is_odd_one ? nan_with(0) : T(me() - 1);
    return k % 3 == 1 ? nan_with(1 << me()) : T(is_odd_one ? -0.0 : 0.0);
  };
  const auto count_wrong = [&](const View<T>& result, T zero) {
    const std::array right{nan_with(0), nan_with((1 << ranks()) - 1), zero};
    const auto host = result.host_read();
    int wrong = 0;
    for (std::int64_t k = 0; k < n; ++k)
      wrong += std::bit_cast<Bits>(host(k)) != std::bit_cast<Bits>(right.at(k % 3));
    return wrong;
  };
  const View<T> least = made<T>(n, value), most = made<T>(n, value), part("part", n);
  all_reduce(world(), least, Min<T>{}, options);
  capture([&] { all_reduce(world(), most, Max<T>{}, options); }).launch();
  reduce_scatter(world(), made<T>(n * ranks(), value), part, Min<T>{}, options);
  EXPECT_EQ(count_wrong(least, -0.0), 0) << n;
  EXPECT_EQ(count_wrong(most, ranks() == 1 ? -0.0 : 0.0), 0) << n;
  EXPECT_EQ(count_wrong(part, -0.0), 0) << n;
}

TEST(Collectives, ANanIsKeptAndZerosAreOrdered) {
  for (const std::int64_t n : {6, 27, 9000}) {
    expect_nans_and_zeros<double, std::uint64_t>(n, {});
    expect_nans_and_zeros<float, std::uint32_t>(n, {.any_order = true});
  }
  const Scalar<double> residual(me() == ranks() - 1 ? std::nan("") : 0.0);
  EXPECT_TRUE(std::isnan(all_reduce(world(), residual, Max<double>{}).get()));
}

void expect_exchanges(const std::function<View<double>(std::int64_t)>& make, std::int64_t n) {
  const auto own = [](std::int64_t k) { return tagged(me(), k); };
  const View<double> part = make(n), in = make(n * ranks()), out = make(n * ranks());
  const auto gathered = [&](std::int64_t k) { return tagged(static_cast<int>(k / n), k % n); };
  all_gather(world(), filled(part, own), out);
  EXPECT_EQ(wrong_in(out, gathered), 0) << n;
  all_gather(world(), filled(in.slice(me() * n, (me() + 1) * n), own), in);
  EXPECT_EQ(wrong_in(in, gathered), 0) << n;
  const auto transposed = [&](std::int64_t k) {
    return tagged(static_cast<int>(k / n), me() * n + k % n);
  };
  all_to_all(world(), filled(in, own), out);
  EXPECT_EQ(wrong_in(out, transposed), 0) << n;
  all_to_all(world(), in, in);
  EXPECT_EQ(wrong_in(in, transposed), 0) << n;
  reduce_scatter(world(), filled(in, own), in.slice(0, n), {.any_order = true});
  EXPECT_EQ(wrong_in(in.slice(0, n), [&](std::int64_t k) { return sum_of_tagged(me() * n + k); }),
            0)
      << n;
  const int root = static_cast<int>(n % ranks());
  broadcast(world(), filled(part, own), root);
  EXPECT_EQ(wrong_in(part, [&](std::int64_t k) { return tagged(root, k); }), 0) << n;
  all_reduce(world(), filled(part, own), {.any_order = true});
  EXPECT_EQ(wrong_in(part, sum_of_tagged), 0) << n;
}

TEST(Collectives, ExchangesOnAnyMemory) {
  for (const std::int64_t n : {0, 1, 129, 2049, 20001}) {
    expect_exchanges([](std::int64_t size) { return View<double>("plain", size); }, n);
    expect_exchanges(
        [](std::int64_t size) {
          return world().allocate<double>("shared", size + me()).slice(me(), size + me());
        },
        n);
    expect_exchanges(
        [](std::int64_t size) {
          return subview(View<double>("strided", 2 * size), Strided(0, 2 * size, 2));
        },
        n);
    expect_exchanges(
        [](std::int64_t size) {
          const View<double> shared = world().allocate<double>("on some ranks", size);
          return me() == 1 ? View<double>("plain", size) : shared;
        },
        n);
  }
}

TEST(Collectives, ElementsCountRowByRowWhateverTheLayout) {
  const auto a =
      me() % 2 == 0 ? View<double, 2>("a", 40, 30) : View<double, 2>("a", ColumnMajor{}, 40, 30);
  parallel_for("set", MDRange<2>({0, 0}, {40, 30}),
               [=](Index i, Index j) { a(i, j) = cast<double>(i * 100 + j); });
  all_reduce(world(), a);
  EXPECT_EQ(a.host()(7, 3), 703 * ranks());
}

TEST(Collectives, ScalarsAndVariables) {
  const Scalar<int> own = me() + 1;
  EXPECT_EQ(all_reduce(world(), own).get(), ranks() * (ranks() + 1) / 2);
  EXPECT_EQ(all_reduce(world(), own, Max<int>{}).get(), ranks());
  EXPECT_EQ(broadcast(world(), own, ranks() - 1).get(), ranks());
  EXPECT_EQ(own.get(), me() + 1);
  const Variable<bool> all("all", me() == 0);
  all_reduce(world(), all, LogicalAnd{});
  EXPECT_EQ(all.get(), ranks() == 1);
  const View<int> each("each", ranks());
  all_gather(world(), own, each);
  EXPECT_EQ(wrong_in(each, [](std::int64_t k) { return k + 1; }), 0);
  barrier(world());
}

TEST(Collectives, AnAllocatedViewOutlivesItsPeersAndRotates) {
  View<double> a = world().allocate<double>("a", 5000), b = world().allocate<double>("b", 5000);
  View<double> c("c", 5000);
  rotate(filled(a, [](std::int64_t k) { return tagged(me(), k); }), b, c);
  fence();
  if (me() == 0) a = {};
  all_reduce(world(), c);
  EXPECT_EQ(wrong_in(c, sum_of_tagged), 0);
  EXPECT_THAT(
      error_of([] {
        static_cast<void>(world().allocate<double>("huge", me() == 0 ? 1LL << 44 : 1).host());
      }),
      testing::AnyOf(HasSubstr("out of memory"),
                     testing::Truly([](const std::string&) { return me() > 0; })));
  fence();
}

TEST(Collectives, VaryingCounts) {
  const auto count = [](int from, int to) -> std::int64_t {
    return (from * 3 + to * 5) % 4 * (from == 1 ? 9001L : 2L);
  };
  const View<std::int64_t> sent = made<std::int64_t>(
      ranks(), [&](std::int64_t to) { return count(me(), static_cast<int>(to)); });
  const View<std::int64_t> received("received", ranks());
  const View<double> in = mine(150000), out("out", 40000);
  capture([&] { all_to_all(world(), in, sent, out, received); }).launch();
  std::int64_t at = 0;
  for (int from = 0; from < ranks(); at += count(from++, me())) {
    std::int64_t skipped = 0;
    for (int to = 0; to < me(); ++to) skipped += count(from, to);
    EXPECT_EQ(received.host()(from), count(from, me()));
    EXPECT_EQ(wrong_in(out.slice(at, at + count(from, me())),
                       [&](std::int64_t k) { return tagged(from, skipped + k); }),
              0);
  }
  fill(sent, 2);
  EXPECT_THAT(error_of([&] { all_to_all(world(), in, sent, out.slice(0, 1), received); }),
              HasSubstr("but the output holds 1"));
  barrier(world());
}

void expect_runs(const collective::Plan& plan, int root) {
  using enum collective::Collective;
  for (const std::int64_t n : {1, 1003, 30011}) {
    const bool scatters = plan.collective() == ReduceScatter || plan.collective() == AllToAll;
    const bool gathers = plan.collective() == AllGather || plan.collective() == AllToAll;
    const View<double> in = filled(world().allocate<double>("in", scatters ? n * ranks() : n),
                                   [](std::int64_t k) { return tagged(me(), k); });
    const View<double> out =
        scatters || gathers ? world().allocate<double>("out", gathers ? n * ranks() : n) : in;
    if (plan.collective() == AllReduce) all_reduce(world(), in, {.plan = plan});
    if (plan.collective() == AllGather) all_gather(world(), in, out, {.plan = plan});
    if (plan.collective() == ReduceScatter) reduce_scatter(world(), in, out, {.plan = plan});
    if (plan.collective() == AllToAll) all_to_all(world(), in, out, {.plan = plan});
    if (plan.collective() == Broadcast) broadcast(world(), in, root, {.plan = plan});
    const auto expected = [&](std::int64_t k) {
      const std::int64_t place = (scatters ? me() * n : 0) + k % n;
      if (gathers) return tagged(static_cast<int>(k / n), place);
      return plan.collective() == Broadcast ? tagged(root, k) : sum_of_tagged(place);
    };
    EXPECT_EQ(wrong_in(out, expected), 0) << plan.name() << " " << n;
    if (scatters || gathers) {
      EXPECT_EQ(wrong_in(in, [](std::int64_t k) { return tagged(me(), k); }), 0) << plan.name();
    }
  }
}

TEST(Plans, EveryBuiltIn) {
  for (const collective::Algorithm& algorithm : collective::algorithms()) {
    if (algorithm.collective >= collective::Collective::SendRecv) continue;
    const int root = algorithm.collective == collective::Collective::Broadcast ? ranks() / 2 : 0;
    expect_runs(collective::build(algorithm.name, ranks(), {.instances = 2, .root = root}), root);
  }
}

TEST(Plans, OneThatKeepsValuesInOtherChunks) {
  collective::Program p("roundabout", collective::Collective::AllReduce, ranks(), {.chunks = 3});
  for (int r = 0; r < ranks(); ++r) {
    for (const int c : {0, 1, 2}) {
      const collective::Chunks sum = p.output(r)[2];
      p.on(r).reduce(sum, {p.input(0)[c]});
      for (int q = 1; q < ranks(); ++q) p.on(r).add(sum, p.input(q)[c]);
      p.on(r).copy(p.output(r)[c], sum);
    }
  }
  expect_runs(p.compile(), 0);
}

TEST(Plans, Published) {
  const std::filesystem::path folder = SENNIT_SOURCE_DIR "/../shared/data/plans";
  if (!exists(folder)) {
    ASSERT_EQ(std::getenv("CI"), nullptr) << "the plans are missing";
    GTEST_SKIP() << "SKIPPED: no published plans";
  }
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.path().extension() == ".json" || entry.path().extension() == ".xml")
      files.push_back(entry);
  }
  std::ranges::sort(files);
  for (const auto& file : files) {
    const auto plan = collective::Plan::load(file);
    if (plan.ranks() != ranks() || plan.collective() > collective::Collective::AllToAll) continue;
    const collective::Report report = plan.verify();
    if (report.right() && !report.has(collective::Finding::Kind::SumOrder)) expect_runs(plan, 0);
  }
}

TEST(Collectives, BadCallsThrowAtOnceAndSpoilNothing) {
  const View<double> x = mine(7);
  EXPECT_THAT(error_of([&] { broadcast(world(), x, ranks()); }), HasSubstr("the root is"));
  EXPECT_THAT(error_of([&] { all_gather(world(), x, x.slice(0, 3)); }),
              HasSubstr("the input has 7 elements and the output 3"));
  EXPECT_THAT(error_of([&] { all_reduce(world(), View<double>()); }), HasSubstr("is empty"));
  EXPECT_THAT(error_of([&] {
                all_reduce(world(), x, {.plan = collective::build("allreduce_ring", ranks() + 1)});
              }),
              AllOf(HasSubstr("collective_test.cpp"), HasSubstr("is for allreduce on")));
  EXPECT_THAT(error_of([&] { send(world(), x, ranks()); }), HasSubstr("the peer is"));
  EXPECT_THAT(error_of([&] { recv(world(), x, 0, -1); }), HasSubstr("the tag -1"));
  EXPECT_THAT(
      error_of([&] {
        static_cast<void>(capture([] { static_cast<void>(world().allocate<int>("a", 1)); }));
      }),
      HasSubstr("it acts at once"));
  all_reduce(world(), x);
  EXPECT_EQ(wrong_in(x, sum_of_tagged), 0);
}

}  // namespace
