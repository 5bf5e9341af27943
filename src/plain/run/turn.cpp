#include "plain/run/turn.hpp"

#include <atomic>
#include <thread>

#include "support/process/fork.hpp"

namespace sennit::plain {
namespace {

constexpr int deferring = -1;
std::atomic<int> native_loops{0};  // that are running; or `deferring`
std::atomic<bool> has_competed{false};

// A fork runs the forking thread's loops first, and the child has no other thread.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): the lambda is only stored
const detail::InChild frees_turn([]() noexcept {
  if (native_loops == deferring) native_loops = 0;
});

}  // namespace

bool Turn::take() {
  if (has_competed.load(std::memory_order_relaxed)) return false;
  int none = 0;
  is_held_ = is_held_ || native_loops.compare_exchange_strong(none, deferring);
  return is_held_;
}

void Turn::give_up() {
  if (is_held_) native_loops.store(0, std::memory_order_release);
  is_held_ = false;
}

void Turn::begin_native() {
  give_up();
  for (int seen = native_loops;; seen = native_loops) {
    if (seen != deferring && native_loops.compare_exchange_weak(seen, seen + 1)) return;
    if (seen != deferring) continue;
    has_competed = true;
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

void Turn::end_native() { --native_loops; }

}  // namespace sennit::plain
