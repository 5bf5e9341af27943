// One band's stand-ins for the temporaries that roll (see passes::RollingWindow).
#pragma once

#include <deque>
#include <vector>

#include "backend/cpu/run/bound_kernel.hpp"
#include "support/memory.hpp"

namespace sennit::backend::cpu {

class RollingWindows {
 public:
  explicit RollingWindows(const passes::Pipeline& pipeline);

  void bind(const Arguments& arguments);
  /// Forgets what the windows hold.
  void start(std::int64_t place);
  /// Makes room for a tile's rows from `place` on.
  void advance(std::int64_t place);
  /// A kernel's arguments, with the windows in place of their buffers. Lasts until the next call.
  const std::uint64_t* redirect(const Launch& launch, const BoundKernel& kernel);
  /// Copies what `steps` of `stage` wrote in a window to the buffer itself, where a wedge will
  /// look.
  void publish(int stage, ir::Interval steps) const;

 private:
  struct Window : passes::RollingWindow {
    explicit Window(const passes::RollingWindow& plan) : RollingWindow(plan) {}

    Allocation allocation;
    std::byte* memory = nullptr;
    std::int64_t capacity = 0;
    std::int64_t origin = 0;  // the buffer's byte that `memory` stands for
    std::byte* own_memory = nullptr;
  };

  std::int64_t rows_;
  std::deque<Window> windows_;
  std::vector<std::uint64_t> words_;
};

}  // namespace sennit::backend::cpu
