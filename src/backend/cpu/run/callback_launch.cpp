#include "backend/cpu/run/executables.hpp"

#include <algorithm>

#include "backend/cpu/run/bound_kernel.hpp"
#include "support/threads/first_exception.hpp"
#include "support/threads/polling.hpp"
#include "support/threads/thread_pool.hpp"

namespace sennit::backend::cpu {
namespace {

constexpr std::int64_t tiles_per_thread = 4;
/// While a transfer is in flight, work is cut as if for at least so many.
constexpr int threads_worth_polling = 16;
/// Work that took less than this, summed over its tiles, runs next time on one thread.
constexpr std::chrono::microseconds worth_threads(5);

class CallbackLaunch final : public Executable {
 public:
  CallbackLaunch(const CallbackStep& launch, int threads)
      : range_(launch.range),
        callback_(launch),
        tiles_(launch.range, threads),
        polled_tiles_(launch.range, std::max(threads, threads_worth_polling)),
        may_poll_(!launch.foreign.is_ours),
        threads_(threads),
        probe_("tile", launch, nullptr) {}

  void bind(const Arguments& arguments) override { callback_.bind(arguments); }

  void run() override {
    const Slices& tiles = polling::is_wanted() && may_poll_ ? polled_tiles_ : tiles_;
    if (tiles.count() <= 1) {
      if (tiles.count() == 1) callback_.call(range_);
      return;
    }
    const auto start = std::chrono::steady_clock::now();
    const int threads = shared_ ? threads_ : 1;
    if (shared_) {
      ThreadPool::shared().run(tiles.count(), threads, [&](int tile) {
        exception_.attempt([&] { probe_.time([&] { callback_.call(tiles[tile]); }); });
        polling::poll();
      });
      exception_.rethrow();
    } else {
      callback_.call(range_);
    }
    shared_ = (std::chrono::steady_clock::now() - start) * threads > worth_threads;
  }

 private:
  ir::Box range_;
  BoundCallback callback_;
  Slices tiles_;
  Slices polled_tiles_;
  bool may_poll_;
  int threads_;
  bool shared_ = true;
  Probe probe_;
  FirstException exception_;
};

}  // namespace

Slices::Slices(const ir::Box& range, int threads) : range_(range) {
  if (range.size() == 0) return;
  for (int d = 1; d < range.rank && range.extent(dimension_) < threads; ++d) {
    if (range.extent(d) > range.extent(dimension_)) dimension_ = d;
  }
  const bool whole = range.rank == 0 || threads == 1;
  count_ =
      whole ? 1 : static_cast<int>(std::min(range.extent(dimension_), tiles_per_thread * threads));
}

ir::Box Slices::operator[](int tile) const {
  const std::int64_t extent = range_.extent(dimension_);
  const auto start_of = [&](std::int64_t k) {
    return range_.lo[dimension_] + extent / count_ * k + std::min(k, extent % count_);
  };
  ir::Box box = range_;
  box.lo[dimension_] = start_of(tile);
  box.hi[dimension_] = start_of(tile + 1);
  return box;
}

Ready make_callback_launch(const CallbackStep& launch, int threads) {
  return std::make_unique<CallbackLaunch>(launch, threads);
}

}  // namespace sennit::backend::cpu
