#include "passes/pipeline/sweep.hpp"

#include <algorithm>
#include <functional>

#include "ir/reduction.hpp"
#include "ir/transform/dead_code.hpp"

namespace sennit::passes {
namespace {

ir::Interval span_of(const Track& track) {
  return {track.first.lo, track.first.hi + track.pitch * (track.steps - 1)};
}

/// The steps that may touch `bytes`.
ir::Interval steps_on(const Track& track, ir::Interval bytes) {
  if (track.pitch == 0) return {0, track.first.overlaps(bytes) ? track.steps : 0};
  return {std::max<std::int64_t>(0, floor_div(bytes.lo - track.first.hi, track.pitch) + 1),
          std::min(track.steps, ceil_div(bytes.hi - track.first.lo, track.pitch))};
}

/// With `row_bytes`, leaves out the dimensions that move by whole rows.
Track track_along(const Cut& cut, const Footprint& footprint, const ir::Box& range,
                  std::int64_t row_bytes = 0) {
  Track track{.first = footprint.first, .steps = cut.steps};
  for (int d = 0; d < range.rank; ++d) {
    const std::int64_t step = footprint.step[d];
    if (row_bytes > 0 && step % row_bytes == 0) continue;
    if (d == cut.dimension && step > 0) {
      track.pitch = step;
    } else {
      (step < 0 ? track.first.lo : track.first.hi) += step * (range.extent(d) - 1);
    }
  }
  if (row_bytes == 0) return track;
  const std::int64_t row = round_down(track.first.lo, row_bytes);
  track.first = {track.first.lo - row, track.first.hi - row};
  const bool wraps = span_of(track).hi > row_bytes;
  return wraps ? Track{.first = {0, row_bytes}, .steps = cut.steps} : track;
}

/// The dimension in which `main` moves by `pitch`, and the place at which it starts.
Cut cut_along(std::int64_t pitch, std::int64_t start, const Footprint& main, const Launch& launch) {
  if (pitch == 0) return {};
  Cut cut{.lag = floor_div(start, pitch)};
  const auto dimension = static_cast<int>(std::ranges::find(main.step, pitch) - main.step.begin());
  const bool is_last = dimension == launch.range.rank - 1;
  const bool contiguous = pitch <= ir::size_of(Type::F64);
  const bool reduces = !launch.results.empty();
  if (dimension < launch.range.rank && (!is_last || contiguous || !reduces)) {
    cut.dimension = dimension;
    cut.steps = launch.range.extent(dimension);
    if (is_last && contiguous) cut.grain = reduces ? ir::reduction_block : launch.strategy.lanes;
  }
  return cut;
}

void add_access(std::vector<AxisAccess>& accesses, const AxisAccess& access) {
  const auto alike = std::ranges::find_if(accesses, [&](const AxisAccess& other) {
    return other.buffer == access.buffer && other.write == access.write &&
           other.wave.pitch == access.wave.pitch && other.strip.pitch == access.strip.pitch &&
           other.hull.overlaps(access.hull);
  });
  if (alike == accesses.end()) {
    accesses.push_back(access);
    return;
  }
  alike->hull = alike->hull.joined(access.hull);
  alike->wave.first = alike->wave.first.joined(access.wave.first);
  alike->strip.first = alike->strip.first.joined(access.strip.first);
}

constexpr std::size_t max_parts = 16;

/// Different iterations never collide here, so only accesses of the same iteration can interfere.
bool interfere(const std::vector<Access>& a, const std::vector<Access>& b) {
  return std::ranges::any_of(a, [&](const Access& one) {
    return std::ranges::any_of(b, [&](const Access& other) {
      return (one.write || other.write) && ir::meet_within_iteration(one, other);
    });
  });
}

/// A launch for each store, if they are few and may run in any order; otherwise none.
std::vector<KernelStep> split_stores(const KernelStep& launch) {
  std::vector<Id> stores;
  for (Id id = 0; id < launch.kernel.size(); ++id) {
    if (launch.kernel.body[id].kind == Kind::Store) stores.push_back(id);
  }
  if (stores.size() < 2 || stores.size() > max_parts || !launch.results.empty()) return {};
  std::vector<KernelStep> parts;
  std::vector<Access> earlier;
  for (const Id kept : stores) {
    KernelStep& part = parts.emplace_back(launch);
    std::vector<bool> dropped(launch.kernel.body.size());
    for (const Id store : stores) dropped[store] = store != kept;
    ir::remove_dead_code(part.kernel, dropped);
    part.drop_unused_arguments();
    part.strategy.cycles /= static_cast<double>(stores.size());
    const std::vector<Access> accesses = part.analyse().accesses;
    if (interfere(earlier, accesses)) return {};
    earlier.insert(earlier.end(), accesses.begin(), accesses.end());
  }
  return parts;
}

}  // namespace

std::optional<Distance> distance_between(const Track& earlier, const Track& later) {
  const ir::Interval from = steps_on(earlier, span_of(later));
  const ir::Interval to = steps_on(later, span_of(earlier));
  if (from.empty() || to.empty()) return std::nullopt;
  Distance distance{from.lo - (to.hi - 1), from.hi - 1 - to.lo};
  if (const std::int64_t pitch = earlier.pitch; pitch > 0 && pitch == later.pitch) {
    distance.least =
        std::max(distance.least, floor_div(later.first.lo - earlier.first.hi, pitch) + 1);
    distance.greatest =
        std::min(distance.greatest, ceil_div(later.first.hi - earlier.first.lo, pitch) - 1);
  }
  return distance.least <= distance.greatest ? std::optional(distance) : std::nullopt;
}

Sweeps::Sweeps(const Schedule& schedule) : frames_(schedule.buffers.size()) {
  for_each_launch(schedule.steps, [&](const Launch& launch) {
    if (launch.role != Role::Loop && launch.role != Role::Native) return;
    for (const Access& access : launch.analyse().accesses) {
      auto steps = access.step;
      std::ranges::sort(steps, std::greater());
      Frame& frame = frames_[access.buffer];
      if (steps[0] > 0 && launch.range.size() > frame.iterations) {
        frame = {launch.range.size(), steps[0],
                 steps[1] < steps[0] ? std::max<std::int64_t>(steps[1], 0) : 0};
      }
    }
  });
}

Sweep Sweeps::describe(const Launch& launch) const {
  Sweep sweep{.launch = &launch};
  std::vector<Access> accesses = launch.analyse().accesses;
  std::erase_if(accesses, [](const Access& access) { return access.hull.empty(); });
  if (accesses.empty()) return sweep;
  const Access main = std::ranges::max(accesses, {}, [&](const Access& access) {
    const Frame& frame = frames_[access.buffer];
    const bool walks_rows = std::ranges::count(access.step, frame.row_bytes) > 0;
    return std::tuple(frame.iterations, frame.column_bytes > 0, walks_rows, access.write);
  });
  const Frame& frame = frames_[main.buffer];
  sweep.thin = launch.range.size() <= frame.iterations / 2;
  sweep.wave = cut_along(frame.row_bytes, main.hull.lo, main, launch);
  if (frame.row_bytes > 0)
    sweep.strip = cut_along(frame.column_bytes, main.hull.lo % frame.row_bytes, main, launch);
  for (const Access& access : accesses) {
    const std::int64_t row_bytes = frames_[access.buffer].row_bytes;
    add_access(sweep.accesses, {access.buffer, access.write, access.hull,
                                track_along(sweep.wave, access, launch.range), row_bytes,
                                track_along(sweep.strip, access, launch.range, row_bytes)});
  }
  return sweep;
}

std::vector<Sweep> Sweeps::of(const Launch& launch) const {
  const Sweep whole = describe(launch);
  std::vector<KernelStep> parts;
  if (launch.role == Role::Loop && whole.thin) parts = split_stores(*launch.as<KernelStep>());
  if (launch.role == Role::Fill && launch.range.rank > 0)
    parts.emplace_back(*launch.as<KernelStep>()).role = Role::Loop;
  if (parts.empty()) return {whole};
  std::vector<Sweep> sweeps;
  for (KernelStep& part : parts) {
    for (int v = 0; v < std::ssize(part.views); ++v) part.strategy.kept_in_cache.push_back(v);
    const auto kept = std::make_shared<const KernelStep>(std::move(part));
    sweeps.emplace_back(describe(*kept)).part = kept;
  }
  return sweeps;
}

}  // namespace sennit::passes
