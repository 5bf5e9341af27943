// NAS EP: Gaussian pairs by rejection, summed, and counted in square rings.
#pragma once

#include <array>
#include <cmath>

#include "generator.hpp"

namespace nas {

struct Ep {
  struct Problem {
    int log_pairs;
    double sum_x, sum_y;
    std::int64_t pairs_kept;
  };
  static constexpr std::array<Problem, 3> problems{
      {{24, -3.247834652034740e3, -6.958407078382297e3, 13176389},
       {25, -2.863319731645753e3, -6.320053679109499e3, 26354769},
       {28, -4.295875165629892e3, -1.580732573678431e4, 210832767}}};
  static constexpr std::uint64_t seed = 271828183;
  static constexpr std::int64_t batch = 512;

  explicit Ep(Class size) : problem(problems[static_cast<int>(size)]) {
    graph = capture([&] {
      std::tie(sum_x, sum_y, rings) = parallel_reduce(
          "pairs", (std::int64_t{1} << problem.log_pairs) / batch,
          std::tuple{Sum<double>{}, Sum<double>{}, Sum<std::array<std::int64_t, 10>>{}},
          [](Index b, auto& sx, auto& sy, auto& counts) {
            auto random = generator_after(seed, 2 * batch * b);
            for ([[maybe_unused]] Index pair : serial(0, batch)) {
              const auto p = 2 * random.next() - 1;
              const auto q = 2 * random.next() - 1;
              const auto t = p * p + q * q;
              continue_if(t > 1);
              const auto f = sqrt(-2 * log(t) / t);
              sx += p * f;
              sy += q * f;
              counts(cast<std::int64_t>(max(abs(p * f), abs(q * f)))) += 1;
            }
          });
    });
  }

  [[nodiscard]] bool verified() const {
    std::int64_t kept = 0;
    for (const Scalar<std::int64_t>& ring : rings) kept += ring.get();
    return std::abs(sum_x.get() / problem.sum_x - 1) < 1e-8 &&
           std::abs(sum_y.get() / problem.sum_y - 1) < 1e-8 && kept == problem.pairs_kept;
  }

  Problem problem;
  Graph graph;
  Scalar<double> sum_x, sum_y;
  std::array<Scalar<std::int64_t>, 10> rings;
};

}  // namespace nas
