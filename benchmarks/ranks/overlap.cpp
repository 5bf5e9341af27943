// Each case is written in the plain order, and timed whole, and with either half left out.
#include <sennit/grid.hpp>

#include "benchmarks/ranks/timing.hpp"

namespace sennit::bench {
namespace {

struct Halves {
  bool communicates;
  bool computes;
};

struct Case {
  std::string name;
  std::function<void()> reset;
  std::function<void(Halves)> record;
  View<const float> result;
  bool has_something_to_hide = true;
};

Val<float> scrambled(const Index& k, int rank) {
  return cast<float>((k * 7919 + rank * 31) % 1009) / 1009;
}

/// Four seven-point steps, on blocks with faces of 1 MB.
Case halo(const Communicator& world) {
  const Grid<3> grid(world, {40 * world.size(), 512, 512}, {.ranks = {0, 1, 1}});
  const View<float, 3> u = grid.view<float>("u"), next = grid.view<float>("next");
  const View<float> line = subview(u, All{}, 9, 9);
  const View<float> result("result", line.size());
  const auto reset = [=] {
    fill(u, 0);
    fill(next, 0);
    parallel_for("start", grid.block(), [=](Index i, Index j, Index k) {
      u(i, j, k) = scrambled(i * j + k, world.rank());
    });
  };
  const auto record = [=](Halves halves) {
    repeat(4, [&] {
      if (halves.communicates) exchange_halo(grid, u, {.corners = false});
      if (!halves.computes) return;
      parallel_for("diffuse", grid.block(), [=](Index i, Index j, Index k) {
        next(i, j, k) = (u(i, j, k) + u(i - 1, j, k) + u(i + 1, j, k) + u(i, j - 1, k) +
                         u(i, j + 1, k) + u(i, j, k - 1) + u(i, j, k + 1)) /
                        7;
      });
      rotate(u, next);
    });
    deep_copy(result, line);
  };
  return {"halo", reset, record, result};
}

/// Eight senders, which the other ranks play in turn, each have rank 0 square a matrix of 280 kB.
Case ray(const Communicator& world) {
  constexpr int senders = 8;
  constexpr int n = 264;
  const MDRange<2> square({0, 0}, {n, n});
  const View<float> corners("corners", senders);
  const View<float, 2> product("product", n, n);
  std::vector<View<float, 2>> matrices;
  matrices.reserve(senders);
  for (int k = 0; k < senders; ++k) matrices.emplace_back("matrix", n, n);
  const auto reset = [=] {
    for (int k = 0; k < senders; ++k)
      parallel_for("make", square, [&](Index i, Index j) {
        matrices[k](i, j) = scrambled(i * n + j + k, world.rank());
      });
  };
  const auto record = [=](Halves halves) {
    for (int k = 0; k < senders; ++k) {
      const View<float, 2>& m = matrices[k];
      const int sender = 1 + k % (world.size() - 1);
      if (halves.communicates && world.rank() == sender) send(world, m, 0);
      if (halves.communicates && world.rank() == 0) recv(world, m, sender);
      if (!halves.computes || world.rank() != 0) continue;
      parallel_for("square", square, [&](Index i, Index j) {
        Val<float> sum = 0;
        for (Index l : serial(0, n)) sum += m(i, l) * m(l, j);
        product(i, j) = sum;
      });
      const Scalar<float> total =
          parallel_reduce("total", square, Sum<float>{},
                          [&](Index i, Index j, Val<float>& sum) { sum += product(i, j); });
      fill(corners.slice(k, k + 1), total);
    }
  };
  return {"ray", reset, record, corners};
}

/// A gradient of 4 MiB, and its all-reduce.
Case chunked(const Communicator& world) {
  constexpr std::int64_t n = 1 << 20;
  const View<float> weights("weights", n), gradient("gradient", n);
  const auto reset = [=] {
    parallel_for("start", n, [=](Index i) { weights(i) = scrambled(i, world.rank()); });
  };
  const auto record = [=](Halves halves) {
    if (halves.computes) {
      parallel_for("gradient", n, [=](Index i) {
        Val<float> sum = 0;
        for (Index sample : serial(0, 24)) sum += sin(weights(i) * cast<float>(sample));
        gradient(i) = sum;
      });
    }
    if (halves.communicates) all_reduce(world, gradient);
  };
  return {"chunked", reset, record, gradient};
}

/// Every step needs all of the one before.
Case chain(const Communicator& world) {
  constexpr std::int64_t n = 1 << 14;
  const View<float> x("x", n);
  const auto reset = [=] {
    parallel_for("start", n, [=](Index i) { x(i) = scrambled(i, world.rank()); });
  };
  const auto record = [=](Halves halves) {
    repeat(16, [&] {
      Scalar<float> norm = 1;
      if (halves.computes)
        norm = parallel_reduce("norm", n, Sum<float>{},
                               [=](Index i, Val<float>& sum) { sum += x(i) * x(i); });
      if (halves.communicates) norm = all_reduce(world, norm);
      if (halves.computes) parallel_for("scale", n, [=](Index i) { x(i) /= sqrt(norm()); });
    });
  };
  return {"chain", reset, record, x, false};
}

OverlapTimes time_case(const Communicator& world, const Case& timed) {
  constexpr double seconds_each = 0.02;
  constexpr int rounds = 21;
  std::vector<Graph> graphs;
  std::vector<std::function<void()>> launches;
  for (const auto& [halves, overlap] : {std::pair(Halves{true, false}, true),
                                        {{false, true}, true},
                                        {{true, true}, false},
                                        {{true, true}, true}}) {
    // With no halo between them, passes would pipeline, and no longer be the same computation.
    graphs.push_back(capture([&, halves = halves] { timed.record(halves); },
                             {.pipeline = false, .overlap = overlap}));
    launches.emplace_back([&world, graph = graphs.back()] {
      graph.launch();
      barrier(world);  // a sender would otherwise run ahead
    });
  }
  const auto result_of = [&](const Graph& graph) {
    timed.reset();
    graph.launch();
    const auto values = timed.result.host_read();
    return std::vector<float>(values.begin(), values.end());
  };
  const std::vector<float> plain = result_of(graphs[2]);
  const bool same =
      all_reduce(world, Scalar<bool>(plain == result_of(graphs[3])), LogicalAnd{}).get();
  const std::vector<Timing> times = time_together(launches, seconds_each, rounds);
  return {timed.name, timed.has_something_to_hide, times[0], times[1], times[2], times[3], same};
}

}  // namespace

std::vector<OverlapTimes> time_overlap() {
  const Communicator world = Communicator::world();
  std::vector<OverlapTimes> all;
  for (const auto make : {halo, ray, chunked, chain}) all.push_back(time_case(world, make(world)));
  return all;
}

}  // namespace sennit::bench
