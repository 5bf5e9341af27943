// One band's stand-ins for the temporaries that roll (see passes::RollingWindow).
#pragma once

#include <deque>
#include <vector>

#include "backend/cpu/run/bound_kernel.hpp"
#include "passes/memory/byte_set.hpp"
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
  const std::uint64_t* redirect(const passes::Stage& stage, std::span<const std::uint64_t> words);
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

  /// One word of a kernel's arguments: a stride, or an address that moves as its window slides.
  struct Patch {
    std::size_t word;
    std::int64_t value;
    const Window* window = nullptr;
  };

  /// Worked out once, since a tile may be only a short row.
  struct ForStage {
    std::vector<Patch> patches;
    passes::ByteSet published;  // the steps at which it may write what others need
  };

  [[nodiscard]] std::vector<Patch> patches_for(const Launch& launch) const;

  const passes::Pipeline& pipeline_;
  std::deque<Window> windows_;
  std::vector<ForStage> stages_;
  std::vector<std::uint64_t> words_;
};

}  // namespace sennit::backend::cpu
