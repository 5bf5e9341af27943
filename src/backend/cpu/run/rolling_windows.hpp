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
  const std::uint64_t* redirect(const Launch& launch, std::span<const std::uint64_t> words);
  /// Copies what `steps` of `stage` wrote in a window to the buffer itself, if a wedge or the rim
  /// will look there.
  void publish(int stage, ir::Interval steps) const;

 private:
  struct Window : passes::RollingWindow {
    explicit Window(const passes::RollingWindow& plan) : RollingWindow(plan) {}

    Allocation allocation;
    std::byte* memory = nullptr;
    std::int64_t capacity = 0;  // for each plane
    std::int64_t origin = 0;    // the byte of a plane that its part of `memory` starts at
    std::byte* own_memory = nullptr;

    void copy_out(const Store& store, ir::Interval bytes) const;
  };

  const passes::Pipeline& pipeline_;
  std::deque<Window> windows_;
  std::vector<std::uint64_t> words_;
};

}  // namespace sennit::backend::cpu
