#include "support/threads/interrupt.hpp"

#include <ctime>
#include <utility>

#include "support/error.hpp"
#include "support/for_bindings.hpp"

namespace sennit {
namespace {

thread_local detail::Interruptible* innermost_interruptible = nullptr;

std::int64_t coarse_milliseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

std::atomic<bool> interrupt::is_possible{false};

bool interrupt::has_come() noexcept {
  return innermost_interruptible && innermost_interruptible->poll();
}

bool interrupt::has_come_to_work() noexcept {
  if (!notice) return has_come();
  if (has_come()) *notice = &innermost_interruptible->thrown();
  return *notice != nullptr;
}

void interrupt::throw_it() {
  throw Thrown("it was interrupted",
               innermost_interruptible ? innermost_interruptible->thrown() : *notice->load());
}

detail::Interruptible::Interruptible(void (*check)())
    : check_(check), outer_(std::exchange(innermost_interruptible, this)) {
  if (!interrupt::is_possible.load(std::memory_order_relaxed)) interrupt::is_possible = true;
}

detail::Interruptible::~Interruptible() { innermost_interruptible = outer_; }

detail::Interruptible* detail::Interruptible::innermost() { return innermost_interruptible; }

bool detail::Interruptible::poll() noexcept {
  constexpr std::int64_t milliseconds_apart = 50;
  if (thrown_) return true;
  const std::int64_t now = coarse_milliseconds();
  if (now < due_) return false;
  if (std::exchange(due_, now + milliseconds_apart) == 0) return false;  // short work never checks
  try {
    check_();
  } catch (...) {
    thrown_ = std::current_exception();
  }
  return thrown_ != nullptr;
}

}  // namespace sennit
