// A thread's pending calls. Any thread may run them, to keep its own accesses in order.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "runtime/execute/compiled_graph.hpp"
#include "runtime/execute/tuning.hpp"
#include "runtime/record/recording.hpp"

namespace sennit::runtime {

/// The number of times that a call repeats between flushes may vary. This bounds the compiles.
inline constexpr int max_copies_of_a_body = 8;

/// Queues are reused but never destroyed, so that other threads can walk them without a lock.
/// No thread holds one queue's lock while it takes another's.
class CallQueue {
 public:
  static CallQueue& acquire();
  /// Runs what is pending. A failure is left for the next `fence`.
  void release();

  /// Adds work, by calling `change(recording)`.
  void add(detail::FunctionRef<void(Recording&)> change);
  /// Calls `change(recording)` if any work is pending, and adds none.
  void edit(detail::FunctionRef<void(Recording&)> change);
  /// Runs what is pending. A failure waits for `throw_failure`.
  void flush() noexcept {
    if (pending_.load(std::memory_order_acquire)) run_pending();
  }
  /// Flushes if the queue holds too many calls, or too much memory that the program has dropped.
  void flush_if_full();
  /// Throws the first failure since the last call, if any.
  void throw_failure() {
    if (failed_.load(std::memory_order_acquire)) take_failure().throw_if_any();
  }

  /// Whether any queue but `except`, which may be null, has pending work.
  static bool any_pending(const CallQueue* except = nullptr) {
    return pending_queues.load(std::memory_order_acquire) > 0 && find_pending(except);
  }
  /// Whether any has a failure to throw.
  static bool any_failed() { return failed_queues.load(std::memory_order_acquire) > 0; }
  static void flush_conflicting(Touch touch, const CallQueue* except = nullptr);
  /// Whether another thread is running a queue that conflicts with `touch`, or with null, any.
  static bool is_running(const Touch* touch);
  /// `storage` may be null.
  static void drop_handle(Storage* storage);
  static void flush_all();

 private:
  struct Cached {
    std::unique_ptr<CompiledGraph> compiled;
    std::shared_ptr<HotnessTracker> hotness;  // null unless it is followed
    std::size_t nodes;
    bool was_reused = false;  // since idle graphs were last forgotten
  };

  CallQueue() = default;

  static inline std::atomic<int> pending_queues{0};
  static inline std::atomic<int> failed_queues{0};

  static const detail::InChild in_child;

  void recover_in_child();
  static bool find_pending(const CallQueue* except);
  void run_pending() noexcept;
  Failure run();
  void end_run(const Failure& failure);
  void forget_idle_graphs();
  Cached& compiled_for_recording();
  Failure take_failure();
  [[nodiscard]] bool conflicts_with(Touch touch) const;

  CallQueue* next_ = nullptr;
  std::atomic<bool> in_use_{true};
  std::atomic<std::thread::id> owner_;
  std::atomic<std::thread::id> runner_;  // of the flush under way
  std::atomic<bool> pending_{false};
  std::atomic<bool> failed_{false};
  std::mutex run_mutex_;               // held to change the recording, and throughout a flush
  mutable detail::Mutex slots_mutex_;  // held briefly, so that others can look during a flush
  Recording recording_{false};
  BackendKind preferred_ = BackendKind::Cpu;  // by the thread that made the calls
  Scratch scratch_;
  Failure failure_;

  std::unordered_map<Hash, Cached, Hash::ForTable> compiled_graphs_;
  /// By tuning key, not by graph: a loop whose range changes has a new graph on every step.
  std::unordered_map<std::string, std::shared_ptr<HotnessTracker>> trackers_;
  std::size_t nodes_cached_ = 0;
  std::vector<std::int64_t> signature_words_;
};

}  // namespace sennit::runtime
