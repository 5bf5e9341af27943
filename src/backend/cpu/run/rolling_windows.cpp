#include "backend/cpu/run/rolling_windows.hpp"

#include <algorithm>
#include <cstring>

#include "support/rounding.hpp"

namespace sennit::backend::cpu {
namespace {

/// A window slides by copying the rows that are still needed, so it has room for several times
/// those.
constexpr std::int64_t room_to_slide = 4;

}  // namespace

RollingWindows::RollingWindows(const passes::Pipeline& pipeline) : rows_(pipeline.rows) {
  for (const passes::RollingWindow& plan : pipeline.windows) {
    Window& window = windows_.emplace_back(plan);
    const std::int64_t carried = window.needed.hi - window.needed.lo;
    window.capacity = room_to_slide * carried + window.pitch * rows_ + cache_line_bytes;
    window.memory = window.allocation.allocate(window.capacity);
    if (!window.memory) fail("out of memory: cannot allocate {} bytes", window.capacity);
  }
  passes::for_each_launch<KernelStep>(pipeline.body, [&](const KernelStep& launch) {
    words_.reserve(launch.views.size() * (1 + ir::max_rank) + launch.sizes.size() + 1 +
                   launch.numbers.size());
  });
}

void RollingWindows::bind(const Arguments& arguments) {
  for (Window& window : windows_) window.own_memory = arguments.addresses[window.buffer];
}

void RollingWindows::start(std::int64_t place) {
  for (Window& window : windows_)
    window.origin = round_down(window.needed.lo + window.pitch * place, cache_line_bytes);
}

void RollingWindows::advance(std::int64_t place) {
  for (Window& window : windows_) {
    if (window.needed.hi + window.pitch * (place + rows_ - 1) <= window.origin + window.capacity)
      continue;
    const std::int64_t origin =
        round_down(window.needed.lo + window.pitch * place, cache_line_bytes);
    const std::int64_t carried = window.needed.hi + window.pitch * (place - 1) - origin;
    if (carried > 0) std::memmove(window.memory, window.memory + (origin - window.origin), carried);
    window.origin = origin;
  }
}

const std::uint64_t* RollingWindows::redirect(const Launch& launch, const BoundKernel& kernel) {
  words_.assign(kernel.words().begin(), kernel.words().end());
  for (std::size_t v = 0; v < launch.views.size(); ++v) {
    const auto& [buffer, layout] = launch.views[v];
    const auto window = std::ranges::find(windows_, buffer, &Window::buffer);
    if (window != windows_.end())
      words_[kernel.word_of(v)] =
          reinterpret_cast<std::uintptr_t>(window->memory) + (layout.offset - window->origin);
  }
  return words_.data();
}

void RollingWindows::publish(int stage, ir::Interval steps) const {
  for (const Window& window : windows_) {
    if (window.writer != stage || steps.empty()) continue;
    const std::int64_t lo = window.written.lo + window.pitch * steps.lo;
    const std::int64_t hi = window.written.hi + window.pitch * (steps.hi - 1);
    std::memcpy(window.own_memory + lo, window.memory + (lo - window.origin), hi - lo);
  }
}

}  // namespace sennit::backend::cpu
