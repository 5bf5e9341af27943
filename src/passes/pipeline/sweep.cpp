#include "passes/pipeline/sweep.hpp"

#include <algorithm>
#include <functional>

#include "ir/reduction.hpp"
#include "ir/transform/dead_code.hpp"

namespace sennit::passes {
namespace {

/// With `row_bytes`, leaves out the dimensions that move by whole rows.
Track track_along(const Cut& cut, const Footprint& footprint, const ir::Box& range,
                  std::int64_t row_bytes = 0) {
  Track track{.first = footprint.first, .steps = cut.steps};
  for (int d = 0; d < range.rank; ++d) {
    const std::int64_t step = footprint.step[d];
    if (row_bytes > 0 && step % row_bytes == 0) continue;
    if (d == cut.dimension && step > 0 && step % cut.scale == 0) {
      track.pitch = step / cut.scale;
    } else {
      (step < 0 ? track.first.lo : track.first.hi) += step * (range.extent(d) - 1);
    }
  }
  if (row_bytes == 0) return track;
  const std::int64_t row = round_down(track.first.lo, row_bytes);
  track.first = {track.first.lo - row, track.first.hi - row};
  const bool wraps = track.span().hi > row_bytes;
  return wraps ? Track{.first = {0, row_bytes}, .steps = cut.steps} : track;
}

/// The dimension in which `main` moves by `pitch`, or by twice that, and the place at which it
/// starts.
Cut cut_along(std::int64_t pitch, std::int64_t start, const Footprint& main, const Launch& launch) {
  if (pitch == 0) return {};
  Cut cut{.lag = floor_div(start, pitch)};
  const std::int64_t scale = std::ranges::count(main.step, pitch) > 0 ? 1 : 2;
  const auto dimension =
      static_cast<int>(std::ranges::find(main.step, scale * pitch) - main.step.begin());
  const bool is_last = dimension == launch.range.rank - 1;
  const bool contiguous = pitch <= ir::size_of(Type::F64);
  const bool reduces = !launch.results.empty();
  if (dimension < launch.range.rank && (!is_last || contiguous || !reduces)) {
    cut.dimension = dimension;
    cut.scale = scale;
    cut.steps = scale * (launch.range.extent(dimension) - 1) + 1;
    if (is_last && contiguous)
      cut.grain = scale * (reduces ? ir::reduction_block : launch.strategy.lanes);
  }
  return cut;
}

/// With `frames`, the planes of each view are laid over each other, where they can be.
std::vector<Access> accesses_of(const Launch& launch, std::span<const Frame> frames = {}) {
  const auto* traced = launch.as<KernelStep>();
  if (!traced || launch.range.size() == 0) return launch.analyse().accesses;
  std::vector<ir::ViewBinding> views = launch.views;
  for (auto& [buffer, layout] : views) {
    if (!frames.empty()) layout = frames[buffer].folded(layout).value_or(layout);
  }
  return ir::analyse(traced->kernel, launch.range, views, traced->known, traced->sizes,
                     ir::Pieces::Resolved)
      .accesses;
}

/// How many steps of the wave one step's access may reach across.
std::int64_t greatest_reach(const Sweep& sweep) {
  std::int64_t reach = 0;
  for (const AxisAccess& access : sweep.accesses) {
    if (access.row_bytes > 0)
      reach = std::max(reach, (access.wave.first.hi - access.wave.first.lo) / access.row_bytes);
  }
  return reach;
}

void add_access(std::vector<AxisAccess>& accesses, const AxisAccess& access) {
  const auto alike = std::ranges::find_if(accesses, [&](const AxisAccess& other) {
    return other.buffer == access.buffer && other.write == access.write &&
           other.wave.pitch == access.wave.pitch && other.strip.pitch == access.strip.pitch &&
           (other.hull.overlaps(access.hull) ||
            (other.wave.first == access.wave.first && other.strip.first == access.strip.first));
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

ir::Interval Track::steps_on(ir::Interval bytes) const {
  if (pitch == 0) return {0, first.overlaps(bytes) ? steps : 0};
  return {std::max<std::int64_t>(0, floor_div(bytes.lo - first.hi, pitch) + 1),
          std::min(steps, ceil_div(bytes.hi - first.lo, pitch))};
}

std::optional<Distance> distance_between(const Track& earlier, const Track& later) {
  const ir::Interval from = earlier.steps_on(later.span());
  const ir::Interval to = later.steps_on(earlier.span());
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

Sweep Sweeps::describe(const Launch& launch) const {
  Sweep sweep{.launch = &launch};
  const std::vector<Access> accesses = accesses_of(launch);
  const std::vector<Access> folded = accesses_of(launch, frames_);
  const auto main = std::ranges::max_element(accesses, {}, [&](const Access& access) {
    const Frame& frame = frames_[access.buffer];
    const bool walks_rows = std::ranges::count(access.step, frame.row_bytes) > 0;
    return std::tuple(!access.hull.empty(), frame.iterations, frame.column_bytes > 0, walks_rows,
                      access.write);
  });
  if (main == accesses.end() || main->hull.empty()) return sweep;

  const Frame& frame = frames_[main->buffer];
  const Access& in_plane = folded[main - accesses.begin()];
  const std::int64_t start =
      frame.plane_bytes > 0 ? in_plane.hull.lo % frame.plane_bytes : main->hull.lo;
  sweep.rows = frame.rows;
  sweep.wave = cut_along(frame.row_bytes, start, *main, launch);
  if (frame.row_bytes > 0)
    sweep.strip = cut_along(frame.column_bytes, start % frame.row_bytes, *main, launch);
  // In rows of two elements, a step of one row looks like a step of two columns.
  if (sweep.strip.dimension == sweep.wave.dimension) sweep.strip = {.lag = sweep.strip.lag};
  sweep.thin = frame.iterations_of(*main, launch.range) * sweep.wave.scale * sweep.strip.scale <=
               frame.iterations / 2;
  for (std::size_t k = 0; k < accesses.size(); ++k) {
    const Access& access = accesses[k];
    if (access.hull.empty()) continue;
    const Frame& own = frames_[access.buffer];
    const bool is_folded =
        own.plane_bytes == 0 ||
        (launch.as<KernelStep>() &&
         own.folded(launch.views[launch.as<KernelStep>()->kernel.body[access.instr].imm].layout));
    const std::int64_t row_bytes = own.row_bytes;
    const bool has_whole_rows = row_bytes > 0 && own.plane_bytes % row_bytes == 0;
    add_access(
        sweep.accesses,
        {.buffer = access.buffer,
         .write = access.write,
         .hull = access.hull,
         .wave = track_along(sweep.wave, folded[k], launch.range, is_folded ? 0 : own.plane_bytes),
         .row_bytes = row_bytes,
         .strip = is_folded || has_whole_rows
                      ? track_along(sweep.strip, folded[k], launch.range, row_bytes)
                      : Track{.first = {0, row_bytes}, .steps = sweep.strip.steps}});
  }
  for (AxisAccess& access : sweep.accesses) {
    if (const std::int64_t plane = frames_[access.buffer].plane_bytes; plane > 0)
      access.planes = ceil_div(access.hull.hi, plane) - floor_div(access.hull.lo, plane);
  }
  sweep.joins_ends = sweep.thin && joins_ends(sweep);
  return sweep;
}

bool Sweeps::joins_ends(const Sweep& sweep) const {
  bool touches_start = false, touches_end = false;
  for (const AxisAccess& access : sweep.accesses) {
    const Frame& frame = frames_[access.buffer];
    if (frame.row_bytes == 0 || access.wave.steps > frame.rows / 4) continue;
    const ir::Interval bytes = access.wave.span();
    const std::int64_t last = (bytes.hi - 1) / frame.row_bytes;
    touches_start |= bytes.lo / frame.row_bytes < frame.rows / 4;
    touches_end |= last >= frame.rows - frame.rows / 4 && last < frame.rows + frame.rows / 2;
  }
  return touches_start && touches_end;
}

/// The middle of the range, and then the rows at its ends one by one. None unless that bounds the
/// middle's reach.
std::vector<KernelStep> Sweeps::peel_wrapping_rows(const Sweep& whole) const {
  constexpr std::int64_t most_rows = 3;
  const KernelStep& launch = *whole.launch->as<KernelStep>();
  const int d = whole.wave.dimension;
  const std::int64_t bound = whole.wave.steps / 4;
  if (d < 0 || !launch.results.empty() || greatest_reach(whole) <= bound) return {};
  const auto part = [&](std::int64_t lo, std::int64_t hi) {
    KernelStep rows = launch;
    rows.range.lo[d] = lo;
    rows.range.hi[d] = hi;
    rows.strategy.cycles *=
        static_cast<double>(hi - lo) / static_cast<double>(launch.range.extent(d));
    return rows;
  };
  const std::int64_t lo = launch.range.lo[d], hi = launch.range.hi[d];
  for (std::int64_t rows = 1; rows <= most_rows && 4 * rows < hi - lo; ++rows) {
    std::vector<KernelStep> parts{part(lo + rows, hi - rows)};
    if (greatest_reach(describe(parts.front())) > bound) continue;
    for (std::int64_t k = 0; k < rows; ++k) {
      parts.push_back(part(lo + k, lo + k + 1));
      parts.push_back(part(hi - k - 1, hi - k));
    }
    return parts;
  }
  return {};
}

std::vector<Sweep> Sweeps::of(const Launch& launch) const {
  const Sweep whole = describe(launch);
  std::vector<KernelStep> parts;
  if (launch.role == Role::Loop)
    parts = whole.thin ? split_stores(*launch.as<KernelStep>()) : peel_wrapping_rows(whole);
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
