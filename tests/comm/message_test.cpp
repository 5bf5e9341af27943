#include "helpers.hpp"

namespace {

TEST(Messages, AllSendFirstAtEverySize) {
  constexpr std::int64_t kibi = 1024;
  for (const std::int64_t bytes : {0L, 4 * kibi - 1, 4 * kibi + 1, 32 * kibi, 32 * kibi + 1,
                                   64 * kibi - 1, 64 * kibi + 1, 1500 * kibi}) {
    const auto of = [](int rank, int tag) {
      return [=](std::int64_t k) { return k * 7 + rank * 3L + tag; };
    };
    const View<std::uint8_t> out("out", bytes), left("left", bytes), right("right", bytes),
        own("own", bytes);
    const auto exchange = [&] {
      for (const auto& [peer, tag] : {std::pair(next_rank(), 0), {previous_rank(), 1}, {me(), 2}}) {
        parallel_for("write", bytes, [&, tag = tag](Index k) {
          out(k) = cast<std::uint8_t>(k * 7 + me() * 3 + tag);
        });
        send(world(), out, peer, tag);
      }
      recv(world(), own, me(), 2);
      recv(world(), right, next_rank(), 1);
      recv(world(), left, previous_rank());
    };
    const auto check = [&] {
      EXPECT_EQ(wrong_in(left, of(previous_rank(), 0)) + wrong_in(right, of(next_rank(), 1)) +
                    wrong_in(own, of(me(), 2)),
                0)
          << bytes;
      for (const auto& view : {left, right, own}) fill(view, 0);
    };
    exchange();
    check();
    capture(exchange).launch();
    check();
  }
}

TEST(Messages, MatchInOrderWithinATag) {
  const std::array<std::int64_t, 4> sizes{50000, 3, 40000, 50000};
  std::vector<View<double>> got;
  got.reserve(sizes.size());
  for (const std::int64_t size : sizes) got.emplace_back("got", size);
  const Graph receive = capture([&] {
    for (const View<double>& view : got) recv(world(), view, previous_rank(), 5);
  });
  for (std::size_t k = 0; k < sizes.size(); ++k)
    send(world(), made<double>(sizes[k], [&](std::int64_t) { return k; }), next_rank(), 5);
  receive.launch();
  for (std::size_t k = 0; k < sizes.size(); ++k)
    EXPECT_EQ(wrong_in(got[k], [&](std::int64_t) { return k; }), 0);
}

TEST(Messages, StridedViewsScalarsAndNobody) {
  const View<double, 2> grid("grid", 5000, 3);
  deep_copy(subview(grid, All{}, 1), mine(5000));
  send(world(), subview(grid, All{}, 1), next_rank());
  recv(world(), subview(grid, All{}, 2), previous_rank());
  EXPECT_EQ(
      wrong_in(subview(grid, All{}, 2), [](std::int64_t k) { return tagged(previous_rank(), k); }),
      0);
  EXPECT_EQ(wrong_in(subview(grid, All{}, 0), [](std::int64_t) { return 0; }), 0);
  const Variable<int> heard("heard", -1);
  send(world(), Scalar<int>(me()), no_rank);
  recv(world(), heard, no_rank);
  EXPECT_EQ(heard.get(), -1);
  send(world(), Scalar<int>(me()), next_rank());
  recv(world(), heard, previous_rank());
  EXPECT_EQ(heard.get(), previous_rank());
}

TEST(Messages, OfUnknownLength) {
  const View<double> out = mine(20000), in("in", 20000);
  const Variable<int> count("count");
  Scalar<std::int64_t> came;
  const Graph graph = capture([&] {
    send_first(world(), out, count, next_rank());
    came = recv_up_to(world(), in, previous_rank());
    parallel_for("double", Range(0, came), [=](Index k) { in(k) *= 2; });
  });
  for (const int n : {0, 7, 15000}) {
    count.set(n + me());
    fill(in, -1);
    graph.launch();
    EXPECT_EQ(came.get(), n + previous_rank());
    EXPECT_EQ(wrong_in(in,
                       [&](std::int64_t k) {
                         return k < n + previous_rank() ? 2 * tagged(previous_rank(), k) : -1;
                       }),
              0);
    send(world(), out.slice(0, n + me()), next_rank());
    const View<double> made_to_fit = recv_new<double>(world(), "new", previous_rank());
    EXPECT_EQ(made_to_fit.size(), n + previous_rank());
    EXPECT_EQ(wrong_in(made_to_fit, [](std::int64_t k) { return tagged(previous_rank(), k); }), 0);
  }
}

TEST(Messages, AMismatchIsReportedWhenTheyMeetAndTheNextIsRight) {
  for (const std::int64_t n : {10, 50000}) {
    const View<double> shorter("shorter", n - 1), right("right", n);
    for (int k = 0; k < 4; ++k) send(world(), mine(n), next_rank());
    const std::string holds = "the message holds " + std::to_string(n) + " double";
    EXPECT_THAT(error_of([&] { recv(world(), shorter, previous_rank()); }),
                AllOf(HasSubstr("message_test.cpp"), HasSubstr(holds)));
    EXPECT_THAT(error_of([&] { shorter.host(); }), HasSubstr("holds no result"));
    EXPECT_THAT(
        error_of([&] { recv(world(), View<std::int64_t>("other type", n), previous_rank()); }),
        HasSubstr(holds));
    const View<double> longer("longer", n + 1);
    EXPECT_THAT(
        error_of([&] { capture([&] { recv(world(), longer, previous_rank()); }).launch(); }),
        HasSubstr(holds));
    recv(world(), right, previous_rank());
    EXPECT_EQ(wrong_in(right, [](std::int64_t k) { return tagged(previous_rank(), k); }), 0);
  }
}

template <int Rank>
void expect_halo(const std::array<std::int64_t, Rank>& cells, const GridOptions<Rank>& options,
                 bool corners) {
  const Grid<Rank> grid(
      world(), std::apply([](auto... n) { return std::array<detail::Bound, Rank>{n...}; }, cells),
      options);
  const View<std::int64_t, Rank> view = grid.template view<std::int64_t>("cells");
  // Each element's place in the whole grid, where it is within so many sides of the block.
  const auto expected = [&](int sides) {
    std::vector<std::int64_t> values;
    for (std::int64_t k = 0; k < view.size(); ++k) {
      std::int64_t place = 0, outside = 0;
      for (std::int64_t d = Rank - 1, rest = k, stride = 1; d >= 0;
           rest /= grid.view_extent(static_cast<int>(d)), stride *= cells[d--]) {
        const auto dimension = static_cast<int>(d);
        const std::int64_t at = rest % grid.view_extent(dimension) + grid.offset(dimension);
        outside += at >= grid.lo(dimension) && at < grid.hi(dimension) ? 0
                   : options.periodic[d] || (at >= 0 && at < cells[d]) ? 1
                                                                       : Rank + 1;
        place += (at + cells[d]) % cells[d] * stride;
      }
      values.push_back(outside <= sides ? place : -1);
    }
    return values;
  };
  for (const bool captured : {false, true}) {
    std::ranges::copy(expected(0), view.host().begin());
    const auto exchange = [&] { exchange_halo(grid, view, {.corners = corners}); };
    captured ? capture(exchange).launch() : exchange();
    EXPECT_TRUE(contents(view) == expected(corners ? Rank : 1)) << Rank << " dimensions";
  }
}

TEST(Halos, CornersAndPeriodicEdgesInOneToThreeDimensions) {
  for (const bool periodic : {false, true}) {
    expect_halo<1>({23}, {.halo = 2, .periodic = {periodic}}, true);
    expect_halo<2>({17, 40}, {.halo = 2, .periodic = {periodic, true}}, true);
    expect_halo<2>({17, 40}, {.halo = {3, 1}, .periodic = {periodic, true}}, true);
    expect_halo<2>({17, 40}, {.halo = {0, 2}, .periodic = {true, periodic}}, true);
    expect_halo<2>({9, 11}, {.periodic = {false, periodic}, .ranks = {1, 0}}, false);
    expect_halo<3>({9, 10, 31}, {.periodic = {true, periodic, periodic}}, true);
    expect_halo<3>({5, 12, 12},
                   {.periodic = {periodic, true, false}, .ranks = {ranks() == 4 ? 2 : 1, 0, 1}},
                   periodic);
  }
}

TEST(Halos, SeveralFieldsAndTheirComponentsShareAMessage) {
  const Grid<2> grid(world(), {19, 24}, {.halo = {2, 1}, .periodic = {true, false}});
  const auto made = [&](int seed) {
    const View<double, 2> plane = grid.view<double>("plane");
    parallel_for("cells", grid.block(), [&](Index j, Index i) {
      plane(j, i) = cast<double>(((j + grid.offset(0)) * 100 + i + grid.offset(1)) * 8 + seed);
    });
    return plane;
  };
  const MDRange<2> all({0, 0}, {grid.view_extent(0), grid.view_extent(1)});
  const View<double, 2> pressure = made(0), a = made(1), b = made(2);
  const View<double, 3> first = grid.view<double>("first", 2);
  const View<float, 3> last("last", grid.view_extent(0), grid.view_extent(1), 2);
  parallel_for("components", all, [&](Index j, Index i) {
    first(0, j, i) = a(j, i), first(1, j, i) = b(j, i);
    last(j, i, 0) = cast<float>(a(j, i)), last(j, i, 1) = cast<float>(b(j, i));
  });

  const auto transfers_in = [](const Graph& graph) {
    graph.launch();
    return std::ranges::count(graph.nodes(), NodeKind::Transfer, &GraphNode::kind);
  };
  const View<double, 2> alone = made(0);
  EXPECT_EQ(transfers_in(capture([&] { exchange_halo(grid, {pressure, first}); })),
            transfers_in(capture([&] { exchange_halo(grid, alone); })));
  exchange_halo(grid, last, {.components_last = true});
  for (const View<double, 2>& plane : {a, b}) exchange_halo(grid, plane);
  const Scalar<int> wrong =
      parallel_reduce("compare", all, Sum<int>{}, [&](Index j, Index i, Val<int>& sum) {
        sum += cast<int>((pressure(j, i) != alone(j, i)) | (first(0, j, i) != a(j, i)) |
                         (first(1, j, i) != b(j, i)) | (last(j, i, 0) != a(j, i)) |
                         (last(j, i, 1) != b(j, i)));
      });
  EXPECT_EQ(wrong.get(), 0);
  EXPECT_NE(pressure.host()(0, 1), 0);
}

TEST(Halos, Mistakes) {
  EXPECT_THAT(error_of([] { Grid<1>(world(), {ranks() * 2}, {.halo = 3, .periodic = {true}}); }),
              HasSubstr("thinner than the halo"));
  EXPECT_THAT(error_of([] { Grid<2>(world(), {50, 50}, {.ranks = {7, 1}}); }),
              HasSubstr("cannot multiply"));
  EXPECT_THAT(error_of([] { exchange_halo(Grid<1>(world(), {50}), View<int>("bare", 50)); }),
              HasSubstr("the block with its halo has"));
}

TEST(Messages, NeedNotKeepToTheBoundsOfALoop) {
  const Variable<bool> running("running", true);
  const Variable<int> out("out"), in("in"), total("total");
  const auto pass_on = [&] {
    out += 1;
    send(world(), out, next_rank());
  };
  const auto take = [&] {
    recv(world(), in, previous_rank());
    total += in;
  };
  capture([&] {
    pass_on();
    repeat_while(running, [&] { take(), pass_on(); }, 5);
    take();
    repeat_while(running, pass_on, 8);
    for (int half = 0; half < 2; ++half) repeat_while(running, take, 4);
  }).launch();
  EXPECT_EQ(total.get(), 14 * 15 / 2);
}

TEST(Messages, HaloLoopsThatEndTogetherMayFollowEachOther) {
  const Grid<1> grid(world(), {4 * ranks()}, {.periodic = {true}});
  const View<int> x = grid.view<int>("x");
  const Variable<bool> running("running", true);
  const auto shift = [&] {
    exchange_halo(grid, x);
    parallel_for("count", 1, [=](Index) { x(4) = x(0) + 1; });
  };
  const Graph graph = capture([&] {
    repeat_while(running, [&] { shift(), repeat_while(running, shift, 2); }, 3);
    repeat_while(running, shift, 0);
    shift();
  });
  for (int launch = 0; launch < 3; ++launch) graph.launch();
  EXPECT_EQ(x.host()(4), 30);
}

}  // namespace
