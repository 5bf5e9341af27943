#include "runtime/record/roller.hpp"

#include <algorithm>

#include "runtime/record/pass_tables.hpp"

namespace sennit::runtime {
namespace {

bool is_same_value(ir::Bits a, ir::Bits b) { return a == b; }
bool is_same_value(const std::shared_ptr<const graph::Callback>& a,
                   const std::shared_ptr<const graph::Callback>& b) {
  return a->does_same_as(*b);
}

/// A number or a callback, by its index in the program, and how often its node has run.
struct Occurrence {
  std::size_t index;
  std::int64_t runs;
};

/// Appends the values that `later` took to those of `earlier`. One that has never changed has no
/// series.
template <class T>
void append_values(std::map<int, Series<T>>& all, const std::vector<T>& values, Occurrence earlier,
                   Occurrence later) {
  const auto of_later = all.extract(static_cast<int>(later.index));
  auto found = all.find(static_cast<int>(earlier.index));
  if (found == all.end()) {
    if (!of_later && is_same_value(values[earlier.index], values[later.index])) return;
    found = all.emplace(earlier.index, Series<T>{{{values[earlier.index], earlier.runs}}}).first;
  }
  auto& runs = found->second.runs;
  const auto append = [&](const T& value, std::int64_t length) {
    if (!is_same_value(runs.back().value, value)) {
      runs.push_back({value, length});
    } else {
      runs.back() = {value, runs.back().length + length};
    }
  };
  if (!of_later) return append(values[later.index], later.runs);
  for (const auto& [value, length] : of_later.mapped().runs) append(value, length);
}

}  // namespace

void Roller::begin(const Recording& recording) {
  clears_ = recording.clears();
  end_ = recording.mark();
}

Recording::Released Roller::end_stretch(Recording& recording, const Source& repeat,
                                        int last_named_token) {
  if (std::exchange(clears_, recording.clears()) != recording.clears()) {
    stretches_.clear();
    end_ = {};
  }
  if (const Recording::Mark now = recording.mark(); now.nodes > end_.nodes) {
    stretches_.push_back({.begin = end_, .end = now, .nodes = now.nodes - end_.nodes});
    end_ = now;
  }
  for (std::size_t period = 1; period <= max_period && period < stretches_.size(); ++period) {
    const auto may_roll_from = [&](std::size_t back) {
      return back <= stretches_.size() &&
             stretches_[stretches_.size() - back].begin.tokens >= last_named_token;
    };
    if ((may_roll_from(period + 1) && extend_roll(recording, period)) ||
        (may_roll_from(2 * period) && start_roll(recording, period, repeat))) {
      end_ = stretches_.back().end;
      return recording.truncate(end_);
    }
  }
  return {};
}

PassMatcher::Passes Roller::last(const Recording& recording, std::size_t stretches) const {
  const std::span passes = std::span(stretches_).last(stretches);
  return {passes, std::span(recording.program().nodes).subspan(passes.front().begin.nodes)};
}

bool Roller::extend_roll(Recording& recording, std::size_t period) {
  Stretch& roll = stretches_[stretches_.size() - period - 1];
  if (roll.body.size() != period) return false;
  auto& control = std::get<graph::Control>(recording.program_to_edit().nodes[roll.begin.nodes]);
  if (!matcher_.match(recording, {roll.body, control.body}, last(recording, period), is_body_) ||
      matcher_.carries() != roll.carries)
    return false;
  absorb(recording, roll.body, roll.count);
  control.limit = ++roll.count;
  return true;
}

bool Roller::start_roll(Recording& recording, std::size_t period, const Source& repeat) {
  const PassMatcher::Passes both = last(recording, 2 * period), later = last(recording, period);
  const std::span earlier = both.stretches.first(period);
  if (!matcher_.match(recording,
                      {earlier, both.nodes.first(both.nodes.size() - later.nodes.size())}, later,
                      is_body_))
    return false;
  absorb(recording, earlier, 1);

  Stretch roll{.begin = earlier.front().begin,
               .end = earlier.back().end,
               .nodes = 1,
               .count = 2,
               .carries = matcher_.carries()};
  recording.take_nodes(roll.end.nodes);
  std::vector<graph::Node> control;
  control.emplace_back(
      graph::Control{{.source = repeat, .limit = 2}, recording.take_nodes(roll.begin.nodes)});
  recording.append_nodes(std::move(control));
  roll.end.nodes = roll.begin.nodes + 1;
  const auto first = stretches_.end() - std::ssize(earlier);
  roll.body.assign(std::make_move_iterator(first), std::make_move_iterator(stretches_.end()));
  stretches_.erase(first, stretches_.end());
  stretches_.push_back(std::move(roll));
  return true;
}

/// Counts the last stretches as one more pass of `earlier`, which has made `passes`.
void Roller::absorb(Recording& recording, std::span<const Stretch> earlier, std::int64_t passes) {
  matcher_.move_storages(recording);
  note_variations(recording.program_to_edit(), earlier, std::span(stretches_).last(earlier.size()),
                  passes, 1);
  stretches_.resize(stretches_.size() - earlier.size());
}

void Roller::note_variations(graph::Program& program, std::span<const Stretch> earlier,
                             std::span<const Stretch> later, std::int64_t earlier_runs,
                             std::int64_t later_runs) {
  for (std::size_t s = 0; s < earlier.size(); ++s) {
    const Stretch &a = earlier[s], &b = later[s];
    if (a.count > 0) {
      note_variations(program, a.body, b.body, earlier_runs * a.count, later_runs * b.count);
      continue;
    }
    for (std::size_t k = 0; is_body_ && k < a.end.numbers - a.begin.numbers; ++k) {
      append_values(variations_.numbers, program.numbers, {a.begin.numbers + k, earlier_runs},
                    {b.begin.numbers + k, later_runs});
    }
    for (std::size_t k = 0; k < a.end.callbacks - a.begin.callbacks; ++k) {
      append_values(variations_.callbacks, program.callbacks, {a.begin.callbacks + k, earlier_runs},
                    {b.begin.callbacks + k, later_runs});
      // The later one declared the storages that the slots have now.
      program.callbacks[a.begin.callbacks + k].swap(program.callbacks[b.begin.callbacks + k]);
    }
  }
}

void Roller::finish(Recording& recording) {
  if (!stretches_.empty()) add_pass_tables(recording, stretches_, std::move(variations_));
}

}  // namespace sennit::runtime
