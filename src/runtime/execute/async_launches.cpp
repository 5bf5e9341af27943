#include "runtime/execute/async_launches.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

#include "support/error.hpp"
#include "support/for_bindings.hpp"
#include "support/process/fork.hpp"
#include "support/threads/interrupt.hpp"
#include "support/threads/other_threads.hpp"
#include "support/threads/thread_pool.hpp"

namespace sennit::runtime::async_launches {

struct Record {
  enum class State : std::uint8_t { Waiting, Running, Releasing, Ended };

  std::vector<Touch> touches;  // empty once it has run
  std::function<Failure()> work;
  std::thread::id launcher = std::this_thread::get_id();
  std::vector<std::shared_ptr<Record>> after;
  std::atomic<State> state{State::Waiting};
  Failure failure;
  bool abandoned = false;
  mutable std::atomic<bool> interrupted{false};

  [[nodiscard]] bool conflicts_with(Touch touch) const {
    return std::ranges::any_of(touches, [&](const Touch& own) {
      return (own.write || touch.write) && own.storage->overlaps(*touch.storage);
    });
  }
  [[nodiscard]] bool is_ready() const {
    return state == State::Waiting && std::ranges::all_of(after, [](const auto& earlier) {
             return earlier->state >= State::Releasing;
           });
  }
};

namespace {

using State = Record::State;
using Lock = std::unique_lock<detail::Mutex>;

constexpr std::size_t max_in_flight = 16;
constexpr std::chrono::seconds linger(2);

using Clock = std::chrono::steady_clock;

thread_local const Record* flying = nullptr;

Failure fly() {
  std::optional<detail::Interruptible> interruptible;
  if (interrupt::is_possible) {
    interruptible.emplace([] {
      if (flying->interrupted) throw Error("the launch was interrupted");
    });
  }
  return flying->work();
}

class Board {
 public:
  static Board& shared() {
    static auto* const board = new Board;
    return *board;
  }

  void start(const std::shared_ptr<Record>& record) {
    Lock lock(mutex);
    ended.wait(lock, [&] { return records_.size() < max_in_flight; });
    for (const auto& earlier : records_) {
      if (std::ranges::any_of(record->touches,
                              [&](Touch touch) { return earlier->conflicts_with(touch); }))
        record->after.push_back(earlier);
    }
    records_.push_back(record);
    ++count_in_flight;
    ++detail::work_epoch;
    find_threads();
    while (threads_ == 0 && record->state != State::Ended &&
           run_one(lock)) {  // none could be started
    }
  }

  /// Waits for those now in flight that `matters` picks; not for later ones, which might never stop
  /// coming.
  template <class Matters>
  void wait_for(Matters matters) {
    Lock lock(mutex);
    std::vector<std::shared_ptr<Record>> awaited;
    std::ranges::copy_if(records_, std::back_inserter(awaited),
                         [&](const auto& record) { return matters(*record); });
    for (const auto& record : awaited) await(lock, *record, Clock::time_point::max());
    lock.unlock();  // a failure's destructor may be the user's
  }

  bool any_conflicts_with(Touch touch) {
    const Lock lock(mutex);
    return std::ranges::any_of(records_,
                               [&](const auto& record) { return record->conflicts_with(touch); });
  }

  /// An interrupt is passed on to the launch, and to those that it comes after.
  bool await(Lock& lock, const Record& record, Clock::time_point deadline) {
    constexpr std::chrono::milliseconds between_polls(50);
    const auto is_over = [&] { return has_ended(record); };
    if (is_over()) return true;
    std::optional<AwaitsThread> for_good;
    if (deadline - Clock::now() > std::chrono::years(1)) for_good.emplace();
    while (detail::Interruptible::innermost() && Clock::now() < deadline) {
      if (ended.wait_until(lock, std::min(deadline, Clock::now() + between_polls), is_over))
        return true;
      lock.unlock();
      const bool has_come = interrupt::has_come();
      lock.lock();
      if (has_come) pass_interrupt_to(record);
    }
    return ended.wait_until(lock, deadline, is_over);
  }

