// Each workload as launches of the kernels in kernels/.
#pragma once

#include <limits>
#include <string>

#include "benchmarks/baselines/baselines.hpp"
#include "benchmarks/cuda/driver.hpp"

namespace sennit::bench::gpu {

/// A workload's memory on the GPU, and where on the host each piece comes from and goes back to.
class Mirror {
 public:
  explicit Mirror(const Gpu& gpu) : gpu_(gpu) {}

  [[nodiscard]] const Gpu& gpu() const { return gpu_; }

  template <class T>
  const T* of(const T* host, Count count) {
    return static_cast<const T*>(add(count * sizeof(T), host, nullptr));
  }
  template <class T>
  T* of(T* host, Count count) {
    return static_cast<T*>(add(count * sizeof(T), host, host));
  }
  /// Each upload spoils it, so that no version can pass on another's answer.
  double* result(double& host) {
    static constexpr double spoiled = std::numeric_limits<double>::quiet_NaN();
    return static_cast<double*>(add(sizeof host, &spoiled, &host));
  }
  template <class T>
  T* scratch(Count count) {
    return static_cast<T*>(add(count * sizeof(T), nullptr, nullptr));
  }

  void upload() const;
  void download() const;

 private:
  struct Piece {
    std::shared_ptr<void> device;
    std::size_t bytes;
    const void* from;
    void* to;
  };

  void* add(std::size_t bytes, const void* from, void* to);

  const Gpu& gpu_;
  std::vector<Piece> pieces_;
};

struct Fused {
  std::string description;
  Launches launches;
};

struct Versions {
  Launches loops;
  /// Which is fastest depends on the GPU and the size, so all are timed.
  std::vector<Fused> by_hand;
};

// These take the host's arrays. Each size and side is even.
Versions chain(Mirror& mirror, const ChainArrays& arrays, bool kept, double& sum);
Versions maths(Mirror& mirror, Count n, const double* x, double* y);
Versions stream(Mirror& mirror, Count n, double* a, double* b, double* c, double& dot);
Versions triad(Mirror& mirror, Count n, double* a, const double* b, const double* c);
/// `n` is at most 256.
Versions launches(Mirror& mirror, Count n, double* p, double* q);
Versions heat(Mirror& mirror, Count side, double* u, double* v);
Versions cg_stencil(Mirror& mirror, Count side, CgVectors& vectors);
Versions cg_sparse(Mirror& mirror, const CsrArrays& matrix, CgVectors& vectors);

}  // namespace sennit::bench::gpu
