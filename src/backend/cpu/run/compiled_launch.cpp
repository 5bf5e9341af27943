#include "backend/cpu/run/executables.hpp"

#include <bit>

#include "backend/cpu/run/private_copies.hpp"
#include "backend/cpu/run/thread_count_estimator.hpp"
#include "backend/current_range.hpp"
#include "ir/reduction.hpp"
#include "support/threads/polling.hpp"
#include "support/threads/thread_pool.hpp"

namespace sennit::backend::cpu {
namespace {

/// A range's rows, each cut into runs of one length, and the runs numbered row by row.
class Runs {
 public:
  Runs(const ir::Box& range, std::int64_t length)
      : range_(range),
        length_(length),
        per_row_(ceil_div(range.extent(range.rank - 1), length)),
        count_(ir::count_runs(range, length)) {}

  [[nodiscard]] const ir::Box& range() const { return range_; }
  [[nodiscard]] std::int64_t count() const { return count_; }

  /// Covers `count` runs from `first` with boxes, in order: `visit(lo, hi, runs before this box)`.
  template <class Visit>
  void for_each_box(std::int64_t first, std::int64_t count, const Visit& visit) const {
    const int last = range_.rank - 1;
    std::array<std::int64_t, ir::max_rank> lo;
    std::array<std::int64_t, ir::max_rank> hi;
    for (std::int64_t done = 0; done < count;) {
      std::int64_t column = first + done;
      if (last > 0) {
        std::int64_t row = column / per_row_;
        column %= per_row_;
        for (int d = last - 1; d >= 0; --d) {
          lo[d] = range_.lo[d] + (d > 0 ? row % range_.extent(d) : row);
          hi[d] = lo[d] + 1;
          if (d > 0) row /= range_.extent(d);
        }
      }
      std::int64_t taken = std::min(count - done, per_row_ - column);
      lo[last] = range_.lo[last] + column * length_;
      hi[last] = column + taken == per_row_ ? range_.hi[last] : lo[last] + taken * length_;
      if (last > 0 && taken == per_row_) {
        const std::int64_t rows =
            std::min((count - done) / per_row_, range_.hi[last - 1] - lo[last - 1]);
        hi[last - 1] = lo[last - 1] + rows;
        taken *= rows;
      }
      visit(lo.data(), hi.data(), done);
      done += taken;
    }
  }

 private:
  ir::Box range_;
  std::int64_t length_;
  std::int64_t per_row_;
  std::int64_t count_;
};

constexpr double cycles_per_task = 20000;
constexpr int max_tasks_per_thread = 64;

/// A reduction's tasks hold 2^k blocks each.
std::int64_t blocks_per_task(std::int64_t blocks, std::int64_t tasks) {
  return static_cast<std::int64_t>(
      std::bit_ceil(static_cast<std::uint64_t>(ceil_div(blocks, tasks))));
}

/// Because of that rounding, a thread may need several tasks for the shares to be even.
int fewest_even_tasks(std::int64_t blocks, int threads) {
  constexpr int most = 8;
  constexpr double tolerated = 1.06;
  for (int each = 1; each < most; each *= 2) {
    const std::int64_t longest = each * blocks_per_task(blocks, std::int64_t{threads} * each);
    if (static_cast<double>(longest * threads) <= tolerated * static_cast<double>(blocks))
      return each;
  }
  return most;
}

class CompiledLaunch final : public Executable {
 public:
  CompiledLaunch(const KernelStep& launch, const Schedule& schedule)
      : launch_(launch),
        current_range_(launch),
        estimator_(launch, schedule.config),
        runs_(launch.range, run_length(launch.range)),
        kernel_(launch, schedule),
        copies_(launch, has_parts() ? launch.ordering.parts.most : estimator_.most_threads()),
        tile_probe_("tile", launch, nullptr),
        reductions_(launch.results.size()),
        identities_(ir::identities_of(launch.kernel)) {
    share_out();
    totals_stride_ = !estimator_.varies() ? tasks_
                     : has_parts()        ? launch.ordering.parts.most
                                          : estimator_.most_threads() * max_tasks_per_thread;
    task_totals_.resize(reductions_ * totals_stride_);
  }

  void bind(const Arguments& arguments) override {
    current_range_.bind(arguments);
    kernel_.bind(arguments);
    copies_.bind(kernel_);
  }

