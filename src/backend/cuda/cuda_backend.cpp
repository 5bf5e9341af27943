#include "backend/cuda/cuda_backend.hpp"

#include "backend/cuda/driver/device.hpp"
#include "backend/cuda/driver/module.hpp"
#include "backend/cuda/plan/gpu_accesses.hpp"
#include "backend/cuda/plan/gpu_shape.hpp"
#include "backend/cuda/run/residency.hpp"
#include "passes/passes.hpp"

namespace sennit::backend::cuda {
namespace {

using namespace passes;

class CudaBackend final : public Backend {
 public:
  [[nodiscard]] Identity identity() const override {
    return {Device::get().name, compiler_identity(), Device::get().multiprocessors};
  }
  [[nodiscard]] std::string describe_device() const override {
    const Device& device = Device::get();
    return fmt::format("{}, with {} multiprocessors, a driver for CUDA {}.{}, and {}", device.name,
                       device.multiprocessors, device.version / 1000, device.version % 1000 / 10,
                       compiler_identity());
  }
  [[nodiscard]] bool is_broken() const override { return Device::get().is_broken(); }
  [[nodiscard]] bool has_fma() const override { return true; }
  void configure(Defaults& defaults) const override {
    defaults.resident_threads = 2048 * Device::get().multiprocessors;
    defaults.least_cycles_inspected /= 100;  // running in order is so much slower
    defaults.has_vector_code = false;
    defaults.relaxes_collisions = defaults.has_own_memory = defaults.fixes_addresses = true;
    defaults.has_programmatic_edges = has_programmatic_edges(Device::get().architecture);
  }

  [[nodiscard]] std::string summarise(const KernelStep& launch,
                                      const Schedule& schedule) const override {
    return shape_for_gpu(launch, schedule).describe();
  }
  [[nodiscard]] std::string describe_code(const KernelStep& launch,
                                          const Schedule& schedule) const override {
    const GpuShape shape = shape_for_gpu(launch, schedule);
    return fmt::format("{}, trigger {}", shape.describe(),
                       trigger_names.at(static_cast<int>(shape.trigger)));
  }
  [[nodiscard]] std::vector<KnobRange> knobs_of(const KernelStep& launch, Placing /*placing*/,
                                                const Schedule& schedule) const override {
    const GpuShape shape = shape_for_gpu(launch, schedule);
    if (shape.keeps_order()) return {};
    std::vector<KnobRange> knobs{{Knob::Block, shape.block, doubling(32, 1024)}};
    if (shape.team == 1) knobs.push_back({Knob::Items, shape.items, doubling(1, 8)});
    if (shape.form <= GpuShape::Form::Reduce &&
        delayed_stores(launch, launch.kernel, shape.items, schedule).is_all)
      knobs.push_back({Knob::Unroll, shape.unroll, doubling(1, 8)});
    constexpr std::int64_t most_for_one_block = 1 << 15;
    if (shape.can_merge && launch.range.size() <= most_for_one_block)
      knobs.push_back({Knob::Merge, shape.merged_block > 0 ? 1 : 0, {0, 1}});
    if (launch.starts_early)
      knobs.push_back({Knob::Trigger, static_cast<int>(shape.trigger), {0, 1, 2}});
    return knobs;
  }

  [[nodiscard]] std::vector<Part> prepare(std::span<const Step> steps, const Schedule& schedule,
                                          Meters* meters) const override {
    return prepare_on_gpu(steps, schedule, meters);
  }
  [[nodiscard]] std::unique_ptr<Memory> make_memory(const Schedule& schedule) const override {
    return std::make_unique<Residency>(schedule);
  }

 private:
  Schedule run_late_passes(Costed schedule, PassRunner& run) const override {
    if (schedule.config.overlap && schedule.has_transfers)
      run("overlap_transfers", overlap_transfers, schedule);
    if (schedule.config.pipeline) run("hoist_invariants", hoist_invariants, schedule);
    Arranged arranged{std::move(schedule)};
    if (arranged.config.move_buffers) run("share_memory", share_memory, arranged);
    run("batch_for_gpu", batch_for_gpu, arranged);
    return arranged;
  }
};

}  // namespace

const Backend& cuda_backend() {
  static const auto* const backend = new CudaBackend;
  return *backend;
}

}  // namespace sennit::backend::cuda
