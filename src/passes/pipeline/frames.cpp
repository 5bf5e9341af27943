#include "passes/pipeline/frames.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>

#include "support/rounding.hpp"

namespace sennit::passes {
namespace {

/// A first dimension this short holds components, and is no use as a wave.
constexpr std::int64_t most_components = 9;

struct Walk {
  const Launch* launch;
  std::vector<Access> accesses;
};

/// By buffer: the first of those that it changes places with. Accesses to one memory are compared
/// whatever name it goes by, so those buffers must have one frame.
std::vector<int> find_leaders(const Schedule& schedule) {
  std::vector<int> leaders(schedule.buffers.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  for_each_launch(schedule.steps, [&](const Launch& launch) {
    if (!launch.renames()) return;
    for (const ir::ViewBinding& view : launch.views) {
      const auto [first, later] =
          std::minmax({leaders[view.buffer], leaders[launch.views[0].buffer]});
      if (first != later) std::ranges::replace(leaders, later, first);
    }
  });
  return leaders;
}

class FrameFinder {
 public:
  explicit FrameFinder(const Schedule& schedule)
      : schedule_(schedule), frames_(schedule.buffers.size()), leaders_(find_leaders(schedule)) {
    for_each_launch(schedule.steps, [&](const Launch& launch) {
      if (launch.role != Role::Loop && launch.role != Role::Native) return;
      for (Access& access : walks_.emplace_back(Walk{&launch, launch.analyse().accesses}).accesses)
        access.buffer = leaders_[access.buffer];
    });
  }

  std::vector<Frame> run() && {
    follow_largest_kernels();
    find_planes_in_views();
    find_planes_in_rows();
    // Each round reaches one more kernel along a chain that runs backwards.
    for (int round = 0; round < 4 && spread_planes(); ++round) {
    }
    follow_largest_kernels();
    for (std::size_t buffer = 0; buffer < frames_.size(); ++buffer)
      frames_[buffer] = frames_[leaders_[buffer]];
    return std::move(frames_);
  }

 private:
  void follow_largest_kernels() {
    for (Frame& frame : frames_) frame.iterations = 0;
    for (const auto& [launch, accesses] : walks_) {
      for (const Access& access : accesses) {
        Frame& frame = frames_[access.buffer];
        auto steps = access.step;
        std::ranges::replace_if(steps, [&](auto step) { return frame.crosses_planes(step); }, 0);
        std::ranges::sort(steps, std::greater());
        const std::int64_t iterations = frame.iterations_of(access, launch->range);
        if (steps[0] <= 0 || iterations <= frame.iterations) continue;
        const auto along = std::ranges::find(access.step, steps[0]) - access.step.begin();
        frame = {iterations, frame.plane_bytes, steps[0],
                 steps[1] < steps[0] ? std::max<std::int64_t>(steps[1], 0) : 0,
                 launch->range.extent(static_cast<int>(along))};
      }
    }
  }

  /// A dimension that even the largest kernel does not walk.
  void find_planes_in_views() {
    for (const auto& [launch, accesses] : walks_) {
      for (const auto& [buffer, layout] : launch->views) {
        Frame& frame = frames_[leaders_[buffer]];
        for (int d = 0; d < layout.rank; ++d) {
          const std::int64_t pitch = layout.strides[d] * ir::element_bytes(layout);
          const bool holds_rows = frame.rows > 1 && pitch >= frame.rows * frame.row_bytes;
          if (holds_rows && layout.extents[d] > 1 &&
              (frame.plane_bytes == 0 || pitch < frame.plane_bytes))
            frame.plane_bytes = pitch;
        }
      }
    }
  }

  /// What seemed to be rows are planes if they are few, or if other kernels take most of them one
  /// at a time.
  void find_planes_in_rows() {
    std::vector<std::set<std::int64_t>> taken_singly(frames_.size());
    for (const auto& [launch, accesses] : walks_) {
      for (const Access& access : accesses) {
        const Frame& frame = frames_[access.buffer];
        if (frame.column_bytes > 0 && launch->range.size() > frame.iterations / (2 * frame.rows) &&
            access.hull.hi - access.hull.lo <= frame.row_bytes)
          taken_singly[access.buffer].insert(access.hull.lo / frame.row_bytes);
      }
    }
    for (std::size_t buffer = 0; buffer < frames_.size(); ++buffer) {
      Frame& frame = frames_[buffer];
      if (frame.column_bytes == 0 || frame.plane_bytes % frame.row_bytes != 0) continue;
      const bool are_components =
          frame.rows <= most_components && frame.row_bytes / frame.column_bytes >= 4 * frame.rows &&
          schedule_.buffers[buffer].bytes <= 2 * most_components * frame.row_bytes;
      if (are_components || 2 * std::ssize(taken_singly[buffer]) > frame.rows)
        frame.plane_bytes = frame.row_bytes;
    }
  }

  /// A kernel's dimension that crosses the planes of one buffer crosses those of its others.
  bool spread_planes() {
    bool has_changed = false;
    for (const auto& [launch, accesses] : walks_) {
      for (int d = 0; d < launch->range.rank; ++d) {
        const auto crosses = [&](const Access& access) {
          return frames_[access.buffer].crosses_planes(access.step[d]);
        };
        if (std::ranges::none_of(accesses, crosses)) continue;
        for (const Access& access : accesses) {
          Frame& frame = frames_[access.buffer];
          if (frame.column_bytes == 0 || access.step[d] != frame.row_bytes || crosses(access))
            continue;
          frame.plane_bytes = frame.row_bytes;
          has_changed = true;
        }
      }
    }
    return has_changed;
  }

  const Schedule& schedule_;
  std::vector<Walk> walks_;
  std::vector<Frame> frames_;
  std::vector<int> leaders_;
};

}  // namespace

std::int64_t Frame::iterations_of(const Footprint& access, const ir::Box& range) const {
  std::int64_t count = 1;
  for (int d = 0; d < range.rank; ++d)
    count *= access.step[d] == 0 || crosses_planes(access.step[d]) ? 1 : range.extent(d);
  return count;
}

std::optional<ir::Layout> Frame::folded(ir::Layout layout) const {
  if (plane_bytes == 0) return layout;
  for (int d = 0; d < layout.rank; ++d) {
    if (crosses_planes(layout.strides[d] * ir::element_bytes(layout))) layout.strides[d] = 0;
  }
  layout.offset -= round_down(layout.offset, plane_bytes);
  return ir::bytes_of(layout).hi <= plane_bytes ? std::optional(layout) : std::nullopt;
}

std::vector<Frame> find_frames(const Schedule& schedule) { return FrameFinder(schedule).run(); }

}  // namespace sennit::passes
