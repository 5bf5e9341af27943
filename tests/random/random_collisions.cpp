// Loops whose iterations collide, on numbers whose sums round differently in any other order.
#include "dice.hpp"
#include "digest.hpp"

using namespace sennit;

Outcome run_random_collisions(unsigned seed) {
  Dice dice(seed);
  const std::int64_t n = dice.pick({50, 3000, 20000, 140000}) + dice.below(9);
  const auto bins = dice.pick<std::int64_t>({3, 100, n / 5, n, 2 * n});
  const bool has_repeats = bins < n || dice.one_in(2);
  const View<double> x("x", n), y("y", bins + 1), z("z", n);
  const View<int> at("at", n);
  for (std::int64_t k = 0; k < n; ++k) {
    x.host()(k) = dice.real();
    at.host()(k) = static_cast<int>(has_repeats ? dice.below(bins) : n - 1 - k);
  }
  const auto add_loop = [&] {
    const std::int64_t form = dice.below(7);
    const bool is_heavy = dice.one_in(3), is_guarded = dice.one_in(3);
    parallel_for("collide", n, [&](Index i) {
      if (is_guarded) return_if(x(i) < -1);
      const Val<double> value = is_heavy ? sin(x(i)) * exp(z(i) / 1e6) : x(i) * 0.3;
      z(i) += value;
      if (form == 0) y(0) += value;
      if (form == 1) y(at(i)) += value;
      if (form == 2) y(at(i)) += value, y(at(i) + 1) -= value * x(i);
      if (form == 3) y(at(i)) = y(at(i)) / 2 + value;
      if (form == 4) y(at(i)) = value;
      if (form == 5) y(i % bins) += value;
      if (form == 6) y(at(i)) = max(y(at(i)), value);
    });
  };
  const Graph graph = capture([&] {
    for (int loop = 0; loop < 3; ++loop) add_loop();
  });
  Digest digest;
  for (int run = 0; run < 3; ++run) {  // an inspector may wait for the second
    graph.launch();
    digest.add(y);
  }
  digest.add(z);
  return {digest.value(), graph.stats()};
}
