#pragma once

#include <mutex>

#include "support/error.hpp"

namespace sennit::comm {

/// The session's lock. It is held while waiting for other ranks, so a `fork` cannot wait for it.
class SessionMutex {
 public:
  void lock() {
    if (is_poisoned_) fail("a forked child cannot communicate");
    mutex_.lock();
  }
  bool try_lock() { return !is_poisoned_ && mutex_.try_lock(); }
  void unlock() { mutex_.unlock(); }

  /// For a forked child: from now on, `lock` throws.
  void poison() { is_poisoned_ = true; }
  [[nodiscard]] bool is_poisoned() const { return is_poisoned_; }

 private:
  std::mutex mutex_;
  bool is_poisoned_ = false;
};

using Lock = std::unique_lock<SessionMutex>;

}  // namespace sennit::comm
