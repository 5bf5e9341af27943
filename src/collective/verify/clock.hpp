// Vector clocks, kept sparse, since most threads never hear of most others.
#pragma once

#include <algorithm>
#include <vector>

namespace sennit::collective {

struct Stamp {
  int thread;
  int position;
};

/// For each thread that is known to have begun, its last event known to have run.
class Clock {
 public:
  /// -1 if it is unknown.
  [[nodiscard]] int position_of(int thread) const {
    const auto at = from(thread);
    return at != stamps_.end() && at->thread == thread ? at->position : -1;
  }

  [[nodiscard]] bool knows_any(int first_thread, int end_thread) const {
    const auto at = from(first_thread);
    return at != stamps_.end() && at->thread < end_thread;
  }

  void raise(Stamp stamp) {
    const auto at = stamps_.begin() + (from(stamp.thread) - stamps_.cbegin());
    if (at == stamps_.end() || at->thread != stamp.thread) {
      stamps_.insert(at, stamp);
    } else {
      at->position = std::max(at->position, stamp.position);
    }
  }

  void join(const Clock& other) {
    if (other.stamps_.empty()) return;
    std::vector<Stamp> both;
    both.reserve(std::max(stamps_.size(), other.stamps_.size()) + 1);
    auto mine = stamps_.begin();
    for (Stamp stamp : other.stamps_) {
      for (; mine != stamps_.end() && mine->thread < stamp.thread; ++mine) both.push_back(*mine);
      if (mine != stamps_.end() && mine->thread == stamp.thread)
        stamp.position = std::max(stamp.position, (mine++)->position);
      both.push_back(stamp);
    }
    both.insert(both.end(), mine, stamps_.end());
    stamps_ = std::move(both);
  }

  [[nodiscard]] const std::vector<Stamp>& stamps() const { return stamps_; }

 private:
  [[nodiscard]] std::vector<Stamp>::const_iterator from(int thread) const {
    return std::ranges::lower_bound(stamps_, thread, {}, &Stamp::thread);
  }

  std::vector<Stamp> stamps_;
};

}  // namespace sennit::collective
