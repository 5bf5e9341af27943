#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <sennit/sennit.hpp>
#include <string>
#include <vector>

#include "benchmarks/cuda/baselines.hpp"

namespace sennit::bench {

/// One piece of work written three ways, all on the same arrays.
class Workload {
 public:
  Workload() = default;
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  virtual ~Workload() = default;

  /// Restores the inputs, and spoils the outputs.
  virtual void reset() = 0;
  /// The same, leaving nothing for the next run to do first.
  virtual void reset_for_timing() { reset(); }
  /// How many runs may follow one reset; 0 for any number.
  [[nodiscard]] virtual int runs_per_reset() const { return 0; }
  void prepare_for(int runs) {
    if (runs_per_reset() == 0) return;
    if (runs > runs_left_) {
      reset_for_timing();
      runs_left_ = runs_per_reset();
    }
    runs_left_ -= runs;
  }

  virtual void run_loops() {}
  /// Timed both ways, and the faster counts. Not called unless the row has a version by hand.
  virtual void run_by_hand(bool /*threaded*/) {}
  // Nor are these two.
  virtual gpu::Versions in_cuda(gpu::Mirror& /*mirror*/) { return {}; }
  /// The arrays start pinned. Once they have not been, no baseline may run on them.
  virtual void set_pinned(bool /*pinned*/) {}
  virtual void run_sennit() { graph_.launch(); }
  /// Other ways for Sennit to do the same, each with its name.
  virtual std::vector<std::pair<std::string, std::function<void()>>> other_ways() { return {}; }
  [[nodiscard]] const Graph& graph() const { return graph_; }

  /// Checksums of what the last run wrote.
  [[nodiscard]] virtual std::vector<double> result(bool from_sennit) const = 0;

  /// How far two versions' may differ, relatively.
  [[nodiscard]] virtual double tolerance() const { return 1e-9; }

  /// After a reset and one run of Sennit's; true if there are none.
  [[nodiscard]] virtual bool reached_published_values() const { return true; }

 protected:
  Graph graph_;

 private:
  int runs_left_ = 0;
};

/// A view, and its memory for the baselines.
template <class T, int Rank = 1>
struct Array {
  template <class... N>
  explicit Array(const char* label, N... extents) : view(label, extents...), size(view.size()) {
    set_pinned(true);
  }

  void set_pinned(bool pinned) {
    pin = pinned ? std::optional(view.pin()) : std::nullopt;
    data = pin ? pin->data() : nullptr;
  }

  /// With values from 0.5 to 1.5 that follow no pattern.
  void scramble(std::uint64_t seed) const {
    for (std::int64_t k = 0; k < size; ++k) data[k] = static_cast<T>(noise(seed, k));
  }

  /// Weighted, so that a misplaced element shows.
  [[nodiscard]] double checksum() const {
    long double sum = 0;
    for (std::int64_t k = 0; k < size; ++k) sum += noise(0, k) * data[k] * data[k];
    return static_cast<double>(sum);
  }

  static double noise(std::uint64_t seed, std::uint64_t k) {
    std::uint64_t bits = (k + (seed << 40) + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9;
    return 0.5 + static_cast<double>(bits >> 11) * 0x1p-53;
  }

  View<T, Rank> view;
  std::int64_t size;
  std::optional<Pin<T>> pin;
  T* data = nullptr;
};

std::unique_ptr<Workload> make_chain(std::int64_t n, bool kept);
std::unique_ptr<Workload> make_deferred_chain(std::int64_t n);
std::unique_ptr<Workload> make_launches(std::int64_t n);
std::unique_ptr<Workload> make_maths(std::int64_t n);
std::unique_ptr<Workload> make_stream(std::int64_t n, bool triad_alone);
std::unique_ptr<Workload> make_heat(std::int64_t side);
std::unique_ptr<Workload> make_cg_stencil(std::int64_t side);
std::unique_ptr<Workload> make_cg_sparse(std::int64_t side);
std::unique_ptr<Workload> make_cg_sliced(std::int64_t side);
std::unique_ptr<Workload> make_histogram(std::int64_t n, std::int64_t bins);
std::unique_ptr<Workload> make_scatter_add(std::int64_t n, std::int64_t bins);
std::unique_ptr<Workload> make_nas_ep();
std::unique_ptr<Workload> make_nas_cg();
std::unique_ptr<Workload> make_nas_mg();
std::unique_ptr<Workload> make_nas_is();
std::unique_ptr<Workload> make_lennard_jones(int lattice);

}  // namespace sennit::bench
