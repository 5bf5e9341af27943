#include "backend/cpu/run/rolling_windows.hpp"

#include <algorithm>
#include <cstring>

#include "support/rounding.hpp"

namespace sennit::backend::cpu {
namespace {

/// A window slides by copying the rows that are still needed, so it has room for several times
/// those.
constexpr std::int64_t room_to_slide = 3;

}  // namespace

RollingWindows::RollingWindows(const passes::Pipeline& pipeline) : pipeline_(pipeline) {
  for (const passes::RollingWindow& plan : pipeline.windows) {
    Window& window = windows_.emplace_back(plan);
    const std::int64_t width = window.needed.hi - window.needed.lo;
    const std::int64_t carried = std::max<std::int64_t>(width - window.pitch, 0);
    const std::int64_t bytes = width + window.pitch * (pipeline.rows - 1) + room_to_slide * carried;
    // With an odd number of lines, the planes fall in different sets of the cache.
    window.capacity = ((bytes / cache_line_bytes + 2) | 1) * cache_line_bytes;
    window.memory = window.allocation.allocate(window.capacity * window.planes);
    if (!window.memory)
      fail("out of memory: cannot allocate {} bytes", window.capacity * window.planes);
  }
  for (const passes::Stage& stage : pipeline.stages)
    stages_.push_back({patches_for(pipeline.launch_of(stage))});
  for (const Window& window : windows_) {
    for (const Window::Store& store : window.stores) {
      for (const auto [lo, hi] : window.shared)
        stages_[store.stage].published.add(
            {(lo - store.first.hi) / window.pitch, (hi - store.first.lo) / window.pitch + 1});
    }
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
    if (window.needed.hi + window.pitch * (place + pipeline_.rows - 1) <=
        window.origin + window.capacity)
      continue;
    const std::int64_t origin =
        round_down(window.needed.lo + window.pitch * place, cache_line_bytes);
    const std::int64_t carried = window.needed.hi + window.pitch * (place - 1) - origin;
    const bool carries = window.needed.hi - window.needed.lo > window.pitch && carried > 0;
    for (std::int64_t plane = 0; carries && plane < window.planes; ++plane) {
      std::byte* start = window.memory + plane * window.capacity;
      std::memmove(start, start + (origin - window.origin), carried);
    }
    window.origin = origin;
  }
}

std::vector<RollingWindows::Patch> RollingWindows::patches_for(const Launch& launch) const {
  std::vector<Patch> patches;
  std::size_t next = 0;
  for (const auto& [buffer, layout] : launch.views) {
    const std::size_t word = std::exchange(next, next + 1 + layout.rank);
    const auto window = std::ranges::find(windows_, buffer, &Window::buffer);
    if (window == windows_.end()) continue;
    patches.push_back(
        {word, reinterpret_cast<std::intptr_t>(window->memory) + layout.offset, &*window});
    if (window->planes == 1) continue;
    const std::int64_t plane = window->plane_bytes, element = ir::element_bytes(layout);
    patches.back().value += layout.offset / plane * (window->capacity - plane);
    for (int d = 0; d < layout.rank; ++d) {
      if (const std::int64_t bytes = layout.strides[d] * element;
          bytes >= plane && bytes % plane == 0)
        patches.push_back({word + 1 + d, bytes / plane * window->capacity / element});
    }
  }
  return patches;
}

const std::uint64_t* RollingWindows::redirect(const passes::Stage& stage,
                                              std::span<const std::uint64_t> words) {
  const std::vector<Patch>& patches = stages_[&stage - pipeline_.stages.data()].patches;
  if (patches.empty()) return words.data();
  words_.assign(words.begin(), words.end());
  for (const auto& [word, value, window] : patches)
    words_[word] = value - (window ? window->origin : 0);
  return words_.data();
}

void RollingWindows::publish(int stage, ir::Interval steps) const {
  if (!stages_[stage].published.overlaps(steps)) return;
  const passes::Cut& wave = pipeline_.stages[stage].wave;
  for (const Window& window : windows_) {
    for (const auto& store :
         std::ranges::equal_range(window.stores, stage, {}, &Window::Store::stage)) {
      const auto written = [&](std::int64_t from, std::int64_t to) {
        return ir::Interval{store.first.lo + window.pitch * from,
                            store.first.hi + window.pitch * to};
      };
      for (const ir::Interval& shared : window.shared) {
        if (!shared.overlaps(written(steps.lo, steps.hi - 1))) continue;
        if (wave.scale == 1 && store.first.hi - store.first.lo == window.pitch) {
          window.copy_out(store, shared.within(written(steps.lo, steps.hi - 1)));
          continue;
        }
        for (std::int64_t t = round_up(steps.lo, wave.scale); t < steps.hi; t += wave.scale)
          window.copy_out(store, shared.within(written(t, t)));
      }
    }
  }
}

void RollingWindows::Window::copy_out(const Store& store, ir::Interval bytes) const {
  bytes = bytes.within({0, plane_bytes});
  if (bytes.empty()) return;
  for (std::int64_t plane = store.hull.lo / plane_bytes; plane * plane_bytes < store.hull.hi;
       ++plane) {
    const std::int64_t start = plane * plane_bytes;
    const ir::Interval wanted = bytes.within({store.hull.lo - start, store.hull.hi - start});
    const auto copy = [&](ir::Interval run) {
      if (!run.empty())
        std::memcpy(own_memory + start + run.lo, memory + plane * capacity + (run.lo - origin),
                    run.hi - run.lo);
    };
    if (store.columns.hi - store.columns.lo >= row_bytes) {
      copy(wanted);
      continue;
    }
    for (std::int64_t row = round_down(wanted.lo, row_bytes); row < wanted.hi; row += row_bytes)
      copy(wanted.within({row + store.columns.lo, row + store.columns.hi}));
  }
}

}  // namespace sennit::backend::cpu
