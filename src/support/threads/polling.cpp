#include "support/threads/polling.hpp"

#include <algorithm>
#include <chrono>

namespace sennit::polling {
namespace {

using Clock = std::chrono::steady_clock;

/// Asking an idle socket costs about a microsecond. A busy one costs far more, and less for each
/// byte if it is asked less often.
constexpr Clock::duration least_interval = std::chrono::microseconds(50);
constexpr Clock::duration most_interval_to_answer = std::chrono::microseconds(500);
constexpr Clock::duration most_interval_to_drain = std::chrono::microseconds(1500);
constexpr int work_for_each_poll = 32;

struct Duty {
  Duty() noexcept = default;
  Duty(const Duty&) = delete;
  Duty& operator=(const Duty&) = delete;
  ~Duty() { end(); }

  void end() {
    if (advance) --threads_asked;
    advance = nullptr;
  }

  Advance advance = nullptr;
  Clock::time_point due{};
};

thread_local Duty duty;

}  // namespace

std::atomic<int> threads_asked{0};

void ask(Advance advance) {
  if (!advance) return duty.end();
  if (!duty.advance) ++threads_asked;
  duty.advance = advance;
}

void advance_if_due() noexcept {
  if (!duty.advance) return;
  const Clock::time_point start = Clock::now();
  if (start < duty.due) return;
  const Need need = duty.advance();
  if (need == Need::None) duty.end();
  const Clock::time_point end = Clock::now();
  duty.due =
      end + std::clamp((end - start) * work_for_each_poll, least_interval,
                       need == Need::Draining ? most_interval_to_drain : most_interval_to_answer);
}

}  // namespace sennit::polling
