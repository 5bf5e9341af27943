// A thread goes on with the first step that its last one made ready, and queues the others.
#include "backend/cpu/run/executables.hpp"

#include "support/threads/first_exception.hpp"
#include "support/threads/thread_pool.hpp"
#include "support/threads/waiting.hpp"

namespace sennit::backend::cpu {
namespace {

constexpr int no_step = -1;

class ConcurrentBranches final : public Executable {
 public:
  ConcurrentBranches(const passes::Branches& branches, std::vector<Ready> parts)
      : branches_(branches),
        parts_(std::move(parts)),
        followers_(parts_.size()),
        waiting_for_(parts_.size()),
        queue_(parts_.size()) {
    for (int step = 0; step < std::ssize(parts_); ++step) {
      for (const int earlier : branches.after[step]) followers_[earlier].push_back(step);
    }
  }

  void bind(const Arguments& arguments) override {
    for (const auto& part : parts_) part->bind(arguments);
  }

  void run() override {
    taken_ = queued_ = 0;
    unfinished_ = parts_.size();
    for (std::atomic<int>& entry : queue_) entry.store(no_step, std::memory_order_relaxed);
    for (int step = 0; step < std::ssize(parts_); ++step) {
      waiting_for_[step].store(branches_.after[step].size(), std::memory_order_relaxed);
      if (branches_.after[step].empty()) queue_[queued_++] = step;
    }
    ThreadPool::shared().run(branches_.threads, branches_.threads, [&](int /*thread*/) {
      for (std::size_t place = taken_++; place < queue_.size() && unfinished_ > 0;
           place = taken_++) {
        beacon_.wait_until([&] { return queue_[place] != no_step || unfinished_ == 0; });
        for (int step = queue_[place]; step != no_step;) step = run_step(step);
      }
    });
    exception_.rethrow();
  }

 private:
  /// Returns the step to go on with.
  int run_step(int step) {
    exception_.attempt([&] { parts_[step]->run(); });
    int next = no_step;
    for (const int follower : followers_[step]) {
      if (--waiting_for_[follower] > 0) continue;
      if (next == no_step) {
        next = follower;
      } else {
        queue_[queued_++] = follower;
        beacon_.notify();
      }
    }
    if (--unfinished_ == 0) beacon_.notify();
    return next;
  }

  const passes::Branches& branches_;
  std::vector<Ready> parts_;
  std::vector<std::vector<int>> followers_;
  std::vector<std::atomic<std::size_t>> waiting_for_;
  std::vector<std::atomic<int>> queue_;
  std::atomic<std::size_t> taken_{0};
  std::atomic<std::size_t> queued_{0};
  std::atomic<std::size_t> unfinished_{0};
  Beacon beacon_;
  FirstException exception_;
};

}  // namespace

Ready make_branches(const passes::Branches& branches, std::vector<Ready> parts) {
  return std::make_unique<ConcurrentBranches>(branches, std::move(parts));
}

}  // namespace sennit::backend::cpu
