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

std::string Chain::place(Link& link) const {
  const Launch& launch = *link.sweep->launch;
  std::optional<Distance> wave, strip;
  for (const Link& earlier : links_) {
    // Results are delivered when the whole pipeline ends.
    for (const int result : earlier.sweep->launch->results) {
      if (std::ranges::count(link.buffers, result) + std::ranges::count(launch.results, result) >
          0) {
        return fmt::format("it needs the result of \"{}\"", schedule_.buffers[result].label);
      }
    }
    for (const AxisAccess& a : earlier.accesses) {
      for (const AxisAccess& b : link.accesses) {
        if (a.buffer != b.buffer || (!a.write && !b.write) || !a.hull.overlaps(b.hull)) continue;
        const auto along = distance_between(a.wave, b.wave);
        const auto across = distance_across_rows(a, b);
        if (!along || !across) continue;
        if (along->greatest - along->least > std::max(a.wave.steps, b.wave.steps) / 2) {
          if (!schedule_.buffers[a.buffer].is_array)
            return fmt::format("\"{}\" changes between kernels that read it",
                               schedule_.buffers[a.buffer].label);
          return fmt::format("their accesses to \"{}\" are not within a bounded distance",
                             schedule_.buffers[a.buffer].label);
        }
        follow(wave, earlier.wave, *along);
        follow(strip, earlier.strip, *across);
        link.depends = link.depends || earlier.wave.dimension >= 0 || link.wave.dimension >= 0;
      }
    }
  }
  set_back_and_lag(link.wave, wave);
  set_back_and_lag(link.strip, strip);
  return {};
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
    why_not = place(link);
    if (!why_not.empty()) break;
    links_.push_back(std::move(link));
  }
  if (why_not.empty() && before > 0) why_not = why_not_worth_pipelining(links_, schedule_.config);
  if (!why_not.empty()) links_.resize(before);
  return why_not;
}

}  // namespace sennit::passes
