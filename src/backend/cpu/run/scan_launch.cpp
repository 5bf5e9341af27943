// On several threads, each takes the next piece of the range, small enough for its cache. It finds
// the blocks' totals, waits for what came before the piece, passes that on, and only then runs the
// body. So the data comes from memory once, and a piece waits only for those that running threads
// have.
#include "backend/cpu/run/executables.hpp"

#include <atomic>
#include <cstring>

#include "backend/cpu/run/bound_kernel.hpp"
#include "backend/cpu/run/combine.hpp"
#include "backend/cpu/run/thread_count_estimator.hpp"
#include "backend/current_range.hpp"
#include "ir/reduction.hpp"
#include "support/threads/first_exception.hpp"
#include "support/threads/thread_pool.hpp"
#include "support/threads/waiting.hpp"

namespace sennit::backend::cpu {
namespace {

constexpr std::int64_t pieces_per_thread = 4;

/// What a scan's kernel is given and leaves: see KernelFunction.
using Carry = std::array<std::uint64_t, std::size_t{2} * detail::max_reductions>;

class ScanLaunch final : public Executable {
 public:
  ScanLaunch(const KernelStep& launch, const Schedule& schedule)
      : launch_(launch),
        current_range_(launch),
        estimator_(launch, schedule.config),
        identities_(ir::identities_of(launch.kernel)),
        kernel_(launch, launch.scan_plan ? launch.scan_plan->body : launch.kernel,
                launch.strategy.lanes, schedule) {
    if (estimator_.most_threads() > 1)
      totals_kernel_ = std::make_unique<BoundKernel>(launch, launch.scan_plan->totals,
                                                     launch.scan_plan->totals_lanes, schedule);
  }

  void bind(const Arguments& arguments) override {
    current_range_.bind(arguments);
    kernel_.bind(arguments);
    if (totals_kernel_) totals_kernel_->bind(arguments);
  }

  void run() override {
    const ir::Box range = current_range_.read();
    if (range.size() == 0) {
      kernel_.deliver(identities_.data(), 1);
      return;
    }
    const std::int64_t blocks = ceil_div(range.size(), ir::reduction_block);
    const auto threads =
        static_cast<int>(std::min<std::int64_t>(estimator_.threads(range), blocks));
    std::ranges::copy(identities_, carry_.begin());
    estimator_.follow(range, threads, [&] {
      if (threads == 1) {
        finish_piece(range, carry_, true);
        return;
      }
      const std::int64_t piece =
          ir::reduction_block *
          std::clamp<std::int64_t>(blocks / threads / pieces_per_thread, 1, blocks_per_call);
      next_piece_ = pieces_passed_ = 0;
      ThreadPool::shared().run_kernels(threads, threads, [&](int /*thread*/) {
        for (std::int64_t k = next_piece_++; k * piece < range.size(); k = next_piece_++)
          run_piece(range, k, piece);
      });
    });
    FirstException failure;  // the body's may only follow from this one
    if (totals_kernel_) failure.attempt([&] { totals_kernel_->throw_if_stopped(); });
    try {
      kernel_.throw_if_stopped();
    } catch (const Error&) {
      if (!failure.caught()) throw;
    }
    failure.rethrow();
  }

 private:
  void run_piece(const ir::Box& range, std::int64_t index, std::int64_t length) {
    ir::Box piece = range;
    piece.lo[0] += index * length;
    piece.hi[0] = piece.lo[0] + std::min(length, range.hi[0] - piece.lo[0]);
    std::array<std::uint64_t, std::size_t{blocks_per_call} * detail::max_reductions> totals;
    totals_kernel_->call(piece.lo.data(), piece.hi.data(), totals.data());

    beacon_.wait_until([&] { return pieces_passed_.load(std::memory_order_acquire) == index; });
    Carry before;
    std::copy_n(carry_.begin(), identities_.size(), before.begin());
    for (std::size_t r = 0; r < identities_.size(); ++r)
      take_in(r, &totals[r * blocks_per_call], ceil_div(piece.size(), ir::reduction_block));
    pieces_passed_.store(index + 1, std::memory_order_release);
    beacon_.notify();
    finish_piece(piece, before, piece.hi[0] == range.hi[0]);
  }

  void take_in(std::size_t r, const std::uint64_t* totals, std::int64_t count) {
    with_combiner(launch_.kernel.reductions[r], [&]<class T, ir::Combine How>() {
      T so_far;
      std::memcpy(&so_far, &carry_[r], sizeof(T));
      for (std::int64_t block = 0; block < count; ++block) {
        T total;
        std::memcpy(&total, totals + block, sizeof(T));
        so_far = combine<T, How>(so_far, total);
      }
      std::memcpy(&carry_[r], &so_far, sizeof(T));
    });
  }

  void finish_piece(const ir::Box& piece, Carry& carry, bool is_last) const {
    kernel_.call(piece.lo.data(), piece.hi.data(), carry.data());
    if (is_last) kernel_.deliver(&carry[identities_.size()], 1);
  }

  const KernelStep& launch_;
  CurrentRange current_range_;
  ThreadCountEstimator estimator_;
  std::vector<ir::Bits> identities_;
  BoundKernel kernel_;
  std::unique_ptr<BoundKernel> totals_kernel_;
  alignas(128) std::atomic<std::int64_t> next_piece_{0};
  alignas(128) std::atomic<std::int64_t> pieces_passed_{0};
  Carry carry_{};  // of those
  Beacon beacon_;
};

}  // namespace

Ready make_scan_launch(const KernelStep& launch, const Schedule& schedule) {
  return std::make_unique<ScanLaunch>(launch, schedule);
}

}  // namespace sennit::backend::cpu
