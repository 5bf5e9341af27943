// A workload that is only a function of three arrays, in Sennit and in OpenMP.
#pragma once

#include <array>
#include <tuple>

#include "benchmarks/baselines/shapes.hpp"
#include "benchmarks/suite.hpp"
#include "benchmarks/workload.hpp"

namespace sennit::bench {

template <class T, int Rank>
struct Views {
  View<T, Rank> u;
  View<T, Rank> v;
  View<T, Rank> w;
};

/// A reduction, if there is one.
using Total = std::optional<Scalar<double>>;

enum class Calls : std::uint8_t { Captured, Deferred };

template <class T, int Rank>
class Shape final : public Workload {
 public:
  using Record = Total (*)(const Views<T, Rank>&);
  using Loops = double (*)(const shapes::Arrays<T>&);
  using Extents = std::array<Count, Rank>;

  Shape(const Extents& extents, Record record, Loops loops, Calls calls)
      : arrays_(make_arrays(extents)), record_(record), loops_(loops), calls_(calls) {
    // Calls on a pinned view are not deferred.
    std::array<Array<T, Rank>, 3> own = calls == Calls::Deferred ? make_arrays(extents) : arrays_;
    views_ = {own[0].view, own[1].view, own[2].view};
    graph_ = capture([&] { total_ = record_(views_); });
  }

  void reset() override {
    std::uint64_t seed = 0;
    for (const Array<T, Rank>& array : arrays_) {
      ++seed;
      for (Count k = 0; k < array.size; ++k) array.data[k] = value(array.noise(seed, k));
    }
    if (calls_ == Calls::Deferred) copy(views_, arrays());
  }
  void set_pinned(bool pinned) override {
    for (Array<T, Rank>& array : arrays_) array.set_pinned(pinned);
  }
  void run_loops() override {
    const auto extent = [&](int d) { return d < Rank ? views_.u.extent(d) : 1; };
    sum_ = loops_(
        {extent(0), extent(1), extent(2), arrays_[0].data, arrays_[1].data, arrays_[2].data});
  }
  void run_sennit() override {
    if (calls_ == Calls::Captured) return graph_.launch();
    total_ = record_(views_);
    fence();
  }

  [[nodiscard]] double tolerance() const override { return std::is_same_v<T, float> ? 1e-4 : 1e-9; }
  [[nodiscard]] std::vector<double> result(bool from_sennit) const override {
    if (from_sennit && calls_ == Calls::Deferred) copy(arrays(), views_);
    const double sum = !from_sennit ? sum_ : total_ ? total_->get() : 0;
    return {arrays_[0].checksum(), arrays_[1].checksum(), arrays_[2].checksum(), sum};
  }

 private:
  static std::array<Array<T, Rank>, 3> make_arrays(const Extents& extents) {
    const auto make = [&](const char* label) {
      return std::apply([&](auto... n) { return Array<T, Rank>(label, n...); }, extents);
    };
    return {make("u"), make("v"), make("w")};
  }
  /// An integer is small, and is an index into any of the arrays.
  static T value(double noise) {
    return static_cast<T>(std::is_integral_v<T> ? 64 * noise : noise);
  }
  static void copy(const Views<T, Rank>& to, const Views<T, Rank>& from) {
    deep_copy(to.u, from.u);
    deep_copy(to.v, from.v);
    deep_copy(to.w, from.w);
  }
  [[nodiscard]] Views<T, Rank> arrays() const {
    return {arrays_[0].view, arrays_[1].view, arrays_[2].view};
  }

  std::array<Array<T, Rank>, 3> arrays_;
  Views<T, Rank> views_;
  Record record_;
  Loops loops_;
  Calls calls_;
  Total total_;
  double sum_ = 0;
};

/// Its target is not to be slower than the loops.
template <class T, int Rank>
Row shape_row(const char* name, const typename Shape<T, Rank>::Extents& extents,
              Total (*record)(const Views<T, Rank>&), double (*loops)(const shapes::Arrays<T>&),
              Calls calls = Calls::Captured) {
  Row row{.name = name, .size = 1, .target = 0.95, .has_version_by_hand = false};
  for (const Count extent : extents) {
    row.shape += (row.shape.empty() ? "" : "x") + std::to_string(extent);
    row.size *= extent;
  }
  row.make = [=] { return std::make_unique<Shape<T, Rank>>(extents, record, loops, calls); };
  return row;
}

std::vector<Row> line_shapes();
std::vector<Row> grid_shapes();

}  // namespace sennit::bench
