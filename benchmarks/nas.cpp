// The NAS benchmarks of examples/nas, at class W.
#include <algorithm>

#include "benchmarks/baselines/applications.hpp"
#include "benchmarks/workload.hpp"
#include "examples/nas/cg.hpp"
#include "examples/nas/ep.hpp"
#include "examples/nas/is.hpp"
#include "examples/nas/mg.hpp"

namespace sennit::bench {
namespace {

template <class Example>
class Nas : public Workload {
 public:
  Nas() { graph_ = example_.graph; }

  void reset() override {}
  [[nodiscard]] bool reached_published_values() const override { return example_.verified(); }

 protected:
  Example example_{nas::Class::W};
};

class Ep final : public Nas<nas::Ep> {
 public:
  void run_loops() override {
    sums_ = nas_ep_loops((Count{1} << example_.problem.log_pairs) / nas::Ep::batch, nas::Ep::batch,
                         nas::Ep::seed);
  }
  [[nodiscard]] std::vector<double> result(bool from_sennit) const override {
    if (from_sennit)
      return {example_.sum_x.get(), example_.sum_y.get(),
              static_cast<double>(example_.problem.pairs_kept)};
    return {sums_.x, sums_.y, static_cast<double>(sums_.pairs_kept)};
  }

 private:
  EpSums sums_{};
};

class NasCg final : public Nas<nas::Cg> {
 public:
  void run_loops() override {
    const CsrArrays matrix{example_.problem.n, example_.row_starts.data(), example_.columns.data(),
                           example_.values.data()};
    zeta_ =
        nas_cg_loops(matrix, example_.problem.shift, nas::Cg::rounds, nas::Cg::steps, work_.data);
  }
  [[nodiscard]] std::vector<double> result(bool from_sennit) const override {
    return {from_sennit ? example_.zeta.get() : zeta_};
  }

 private:
  Array<double> work_{"work", 5 * example_.problem.n};
  double zeta_ = 0;
};

class Mg final : public Nas<nas::Mg> {
 public:
  Mg() {
    for (const auto& [r, z] : example_.levels) levels_.push_back({r.extent(0) - 2, pin(r), pin(z)});
  }

  void run_loops() override { norm_ = nas_mg_loops(levels_.data(), v_, nas::Mg::cycles); }
  [[nodiscard]] std::vector<double> result(bool from_sennit) const override {
    return {from_sennit ? example_.norm.get() : norm_};
  }

 private:
  double* pin(const nas::Mg::Grid& grid) { return pins_.emplace_back(grid.pin()).data(); }

  std::vector<Pin<double>> pins_;
  const double* v_ = pin(example_.v);
  std::vector<MgLevel> levels_;
  double norm_ = 0;
};

class Is final : public Nas<nas::Is> {
 public:
  Is() {
    std::ranges::transform(example_.problem.probes, probes_.begin(), &nas::Is::Probe::position);
  }

  void reset() override {
    example_.generate();
    fill(example_.ranks, 0);
  }
  [[nodiscard]] int runs_per_reset() const override { return 1; }
  void run_loops() override {
    nas_is_loops({example_.problem.keys, example_.problem.bound, keys_.data(), below_.data,
                  probes_.data(), ranks_.data()},
                 nas::Is::rounds);
  }
  [[nodiscard]] std::vector<double> result(bool /*from_sennit*/) const override {
    return {ranks_.data(), ranks_.data() + ranks_.size()};
  }

 private:
  Pin<int> keys_ = example_.keys.pin();
  Pin<int> ranks_ = example_.ranks.pin();
  Array<int> below_{"below", example_.problem.bound};
  std::array<int, 5> probes_{};
};

}  // namespace

std::unique_ptr<Workload> make_nas_ep() { return std::make_unique<Ep>(); }
std::unique_ptr<Workload> make_nas_cg() { return std::make_unique<NasCg>(); }
std::unique_ptr<Workload> make_nas_mg() { return std::make_unique<Mg>(); }
std::unique_ptr<Workload> make_nas_is() { return std::make_unique<Is>(); }

}  // namespace sennit::bench
