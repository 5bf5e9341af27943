// Long work asks whether it has been interrupted, as by Ctrl-C in Python.
#pragma once

#include <atomic>

#include "sennit/detail/export.hpp"

namespace sennit::interrupt {

/// About the most work to do between two questions.
inline constexpr double cycles_apart = 2e7;

/// Whether any thread has ever had a detail::Interruptible.
extern std::atomic<bool> is_possible;

/// False on a thread that has none.
SENNIT_API bool has_come() noexcept;
[[noreturn]] void throw_it();

inline void throw_if_any() {
  if (is_possible.load(std::memory_order_relaxed) && has_come()) throw_it();
}

}  // namespace sennit::interrupt
