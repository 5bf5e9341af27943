// lennard-jones, histogram and scatter-add.
#include <algorithm>

#include "benchmarks/baselines/applications.hpp"
#include "benchmarks/workload.hpp"
#include "examples/lennard_jones.hpp"

namespace sennit::bench {
namespace {

/// Each reset goes back to one melted state, since a crystal's cells are unusually regular.
class LennardJones final : public Workload {
 public:
  explicit LennardJones(int lattice) : system_(lattice) {
    graph_ = system_.step;
    repeat(melting_steps, [&] { graph_.launch(); });
    for (const auto& vectors : {system_.x, system_.v, system_.f}) {
      const Pin<double>& pin = pins_.emplace_back(vectors.pin());
      melted_.emplace_back(pin.data(), pin.data() + pin.size());
    }
  }

  void reset() override {
    for (std::size_t k = 0; k < pins_.size(); ++k) std::ranges::copy(melted_[k], pins_[k].data());
  }
  void run_loops() override {
    potential_ =
        lennard_jones_loops({system_.atoms, system_.cells, system_.box, md::LennardJones::cutoff,
                             md::LennardJones::dt, pins_[0].data(), pins_[1].data(),
                             pins_[2].data(), spare_.data, cell_.data, first_.data, place_.data});
  }
  [[nodiscard]] std::vector<double> result(bool from_sennit) const override {
    return {from_sennit ? system_.potential.get() : potential_,
            (system_.energy() - system_.potential).get()};
  }

 private:
  static constexpr int melting_steps = 50;

  md::LennardJones system_;
  std::vector<Pin<double>> pins_;
  std::vector<std::vector<double>> melted_;
  Array<double> spare_{"spare", 3 * system_.atoms};
  Array<int> cell_{"cell", system_.atoms}, place_{"place", system_.atoms};
  Array<int> first_{"first", system_.cells* system_.cells* system_.cells + 1};
  double potential_ = 0;
};

/// Counts if T is an integer, and otherwise adds values.
template <class T>
class Scatter final : public Workload {
 public:
  Scatter(Count n, Count bins)
      : where_("where", n), values_("values", counts ? 0 : n), sums_("sums", bins) {
    values_.scramble(2);
    for (Count i = 0; i < n; ++i)
      where_.data[i] =
          static_cast<std::int32_t>((Array<T>::noise(1, i) - 0.5) * static_cast<double>(bins));
    graph_ = capture([&, where = where_.view, values = values_.view, sums = sums_.view] {
      parallel_for("scatter", n, [=](Index i) {
        atomic_add(sums(where(i)), counts ? Val<T>(1) : Val<T>(values(i)));
      });
    });
  }

  void reset() override { fill(sums_.view, 0); }
  [[nodiscard]] int runs_per_reset() const override { return 1000; }
  void run_loops() override {
    if constexpr (counts) {
      histogram_loops(where_.size, where_.data, sums_.data);
    } else {
      scatter_add_loops(where_.size, where_.data, values_.data, sums_.data);
    }
  }
  [[nodiscard]] std::vector<double> result(bool /*from_sennit*/) const override {
    return {sums_.checksum()};
  }

 private:
  static constexpr bool counts = std::is_integral_v<T>;

  Array<std::int32_t> where_;
  Array<double> values_;
  Array<T> sums_;
};

}  // namespace

std::unique_ptr<Workload> make_lennard_jones(int lattice) {
  return std::make_unique<LennardJones>(lattice);
}
std::unique_ptr<Workload> make_histogram(Count n, Count bins) {
  return std::make_unique<Scatter<std::int32_t>>(n, bins);
}
std::unique_ptr<Workload> make_scatter_add(Count n, Count bins) {
  return std::make_unique<Scatter<double>>(n, bins);
}

}  // namespace sennit::bench
