// cg-stencil and cg-sparse: one iteration of conjugate gradients.
#include <algorithm>

#include "apps/solver/sliced_matrix.hpp"
#include "benchmarks/baselines/baselines.hpp"
#include "benchmarks/workload.hpp"

namespace sennit::bench {
namespace {

template <int Rank>
class Cg : public Workload {
 public:
  template <class... N>
  explicit Cg(N... extents)
      : x_("x", extents...), r_("r", extents...), p_("p", extents...), q_("q", extents...) {}

  void reset() override {
    r_.scramble(1);
    clear_border(r_.data);
    vectors_.rr = 0;
    for (Count k = 0; k < r_.size; ++k) {
      p_.data[k] = r_.data[k];
      x_.data[k] = q_.data[k] = 0;
      vectors_.rr += r_.data[k] * r_.data[k];
    }
    rr_.set(vectors_.rr);
    fence();
  }
  void set_pinned(bool pinned) override {
    for (auto* array : {&x_, &r_, &p_, &q_}) array->set_pinned(pinned);
  }
  /// Few enough that the residual is still far from underflow.
  [[nodiscard]] int runs_per_reset() const override { return 100; }
  [[nodiscard]] std::vector<double> result(bool from_sennit) const override {
    return {from_sennit ? rr_.get() : vectors_.rr, x_.checksum(), r_.checksum(), p_.checksum(),
            q_.checksum()};
  }

 protected:
  virtual void clear_border(double* /*values*/) const {}

  /// `I` is an Index for each dimension; `product` sets q to A p.
  template <class... I, class Over, class Product>
  void capture_iteration(const Over& range, Product product) {
    graph_ = capture([&, x = x_.view, r = r_.view, p = p_.view, q = q_.view] {
      parallel_for("q = A p", range, product);
      const Scalar<double> pq = parallel_reduce(
          "p.q", range, Sum<double>{}, [=](I... i, Val<double>& sum) { sum += p(i...) * q(i...); });
      const Scalar<double> alpha = rr_ / pq;
      parallel_for("x", range, [=](I... i) { x(i...) += alpha() * p(i...); });
      parallel_for("r", range, [=](I... i) { r(i...) -= alpha() * q(i...); });
      const Scalar<double> rr = parallel_reduce(
          "r.r", range, Sum<double>{}, [=](I... i, Val<double>& sum) { sum += r(i...) * r(i...); });
      const Scalar<double> beta = rr / rr_;
      parallel_for("p", range, [=](I... i) { p(i...) = r(i...) + beta() * p(i...); });
      rr_.set(rr);
    });
  }

  Array<double, Rank> x_, r_, p_, q_;
  CgVectors vectors_{x_.data, r_.data, p_.data, q_.data, 0};
  Variable<double> rr_{"rr"};
};

class CgStencil final : public Cg<2> {
 public:
  explicit CgStencil(Count side) : Cg(side, side), side_(side) {
    capture_iteration<Index, Index>(
        MDRange<2>({1, 1}, {side - 1, side - 1}), [p = p_.view, q = q_.view](Index i, Index j) {
          q(i, j) = 4 * p(i, j) - p(i - 1, j) - p(i + 1, j) - p(i, j - 1) - p(i, j + 1);
        });
  }

  void run_loops() override { cg_stencil_loops(side_, vectors_); }
  void run_by_hand(bool threaded) override { cg_stencil_by_hand(side_, vectors_, threaded); }
  gpu::Versions in_cuda(gpu::Mirror& mirror) override {
    return gpu::cg_stencil(mirror, side_, vectors_);
  }

 private:
  void clear_border(double* values) const override {
    for (Count k = 0; k < side_; ++k) {
      values[k] = values[(side_ - 1) * side_ + k] = values[k * side_] =
          values[(k + 1) * side_ - 1] = 0;
    }
  }

  Count side_;
};

class CgSparse final : public Cg<1> {
 public:
  /// With `is_sliced`, Sennit has the matrix as `sennit solve` would. The baselines keep their
  /// rows.
  CgSparse(Count side, bool is_sliced)
      : Cg(side * side * side),
        start_("start", side * side * side + 1),
        column_("column", (3 * side - 2) * (3 * side - 2) * (3 * side - 2)),
        value_("value", column_.size),
        matrix_{side * side * side, start_.data, column_.data, value_.data} {
    for (Count row = 0; row < matrix_.rows; ++row) add_row(row, side);
    if (is_sliced) {
      const auto all = [](const auto& array) { return std::span(array.data, array.size); };
      const auto sliced =
          app::SlicedMatrix::of<std::int32_t>(all(start_), all(column_), all(value_));
      if (!sliced) throw Error("the matrix has too many diagonals");
      capture_iteration<Index>(matrix_.rows, [matrix = *sliced, p = p_.view, q = q_.view](Index i) {
        q(i) = matrix.times(i, p);
      });
      return;
    }
    capture_iteration<Index>(
        matrix_.rows, [start = start_.view, column = column_.view, value = value_.view, p = p_.view,
                       q = q_.view](Index i) {
          Val<double> sum = 0;
          for (Index k : serial(start(i), start(i + 1))) sum += value(k) * p(column(k));
          q(i) = sum;
        });
  }

  void run_loops() override { cg_sparse_loops(matrix_, vectors_); }
  void run_by_hand(bool threaded) override { cg_sparse_by_hand(matrix_, vectors_, threaded); }
  gpu::Versions in_cuda(gpu::Mirror& mirror) override {
    return gpu::cg_sparse(mirror, matrix_, vectors_);
  }
  void set_pinned(bool pinned) override {
    Cg::set_pinned(pinned);
    if (pinned) return;  // the matrix is neither reset nor checked, and need not move again
    start_.set_pinned(false);
    column_.set_pinned(false);
    value_.set_pinned(false);
  }

 private:
  /// HPCCG's matrix: 27 on the diagonal, and -1 for each neighbour in the box.
  void add_row(Count row, Count side) {
    std::int32_t next = start_.data[row];
    for (Count neighbour = 0; neighbour < 27; ++neighbour) {
      const Count i = row / side / side + neighbour / 9 - 1;
      const Count j = row / side % side + neighbour / 3 % 3 - 1;
      const Count k = row % side + neighbour % 3 - 1;
      if (std::min({i, j, k}) < 0 || std::max({i, j, k}) >= side) continue;
      column_.data[next] = static_cast<std::int32_t>((i * side + j) * side + k);
      value_.data[next] = column_.data[next] == row ? 27 : -1;
      ++next;
    }
    start_.data[row + 1] = next;
  }

  Array<std::int32_t> start_;
  Array<std::int32_t> column_;
  Array<double> value_;
  CsrArrays matrix_;
};

}  // namespace

std::unique_ptr<Workload> make_cg_stencil(Count side) { return std::make_unique<CgStencil>(side); }

std::unique_ptr<Workload> make_cg_sparse(Count side) {
  return std::make_unique<CgSparse>(side, false);
}
std::unique_ptr<Workload> make_cg_sliced(Count side) {
  return std::make_unique<CgSparse>(side, true);
}

}  // namespace sennit::bench
