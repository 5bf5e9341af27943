#include "backend/cpu/run/executables.hpp"

#include "backend/cpu/run/stage.hpp"
#include "backend/cpu/run/thread_count_estimator.hpp"
#include "backend/current_range.hpp"
#include "passes/overlap/tiles.hpp"
#include "support/threads/first_exception.hpp"
#include "support/threads/polling.hpp"
#include "support/threads/thread_pool.hpp"

namespace sennit::backend::cpu {
namespace {

class OrderedLaunch final : public Executable {
 public:
  OrderedLaunch(const KernelStep& launch, const Schedule& schedule)
      : launch_(launch),
        config_(schedule.config),
        current_range_(launch),
        estimator_(launch, schedule.config),
        runner_(make_stage(stage_, launch, schedule)) {}

  void bind(const Arguments& arguments) override {
    current_range_.bind(arguments);
    runner_->bind(arguments);
  }

  void run() override {
    const ir::Box range = current_range_.read();
    if (range.size() == 0) return;
    const int threads = estimator_.threads(range);
    estimator_.follow(range, threads, [&] {
      if (threads == 1) return runner_->run(range, nullptr);
      if (launch_.ordering.free != 0) return share_out(range, launch_.ordering.free, threads);
      step_through(range, 0, threads);
    });
    runner_->deliver_results();
  }

 private:
  /// The threads meet after each step of the dimensions that carry a collision.
  void step_through(ir::Box box, int d, int threads) {
    const int stepped = launch_.ordering.stepped_dimensions();
    if (d == stepped) return share_out(box, ~0U << stepped, threads);
    for (const std::int64_t end = box.hi[d]; box.lo[d] < end; ++box.lo[d]) {
      box.hi[d] = box.lo[d] + 1;
      step_through(box, d + 1, threads);
    }
  }

  /// Along one of `dimensions`: the first that is long enough to share evenly, or else the longest.
  void share_out(const ir::Box& box, unsigned dimensions, int threads) {
    constexpr std::int64_t least_steps_for_each = 8;
    constexpr int uneven_tiles_for_each = 4;
    threads = config_.threads_for(estimator_.cycles(box), threads);
    int along = -1;
    for (int d = 0; d < box.rank; ++d) {
      const bool is_better = along < 0 || (box.extent(along) < least_steps_for_each * threads &&
                                           box.extent(d) > box.extent(along));
      if ((dimensions >> d & 1) != 0 && is_better) along = d;
    }
    const bool is_last = along + 1 == box.rank;
    std::int64_t length = ceil_div(
        box.extent(along), std::int64_t{threads} *
                               (launch_.strategy.cost_depends_on_data ? uneven_tiles_for_each : 1));
    if (is_last && !launch_.strategy.cost_depends_on_data)
      length = std::max(length, passes::least_columns_for_thread);
    length = round_up(length, passes::grain_of(launch_, along));
    ThreadPool::shared().run_kernels(
        static_cast<int>(ceil_div(box.extent(along), length)), threads, [&](int k) {
          ir::Box tile = box;
          tile.lo[along] += k * length;
          tile.hi[along] = tile.lo[along] + std::min(length, box.hi[along] - tile.lo[along]);
          exception_.attempt([&] { runner_->run(tile, nullptr); });
        });
    exception_.rethrow();
    polling::poll();
    interrupt::throw_if_any();
  }

  const KernelStep& launch_;
  const Config& config_;
  CurrentRange current_range_;
  ThreadCountEstimator estimator_;
  passes::Stage stage_;
  std::unique_ptr<StageRunner> runner_;
  FirstException exception_;
};

}  // namespace

Ready make_ordered_launch(const KernelStep& launch, const Schedule& schedule) {
  return std::make_unique<OrderedLaunch>(launch, schedule);
}

}  // namespace sennit::backend::cpu