  /// The child has none of the threads, so each launch that had not finished fails there.
  void recover_in_child() {
    std::construct_at(&ended);
    std::construct_at(&ready_);
    threads_ = flying ? 1 : 0;
    idle_ = 0;
    std::erase_if(records_, [&](const std::shared_ptr<Record>& record) {
      if (record.get() == flying) return false;  // a callback has forked
      if (record->state < State::Releasing) fail_in_child(*record);
      record->state = State::Ended;
      --count_in_flight;
      lost_.push_back(record);
      return true;
    });
  }

  detail::Mutex mutex;
  std::condition_variable_any ended;

 private:
  static void pass_interrupt_to(const Record& record) {
    if (record.interrupted.exchange(true) || record.state != State::Waiting) return;
    for (const auto& earlier : record.after) pass_interrupt_to(*earlier);
  }

  static void fail_in_child(Record& record) {
    std::construct_at(&record.failure, Failure::of_fork());
    for (const auto& [storage, write] : record.touches) {
      storage->abandon_in_child(write);
      // The program may read such memory with no more than a fence.
      if (write && storage->exposed()) leave_for_fence(record.failure);
    }
    ++detail::work_epoch;
  }

  void find_threads() {
    const auto ready = std::ranges::count_if(records_, &Record::is_ready);
    try {
      for (; idle_ < ready; ++idle_, ++threads_) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do
    }
    if (ready > 0) ready_.notify_all();
  }

  void serve() {
    prepare_own_thread("sennit launch");
    Lock lock(mutex);
    while (ready_.wait_for(lock, linger,
                           [&] { return std::ranges::any_of(records_, &Record::is_ready); })) {
      --idle_;
      run_one(lock);
      ++idle_;
      find_threads();
    }
    --idle_;
    --threads_;
  }

  bool run_one(Lock& lock) {
    const auto found = std::ranges::find_if(records_, &Record::is_ready);
    if (found == records_.end()) return false;
    std::shared_ptr<Record> record = *found;
    record->state = State::Running;
    lock.unlock();
    record->after.clear();
    flying = record.get();
    try {
      record->failure = fly();
    } catch (const std::exception&) {
      record->failure = Failure::current();
    }
    flying = nullptr;
    lock.lock();
    record->touches.clear();
    record->state = State::Releasing;
    lock.unlock();
    record->work = nullptr;  // may run a user's destructor, which may call back in
    lock.lock();
    if (record->abandoned) leave_for_fence(record->failure);
    record->state = State::Ended;
    std::erase(records_, record);
    --count_in_flight;
    ended.notify_all();
    if (record->failure) {  // whose destructor may be the user's
      lock.unlock();
      record.reset();
      lock.lock();
    }
    return true;
  }

  std::condition_variable_any ready_;
  std::vector<std::shared_ptr<Record>> records_;
  std::vector<std::shared_ptr<Record>> lost_;  // to a fork; kept, since they may be half changed
  std::int64_t threads_ = 0;
  std::int64_t idle_ = 0;
};

void recover_board() { Board::shared().recover_in_child(); }
const detail::InChild recovers_board(recover_board);

}  // namespace

std::shared_ptr<Record> start(std::vector<Touch> touches, std::function<Failure()> work) {
  auto record = std::make_shared<Record>();
  record->touches = std::move(touches);
  record->work = std::move(work);
  Board::shared().start(record);
  return record;
}

std::optional<Failure> wait(const Record& record, std::chrono::steady_clock::time_point deadline) {
  Board& board = Board::shared();
  Lock lock(board.mutex);
  if (!board.await(lock, record, deadline)) return std::nullopt;
  return record.failure;
}

bool has_ended(const Record& record) { return record.state == State::Ended; }

void abandon(Record& record) {
  const Lock lock(Board::shared().mutex);
  record.abandoned = true;
  if (has_ended(record)) leave_for_fence(record.failure);
}

bool any_conflicts_with(Touch touch) { return any() && Board::shared().any_conflicts_with(touch); }

void wait_for_conflicting(Touch touch) {
  if (any())
    Board::shared().wait_for([&](const Record& record) { return record.conflicts_with(touch); });
}

void wait_for_this_threads() {
  if (any())
    Board::shared().wait_for(
        [](const Record& record) { return record.launcher == std::this_thread::get_id(); });
}

void wait_for_all() {
  if (any()) Board::shared().wait_for([](const Record& /*record*/) { return true; });
}

}  // namespace sennit::runtime::async_launches
