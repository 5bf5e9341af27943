// Long work asks whether it has been interrupted, as by Ctrl-C in Python.
#pragma once

#include <atomic>
#include <exception>

namespace sennit::interrupt {

/// About the most work to do between two questions.
inline constexpr double cycles_apart = 2e7;

/// Whether any thread has ever had a detail::Interruptible.
extern std::atomic<bool> is_possible;

/// False on a thread that has none.
bool has_come() noexcept;
/// The same, but a pool's worker reports an interruption of the thread that gave it the job.
bool has_come_to_work() noexcept;
[[noreturn]] void throw_it();

/// How the thread that gave the pool its job tells the workers. Null until it is interrupted.
using Notice = std::atomic<const std::exception_ptr*>;
/// Null unless this thread is doing a job of the pool's.
inline thread_local Notice* notice = nullptr;

inline void throw_if_any() {
  if (is_possible.load(std::memory_order_relaxed) && has_come()) throw_it();
}

}  // namespace sennit::interrupt