  void run() override {
    if (!estimator_.varies()) {
      run_once();
      return;
    }
    const ir::Box range = current_range_.read();
    if (range.size() == 0) {
      kernel_.deliver(identities_.data(), 1);
      return;
    }
    if (range != runs_.range()) runs_ = Runs(range, run_length(range));
    share_out();
    estimator_.follow(range, threads_, [&] { run_once(); });
  }

 private:
  using Words = const std::uint64_t*;

  template <class T>
  static void update(T& field, T value) {
    if (field != value) field = value;  // a store would take the line from every worker's cache
  }

  /// If the range has parts, each task runs one part.
  [[nodiscard]] bool has_parts() const { return launch_.ordering.has_parts(); }

  /// A loop that does not reduce may be cut anywhere, and is cut finely when it has few iterations.
  [[nodiscard]] std::int64_t run_length(const ir::Box& range) const {
    if (!launch_.results.empty() || has_parts()) return ir::reduction_block;
    const std::int64_t share =
        range.size() / (std::int64_t{estimator_.most_threads()} * max_tasks_per_thread);
    const std::int64_t lanes = launch_.kernel.has_inner_loop() ? 1 : launch_.strategy.lanes;
    return std::clamp(share / lanes * lanes, lanes, ir::reduction_block);
  }

  void share_out() {
    const int threads = estimator_.threads(runs_.range());
    const double least =
        reductions_ == 0 || threads == 1 ? 1 : fewest_even_tasks(runs_.count(), threads);
    const double each =
        launch_.strategy.tasks_per_thread > 0
            ? launch_.strategy.tasks_per_thread
            : std::clamp<double>(estimator_.cycles(runs_.range()) / threads / cycles_per_task,
                                 least, max_tasks_per_thread);
    const std::int64_t tasks =
        threads == 1 ? 1 : threads * std::int64_t{std::bit_floor(static_cast<unsigned>(each))};
    const std::int64_t runs = has_parts() ? launch_.ordering.parts.blocks_in_each(runs_.range())
                              : reductions_ == 0 ? ceil_div(runs_.count(), tasks)
                                                 : blocks_per_task(runs_.count(), tasks);
    update(runs_per_task_, runs);
    update(tasks_, static_cast<int>(ceil_div(runs_.count(), runs)));
    update(threads_, std::min(threads, tasks_));
  }

  [[nodiscard]] std::int64_t runs_worth(double cycles) const {
    const double share = cycles / std::max(estimator_.cycles(runs_.range()), cycles);
    return 1 + static_cast<std::int64_t>(share * static_cast<double>(runs_.count()));
  }

  void run_once() {
    update(may_stop_, interrupt::is_possible.load(std::memory_order_relaxed) &&
                          estimator_.cycles(runs_.range()) > interrupt::cycles_apart);
    update(runs_per_poll_, polling::is_wanted() ? runs_worth(polling::cycles_apart)
                           : may_stop_          ? runs_worth(interrupt::cycles_apart)
                                                : 0);
    run_on_threads();
    const bool was_interrupted = may_stop_ && stopped_.exchange(false);
    kernel_.throw_if_stopped();
    if (was_interrupted) interrupt::throw_it();
  }

  /// Only the launching thread can be interrupted. The others learn of it here.
  [[nodiscard]] bool has_stopped() const {
    if (may_stop_ && interrupt::has_come()) stopped_ = true;
    return may_stop_ && stopped_;
  }

  void run_on_threads() {
    const bool is_one_call = threads_ == 1 && copies_.empty();
    if (is_one_call && reductions_ == 0 && runs_per_poll_ == 0) {
      kernel_.call(runs_.range().lo.data(), runs_.range().hi.data(), nullptr);
    } else if (is_one_call && reductions_ == 0) {
      call(kernel_.words().data(), 0, runs_.count(), nullptr);
    } else if (is_one_call) {
      std::array<std::uint64_t, detail::max_reductions> totals;
      reduce(kernel_.words().data(), 0, runs_.count(), totals.data(), 1);
      kernel_.deliver(totals.data(), 1);
    } else {
      run_tasks();
      if (reductions_ == 0) return;
      kernel_.fold(task_totals_.data(), tasks_, totals_stride_);
      kernel_.deliver(task_totals_.data(), totals_stride_);
    }
  }

