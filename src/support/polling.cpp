#include "support/polling.hpp"

#include <chrono>

namespace sennit::polling {
namespace {

using Clock = std::chrono::steady_clock;

/// Asking a socket costs about a microsecond.
constexpr std::chrono::microseconds interval(50);

struct Duty {
  Duty() = default;
  Duty(const Duty&) = delete;
  Duty& operator=(const Duty&) = delete;
  ~Duty() { end(); }

  void end() {
    if (advance) --threads_asked;
    advance = nullptr;
  }

  bool (*advance)() noexcept = nullptr;
  Clock::time_point due;
};

thread_local Duty duty;

}  // namespace

std::atomic<int> threads_asked{0};

void ask(bool (*advance)() noexcept) {
  if (!advance) return duty.end();
  if (!duty.advance) ++threads_asked;
  duty.advance = advance;
}

void advance_if_due() noexcept {
  if (!duty.advance || Clock::now() < duty.due) return;
  if (!duty.advance()) duty.end();
  duty.due = Clock::now() + interval;
}

}  // namespace sennit::polling
