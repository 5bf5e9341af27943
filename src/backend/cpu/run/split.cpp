#include "backend/cpu/run/executables.hpp"

#include <algorithm>
#include <deque>

#include "backend/cpu/run/stage.hpp"
#include "backend/transfer_launch.hpp"
#include "passes/overlap/tiles.hpp"
#include "support/rounding.hpp"
#include "support/threads/first_exception.hpp"
#include "support/threads/polling.hpp"
#include "support/threads/thread_pool.hpp"

namespace sennit::backend::cpu {
namespace {

constexpr double most_tiles_in_box = 4096;
/// A native kernel's cost is a guess, and its calls may not be cheap.
constexpr double most_native_tiles_in_box = 64;

/// Cuts `box` into about `count` tiles, along its first dimensions.
void cut(const ir::Box& box, int d, std::int64_t count, const Launch& kernel,
         std::vector<ir::Box>& tiles) {
  if (count <= 1 || d == box.rank) {
    tiles.push_back(box);
    return;
  }
  const std::int64_t step = round_up(ceil_div(box.extent(d), count), passes::grain_of(kernel, d));
  for (ir::Box tile = box; tile.lo[d] < box.hi[d]; tile.lo[d] = tile.hi[d]) {
    tile.hi[d] = std::min(tile.lo[d] + step, box.hi[d]);
    cut(tile, d + 1, count / box.extent(d), kernel, tiles);
  }
}

class SplitLaunch final : public Executable {
 public:
  SplitLaunch(const passes::Split& split, const Schedule& schedule, Meters* meters)
      : split_(split),
        runner_(make_stage(stage_, split.kernel(), schedule)),
        probe_("kernel", split.kernel(), meters) {
    for (const Step& step : split.transfers())
      transfers_.emplace_back(std::get<TransferStep>(step), meters);
    for (const passes::Split::Part& part : split.parts) share_out(part, schedule.config);
  }

  void bind(const Arguments& arguments) override {
    runner_->bind(arguments);
    for (TransferLaunch& transfer : transfers_) transfer.bind(arguments);
  }

  void run() override {
    run(parts_[0]);
    for (TransferLaunch& transfer : transfers_) transfer.run(split_.parts[0].ready_bytes);
    for (std::size_t k = 1; k < parts_.size(); ++k) {
      run(parts_[k]);
      if (split_.kind == passes::Split::Kind::Chunks)
        transfers_[0].release(split_.parts[k].ready_bytes);
    }
    runner_->deliver_results();
    probe_.count(1);
  }

 private:
  struct Part {
    std::vector<ir::Box> tiles;
    int threads = 1;
  };

  void share_out(const passes::Split::Part& planned, const Config& config) {
    const Launch& kernel = split_.kernel();
    const passes::Strategy& strategy = kernel.strategy;
    const int most_threads = strategy.cost_depends_on_data ? config.threads : strategy.threads;
    const double most = kernel.is_compiled() ? most_tiles_in_box : most_native_tiles_in_box;
    Part& part = parts_.emplace_back();
    for (const ir::Box& box : planned.boxes) {
      const double cycles = strategy.cycles * static_cast<double>(box.size()) /
                            static_cast<double>(kernel.range.size());
      const int threads = config.threads_for(cycles, most_threads);
      const double tiles =
          std::max<double>(threads, std::min(cycles / polling::cycles_apart, most));
      cut(box, 0, static_cast<std::int64_t>(tiles), kernel, part.tiles);
      part.threads = std::max(part.threads, threads);
    }
  }

  void run(const Part& part) {
    probe_.time([&] {
      ThreadPool::shared().run(static_cast<int>(part.tiles.size()), part.threads, [&](int tile) {
        exception_.attempt([&] { runner_->run(part.tiles[tile], nullptr); });
        polling::poll();
      });
    });
    exception_.rethrow();
  }

  const passes::Split& split_;
  passes::Stage stage_;
  std::unique_ptr<StageRunner> runner_;
  Probe probe_;
  std::deque<TransferLaunch> transfers_;
  std::vector<Part> parts_;
  FirstException exception_;
};

}  // namespace

Ready make_split(const passes::Split& split, const Schedule& schedule, Meters* meters) {
  return std::make_unique<SplitLaunch>(split, schedule, meters);
}

}  // namespace sennit::backend::cpu
