// A graph that holds collectives is launched, and checked, by all ranks together.
#pragma once

#include <memory>
#include <vector>

#include "passes/schedule.hpp"
#include "runtime/execute/failure.hpp"

namespace sennit::runtime {

/// Every launch is checked, since a rank cannot know that the others have not captured anew. Only
/// the first waits for the verdict before it runs.
class Agreements {
 public:
  Agreements() = default;
  Agreements(const graph::Program& program, const passes::Schedule& schedule);

  [[nodiscard]] bool empty() const { return by_rank_group_.empty(); }
  /// A launch has thrown before it began.
  void refuse(std::string_view cause) const;
  /// Calls `launch`, unless the ranks are known to differ.
  template <class Launch>
  Failure around(bool as_scheduled, const Launch& launch);

 private:
  std::vector<std::unique_ptr<graph::Agreement>> by_rank_group_;
  std::vector<graph::RankGroup*> rank_groups_;
  bool held_last_time_ = false;
};

template <class Launch>
Failure Agreements::around(bool as_scheduled, const Launch& launch) {
  Failure failure;
  const auto each = [&](const auto& action) {
    for (const auto& agreement : by_rank_group_) {
      try {
        action(*agreement);
      } catch (const std::exception&) {
        if (!failure) failure = Failure::current();
        held_last_time_ = false;
      }
    }
  };
  const auto await = [](graph::Agreement& agreement) { agreement.await(); };
  const bool awaits = !std::exchange(held_last_time_, true);
  each([&](graph::Agreement& agreement) { agreement.propose(as_scheduled, awaits); });
  if (awaits) each(await);
  if (!failure) {
    if (Failure ran = launch()) failure = std::move(ran);
  }
  each(await);
  for (const auto& agreement : by_rank_group_) agreement->close();
  return failure;
}

/// Whether a transfer on the GPU may have been cut short, after its wait had returned.
bool may_have_lost_transfers(const graph::Program& program);

/// If `step` holds transfers, tells their ranks that this one has failed.
void abandon_transfers(const passes::Step& step, const graph::Program& program,
                       const Failure& failure);

}  // namespace sennit::runtime
