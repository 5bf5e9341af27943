#include "runtime/plan.hpp"

#include <algorithm>

#include "backend/cpu/cpu.hpp"
#include "backend/reference/interpreter.hpp"
#include "ir/evaluate.hpp"
#include "passes/passes.hpp"
#include "support/settings.hpp"
#include "support/topology.hpp"

namespace sennit::runtime {
namespace {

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

Failure failure_of(detail::FunctionRef<void()> action) {
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    return std::make_shared<const std::string>(error.what());
  }
}

class CarefulRun {
 public:
  explicit CarefulRun(const Recording& recording)
      : recording_(recording),
        schedule_(passes::make_schedule(recording.program(), config_for({.fuse = false}))),
        parts_(recording.slots().size()) {
    const auto& buffers = recording.program().buffers;
    for (int k = 0; k < std::ssize(buffers); ++k) parts_[buffers[k].home].push_back(k);
  }

  Failure run() {
    for (const Slot& slot : recording_.slots()) {
      if (slot.is_local()) slot.storage().set_failure(nullptr);  // left by an earlier launch
    }
    return run(schedule_.steps);
  }

 private:
  struct Prepared {
    std::vector<ir::Footprint> footprints;
    std::unique_ptr<backend::Executable> executable;
  };

  Failure run(std::span<const passes::Step> steps) {
    Failure first;
    for (const passes::Step& step : steps) {
      const auto* control = std::get_if<passes::Control>(&step);
      const Failure failure = control ? run_control(step, *control) : run_whole(step);
      if (!first) first = failure;
    }
    return first;
  }

  Failure run_whole(const passes::Step& step) {
    const auto [entry, is_new] = prepared_.try_emplace(&step);
    auto& [footprints, executable] = entry->second;
    if (is_new) footprints = passes::footprints_of(step);
    Failure failure = inherited_failure(footprints);
    if (!failure) failure = attempt(step, executable);
    mark(footprints, failure);
    return failure;
  }

  /// A failure ends the repetition, and so spoils all that its other passes might have written.
  Failure run_control(const passes::Step& step, const passes::Control& control) {
    const auto storage = [&](int buffer) -> Storage& {
      return recording_.slots()[buffer].storage();
    };
    Failure failure;
    std::int64_t passes = 0;
    for (; !failure && passes != control.limit; ++passes) {
      if (control.condition) {
        failure = storage(*control.condition).failure();
        if (failure || *storage(*control.condition).address() == std::byte{0}) break;
      }
      failure = control.endless ? failure_of([&] {
        fail(control.source,
             "it can never end: its body never sets its Variable, and it has no limit");
      })
                                : run(control.body);
    }
    if (failure && passes != control.limit) {
      mark(passes::footprints_of(step), failure);
    } else if (control.passes) {
      ir::store(storage(*control.passes).address(), ir::Type::I64, ir::to_bits(passes));
      storage(*control.passes).set_failure(nullptr);
    }
    return failure;
  }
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

  Failure attempt(const passes::Step& step, std::unique_ptr<backend::Executable>& executable) {
    return failure_of([&] {
      if (!executable) executable = prepare({&step, 1}, schedule_);
      bind(*executable, recording_, passes::buffers_used({&step, 1}), addresses_);
      executable->run();
    });
  }

  void mark(const std::vector<ir::Footprint>& footprints, const Failure& failure) const {
    for (const ir::Footprint& footprint : footprints) {
      if (!footprint.write) continue;
      for_each_storage(footprint, [&](Storage& storage, bool whole) {
        if (failure || whole) storage.set_failure(failure);
      });
    }
    if (failure) ++detail::work_epoch;
  }

  const Recording& recording_;
  passes::Schedule schedule_;
  std::vector<std::vector<int>> parts_;  // by home
  std::vector<std::byte*> addresses_;
  std::unordered_map<const passes::Step*, Prepared> prepared_;
};

}  // namespace

passes::Config config_for(const CaptureOptions& options) {
  const Settings& in_force = settings();
  return {.fuse = options.fuse && in_force.fuse && !in_force.interpreted(),
          .threads = in_force.threads,
          .vector_bits = in_force.vector_bits,
          .cache_bytes = last_level_cache_bytes()};
}

Plan::Plan(const Recording& recording, const passes::Config& config)
    : schedule_(passes::make_schedule(recording.program(), config)),
      used_(passes::buffers_used(schedule_.steps)) {}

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
