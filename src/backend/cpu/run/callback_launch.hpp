#pragma once

#include "backend/executable.hpp"

namespace sennit::backend::cpu {

/// A native kernel's range, cut along one dimension. An empty range has no tiles.
class Slices {
 public:
  Slices(const ir::Box& range, int threads);

  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] ir::Box operator[](int tile) const;

 private:
  ir::Box range_;
  int dimension_ = 0;
  int count_ = 0;
};

/// Runs a host step or a native kernel, on up to `threads` threads if it has tiles.
Ready make_callback_launch(const passes::CallbackStep& launch, int threads);

}  // namespace sennit::backend::cpu
