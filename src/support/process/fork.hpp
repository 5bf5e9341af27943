// Keeps the library usable in a child that is forked while other threads are inside it.
//
// A child has only the thread that forked. So `fork` first waits for the other threads to leave
// what they will soon finish, such as a compile. It cannot wait for a launch, which may need the
// forking thread; an InChild handler cleans up after those.
#pragma once

#include <mutex>

#include "sennit/detail/export.hpp"

namespace sennit::detail {

/// While one lives, a `fork` on another thread waits. They nest. Meanwhile its thread must not run
/// the user's code, or wait for Python's GIL, a launch, or a lock other than a Mutex.
class SENNIT_API NoFork {
 public:
  NoFork() noexcept { begin(); }
  NoFork(const NoFork&) = delete;
  NoFork& operator=(const NoFork&) = delete;
  ~NoFork() { end(); }

  static void begin() noexcept;
  static void end() noexcept;
};

/// A mutex that a child never inherits locked. Its holder keeps the rules of NoFork.
class Mutex {
 public:
  void lock() {
    NoFork::begin();
    mutex_.lock();
  }
  void unlock() {
    mutex_.unlock();
    NoFork::end();
  }

 private:
  std::mutex mutex_;
};

/// Calls `handler` in each child, before `fork` returns. Define one at namespace scope. A handler
/// must not free what the lost threads were using: that may be half changed, or the user's.
class SENNIT_API InChild {
 public:
  explicit InChild(void (*handler)()) noexcept;
  InChild(const InChild&) = delete;
  InChild& operator=(const InChild&) = delete;

  static void run_all() noexcept;

 private:
  void (*handler_)();
  const InChild* next_;
};

}  // namespace sennit::detail
