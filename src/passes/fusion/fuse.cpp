// Greedy loop fusion: each loop joins the latest kernel that it can legally and profitably join.
// To reach that kernel, the loop passes the steps that it does not depend on, and those that it
// does depend on move ahead of the kernel if they can. A last sweep moves a loop on to a later
// kernel where that saves memory traffic.
#include <algorithm>
#include <deque>
#include <map>

#include "passes/fusion/fusion_group.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

using Meeting = Dependence::Kind;

std::string describe(const Dependence& dependence, const Schedule& schedule) {
  const BufferInfo& buffer = schedule.buffers[dependence.earlier->buffer];
  if (!buffer.is_array) {
    return dependence.earlier->write ? fmt::format("it needs the result of \"{}\"", buffer.label)
                                     : fmt::format("\"{}\" changes between them", buffer.label);
  }
  return fmt::format("it {} elements of \"{}\" that other iterations {}",
                     dependence.later->write ? "writes" : "reads", buffer.label,
                     dependence.earlier->write ? "write" : "read");
}

class Fuser {
 public:
  explicit Fuser(const Schedule& schedule) : schedule_(schedule) {}

  std::vector<Step> run(std::vector<Step> steps) && {
    for (Step& step : steps) {
      const auto* launch = step_as<Launch>(step);
      const int filled = launch && launch->role == Role::Fill ? launch->views[0].buffer : -1;
      FusionGroup group = with_its_fills(FusionGroup(std::move(step), schedule_.config));
      if (filled >= 0 && !group.has_loop()) {
        waiting_fills_.emplace(filled, std::move(group));
      } else {
        place(std::move(group));
      }
    }
    for (auto& [buffer, fill] : waiting_fills_) place(std::move(fill));
    while (!recent_.empty()) retire_oldest();
    std::vector<Step> fused;
    fused.reserve(done_.size());
    for (std::size_t at = 0; at < done_.size(); ++at) {
      while (sink_a_loop_of(at)) {
      }
      fused.push_back(std::move(done_[at].group).into_step(std::move(done_[at].apart)));
    }
    return fused;
  }

 private:
  struct Placed {
    FusionGroup group;
    int id;
    std::vector<int> after;  // the recent groups that it depends on
    Apart apart;
    // About the group being placed:
    Dependence dependence{};
    bool comes_first = false;
    const Placed* blocker = nullptr;  // it follows this group, and comes before that one
  };

  /// A zero-fill waits for the first step that touches its buffer, and joins that or nothing.
  FusionGroup with_its_fills(FusionGroup group) {
    const std::vector<Footprint> footprints = group.footprints();
    for (const Footprint& footprint : footprints) {
      auto waiting = waiting_fills_.extract(footprint.buffer);
      if (!waiting) continue;
      FusionGroup& fill = waiting.mapped();
      if (group.has_loop() && !group.runs_alone() &&
          fill.dependence_of(group).kind == Meeting::SameIteration) {
        fill.absorb(std::move(group));
        group = std::move(fill);
      } else {
        place(std::move(fill));
      }
    }
    return group;
  }

  /// Empty if `group` may join `earlier`.
  [[nodiscard]] std::string why_not_join(const Placed& earlier, const FusionGroup& group) const {
    const Placed* blocker = earlier.blocker;
    if (!earlier.group.has_range_of(group)) return "their ranges differ";
    if (earlier.dependence.kind == Meeting::Full) return describe(earlier.dependence, schedule_);
    if (blocker && blocker->group.is_scalar_arithmetic()) {
      return describe(earlier.group.dependence_of(blocker->group), schedule_);
    }
    if (blocker) return fmt::format("{} must run between them", blocker->group.source().name());
    const char* loss = earlier.group.why_not_worth_joining(group, schedule_);
    return loss ? loss : "";
  }