  void run_tasks() {
    if (copies_.empty()) {
      ThreadPool::shared().run_kernels(tasks_, threads_, task_);
      return;
    }
    if (has_parts()) {
      ThreadPool::shared().run_kernels(tasks_, threads_,
                                       [&](int part) { run_task(copies_.words(part), part); });
      return copies_.merge(tasks_, threads_);
    }
    std::atomic<int> next{0};
    ThreadPool::shared().run_kernels(threads_, threads_, [&](int thread) {
      for (int task = next++; task < tasks_; task = next++) run_task(copies_.words(thread), task);
    });
    copies_.merge(threads_, threads_);
  }

  void run_task(Words words, int task) {
    const std::int64_t first = task * runs_per_task_;
    const std::int64_t count = std::min(runs_per_task_, runs_.count() - first);
    tile_probe_.time([&] {
      if (reductions_ == 0) {
        call(words, first, count, nullptr);
      } else {
        reduce(words, first, count, &task_totals_[task], totals_stride_);
      }
    });
  }

  void call(Words words, std::int64_t first, std::int64_t count, std::uint64_t* totals) const {
    if (runs_per_poll_ == 0) return call_at_once(words, first, count, totals);
    for (std::int64_t done = 0; done < count && !has_stopped(); done += runs_per_poll_) {
      call_at_once(words, first + done, std::min(runs_per_poll_, count - done),
                   totals ? totals + done : nullptr);
      polling::poll();
    }
  }

  void call_at_once(Words words, std::int64_t first, std::int64_t count,
                    std::uint64_t* totals) const {
    runs_.for_each_box(first, count,
                       [&](const std::int64_t* lo, const std::int64_t* hi, std::int64_t before) {
                         kernel_.function()(words, lo, hi, totals ? totals + before : nullptr);
                       });
  }

  /// Runs a subtree of blocks, and leaves reduction r's total in `totals[r * stride]`.
  void reduce(Words words, std::int64_t first, std::int64_t count, std::uint64_t* totals,
              std::size_t stride) const {
    if (count <= blocks_per_call) {
      reduce_batch(words, first, static_cast<int>(count), totals, stride);
      return;
    }
    if (may_stop_ && stopped_) return;
    const auto half =
        static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(count - 1)));
    std::array<std::uint64_t, std::size_t{2} * detail::max_reductions> pairs;
    reduce(words, first, half, pairs.data(), 2);
    reduce(words, first + half, count - half, pairs.data() + 1, 2);
    kernel_.fold(pairs.data(), 2, 2);
    for (std::size_t r = 0; r < reductions_; ++r) totals[r * stride] = pairs[2 * r];
  }

  // Not inlined, to keep its large array out of the recursion's frames.
  [[gnu::noinline]] void reduce_batch(Words words, std::int64_t first, int count,
                                      std::uint64_t* totals, std::size_t stride) const {
    std::array<std::uint64_t, std::size_t{blocks_per_call} * detail::max_reductions> blocks;
    call(words, first, count, blocks.data());
    kernel_.fold(blocks.data(), count, blocks_per_call);
    for (std::size_t r = 0; r < reductions_; ++r) totals[r * stride] = blocks[r * blocks_per_call];
  }

  /// A member, not a lambda on the stack: workers then find it in their caches.
  struct Task {
    CompiledLaunch* launch;
    void operator()(int task) const { launch->run_task(launch->kernel_.words().data(), task); }
  };

  const KernelStep& launch_;
  CurrentRange current_range_;
  ThreadCountEstimator estimator_;
  Runs runs_;
  BoundKernel kernel_;
  PrivateCopies copies_;
  Probe tile_probe_;
  std::size_t reductions_;
  std::vector<ir::Bits> identities_;
  std::vector<std::uint64_t> task_totals_;  // by reduction, then by task
  std::size_t totals_stride_ = 0;
  Task task_{this};
  int threads_ = 1;
  int tasks_ = 1;
  std::int64_t runs_per_task_ = 0;
  std::int64_t runs_per_poll_ = 0;  // 0 unless a transfer is in flight, or it may stop
  bool may_stop_ = false;           // it is long, and can be interrupted
  mutable std::atomic<bool> stopped_{false};
};

}  // namespace

Ready make_compiled_launch(const KernelStep& launch, const Schedule& schedule) {
  return std::make_unique<CompiledLaunch>(launch, schedule);
}

}  // namespace sennit::backend::cpu
