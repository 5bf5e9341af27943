// Which events come before which, in every interleaving.
#pragma once

#include <vector>

#include "collective/events.hpp"
#include "collective/verify/clock.hpp"
#include "collective/verify/progress.hpp"

namespace sennit::collective {

class Order {
 public:
  /// Reports a barrier whose members could be others than in this run.
  Order(const Events& events, const Run& run, Report& report);

  [[nodiscard]] bool precedes(int a, int b) const { return holds(ran_, a, b); }
  /// And `b` sees what `a` wrote. Relaxed signals and packets give order, but publish nothing.
  [[nodiscard]] bool publishes(int a, int b) const {
    return holds(has_relaxed_ ? seen_ : ran_, a, b);
  }
  [[nodiscard]] bool knows_started(int event, int rank) const;
  /// What precedes an event in other threads.
  [[nodiscard]] const Clock& clock_of(int event) const { return ran_.all[ran_.of[event]]; }
  /// The events of other threads that it waits for directly.
  [[nodiscard]] const std::vector<int>& causes_of(int event) const { return causes_[event]; }
  /// By event, for a Take that has rivals: the most of its counter that can be gone once it has
  /// run. Empty if none has.
  [[nodiscard]] const std::vector<int>& contested_demand() const { return demand_; }

 private:
  struct Clocks {
    std::vector<Clock> all;
    std::vector<int> of;  // by event
  };
  using ByThread = std::vector<std::vector<int>>;

  [[nodiscard]] bool holds(const Clocks& clocks, int a, int b) const;
  [[nodiscard]] int previous(int id) const;
  [[nodiscard]] ByThread by_thread(const std::vector<int>& events) const;
  void match_as_run();
  void propagate(Clocks& clocks, bool published_only);
  void follow_port_queue(int id);
  bool weaken_shared_counters();
  [[nodiscard]] std::vector<int> certain_posts(const ByThread& posts, int take, int needed) const;
  void check_barriers(Report& report) const;

  const Events& events_;
  const Run& run_;
  std::vector<std::vector<int>> causes_;
  std::vector<std::vector<int>> arrivals_;  // by barrier, as they came
  std::vector<int> demand_;
  bool has_relaxed_ = false;
  Clocks ran_;
  Clocks seen_;
};

}  // namespace sennit::collective