  /// The latest group that `group` may join and shares data with, or else the latest it may join.
  std::optional<std::size_t> find_host(const FusionGroup& group) {
    std::optional<std::size_t> host;
    std::map<int, const Placed*> blocked_by;
    for (std::size_t at = recent_.size(); at-- > 0;) {
      Placed& earlier = recent_[at];
      earlier.blocker = blocked_by.contains(earlier.id) ? blocked_by[earlier.id] : nullptr;
      const bool hopeless = earlier.blocker || earlier.dependence.kind == Meeting::Full;
      const bool wanted = !host || earlier.dependence.shares_data;
      if (earlier.group.has_loop() && wanted && !hopeless && why_not_join(earlier, group).empty()) {
        host = at;
        if (earlier.dependence.shares_data || earlier.dependence.kind != Meeting::None) break;
      }
      earlier.comes_first = earlier.blocker || earlier.dependence.kind != Meeting::None;
      if (!earlier.comes_first) continue;
      for (const int id : earlier.after) blocked_by.emplace(id, &earlier);
    }
    return host;
  }

  /// After `find_host` has found none.
  [[nodiscard]] Apart why_alone(const FusionGroup& group) const {
    const Placed* closest = nullptr;
    std::int64_t most = 0;
    for (const Placed& earlier : recent_) {
      const std::int64_t bytes = earlier.group.has_loop() && earlier.dependence.shares_data
                                     ? earlier.group.bytes_shared_with(group)
                                     : 0;
      if (!earlier.group.has_loop() || bytes < most) continue;
      closest = &earlier;
      most = bytes;
    }
    if (!closest) return {};
    return {why_not_join(*closest, group), closest->group.source().name(),
            closest->group.last_call(), most};
  }

  void place(FusionGroup group) {
    std::vector<int> after;
    for (Placed& earlier : recent_) {
      earlier.dependence = earlier.group.dependence_of(group);
      if (earlier.dependence.kind != Meeting::None) after.push_back(earlier.id);
    }
    const auto host = group.has_loop() ? find_host(group) : std::nullopt;
    if (!host) {
      Apart apart = group.has_loop() ? why_alone(group) : Apart();
      recent_.push_back({std::move(group), next_id_++, std::move(after), std::move(apart)});
      if (std::ssize(recent_) > schedule_.config.lookback) retire_oldest();
      return;
    }
    Placed& joined = recent_[*host];
    joined.group.absorb(std::move(group));
    for (const int id : after) {
      if (id != joined.id && std::ranges::count(joined.after, id) == 0) joined.after.push_back(id);
    }
    joined.comes_first = false;
    std::stable_partition(recent_.begin() + static_cast<std::ptrdiff_t>(*host), recent_.end(),
                          [](const Placed& placed) { return placed.comes_first; });
  }

  void retire_oldest() {
    done_.push_back(std::move(recent_.front()));
    recent_.pop_front();
  }

  /// Moves a loop to a later kernel that uses the same arrays, if that saves memory traffic.
  bool sink_a_loop_of(std::size_t from) {
    FusionGroup& source = done_[from].group;
    if (!source.has_loop() || from + 1 == done_.size()) return false;
    const std::size_t end = std::min(done_.size(), from + schedule_.config.lookback);
    for (auto& [loop, rest] : source.ways_to_part(schedule_.config)) {
      const int saved = source.traffic(schedule_) - rest.traffic(schedule_);
      for (std::size_t to = from + 1; to < end; ++to) {
        FusionGroup& target = done_[to].group;
        const Dependence dependence = loop.dependence_of(target);
        if (dependence.shares_data && dependence.kind != Meeting::Full && target.has_loop() &&
            target.has_range_of(loop) && !loop.why_not_worth_joining(target, schedule_)) {
          FusionGroup joined = loop;
          joined.absorb(target);
          if (joined.traffic(schedule_) - target.traffic(schedule_) < saved) {
            target = std::move(joined);
            source = std::move(rest);
            return true;
          }
        }
        if (dependence.kind != Meeting::None) break;
      }
    }
    return false;
  }

  const Schedule& schedule_;
  std::map<int, FusionGroup> waiting_fills_;
  std::deque<Placed> recent_;
  std::vector<Placed> done_;
  int next_id_ = 0;
};

}  // namespace

void fuse(Resolved& schedule) {
  for_each_body(schedule.steps,
                [&](std::vector<Step>& body) { body = Fuser(schedule).run(std::move(body)); });
}

}  // namespace sennit::passes
