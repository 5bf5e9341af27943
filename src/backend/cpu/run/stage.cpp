#include "backend/cpu/run/stage.hpp"

#include <algorithm>
#include <cstring>

#include "backend/cpu/run/bound_kernel.hpp"
#include "backend/reference/interpreter.hpp"
#include "ir/reduction.hpp"

namespace sennit::backend::cpu {
namespace {

/// Keeps the total of every block, so that tiles may run in any order.
class CompiledStage final : public StageRunner {
 public:
  CompiledStage(const passes::Stage& stage, const KernelStep& launch, const Schedule& schedule)
      : stage_(stage),
        launch_(launch),
        kernel_(launch, schedule),
        blocks_(ir::count_runs(launch.range, ir::reduction_block)),
        totals_(launch.results.size() * blocks_),
        snapshots_(stage.snapshots.size()) {}

  void bind(const Arguments& arguments) override {
    kernel_.bind(arguments, stage_.buffers);
    words_ = kernel_.words();
    for (std::size_t k = 0; k < snapshots_.size(); ++k) {
      const int view = stage_.snapshots[k];
      snapshots_[k].source =
          arguments.addresses[stage_.buffers[view]] + launch_.views[view].layout.offset;
      words_[kernel_.word_of(view)] = reinterpret_cast<std::uintptr_t>(&snapshots_[k].value);
    }
  }

  void take_snapshots() override {
    for (std::size_t k = 0; k < snapshots_.size(); ++k) {
      std::memcpy(&snapshots_[k].value, snapshots_[k].source,
                  ir::size_of(launch_.views[stage_.snapshots[k]].layout.type));
    }
  }

  void run(const ir::Box& tile, RollingWindows* windows) override {
    const std::uint64_t* words = windows ? windows->redirect(stage_, words_) : words_.data();
    if (launch_.results.empty()) {
      kernel_.function()(words, tile.lo.data(), tile.hi.data(), nullptr);
    } else {
      reduce_rows(words, tile, 0, 0);
    }
    kernel_.throw_if_stopped();
  }

  void deliver_results() override {
    if (launch_.results.empty()) return;
    kernel_.fold(totals_.data(), static_cast<int>(blocks_), blocks_);
    kernel_.deliver(totals_.data(), blocks_);
  }

 private:
  struct Snapshot {
    const std::byte* source = nullptr;
    std::uint64_t value = 0;
  };

  /// `row` counts over the dimensions before `d`, in which `tile` is one step wide.
  void reduce_rows(const std::uint64_t* words, ir::Box tile, int d, std::int64_t row) {
    const ir::Box& range = launch_.range;
    if (d + 1 == range.rank) {
      reduce_row(words, tile, row * ceil_div(range.extent(d), ir::reduction_block));
      return;
    }
    for (const std::int64_t end = tile.hi[d]; tile.lo[d] < end; ++tile.lo[d]) {
      tile.hi[d] = tile.lo[d] + 1;
      reduce_rows(words, tile, d + 1, row * range.extent(d) + (tile.lo[d] - range.lo[d]));
    }
  }

  void reduce_row(const std::uint64_t* words, ir::Box tile, std::int64_t blocks_before) {
    std::array<std::uint64_t, std::size_t{blocks_per_call} * detail::max_reductions> totals;
    const int last = tile.rank - 1;
    for (const std::int64_t end = tile.hi[last]; tile.lo[last] < end;
         tile.lo[last] = tile.hi[last]) {
      tile.hi[last] =
          tile.lo[last] + std::min(end - tile.lo[last], blocks_per_call * ir::reduction_block);
      kernel_.function()(words, tile.lo.data(), tile.hi.data(), totals.data());
      const std::int64_t first =
          blocks_before + (tile.lo[last] - launch_.range.lo[last]) / ir::reduction_block;
      for (std::size_t r = 0; r < launch_.results.size(); ++r) {
        std::copy_n(&totals[r * blocks_per_call], ceil_div(tile.extent(last), ir::reduction_block),
                    &totals_[r * blocks_ + first]);
      }
    }
  }

  const passes::Stage& stage_;
  const Launch& launch_;
  BoundKernel kernel_;
  std::size_t blocks_;
  std::vector<std::uint64_t> totals_;  // by reduction, then by block
  std::vector<Snapshot> snapshots_;
  std::vector<std::uint64_t> words_;
};

class NativeStage final : public StageRunner {
 public:
  NativeStage(const passes::Stage& stage, const CallbackStep& launch)
      : stage_(stage), callback_(launch) {}

  void bind(const Arguments& arguments) override { callback_.bind(arguments, stage_.buffers); }
  void run(const ir::Box& tile, RollingWindows* /*windows*/) override { callback_.call(tile); }

 private:
  const passes::Stage& stage_;
  BoundCallback callback_;
};

class ScalarStage final : public StageRunner {
 public:
  ScalarStage(const KernelStep& launch, const Schedule& schedule)
      : inner_(reference::interpret(launch, schedule, false)) {}

  void bind(const Arguments& arguments) override { inner_->bind(arguments); }
  void run(const ir::Box& /*tile*/, RollingWindows* /*windows*/) override { inner_->run(); }

 private:
  Ready inner_;
};

}  // namespace

std::unique_ptr<StageRunner> make_stage(const passes::Stage& stage, const Launch& launch,
                                        const Schedule& schedule) {
  if (const auto* native = launch.as<CallbackStep>())
    return std::make_unique<NativeStage>(stage, *native);
  const KernelStep& traced = *launch.as<KernelStep>();
  if (launch.range.rank == 0) return std::make_unique<ScalarStage>(traced, schedule);
  return std::make_unique<CompiledStage>(stage, traced, schedule);
}

}  // namespace sennit::backend::cpu
