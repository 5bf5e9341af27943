#include "runtime/execute/compiled_graph.hpp"

#include "backend/cuda/driver/device.hpp"

namespace sennit::runtime {

namespace {

void note_writes(const Recording& recording) {
  for (const Slot& slot : recording.slots()) {
    if (!slot.written) continue;
    slot.storage().note_write();
    slot.storage().tell_producer();
  }
}

/// The first and the last of the recorded calls in it.
ir::Interval calls_in(const passes::Step& step) {
  ir::Interval calls{std::numeric_limits<int>::max(), -1};
  passes::for_each_launch(std::span(&step, 1), [&](const passes::Launch& launch) {
    if (launch.role == graph::Role::Scalar || launch.role == graph::Role::Fill) return;
    for (const std::int64_t call : launch.calls)
      calls = {std::min(calls.lo, call), std::max(calls.hi, call)};
  });
  return calls;
}

/// If nothing runs after `failed`: its footprints, and those of steps that fusion moved across it.
std::vector<ir::Footprint> unsettled_by(const passes::Step& failed,
                                        const passes::Schedule& schedule) {
  std::vector<ir::Footprint> footprints;
  const ir::Interval own = calls_in(failed);
  for (const passes::Step& step : schedule.steps) {
    const ir::Interval calls = calls_in(step);
    if (&step == &failed || (&step < &failed ? calls.hi > own.lo : calls.lo < own.hi))
      std::ranges::copy(passes::footprints_of(step), std::back_inserter(footprints));
  }
  return footprints;
}

}  // namespace

passes::Config config_for(const CaptureOptions& options, Target target) {
  const backend::cuda::OnGpu on_it(target.gpu);
  const Settings& in_force = settings();
  passes::Config config{{{.threads = in_force.threads, .vector_bits = in_force.vector_bits},
                         target.backend,
                         target.gpu}};
  config.fuse = options.fuse && in_force.fuse;
  config.pipeline = options.pipeline && in_force.pipeline;
  config.overlap = options.overlap && in_force.overlap;
  config.check_bounds = in_force.check_bounds || in_force.check;
  backend::of(config).configure(config);
  return config;
}

backend::Arguments arguments_of(const Recording& recording, std::span<std::byte*> addresses,
                                backend::Memory* memory) {
  const graph::Program& program = recording.program();
  return {addresses, program.numbers, program.callbacks, program.transfers, &program, memory};
}

Failure run_on_device(backend::Memory& memory, const Recording& recording,
                      detail::FunctionRef<Failure()> run) {
  Failure failure;
  try {
    memory.begin();
    failure = run();
    memory.finish();
    if (failure && may_have_lost_transfers(recording.program())) failure.throw_it();
  } catch (const std::exception&) {
    if (!failure) failure = Failure::current();
    for (const Slot& slot : recording.slots()) {
      if (slot.written && slot.storage().bytes() > 0) slot.storage().set_failure(failure.message);
    }
  }
  return failure;
}

CompiledGraph::CompiledGraph(const Recording& recording, const passes::Config& config)
    : schedule_(std::make_shared<passes::Schedule>(
          backend::of(config).make_schedule(recording.program(), config))),
      used_(passes::buffers_used(schedule_->steps)) {
  const auto rotates = [&](int buffer) { return schedule_->buffers[buffer].rotates; };
  std::ranges::copy_if(used_, std::back_inserter(rotating_), rotates);
  passes::for_each_launch<passes::CallbackStep>(schedule_->steps, [&](const auto& launch) {
    for (const ir::ViewBinding& view : launch.views) {
      if (rotates(view.buffer)) seen_by_callbacks_.push_back(view.buffer);
    }
  });
}

CompiledGraph::CompiledGraph(const CompiledGraph& other, backend::Meters& meters)
    : schedule_(other.schedule_),
      meters_(&meters),
      used_(other.used_),
      rotating_(other.rotating_),
      seen_by_callbacks_(other.seen_by_callbacks_) {}

void CompiledGraph::bind(const Recording& recording, backend::cuda::Inspection* inspection) {
  const backend::cuda::OnGpu on_it(schedule_->config.gpu);
  bound_ = false;
  moves_seen_ = Storage::moves();
  if (parts_.empty()) parts_ = backend::of(schedule_->config).prepare_all(*schedule_, meters_);
  addresses_.assign(schedule_->buffers.size(), nullptr);
  if (scratch_) place_in_scratch(recording);
  if (memory_) memory_->bind(made_.after(recording.storages()));
  for (const int buffer : used_) {
    const int owner = schedule_->buffers[buffer].memory;
    if (!addresses_[owner])
      addresses_[owner] =
          memory_ ? memory_->host_address(owner) : made_.storage_of(owner, recording).materialise();
    addresses_[buffer] = addresses_[owner];
  }
  backend::Arguments arguments = arguments_of(recording, addresses_, memory_.get());
  arguments.inspection = inspection;
  for (const backend::Part& part : parts_) part.executable->bind(arguments);
  bound_ = true;
}

/// A callback, a transfer or a device would look for a temporary in its own storage.
void CompiledGraph::place_in_scratch(const Recording& recording) {
  if (memory_ || recording.has_callbacks() || schedule_->has_transfers) return;
  std::int64_t bytes = 0;
  const auto each_temporary = [&](const auto& visit) {
    bytes = 0;
    for (const int buffer : used_) {
      const passes::BufferInfo& info = schedule_->buffers[buffer];
      if (!info.is_scratch() || info.memory != buffer || schedule_->is_made(buffer) ||
          info.bytes > Scratch::most_bytes - bytes)
        continue;
      visit(buffer);
      bytes += ((info.bytes / cache_line_bytes + 1) | 1) * cache_line_bytes;  // staggered
    }
  };
  each_temporary([](int /*buffer*/) {});
  if (std::byte* memory = bytes > 0 ? scratch_->reserve(bytes) : nullptr)
    each_temporary([&](int buffer) { addresses_[buffer] = memory + bytes; });
}

bool CompiledGraph::try_bind(const Recording& recording) noexcept {
  try {
    bind(recording);
    return true;
  } catch (const std::exception&) {
    if (memory_) memory_->bind({});
    return false;  // run_unfused meets it again, and knows which call to blame
  }
}

/// A View may have been pinned on another device since the schedule was made.
bool CompiledGraph::has_memory_at_hand(const Recording& recording) const noexcept {
  try {
    return std::ranges::all_of(recording.slots(), [&](const Slot& slot) {
      if (slot.storage().is_on_gpu()) return slot.storage().gpu() == schedule_->config.gpu;
      if (!memory_) slot.storage().leave_gpu(slot.written);
      return true;
    });
  } catch (const std::exception&) {
    return false;  // as in try_bind
  }
}

Failure CompiledGraph::run(const Recording& recording, Agreements* agreements) {
  const backend::cuda::OnGpu on_it(schedule_->config.gpu);
  const bool pinned_since = std::ranges::any_of(seen_by_callbacks_, [&](int buffer) {
    return recording.slots()[buffer].storage().exposed();
  });
  const bool unfused = must_run_unfused(recording) || (checks_ && !meters_) ||
                       (Storage::any_has_met_gpu() && !has_memory_at_hand(recording));
  const bool as_scheduled = !pinned_since && !unfused &&
                            ((bound_ && moves_seen_ == Storage::moves()) || try_bind(recording));
  const auto launch = [&] {
    return as_scheduled ? run_as_scheduled(recording)
                        : run_unfused(recording, target_of(schedule_->config));
  };
  Failure failure =
      agreements && !agreements->empty() ? agreements->around(as_scheduled, launch) : launch();
  if (Storage::any_has_version()) note_writes(recording);
  if (failure.is_failed_check) forgive_exposed_memory(recording, failure);
  return failure;
}

[[gnu::always_inline]] inline Failure CompiledGraph::run_as_scheduled(const Recording& recording) {
  if (recording.has_callbacks()) ++detail::work_epoch;  // so that kept accessors ask
  if (!made_.empty())
    made_.before_run(recording.program(),
                     [&](int buffer) -> Storage& { return recording.slots()[buffer].storage(); });
  Failure failure = memory_
                        ? run_on_device(*memory_, recording, [&] { return run_bound(recording); })
                        : run_bound(recording);
  if (!rotating_.empty() && !memory_) bring_contents_home(recording);
  if (!made_.empty() && made_.after_run(static_cast<bool>(failure))) bound_ = false;
  if (traces_) timeline::flush();
  return failure;
}

[[gnu::always_inline]] inline Failure CompiledGraph::run_bound(const Recording& recording) {
  std::size_t part = 0;
  try {
    for (; part < parts_.size(); ++part) parts_[part].executable->run();
    return {};
  } catch (const std::exception&) {
    return go_on_after(part, Failure::current(), recording);
  }
}

/// From here on, each step runs alone, so that one that reads what was spoiled can be left out.
Failure CompiledGraph::go_on_after(std::size_t part, Failure failure, const Recording& recording) {
  FailurePropagation failures(recording, made_);
  lone_steps_.clear();
  const passes::Step& failed = parts_[part].steps[parts_[part].executable->steps_before_failure()];
  const bool is_last =
      schedule_->config.stands_for_calls && passes::uses_exposed_memory(failed, *schedule_);
  failure = failures.mark(
      is_last ? unsettled_by(failed, *schedule_) : passes::footprints_of(failed), failure);
  abandon_transfers(failed, recording.program(), failure);
  if (is_last) failures.skip_the_rest(failure);
  for (; part < parts_.size(); ++part) {
    const backend::Part& whole = parts_[part];
    for (const passes::Step& step : whole.steps) {
      if (&step <= &failed) continue;
      const auto run = [&] {
        if (whole.steps.size() == 1) return whole.executable->run();
        const auto& alone = lone_steps_.emplace_back(backend::prepare_alone(step, *schedule_));
        alone->bind(arguments_of(recording, addresses_, memory_.get()));
        alone->run();
      };
      if (const Failure again = failures.attempt(passes::footprints_of(step), run))
        abandon_transfers(step, recording.program(), again);
    }
  }
  return failure;
}

void CompiledGraph::bring_contents_home(const Recording& recording) {
  const auto storage = [&](int buffer) -> Storage& { return made_.storage_of(buffer, recording); };
  const auto can_move = [&](int buffer) {
    return !schedule_->buffers[buffer].exposed && !storage(buffer).exposed();
  };
  for (const int buffer : rotating_) {
    std::byte* const home = storage(buffer).address();
    std::byte* const contents = addresses_[buffer];
    if (contents == home) continue;
    const int owner =
        *std::ranges::find(rotating_, contents, [&](int k) { return storage(k).address(); });
    if (can_move(buffer) && can_move(owner)) {
      storage(buffer).swap_memory(storage(owner));
      ++detail::work_epoch;
    } else {
      exchange_bytes(home, contents, schedule_->buffers[buffer].bytes);
      std::swap(
          addresses_[buffer],
          addresses_[*std::ranges::find(rotating_, home, [&](int k) { return addresses_[k]; })]);
    }
  }
}

}  // namespace sennit::runtime
