// Threads take the tiles of all the kernels in order. So whatever a tile waits for has been taken
// by a thread that is running, and no number of threads can deadlock.
#include "backend/cpu/run/executables.hpp"

#include <algorithm>
#include <deque>

#include "backend/cpu/run/bound_kernel.hpp"
#include "support/threads/first_exception.hpp"
#include "support/threads/thread_pool.hpp"
#include "support/threads/waiting.hpp"

namespace sennit::backend::cpu {
namespace {

class DependentKernels final : public Executable {
 public:
  DependentKernels(std::span<const Step> natives, const Config& config, Meters* meters) {
    for (const Step& step : natives) {
      const Kernel& kernel = kernels_.emplace_back(std::get<CallbackStep>(step), meters);
      for (int tile = 0; tile < kernel.tiles.count(); ++tile)
        tickets_.emplace_back(kernels_.size() - 1, tile);
    }
    threads_ = std::min(config.threads, static_cast<int>(tickets_.size()));
  }

  void bind(const Arguments& arguments) override {
    for (Kernel& kernel : kernels_) kernel.callback.bind(arguments);
  }

  void run() override {
    for (Kernel& kernel : kernels_) {
      kernel.silent = kernel.unfinished = kernel.tiles.count();
      kernel.probe.count(1);
    }
    next_ticket_ = 0;
    ThreadPool::shared().run(threads_, threads_, [&](int /*thread*/) {
      for (std::size_t k = next_ticket_++; k < tickets_.size(); k = next_ticket_++)
        run_tile(tickets_[k].first, tickets_[k].second);
    });
    exception_.rethrow();
  }

 private:
  struct Kernel {
    Kernel(const CallbackStep& launch, Meters* meters)
        : callback(launch),
          tiles(launch.range, launch.strategy.threads),
          probe("tile", launch, meters, launch.strategy.threads) {}

    BoundCallback callback;
    Slices tiles;
    Probe probe;
    std::atomic<int> silent{0};  // tiles that have not yet let the dependents start
    std::atomic<int> unfinished{0};
  };

  class TileSignals final : public graph::Signals {
   public:
    TileSignals(DependentKernels& group, std::size_t kernel) : group_(group), kernel_(kernel) {}

    void launch_dependents() override {
      if (!std::exchange(launched_, true)) group_.count_down(group_.kernels_[kernel_].silent);
    }
    void wait_for_dependencies() override {
      group_.wait_for_those_before(kernel_, &Kernel::unfinished);
      if (group_.exception_.caught()) fail("a kernel that this one depends on has failed");
    }

   private:
    DependentKernels& group_;
    std::size_t kernel_;
    bool launched_ = false;
  };

  void count_down(std::atomic<int>& count) {
    if (--count == 0) beacon_.notify();
  }

  void wait_for_those_before(std::size_t kernel, std::atomic<int> Kernel::* count) {
    for (std::size_t k = 0; k < kernel; ++k)
      beacon_.wait_until([&] { return kernels_[k].*count == 0; });
  }

  void run_tile(std::size_t index, int tile) {
    Kernel& kernel = kernels_[index];
    TileSignals signals(*this, index);
    wait_for_those_before(index, &Kernel::silent);
    exception_.attempt(
        [&] { kernel.probe.time([&] { kernel.callback.call(kernel.tiles[tile], &signals); }); });
    count_down(kernel.unfinished);
    signals.launch_dependents();
  }

  std::deque<Kernel> kernels_;
  std::vector<std::pair<std::size_t, int>> tickets_;  // a kernel, and a tile of it
  std::atomic<std::size_t> next_ticket_{0};
  int threads_ = 1;
  Beacon beacon_;
  FirstException exception_;
};

}  // namespace

Ready make_dependents(std::span<const Step> natives, const Config& config, Meters* meters) {
  return std::make_unique<DependentKernels>(natives, config, meters);
}

}  // namespace sennit::backend::cpu
