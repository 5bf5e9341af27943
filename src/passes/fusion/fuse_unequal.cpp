// It follows `fuse`, so that no loop is drawn away from those that share its own range.
#include <algorithm>
#include <utility>

#include "ir/boxes.hpp"
#include "passes/dependences.hpp"
#include "passes/fusion/change_range.hpp"
#include "passes/fusion/fusion_group.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

constexpr std::size_t most_steps_passed = 8;

/// Two kernels, over one range.
struct Match {
  KernelStep earlier;
  KernelStep later;
  bool has_guard = false;
};

bool can_reshape(const KernelStep& launch) {
  return launch.role == Role::Loop && launch.range.size() > 0 && !launch.end && !launch.ordering &&
         launch.kernel.scan == ir::Scan::None && launch.kernel.texts.empty();
}

/// Whether it is most of `whole`.
bool nearly_fills(const ir::Box& part, const ir::Box& whole) {
  double share = 1;
  for (int d = 0; d < part.rank; ++d) {
    share *= static_cast<double>(part.extent(d)) /
             (static_cast<double>(whole.hi[d]) - static_cast<double>(whole.lo[d]));
  }
  return share >= 0.75;
}

/// Whether `longer` has the extents of `range` but for one dimension.
bool adds_dimension(const ir::Box& longer, int dimension, const ir::Box& range) {
  for (int d = 0; d < range.rank; ++d) {
    if (longer.extent(d < dimension ? d : d + 1) != range.extent(d)) return false;
  }
  return true;
}

std::vector<Match> find_matches(const KernelStep& earlier, const KernelStep& later,
                                const Config& config) {
  std::vector<Match> matches;
  const auto add = [&](std::optional<KernelStep> a, std::optional<KernelStep> b, bool has_guard) {
    if (a && b) matches.push_back({*std::move(a), *std::move(b), has_guard});
  };
  const auto unrolled_to = [&](const KernelStep& launch, int d, const ir::Box& range) {
    auto shorter = adds_dimension(launch.range, d, range)
                       ? unrolled(launch, d, config.max_kernel_instrs)
                       : std::nullopt;
    return shorter ? shifted(*std::move(shorter), range) : std::nullopt;
  };
  const int extra = later.range.rank - earlier.range.rank;
  for (int d = 0; extra == 1 && d < later.range.rank; ++d)
    add(earlier, unrolled_to(later, d, earlier.range), false);
  for (int d = 0; extra == -1 && d < earlier.range.rank; ++d)
    add(unrolled_to(earlier, d, later.range), later, false);
  if (extra != 0) return matches;

  add(earlier, earlier.range == later.range ? later : shifted(later, earlier.range), false);
  const ir::Box both = ir::hull_of(earlier.range, later.range);
  if (earlier.range != later.range && nearly_fills(earlier.range, both) &&
      nearly_fills(later.range, both))
    add(widened(earlier, both), widened(later, both), true);
  return matches;
}

bool share_an_array(const Launch& a, const Launch& b, const Schedule& schedule) {
  return std::ranges::any_of(a.views, [&](const ir::ViewBinding& view) {
    return schedule.buffers[view.buffer].is_array && b.views_of(view.buffer) > 0;
  });
}

/// A guard cuts each row into segments, and costs more than it saves unless a value is handed on.
bool pays(const Match& match, const Dependence& dependence, const Config& config) {
  constexpr std::int64_t least_row = 64;
  const ir::Box& range = match.later.range;
  if (!match.has_guard || !config.has_vector_code) return true;
  return dependence.kind == Dependence::Kind::SameIteration &&
         range.extent(range.rank - 1) >= least_row && match.earlier.results.empty() &&
         match.later.results.empty();
}

class UnequalFuser {
 public:
  explicit UnequalFuser(Resolved& schedule) : schedule_(schedule) {}

  void run(std::vector<Step>& steps) {
    for (Step& step : steps) {
      const auto* launch = std::get_if<KernelStep>(&step);
      if (launch && can_reshape(*launch) && join_an_earlier(*launch, footprints_of(step))) continue;
      done_.push_back({std::move(step)});
    }
    steps.clear();
    for (Placed& placed : std::exchange(done_, {})) steps.push_back(std::move(placed.step));
  }

  [[nodiscard]] bool has_fused() const { return has_fused_; }

 private:
  struct Placed {
    Step step;
    std::vector<Footprint> footprints = footprints_of(step);
    bool has_grown = false;
  };

  /// Either of the two moves to the other, past the steps between them.
  bool join_an_earlier(const KernelStep& later, const std::vector<Footprint>& footprints) {
    bool can_rise = true;
    for (std::size_t back = 1; back <= std::min(done_.size(), most_steps_passed); ++back) {
      const auto placed = done_.end() - static_cast<std::ptrdiff_t>(back);
      const auto* earlier = std::get_if<KernelStep>(&placed->step);
      const auto blocks = [&](const Placed& other) {
        return conflict(placed->footprints, other.footprints);
      };
      // `fuse` has had its reasons to keep equal ranges apart.
      if (earlier && can_reshape(*earlier) && share_an_array(*earlier, later, schedule_) &&
          (placed->has_grown || later.site == every_site || earlier->range != later.range) &&
          (can_rise || std::none_of(placed + 1, done_.end(), blocks))) {
        if (auto joined = join(*earlier, later)) {
          *placed = {.step = *std::move(joined), .has_grown = true};
          if (!can_rise) std::rotate(placed, placed + 1, done_.end());
          return has_fused_ = true;
        }
      }
      can_rise = can_rise && !conflict(placed->footprints, footprints);
    }
    return false;
  }

  std::optional<Step> join(const KernelStep& earlier, const KernelStep& later) {
    const Config& config = schedule_.config;
    if (std::ssize(earlier.loops) >= config.max_copies) return std::nullopt;
    for (const Match& match : find_matches(earlier, later, config)) {
      FusionGroup group(match.earlier, config);
      const FusionGroup guest(match.later, config);
      const Dependence dependence = group.dependence_of(guest);
      if (dependence.kind == Dependence::Kind::Full ||
          (!dependence.shares_data && later.site != every_site) ||
          group.why_not_worth_joining(guest, schedule_) ||
          !schedule_.decide(Knob::Reshape, later, pays(match, dependence, config)))
        continue;
      group.absorb(guest);
      Step joined = std::move(group).into_step(earlier.apart);
      forward_stores(schedule_, std::get<KernelStep>(joined));
      return joined;
    }
    return std::nullopt;
  }

  Resolved& schedule_;
  std::vector<Placed> done_;
  bool has_fused_ = false;
};

}  // namespace

void fuse_unequal(Resolved& schedule) {
  UnequalFuser fuser(schedule);
  for_each_body(schedule.steps, [&](std::vector<Step>& body) { fuser.run(body); });
  if (fuser.has_fused()) remove_dead_stores(schedule);
}

}  // namespace sennit::passes
