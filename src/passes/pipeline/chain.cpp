#include "passes/pipeline/chain.hpp"

#include <algorithm>

#include "support/rounding.hpp"

namespace sennit::passes {
namespace {

/// Widens the bounds on a cut's back and lag, so that it follows `earlier` at that distance.
void follow(std::optional<Distance>& bounds, const Cut& earlier, Distance distance) {
  const Distance wanted{earlier.back + distance.least, earlier.lag + distance.greatest};
  const Distance so_far = bounds.value_or(wanted);
  bounds = {std::min(so_far.least, wanted.least), std::max(so_far.greatest, wanted.greatest)};
}

void set_back_and_lag(Cut& cut, const std::optional<Distance>& wanted) {
  const std::int64_t natural = round_down(cut.lag, cut.grain);
  const Distance bounds = wanted.value_or(Distance{natural, natural});
  cut.back = round_down(bounds.least, cut.grain);
  cut.lag = round_up(bounds.greatest, cut.grain);
}

/// Moves these steps into the rim, with all that lie between them and the nearer end.
void put_off(Stage& stage, ir::Interval steps) {
  ir::Interval& core = stage.core;
  if (!steps.overlaps(core)) return;
  if (steps.hi - core.lo <= core.hi - steps.lo) {
    core.lo = round_up(steps.hi, stage.wave.grain);
  } else {
    core.hi = round_down(steps.lo, stage.wave.grain);
  }
}

bool may_meet(const AxisAccess& a, const AxisAccess& b) {
  return a.buffer == b.buffer && (a.write || b.write) && a.hull.overlaps(b.hull);
}

std::optional<Distance> distance_across_rows(const AxisAccess& earlier, const AxisAccess& later) {
  if (earlier.row_bytes > 0 && earlier.row_bytes == later.row_bytes)
    return distance_between(earlier.strip, later.strip);
  return Distance{1 - later.strip.steps, earlier.strip.steps - 1};
}

}  // namespace

int Chain::renamed(int buffer) const {
  const auto found = names_.find(buffer);
  return found == names_.end() ? buffer : found->second;
}

void Chain::rename(const Launch& rotation) {
  std::vector<int> before;
  before.reserve(rotation.views.size());
  for (const ir::ViewBinding& view : rotation.views) before.push_back(renamed(view.buffer));
  for (std::size_t v = 0; v < before.size(); ++v)
    names_[rotation.views[v].buffer] = before[(v + 1) % before.size()];
}

/// Scalar arithmetic can run before the wave, if the kernels before it only read what it writes.
/// Each of those is given the value that it would have seen.
bool Chain::run_early(Link& link) {
  if (link.sweep->launch->role != Role::Scalar) return false;
  for (const Link& earlier : links_) {
    const Launch& launch = *earlier.sweep->launch;
    if (earlier.is_early) continue;
    for (const AxisAccess& b : link.accesses) {
      const auto is_obstacle = [&](const AxisAccess& a) {
        return may_meet(a, b) &&
               (a.write || launch.role != Role::Loop || schedule_.buffers[a.buffer].is_array);
      };
      if (std::ranges::count(launch.results, b.buffer) > 0 ||
          std::ranges::any_of(earlier.accesses, is_obstacle))
        return false;
    }
  }
  for (const AxisAccess& store : link.accesses) {
    for (Link& earlier : links_) {
      for (int v = 0; store.write && !earlier.is_early && v < std::ssize(earlier.buffers); ++v) {
        if (earlier.buffers[v] == store.buffer && !schedule_.buffers[store.buffer].is_array &&
            std::ranges::count(earlier.snapshots, v) == 0)
          earlier.snapshots.push_back(v);
      }
    }
  }
  link.core = {};
  return link.is_early = true;
}

/// Puts off what depends on the rim, or on a result: those are delivered as the rim runs.
std::string Chain::find_rim(Link& link) const {
  const Launch& launch = *link.sweep->launch;
  const bool is_slight =
      link.sweep->thin || (link.wave.dimension < 0 && launch.role != Role::Native &&
                           launch.strategy.cycles < schedule_.config.cycles_per_thread);
  if (link.sweep->joins_ends) link.core = {};
  for (const Link& earlier : links_) {
    if (earlier.is_early) continue;
    for (const int result : earlier.sweep->launch->results) {
      if (std::ranges::count(link.buffers, result) == 0) continue;
      if (!is_slight) return needs_result(result);
      link.core = {};
    }
    for (const ir::Interval steps : earlier.rim()) {
      if (steps.empty()) continue;
      for (const AxisAccess& a : earlier.accesses) {
        for (const AxisAccess& b : link.accesses) {
          if (!may_meet(a, b) || !distance_across_rows(a, b)) continue;
          put_off(link, b.wave.steps_on(a.wave.during(steps).span()));
          if (is_slight || 2 * (link.core.hi - link.core.lo) > link.wave.steps) continue;
          return schedule_.buffers[a.buffer].is_array ? is_unbounded(a.buffer)
                                                      : needs_result(a.buffer);
        }
      }
    }
  }
  return {};
}

std::string Chain::place(Link& link) const {
  std::optional<Distance> wave, strip;
  for (const Link& earlier : links_) {
    if (earlier.core.empty() || link.core.empty()) continue;
    for (const AxisAccess& a : earlier.accesses) {
      for (const AxisAccess& b : link.accesses) {
        if (!may_meet(a, b)) continue;
        const auto along = distance_between(a.wave.during(earlier.core), b.wave.during(link.core));
        const auto across = distance_across_rows(a, b);
        if (!along || !across) continue;
        if (along->greatest - along->least > std::max(a.wave.steps, b.wave.steps) / 2)
          return is_unbounded(a.buffer);
        const std::int64_t offset = earlier.core.lo - link.core.lo;
        follow(wave, earlier.wave, {along->least + offset, along->greatest + offset});
        follow(strip, earlier.strip, *across);
        link.depends = link.depends || earlier.wave.dimension >= 0 || link.wave.dimension >= 0;
      }
    }
  }
  set_back_and_lag(link.wave, wave);
  set_back_and_lag(link.strip, strip);
  return {};
}

std::string Chain::needs_result(int buffer) const {
  return fmt::format("it needs the result of \"{}\"", schedule_.buffers[buffer].label);
}

std::string Chain::is_unbounded(int buffer) const {
  const BufferInfo& info = schedule_.buffers[buffer];
  return info.is_array
             ? fmt::format("their accesses to \"{}\" are not within a bounded distance", info.label)
             : fmt::format("\"{}\" changes between kernels that read it", info.label);
}

std::string Chain::add(const std::vector<Sweep>& sweeps, int step, int pass) {
  const std::size_t before = links_.size();
  std::string why_not;
  for (const Sweep& sweep : sweeps) {
    Link link{
        {.step = step, .part = sweep.part, .pass = pass, .wave = sweep.wave, .strip = sweep.strip},
        &sweep,
        sweep.accesses};
    for (const ir::ViewBinding& view : sweep.launch->views)
      link.buffers.push_back(renamed(view.buffer));
    for (AxisAccess& access : link.accesses) access.buffer = renamed(access.buffer);
    if (!run_early(link)) why_not = find_rim(link);
    if (why_not.empty()) why_not = place(link);
    if (!why_not.empty()) break;
    links_.push_back(std::move(link));
  }
  const auto is_free = [](const Link& link) {
    return link.sweep->thin && !link.depends && !link.core.empty();
  };
  const bool adds_cost = !std::ranges::all_of(std::span(links_).subspan(before), is_free) ||
                         links_.size() > max_stages;
  if (why_not.empty() && before > 0 && adds_cost)
    why_not = why_not_worth_pipelining(links_, schedule_);
  if (!why_not.empty()) links_.resize(before);
  return why_not;
}

}  // namespace sennit::passes
