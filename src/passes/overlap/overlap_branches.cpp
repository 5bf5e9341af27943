#include <algorithm>

#include "passes/dependences.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

constexpr double cycles_per_launch = 30;
constexpr double cycles_per_handover = 300;
constexpr double unknown_passes = 16;
constexpr double least_share_saved = 0.2;
constexpr double threads_worth_saved = 4;

/// Whether it would use one thread anyway, and may use any.
bool is_narrow(const Step& step) {
  if (const auto* launch = step_as<Launch>(step)) {
    const auto* foreign = launch->as<ForeignStep>();
    return launch->role != Role::Host && launch->strategy.threads == 1 &&
           !launch->strategy.cost_depends_on_data && !launch->end &&
           !(foreign && foreign->foreign.is_ours);
  }
  if (const auto* pipeline = std::get_if<Pipeline>(&step)) return pipeline->threads == 1;
  return std::holds_alternative<Control>(step) && std::ranges::all_of(*body_of(step), is_narrow);
}

double cycles_of(const Step& step) {
  if (const auto* launch = step_as<Launch>(step))
    return cycles_per_launch + launch->strategy.cycles;
  double cycles = 0;
  for (const Step& inner : *body_of(step)) cycles += cycles_of(inner);
  const auto* control = std::get_if<Control>(&step);
  if (!control) return cycles;
  const double limit = control->limit ? static_cast<double>(*control->limit) : unknown_passes;
  return cycles * (control->condition ? std::min(limit, unknown_passes) : limit);
}

class Overlapper {
 public:
  Overlapper(std::vector<Step> steps, const Config& config)
      : steps_(std::move(steps)), config_(config), taken_(steps_.size()) {
    Dependences dependences;
    for (const Step& step : steps_) {
      after_.push_back(dependences.add(step));
      narrow_.push_back(is_narrow(step));
    }
  }

  std::vector<Step> run() && {
    std::vector<Step> done;
    int hopeless_until = 0;
    for (int first = 0; first < std::ssize(steps_); ++first) {
      if (taken_[first]) continue;
      if (narrow_[first] && first >= hopeless_until) {
        const std::vector<int> members = gather(first);
        if (Branches branches = link(members); branches.threads > 1) {
          for (const int member : members) branches.body.push_back(take(member));
          done.emplace_back(std::move(branches));
          continue;
        }
        hopeless_until = members.back();
      }
      if (auto* control = std::get_if<Control>(&steps_[first]))
        control->body = Overlapper(std::move(control->body), config_).run();
      done.push_back(take(first));
    }
    return done;
  }

 private:
  Step take(int step) {
    taken_[step] = true;
    return std::move(steps_[step]);
  }

  /// The narrow steps from `first` on that need not wait for a wide one.
  [[nodiscard]] std::vector<int> gather(int first) const {
    std::vector<int> members;
    int passed_over = 0;
    for (int step = first; step < std::ssize(steps_) && passed_over < config_.lookback; ++step) {
      const auto is_ready = [&](int earlier) {
        return taken_[earlier] || std::ranges::binary_search(members, earlier);
      };
      if (taken_[step]) continue;
      if (holds_transfer(steps_[step])) break;  // what follows may be there to hide it
      if (narrow_[step] && std::ranges::all_of(after_[step], is_ready)) {
        members.push_back(step);
      } else {
        ++passed_over;
      }
    }
    return members;
  }

  /// With one thread, if more would not pay.
  [[nodiscard]] Branches link(const std::vector<int>& members) const {
    Branches branches;
    std::vector<double> ends;
    double total = 0;
    for (const int member : members) {
      std::vector<int>& after = branches.after.emplace_back();
      double start = 0;
      for (const int earlier : after_[member]) {
        if (taken_[earlier]) continue;
        after.push_back(
            static_cast<int>(std::ranges::lower_bound(members, earlier) - members.begin()));
        start = std::max(start, ends[after.back()]);
      }
      const double cycles = cycles_of(steps_[member]);
      ends.push_back(start + cycles + cycles_per_handover);
      total += cycles;
    }
    const double longest = std::ranges::max(ends);
    const double handovers = cycles_per_handover * static_cast<double>(members.size());
    const double saved = total - std::max(longest, (total + handovers) / config_.threads);
    if (saved >
        std::max(least_share_saved * total, threads_worth_saved * config_.cycles_per_thread)) {
      branches.threads =
          static_cast<int>(std::min<std::int64_t>(config_.threads, std::ssize(members)));
    }
    return branches;
  }

  std::vector<Step> steps_;
  const Config& config_;
  std::vector<bool> taken_;
  std::vector<bool> narrow_;
  std::vector<std::vector<int>> after_;
};

}  // namespace

void overlap_branches(Costed& schedule) {
  if (schedule.config.threads > 1)
    schedule.steps = Overlapper(std::move(schedule.steps), schedule.config).run();
}

}  // namespace sennit::passes
