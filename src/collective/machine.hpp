// When each event may run. The verifier and real runs share it, so it is safe between threads.
#pragma once

#include <atomic>
#include <vector>

#include "collective/events.hpp"

namespace sennit::collective {

class Machine {
 public:
  /// If `queue_depth` is not 0, a message waits while so many are in flight on its connection.
  explicit Machine(const Events& events, int queue_depth = 0);

  /// The thread's next event, or -1 at its end.
  [[nodiscard]] int next(int thread) const;
  [[nodiscard]] bool is_ready(int id) const;
  /// Takes what a thread's next event waits for, if it is there.
  bool try_begin(int id);
  /// Publishes what it did.
  void end(int id);

  [[nodiscard]] bool is_done(int event) const;
  /// Its first value, and the posts so far.
  [[nodiscard]] int supply(int counter) const;
  /// The first event that wrote a cell of packets, or -1.
  [[nodiscard]] int writer_of(int cell) const { return writers_[cell] - 1; }

 private:
  using Atomics = std::vector<std::atomic<int>>;

  const Events& events_;
  int queue_depth_;
  Atomics positions_;
  Atomics posted_;
  Atomics taken_;
  Atomics arrived_;
  Atomics writers_;
  std::vector<int> opens_at_;  // by thread: the arrivals that open the barrier that it is in
};

}  // namespace sennit::collective
