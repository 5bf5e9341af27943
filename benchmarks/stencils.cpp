// launches and heat: sweeps back and forth between two arrays.
#include "benchmarks/baselines/baselines.hpp"
#include "benchmarks/workload.hpp"

namespace sennit::bench {
namespace {

template <int Rank>
class PingPong : public Workload {
 public:
  template <class... N>
  explicit PingPong(N... extents) : u_("u", extents...), v_("v", extents...) {}

  void reset() override {
    u_.scramble(1);
    v_.scramble(2);
  }
  void set_pinned(bool pinned) override {
    for (auto* array : {&u_, &v_}) array->set_pinned(pinned);
  }
  [[nodiscard]] std::vector<double> result(bool /*from_sennit*/) const override {
    return {u_.checksum(), v_.checksum()};
  }

 protected:
  template <class Sweep>
  void capture_sweeps(int count, Sweep sweep) {
    graph_ = capture([&] {
      for (int step = 0; step < count; step += 2) {
        sweep(u_.view, v_.view);
        sweep(v_.view, u_.view);
      }
    });
  }

  Array<double, Rank> u_;
  Array<double, Rank> v_;
};

class Launches final : public PingPong<1> {
 public:
  explicit Launches(Count n) : PingPong(n), n_(n) {
    capture_sweeps(launch_count, [n](const View<double>& p, const View<double>& q) {
      parallel_for("mean", Range(1, n - 1), [=](Index i) { q(i) = (p(i - 1) + p(i + 1)) / 2; });
    });
  }

  void run_loops() override { launches_loops(n_, u_.data, v_.data); }
  void run_by_hand(bool threaded) override { launches_by_hand(n_, u_.data, v_.data, threaded); }
  gpu::Versions in_cuda(gpu::Mirror& mirror) override {
    return gpu::launches(mirror, n_, u_.data, v_.data);
  }

 private:
  Count n_;
};

class Heat final : public PingPong<2> {
 public:
  explicit Heat(Count side) : PingPong(side, side), side_(side) {
    const MDRange<2> interior({1, 1}, {side - 1, side - 1});
    capture_sweeps(heat_steps, [&](const View<double, 2>& u, const View<double, 2>& v) {
      parallel_for("jacobi", interior, [=](Index i, Index j) {
        v(i, j) = 0.2 * (u(i, j) + u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1));
      });
    });
  }

  void run_loops() override { heat_loops(side_, u_.data, v_.data); }
  void run_by_hand(bool threaded) override { heat_by_hand(side_, u_.data, v_.data, threaded); }
  gpu::Versions in_cuda(gpu::Mirror& mirror) override {
    return gpu::heat(mirror, side_, u_.data, v_.data);
  }

 private:
  Count side_;
};

}  // namespace

std::unique_ptr<Workload> make_launches(Count n) { return std::make_unique<Launches>(n); }

std::unique_ptr<Workload> make_heat(Count side) { return std::make_unique<Heat>(side); }

}  // namespace sennit::bench
