#include "runtime/plan.hpp"

#include <algorithm>

#include "backend/prepare.hpp"
#include "passes/passes.hpp"
#include "runtime/careful_run.hpp"
#include "support/settings.hpp"
#include "support/topology.hpp"

namespace sennit::runtime {

passes::Config config_for(const CaptureOptions& options) {
  const Settings& in_force = settings();
  const bool optimised = !in_force.interpreted();
  return {{.fuse = options.fuse && in_force.fuse && optimised,
           .pipeline = options.pipeline && in_force.pipeline && optimised,
           .overlap = options.overlap && in_force.overlap && optimised,
           .interchange = optimised,
           .move_buffers = optimised,
           .threads = in_force.threads,
           .vector_bits = in_force.vector_bits,
           .cache_bytes = last_level_cache_bytes(),
           .core_cache_bytes = core_cache_bytes()}};
}

backend::Arguments arguments_of(const Recording& recording, std::span<std::byte*> addresses) {
  const graph::Program& program = recording.program();
  return {addresses, program.numbers, program.callbacks, program.transfers};
}

Plan::Plan(const Recording& recording, const passes::Config& config)
    : schedule_(
          std::make_shared<passes::Schedule>(passes::make_schedule(recording.program(), config))),
      used_(passes::buffers_used(schedule_->steps)) {
  const auto rotates = [&](int buffer) { return schedule_->buffers[buffer].rotates; };
  std::ranges::copy_if(used_, std::back_inserter(rotating_), rotates);
  passes::for_each_launch(schedule_->steps, [&](const passes::Launch& launch) {
    for (const ir::ViewBinding& view : launch.views) {
      if (graph::is_foreign(launch.role) && rotates(view.buffer))
        seen_by_callbacks_.push_back(view.buffer);
    }
  });
}

Plan::Plan(const Plan& other, backend::Meters& meters)
    : schedule_(other.schedule_),
      meters_(&meters),
      used_(other.used_),
      rotating_(other.rotating_),
      seen_by_callbacks_(other.seen_by_callbacks_) {}

void Plan::bind(const Recording& recording) {
  bound_ = false;
  moves_seen_ = Storage::moves();
  while (parts_.size() < schedule_->steps.size())
    parts_.push_back(backend::prepare(schedule_->steps[parts_.size()], *schedule_, meters_));
  addresses_.resize(recording.slots().size());
  for (const int buffer : used_)
    addresses_[buffer] =
        recording.slots()[schedule_->buffers[buffer].memory].storage().materialise();
  for (const auto& part : parts_) part->bind(arguments_of(recording, addresses_));
  bound_ = true;
}

bool Plan::try_bind(const Recording& recording) noexcept {
  try {
    bind(recording);
    return true;
  } catch (const std::exception&) {
    return false;  // run_with_care meets it again, and knows which call to blame
  }
}

Failure Plan::run(const Recording& recording, Agreements* agreements) {
  const bool pinned_since = std::ranges::any_of(seen_by_callbacks_, [&](int buffer) {
    return recording.slots()[buffer].storage().exposed();
  });
  const bool careful = needs_care(recording) || (checks_ && !meters_);
  const bool as_scheduled = !pinned_since && !careful &&
                            ((bound_ && moves_seen_ == Storage::moves()) || try_bind(recording));
  const auto launch = [&] {
    return as_scheduled ? run_as_scheduled(recording) : run_with_care(recording);
  };
  return agreements && !agreements->empty() ? agreements->around(as_scheduled, launch) : launch();
}

Failure Plan::run_as_scheduled(const Recording& recording) {
  if (recording.has_callbacks()) ++detail::work_epoch;  // so that kept accessors ask
  Failure failure = run_bound(recording);
  if (!rotating_.empty()) bring_contents_home(recording);
  if (traces_) timeline::flush();
  return failure;
}

Failure Plan::run_bound(const Recording& recording) {
  std::size_t step = 0;
  try {
    for (; step < parts_.size(); ++step) parts_[step]->run();
    return {};
  } catch (const std::exception&) {
    return go_on_after(step, Failure::current(), recording);
  }
}

Failure Plan::go_on_after(std::size_t step, const Failure& failure, const Recording& recording) {
  const Spoilage spoilage(recording);
  spoilage.mark(passes::footprints_of(schedule_->steps[step]), failure);
  abandon_transfers(schedule_->steps[step], recording.program(), failure);
  while (++step < parts_.size()) {
    const passes::Step& next = schedule_->steps[step];
    if (const Failure again =
            spoilage.attempt(passes::footprints_of(next), [&] { parts_[step]->run(); }))
      abandon_transfers(next, recording.program(), again);
  }
  return failure;
}

void Plan::bring_contents_home(const Recording& recording) {
  const auto storage = [&](int buffer) -> Storage& { return recording.slots()[buffer].storage(); };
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
