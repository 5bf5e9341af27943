// chain, maths and stream.
#include "benchmarks/baselines/baselines.hpp"
#include "benchmarks/chain.hpp"
#include "benchmarks/workload.hpp"

namespace sennit::bench {
namespace {

using Vector = View<double>;

class Chain final : public Workload {
 public:
  Chain(Count n, bool kept) : n_(n), kept_(kept) {
    graph_ = capture([&] {
      sum_ = kept ? chain(x_.view, y_.view, a_.view, b_.view, c_.view, d_.view)
                  : chain(x_.view, y_.view, {"a", n}, {"b", n}, {"c", n}, {"d", n});
    });
  }

  void reset() override {
    std::uint64_t seed = 0;
    for (const auto* array : {&x_, &y_, &a_, &b_, &c_, &d_}) array->scramble(++seed);
  }
  void run_loops() override { baseline_sum_ = chain_loops(arrays_); }
  void run_by_hand(bool threaded) override {
    baseline_sum_ =
        kept_ ? chain_kept_by_hand(arrays_, threaded) : chain_by_hand(arrays_, threaded);
  }
  gpu::Versions in_cuda(gpu::Mirror& mirror) override {
    return gpu::chain(mirror, arrays_, kept_, baseline_sum_);
  }
  void set_pinned(bool pinned) override {
    for (auto* array : {&x_, &y_, &a_, &b_, &c_, &d_}) array->set_pinned(pinned);
  }
  [[nodiscard]] std::vector<double> result(bool from_sennit) const override {
    const double sum = from_sennit ? sum_.get() : baseline_sum_;
    if (!kept_) return {sum};
    return {sum, a_.checksum(), b_.checksum(), c_.checksum(), d_.checksum()};
  }

  void copy_inputs(const Vector& x, const Vector& y) const {
    deep_copy(x, x_.view);
    deep_copy(y, y_.view);
  }

 private:
  Count n_;
  bool kept_;
  Array<double> x_{"x", n_}, y_{"y", n_}, a_{"a", n_}, b_{"b", n_}, c_{"c", n_}, d_{"d", n_};
  ChainArrays arrays_{n_, x_.data, y_.data, a_.data, b_.data, c_.data, d_.data};
  Scalar<double> sum_;
  double baseline_sum_ = 0;
};

/// With no capture, and so new temporaries each time.
class DeferredChain final : public Workload {
 public:
  explicit DeferredChain(Count n) : captured_(n, false), x_("x", n), y_("y", n) {
    graph_ = captured_.graph();
  }

  void reset() override {
    captured_.reset();
    captured_.copy_inputs(x_, y_);
  }
  void run_loops() override { captured_.run_loops(); }
  void run_sennit() override {
    const Count n = x_.size();
    const Scalar<double> sum = chain(x_, y_, {"a", n}, {"b", n}, {"c", n}, {"d", n});
    sum_ = sum.get();
  }
  [[nodiscard]] std::vector<double> result(bool from_sennit) const override {
    return from_sennit ? std::vector{sum_} : captured_.result(false);
  }

 private:
  Chain captured_;
  Vector x_, y_;
  double sum_ = 0;
};

class Maths final : public Workload {
 public:
  explicit Maths(Count n) : n_(n) {
    graph_ = capture([n, x = x_.view, y = y_.view] {
      parallel_for("maths", n, [=](Index i) { y(i) = exp(-x(i)) * sin(x(i)) + log(x(i)); });
    });
  }

  void reset() override {
    x_.scramble(1);
    y_.scramble(2);
    for (Count i = 0; i < n_; ++i) x_.data[i] = 10 * x_.data[i] - 4.9;  // several periods of sin
  }
  void run_loops() override { maths_loops(n_, x_.data, y_.data); }
  void run_by_hand(bool threaded) override { maths_by_hand(n_, x_.data, y_.data, threaded); }
  gpu::Versions in_cuda(gpu::Mirror& mirror) override {
    return gpu::maths(mirror, n_, x_.data, y_.data);
  }
  void set_pinned(bool pinned) override {
    for (auto* array : {&x_, &y_}) array->set_pinned(pinned);
  }
  [[nodiscard]] std::vector<double> result(bool /*from_sennit*/) const override {
    return {y_.checksum()};
  }

 private:
  Count n_;
  Array<double> x_{"x", n_}, y_{"y", n_};
};

class Stream final : public Workload {
 public:
  Stream(Count n, bool triad_alone) : n_(n), triad_alone_(triad_alone) {
    graph_ = capture([&, a = a_.view, b = b_.view, c = c_.view] {
      if (!triad_alone) {
        parallel_for("copy", n, [=](Index i) { c(i) = a(i); });
        parallel_for("mul", n, [=](Index i) { b(i) = stream_scalar * c(i); });
        parallel_for("add", n, [=](Index i) { c(i) = a(i) + b(i); });
      }
      parallel_for("triad", n, [=](Index i) { a(i) = b(i) + stream_scalar * c(i); });
      if (triad_alone) return;
      dot_ = parallel_reduce("dot", n, Sum<double>{},
                             [=](Index i, Val<double>& sum) { sum += a(i) * b(i); });
    });
  }

  void reset() override {
    a_.scramble(1);
    b_.scramble(2);
    c_.scramble(3);
  }
  void run_loops() override {
    if (triad_alone_) {
      triad_loops(n_, a_.data, b_.data, c_.data);
    } else {
      baseline_dot_ = stream_loops(n_, a_.data, b_.data, c_.data);
    }
  }
  void run_by_hand(bool threaded) override {
    if (triad_alone_) {
      triad_by_hand(n_, a_.data, b_.data, c_.data, threaded);
    } else {
      baseline_dot_ = stream_by_hand(n_, a_.data, b_.data, c_.data, threaded);
    }
  }
  gpu::Versions in_cuda(gpu::Mirror& mirror) override {
    return triad_alone_ ? gpu::triad(mirror, n_, a_.data, b_.data, c_.data)
                        : gpu::stream(mirror, n_, a_.data, b_.data, c_.data, baseline_dot_);
  }
  void set_pinned(bool pinned) override {
    for (auto* array : {&a_, &b_, &c_}) array->set_pinned(pinned);
  }
  [[nodiscard]] std::vector<double> result(bool from_sennit) const override {
    const double dot = from_sennit && !triad_alone_ ? dot_.get() : baseline_dot_;
    return {dot, a_.checksum(), b_.checksum(), c_.checksum()};
  }

 private:
  Count n_;
  bool triad_alone_;
  Array<double> a_{"a", n_}, b_{"b", n_}, c_{"c", n_};
  Scalar<double> dot_;
  double baseline_dot_ = 0;
};

}  // namespace

std::unique_ptr<Workload> make_chain(Count n, bool kept) {
  return std::make_unique<Chain>(n, kept);
}

std::unique_ptr<Workload> make_deferred_chain(Count n) {
  return std::make_unique<DeferredChain>(n);
}

std::unique_ptr<Workload> make_maths(Count n) { return std::make_unique<Maths>(n); }

std::unique_ptr<Workload> make_stream(Count n, bool triad_alone) {
  return std::make_unique<Stream>(n, triad_alone);
}

}  // namespace sennit::bench
