#include "backend/cpu/cpu_backend.hpp"

#include "backend/cpu/jit/code_cache.hpp"
#include "backend/cpu/jit/compile.hpp"
#include "backend/cpu/run/serial_fallback.hpp"
#include "ir/reduction.hpp"
#include "passes/overlap/tiles.hpp"
#include "passes/passes.hpp"
#include "passes/strategy/cost.hpp"
#include "support/instruction_set.hpp"

namespace sennit::backend::cpu {
namespace {

using namespace passes;

class CpuBackend : public Backend {
 public:
  [[nodiscard]] Identity identity() const override {
    return {host_cpu_name(), target_identity(), settings().threads};
  }
  [[nodiscard]] bool has_fma() const override { return host_has_fma(); }
  void configure(Defaults& defaults) const override {
    defaults.masks_are_slow = defaults.vector_bits < 512;  // by six times, on some CPUs
    static const bool is_amd = host_cpu_name().starts_with("znver");
    defaults.gathers_are_slow = is_amd;
  }

  [[nodiscard]] std::string summarise(const KernelStep& launch,
                                      const Schedule& /*schedule*/) const override {
    const int lanes = launch.strategy.lanes;
    std::string text = lanes > 1 ? fmt::format("vectors of {}", lanes) : "scalar code";
    if (lanes > 1 && launch.kernel.has_inner_loop()) text += " along its inner loops";
    if (!launch.strategy.privatised.empty()) text += ", with atomics on each thread's own copy";
    return text;
  }

  [[nodiscard]] std::string describe_code(const KernelStep& launch,
                                          const Schedule& schedule) const override {
    const ir::Kernel& kernel = launch.scan_plan ? launch.scan_plan->body : launch.kernel;
    const CodePlan plan = plan_code(launch, kernel, launch.strategy.lanes, schedule);
    return KernelCode::of(kernel, plan)->name() + ", " + plan.text();
  }

  [[nodiscard]] std::vector<KnobRange> knobs_of(const KernelStep& launch, Placing placing,
                                                const Schedule& schedule) const override {
    const Config& config = schedule.config;
    const Strategy& strategy = launch.strategy;
    const CodePlan plan = plan_code(launch, schedule);
    const bool scans = launch.kernel.scan != ir::Scan::None;
    std::vector<KnobRange> knobs;
    if (!scans && !estimate_cost(launch, launch.analyse(), config).must_be_scalar) {
      const int most = launch.kernel.has_inner_loop() ? ir::inner_lanes : ir::reduction_lanes;
      knobs.push_back({Knob::Lanes, strategy.lanes, doubling(1, most)});
    }
    if (!scans && strategy.lanes > 1 && launch.kernel.has(Kind::Store))
      knobs.push_back({Knob::Streaming, plan.streams(), {0, 1}});
    const bool prefetches = std::ranges::any_of(plan.accesses, &AccessPlan::prefetch_distance) ||
                            std::ranges::any_of(plan.views, &ViewPlan::prefetched);
    knobs.push_back({Knob::Prefetch, prefetches, {0, 1}});
    const bool has_threads = placing != Placing::Stage && !strategy.serial && config.threads > 1;
    if (has_threads && !strategy.cost_depends_on_data && !launch.end)
      knobs.push_back({Knob::Threads, strategy.threads, doubling(1, config.threads)});
    if (has_threads && !scans && (strategy.threads > 1 || strategy.cost_depends_on_data))
      knobs.push_back({Knob::Grain, 0, doubling(1, 64, 4)});
    if (placing == Placing::CouldBeStage && config.pipeline && !why_not_tiled(launch))
      knobs.push_back({Knob::Depth, 1, {1, 2, 4, 16}});
    return knobs;
  }

  [[nodiscard]] std::vector<Part> prepare(std::span<const Step> steps, const Schedule& schedule,
                                          Meters* meters) const override {
    return prepare_on_host(steps, schedule, meters);
  }
  [[nodiscard]] std::vector<Part> prepare_all(const Schedule& schedule,
                                              Meters* meters) const override {
    return with_serial_fallback(schedule.steps, schedule.config,
                                prepare(schedule.steps, schedule, meters));
  }

 private:
  Schedule run_late_passes(Costed schedule, PassRunner& run) const override {
    run("choose_atomics", choose_atomics, schedule);
    if (schedule.config.overlap && schedule.has_transfers) {
      run("overlap_transfers", overlap_transfers, schedule);
      run("split_producers", split_producers, schedule);
    }
    if (schedule.config.pipeline) {
      run("hoist_invariants", hoist_invariants, schedule);
      run("link_dependents", link_dependents, schedule);
      run("pipeline", pipeline, schedule);
      run("roll_temporaries", roll_temporaries, schedule);
    }
    if (schedule.config.overlap) run("overlap_branches", overlap_branches, schedule);
    Arranged arranged{std::move(schedule)};
    if (arranged.config.move_buffers) run("share_memory", share_memory, arranged);
    return arranged;
  }
};

class ReferenceBackend final : public CpuBackend {
 public:
  void configure(Defaults& defaults) const override {
    CpuBackend::configure(defaults);
    defaults.fuse = defaults.pipeline = defaults.overlap = false;
    defaults.reorder = defaults.move_buffers = defaults.restructures = false;
  }
  [[nodiscard]] std::string describe_code(const KernelStep& /*launch*/,
                                          const Schedule& /*schedule*/) const override {
    return "interpreted";
  }
};

}  // namespace

const Backend& cpu_backend() {
  static const auto* const backend = new CpuBackend;
  return *backend;
}

const Backend& reference_backend() {
  static const auto* const backend = new ReferenceBackend;
  return *backend;
}

}  // namespace sennit::backend::cpu
