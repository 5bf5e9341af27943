// NAS IS: ranking small integers by counting them, ten times over.
#pragma once

#include <array>

#include "generator.hpp"

namespace nas {

struct Is {
  struct Probe {
    int position, rank;
    int drift, delay;  // in round t, the rank is `rank + drift * (t - delay)`
  };
  struct Problem {
    int keys, bound;
    std::array<Probe, 5> probes;
  };
  static constexpr std::array<Problem, 3> problems{{{1 << 16,
                                                     1 << 11,
                                                     {{{48427, 0, 1, 0},
                                                       {17148, 18, 1, 0},
                                                       {23627, 346, 1, 0},
                                                       {62548, 64917, -1, 0},
                                                       {4431, 65463, -1, 0}}}},
                                                    {1 << 20,
                                                     1 << 16,
                                                     {{{357773, 1249, 1, 2},
                                                       {934767, 11698, 1, 2},
                                                       {875723, 1039987, -1, 0},
                                                       {898999, 1043896, -1, 0},
                                                       {404505, 1048018, -1, 0}}}},
                                                    {1 << 23,
                                                     1 << 19,
                                                     {{{2112377, 104, 1, 1},
                                                       {662041, 17523, 1, 1},
                                                       {5336171, 123928, 1, 1},
                                                       {3642833, 8288932, -1, 1},
                                                       {4250760, 8388264, -1, 1}}}}}};
  static constexpr int rounds = 10;

  explicit Is(Class size)
      : problem(problems[static_cast<int>(size)]),
        keys("keys", problem.keys),
        ranks("ranks", rounds, 5) {
    generate();
    graph = capture([&] {
      const Variable<int> t("round");
      repeat(rounds, [&] {
        t += 1;
        parallel_for("disturb", 1, [&](Index) {
          keys(t()) = t();
          keys(t() + rounds) = problem.bound - t();
        });
        const View<int> counts("counts", problem.bound), below("below", problem.bound);
        parallel_for("count", problem.keys, [&](Index i) { atomic_add(counts(keys(i)), 1); });
        parallel_scan("rank", problem.bound, Sum<int>{},
                      [&](Index key, Val<int>& partial, bool final) {
                        if (final) below(key) = partial;
                        partial += counts(key);
                      });
        parallel_for("probe", 1, [&](Index) {
          for (int p = 0; p < 5; ++p) ranks(t() - 1, p) = below(keys(problem.probes[p].position));
        });
      });
    });
  }

  /// The rounds change some keys, so each run starts with this.
  void generate() const {
    parallel_for("keys", problem.keys, [&](Index i) {
      auto random = generator_after(usual_seed, 4 * i);
      Val<double> sum;
      for (int draw = 0; draw < 4; ++draw) sum += random.next();
      keys(i) = cast<int>(problem.bound / 4 * sum);
    });
  }

  [[nodiscard]] bool verified() const {
    const auto found = ranks.host_read();
    for (int t = 1; t <= rounds; ++t) {
      for (int p = 0; p < 5; ++p) {
        const Probe& probe = problem.probes[p];
        if (found(t - 1, p) != probe.rank + probe.drift * (t - probe.delay)) return false;
      }
    }
    return true;
  }

  Problem problem;
  View<int> keys;
  View<int, 2> ranks;
  Graph graph;
};

}  // namespace nas
