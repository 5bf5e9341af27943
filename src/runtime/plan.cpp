#include "runtime/plan.hpp"

#include <algorithm>

#include "backend/cpu/cpu.hpp"
#include "backend/reference/interpreter.hpp"
#include "passes/passes.hpp"
#include "support/settings.hpp"
#include "support/topology.hpp"

namespace sennit::runtime {
namespace {

passes::Schedule schedule_for(const Recording& recording, bool fuse) {
  const Settings& in_force = settings();
  return passes::make_schedule(recording.program(),
                               {.fuse = fuse && in_force.fuse && !in_force.interpreted(),
                                .threads = in_force.threads,
                                .vector_bits = in_force.vector_bits,
                                .cache_bytes = last_level_cache_bytes()});
}

std::unique_ptr<backend::Executable> prepare(std::span<const passes::Step> steps,
                                             const passes::Schedule& schedule) {
  return backend::make_sequence(steps, [&](const passes::Launch& launch) {
    if (!settings().interpreted() || launch.role == passes::Role::Fill) {
      return backend::cpu::prepare(launch, schedule);
    }
    return backend::reference::interpret(launch, schedule, settings().check);
  });
}

void bind(backend::Executable& executable, const Recording& recording, const std::vector<int>& used,
          std::vector<std::byte*>& addresses) {
  addresses.resize(recording.slots().size());
  for (const int buffer : used)
    addresses[buffer] = recording.slots()[buffer].storage().materialise();
  executable.bind({addresses, recording.program().numbers});
}

class CarefulRun {
 public:
  explicit CarefulRun(const Recording& recording)
      : recording_(recording),
        schedule_(schedule_for(recording, false)),
        parts_(recording.slots().size()) {
    const auto& buffers = recording.program().buffers;
    for (int k = 0; k < std::ssize(buffers); ++k) parts_[buffers[k].home].push_back(k);
  }

  Failure run() {
    Failure first;
    for (const passes::Step& step : schedule_.steps) {
      const std::vector<ir::Footprint> footprints = passes::footprints_of(step);
      Failure failure = inherited_failure(footprints);
      if (!failure) failure = attempt(step);
      for (const ir::Footprint& footprint : footprints) {
        if (footprint.write) mark(footprint, failure);
      }
      if (!first) first = failure;
    }
    return first;
  }

 private:
  /// Calls `visit(storage, whether the footprint covers all of it)` on each one that it reaches.
  template <class Visit>
  void for_each_storage(const ir::Footprint& footprint, const Visit& visit) const {
    for (const int part : parts_[footprint.buffer]) {
      Storage& storage = recording_.slots()[part].storage();
      const std::int64_t start = recording_.program().buffers[part].offset_in_home;
      const ir::Interval bytes{start, start + storage.bytes()};
      if (!bytes.overlaps(footprint.hull)) continue;
      visit(storage,
            footprint.dense && footprint.hull.lo <= bytes.lo && footprint.hull.hi >= bytes.hi);
    }
  }

  [[nodiscard]] Failure inherited_failure(const std::vector<ir::Footprint>& footprints) const {
    Failure failure;
    std::vector<const Storage*> replaced;
    for (const ir::Footprint& footprint : footprints) {
      for_each_storage(footprint, [&](const Storage& storage, bool whole) {
        if (failure || !storage.failure() || std::ranges::count(replaced, &storage) > 0) return;
        if (!footprint.write) failure = storage.failure();
        if (whole) replaced.push_back(&storage);
      });
    }
    return failure;
  }

  Failure attempt(const passes::Step& step) {
    try {
      const auto executable = prepare({&step, 1}, schedule_);
      bind(*executable, recording_, passes::buffers_used({&step, 1}), addresses_);
      executable->run();
      return nullptr;
    } catch (const std::exception& error) {
      return std::make_shared<const std::string>(error.what());
    }
  }

  void mark(const ir::Footprint& written, const Failure& failure) const {
    for_each_storage(written, [&](Storage& storage, bool whole) {
      if (failure || whole) storage.set_failure(failure);
    });
    if (failure) ++detail::work_epoch;
  }

  const Recording& recording_;
  passes::Schedule schedule_;
  std::vector<std::vector<int>> parts_;  // by home
  std::vector<std::byte*> addresses_;
};

}  // namespace

Plan::Plan(const Recording& recording, bool fuse)
    : schedule_(schedule_for(recording, fuse)), used_(passes::buffers_used(schedule_.steps)) {}

bool Plan::try_bind(const Recording& recording) noexcept {
  try {
    if (!executable_) executable_ = prepare(schedule_.steps, schedule_);
    bind(*executable_, recording, used_, addresses_);
    return true;
  } catch (const std::exception&) {
    return false;  // run_with_care meets it again, and knows which call to blame
  }
}

bool needs_care(const Recording& recording) {
  if (recording.may_fail() || settings().check) return true;
  return Storage::any_has_failed() && std::ranges::any_of(recording.slots(), [](const Slot& slot) {
           return slot.storage().failure() != nullptr;
         });
}

Failure run_with_care(const Recording& recording) { return CarefulRun(recording).run(); }

}  // namespace sennit::runtime
