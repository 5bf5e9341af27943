// Finds a cycle of waits, on any communicators, by edge chasing (Chandy, Misra and Haas).
//
// A stalled wait sends a probe to each rank that it needs something from. A rank that has not given
// that, and cannot before its own wait ends, passes the probe on to those that it needs. A probe
// that comes home proves a deadlock, however long it took. A rank that is only slow passes none on.
//
// Each wait has a random key, and passes on only the probes of waits with greater keys. So the
// greatest in a cycle still goes round, and a long chain of waits costs few messages.
#pragma once

#include <set>

#include "comm/communicator_state.hpp"
#include "comm/transport/backoff.hpp"
#include "support/threads/other_threads.hpp"

namespace sennit::comm {

/// For one wait, and under the session's lock.
class CycleSearch {
 public:
  CycleSearch(CommunicatorState& group, const Awaited& awaited);

  /// Returns who waits for whom, once this wait is known to be in a cycle.
  std::optional<std::string> advance();
  /// For when the wait has failed. If a cycle was the cause, those that wait for this rank on other
  /// communicators fail with it.
  void spread_failure(const std::string& cause);

 private:
  [[nodiscard]] std::vector<Need> needs() const;
  [[nodiscard]] bool holds_up(const CommunicatorState& group);
  [[nodiscard]] std::string path_to_here(const Probe& probe) const;
  void pass_on(std::uint64_t origin, int hops, std::string path);

  CommunicatorState& group_;
  const Awaited& awaited_;
  std::uint64_t key_;
  int rank_in_world_;
  std::set<std::uint64_t> passed_on_;  // by origin
  std::set<CommunicatorRef> held_up_;

  bool is_alone_ = false;  // no other thread can communicate before this wait ends
  std::optional<SleepCounts> last_look_;
  Backoff::Clock::time_point next_look_;
};

}  // namespace sennit::comm
