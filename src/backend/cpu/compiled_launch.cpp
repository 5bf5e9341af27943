#include "backend/cpu/compiled_launch.hpp"

#include <bit>
#include <chrono>
#include <cstring>

#include "backend/cpu/bound_kernel.hpp"
#include "backend/cpu/fold.hpp"
#include "backend/cpu/tiles.hpp"
#include "backend/probe.hpp"
#include "support/thread_pool.hpp"

namespace sennit::backend::cpu {
namespace {

constexpr double cycles_per_nanosecond = 3;
constexpr double cycles_per_task = 20000;
constexpr int max_tasks_per_thread = 64;
/// A reduction's tasks hold 2^k blocks each, so it takes several to share work out evenly.
constexpr int min_reduction_tasks_per_thread = 8;

/// A loop that does not reduce may be cut anywhere, and is cut finely when it has few iterations.
std::int64_t run_length(const passes::Launch& launch, int threads) {
  if (!launch.results.empty()) return ir::reduction_block;
  const std::int64_t share = launch.range.size() / (std::int64_t{threads} * max_tasks_per_thread);
  const std::int64_t lanes = launch.strategy.lanes;
  return std::clamp(share / lanes * lanes, lanes, ir::reduction_block);
}

class CompiledLaunch final : public Executable {
 public:
  CompiledLaunch(const passes::Launch& launch, const passes::Config& config)
      : launch_(launch),
        config_(config),
        runs_(launch.range, run_length(launch, config.threads)),
        kernel_(launch),
        tile_probe_("tile", launch, nullptr),
        timed_(launch.strategy.cost_depends_on_data && config.threads > 1) {
    for (const ir::Reduction reduction : launch.kernel.reductions) {
      results_.push_back(
          {fold_for(reduction), static_cast<std::size_t>(ir::size_of(reduction.type))});
    }

    // Work of unknown size starts on every thread: too many costs microseconds, too few may cost
    // hours.
    if (timed_) {
      share_out(config.threads, cycles_per_task * max_tasks_per_thread * config.threads);
    } else {
      share_out(launch.strategy.threads, launch.strategy.cycles);
    }
    task_totals_.resize(results_.size() * tasks_);
    totals_stride_ = tasks_;
  }

  void bind(const Arguments& arguments) override {
    kernel_.bind(arguments);
    for (std::size_t r = 0; r < results_.size(); ++r) {
      results_[r].address = arguments.addresses[launch_.results[r]];
    }
  }

  void run() override {
    if (!timed_) {
      run_once();
      return;
    }
    const auto start = std::chrono::steady_clock::now();
    run_once();
    const std::chrono::duration<double, std::nano> elapsed =
        std::chrono::steady_clock::now() - start;
    const double cycles = elapsed.count() * cycles_per_nanosecond * threads_;
    const double worth = cycles / config_.cycles_per_thread;
    share_out(static_cast<int>(std::clamp<double>(worth, 1, config_.threads)), cycles);
  }

 private:
  struct Result {
    Fold fold;
    std::size_t bytes;
    std::byte* address = nullptr;
  };
  using Totals = std::array<std::uint64_t, detail::max_reductions>;

  template <class T>
  static void update(T& field, T value) {
    if (field != value) field = value;  // a store would take the line from every worker's cache
  }

  void share_out(int threads, double cycles) {
    const double least = results_.empty() ? 1 : min_reduction_tasks_per_thread;
    const double each =
        std::clamp<double>(cycles / threads / cycles_per_task, least, max_tasks_per_thread);
    const auto tasks =
        threads * static_cast<std::int64_t>(std::bit_floor(static_cast<unsigned>(each)));
    std::int64_t runs = ceil_div(runs_.count(), threads == 1 ? 1 : tasks);
    if (!results_.empty())
      runs = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(runs)));
    update(runs_per_task_, runs);
    update(tasks_, static_cast<int>(ceil_div(runs_.count(), runs)));
    update(threads_, std::min(threads, tasks_));
  }

  void run_once() {
    if (threads_ == 1 && results_.empty()) {
      kernel_.call(launch_.range.lo.data(), launch_.range.hi.data(), nullptr);
    } else if (threads_ == 1) {
      Totals totals;
      reduce(0, runs_.count(), totals.data(), 1);
      for (std::size_t r = 0; r < results_.size(); ++r) deliver(r, &totals[r]);
    } else {
      ThreadPool::shared().run(tasks_, threads_, task_);
      for (std::size_t r = 0; r < results_.size(); ++r) {
        results_[r].fold(&task_totals_[r * totals_stride_], tasks_);
        deliver(r, &task_totals_[r * totals_stride_]);
      }
    }
  }

  void deliver(std::size_t r, const std::uint64_t* total) {
    std::memcpy(results_[r].address, total, results_[r].bytes);
  }

  void run_task(int task) {
    const std::int64_t first = task * runs_per_task_;
    const std::int64_t count = std::min(runs_per_task_, runs_.count() - first);
    if (results_.empty()) {
      call(first, count, nullptr);
    } else {
      reduce(first, count, &task_totals_[task], totals_stride_);
    }
  }

  void call(std::int64_t first, std::int64_t count, std::uint64_t* totals) const {
    runs_.for_each_box(first, count,
                       [&](const std::int64_t* lo, const std::int64_t* hi, std::int64_t before) {
                         kernel_.call(lo, hi, totals ? totals + before : nullptr);
                       });
  }

  /// Runs a subtree of blocks, and leaves reduction r's total in `totals[r * stride]`.
  void reduce(std::int64_t first, std::int64_t count, std::uint64_t* totals,
              std::size_t stride) const {
    if (count <= blocks_per_call) {
      reduce_batch(first, static_cast<int>(count), totals, stride);
      return;
    }
    const auto half =
        static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(count - 1)));
    std::array<std::uint64_t, std::size_t{2} * detail::max_reductions> pairs;
    reduce(first, half, pairs.data(), 2);
    reduce(first + half, count - half, pairs.data() + 1, 2);
    for (std::size_t r = 0; r < results_.size(); ++r) {
      results_[r].fold(&pairs[2 * r], 2);
      totals[r * stride] = pairs[2 * r];
    }
  }

  // Not inlined, to keep its large array out of the recursion's frames.
  [[gnu::noinline]] void reduce_batch(std::int64_t first, int count, std::uint64_t* totals,
                                      std::size_t stride) const {
    std::array<std::uint64_t, std::size_t{blocks_per_call} * detail::max_reductions> blocks;
    call(first, count, blocks.data());
    for (std::size_t r = 0; r < results_.size(); ++r) {
      results_[r].fold(&blocks[r * blocks_per_call], count);
      totals[r * stride] = blocks[r * blocks_per_call];
    }
  }

  /// A member, not a lambda on the stack: workers then find it in their caches.
  struct Task {
    CompiledLaunch* launch;
    void operator()(int task) const {
      launch->tile_probe_.time([&] { launch->run_task(task); });
    }
  };

  const passes::Launch& launch_;
  const passes::Config& config_;
  Runs runs_;
  BoundKernel kernel_;
  Probe tile_probe_;
  std::vector<Result> results_;
  std::vector<std::uint64_t> task_totals_;  // by reduction, then by task
  std::size_t totals_stride_ = 0;
  Task task_{this};
  bool timed_;
  int threads_ = 1;
  int tasks_ = 1;
  std::int64_t runs_per_task_ = 0;
};

}  // namespace

std::unique_ptr<Executable> make_compiled_launch(const passes::Launch& launch,
                                                 const passes::Config& config) {
  return std::make_unique<CompiledLaunch>(launch, config);
}

}  // namespace sennit::backend::cpu
