#include "backend/cuda/driver/device.hpp"
#include "ir/evaluate.hpp"
#include "runtime/execute/compiled_graph.hpp"

namespace sennit::runtime {
namespace {

passes::Config call_by_call(Target target) {
  passes::Config config = config_for({.fuse = false, .pipeline = false, .overlap = false}, target);
  config.move_buffers = config.restructures = config.replays = false;
  return config;
}

class UnfusedRun {
 public:
  UnfusedRun(const Recording& recording, Target target)
      : recording_(recording),
        schedule_(backend::named(target.backend)
                      .make_schedule(recording.program(), call_by_call(target))),
        made_(schedule_),
        failures_(recording, made_),
        addresses_(schedule_.buffers.size()) {}

  Failure run() {
    for (const Slot& slot : recording_.slots()) {
      if (slot.is_local()) slot.storage().set_failure(nullptr);  // left by an earlier launch
    }
    ++detail::work_epoch;
    if (!memory_) return run(schedule_.steps);
    memory_->bind(made_.after(recording_.storages()));
    return run_on_device(*memory_, recording_, [&] { return run(schedule_.steps); });
  }

 private:
  struct Prepared {
    std::vector<ir::Footprint> footprints;
    backend::Ready executable;
  };

  [[nodiscard]] Storage& storage(int buffer) const { return made_.storage_of(buffer, recording_); }

  Failure run(std::span<const passes::Step> steps) {
    Failure first;
    for (const passes::Step& step : steps) {
      const auto* control = std::get_if<passes::Control>(&step);
      const Failure failure = control ? run_control(step, *control) : run_whole(step);
      if (failure) abandon_transfers(step, recording_.program(), failure);
      if (!first) first = failure;
    }
    return first;
  }

  Failure run_whole(const passes::Step& step) {
    const auto [entry, is_new] = prepared_.try_emplace(&step);
    Prepared& prepared = entry->second;
    if (is_new) prepared.footprints = passes::footprints_of(step);
    return failures_.attempt(prepared.footprints, [&] {
      if (!prepared.executable) prepared.executable = backend::prepare_alone(step, schedule_);
      for (const int buffer : passes::buffers_used({&step, 1}))
        addresses_[buffer] =
            memory_ ? memory_->host_address(buffer) : storage(buffer).materialise();
      for (const Slot& slot : recording_.slots()) {
        if (!memory_ && Storage::any_has_met_gpu()) slot.storage().leave_gpu(slot.written);
      }
      prepared.executable->bind(arguments_of(recording_, addresses_, memory_.get()));
      prepared.executable->run();
    });
  }

  /// A failure ends the repetition, and so spoils all that its other passes might have written.
  Failure run_control(const passes::Step& step, const passes::Control& control) {
    const auto refuse = [&] {
      fail(control.source,
           "it can never end: its body never sets its Variable, and it has no limit");
    };
    Failure failure;
    std::int64_t passes = 0;
    for (; !failure && passes != control.limit; ++passes) {
      if (control.condition) {
        failure.message = storage(*control.condition).failure();
        if (failure || *storage(*control.condition).for_host(false) == std::byte{0}) break;
      }
      failure =
          failures_.attempt({}, [&] { control.endless ? refuse() : interrupt::throw_if_any(); });
      if (!failure) failure = run(control.body);
    }
    if (failure && passes != control.limit) {
      failures_.mark(passes::footprints_of(step), {failure.message});
    } else if (control.passes) {
      ir::store(storage(*control.passes).for_host(true), ir::Type::I64, ir::to_bits(passes));
      storage(*control.passes).set_failure(nullptr);
    }
    return failure;
  }

  const Recording& recording_;
  passes::Schedule schedule_;
  std::unique_ptr<backend::Memory> memory_ = backend::of(schedule_.config).make_memory(schedule_);
  backend::MadeBuffers made_;
  FailurePropagation failures_;
  std::vector<std::byte*> addresses_;
  std::unordered_map<const passes::Step*, Prepared> prepared_;
};

}  // namespace

Failure run_unfused(const Recording& recording, Target preferred) {
  Target target;
  try {
    target = target_of(recording, preferred);
  } catch (const Error&) {
    return Failure::current();
  }
  const backend::cuda::OnGpu on_it(target.gpu);
  Failure failure = UnfusedRun(recording, target).run();
  timeline::flush();
  return failure;
}

}  // namespace sennit::runtime
