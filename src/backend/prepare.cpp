#include "backend/prepare.hpp"

#include <algorithm>

#include "backend/atomics_lock.hpp"
#include "backend/control.hpp"
#include "backend/cpu/branches.hpp"
#include "backend/cpu/callback_launch.hpp"
#include "backend/cpu/compiled_launch.hpp"
#include "backend/cpu/dependents.hpp"
#include "backend/cpu/fill.hpp"
#include "backend/cpu/ordered_launch.hpp"
#include "backend/cpu/pipeline.hpp"
#include "backend/cpu/scan_launch.hpp"
#include "backend/cpu/solo_trials.hpp"
#include "backend/cpu/split.hpp"
#include "backend/cuda/prepare.hpp"
#include "backend/reference/interpreter.hpp"
#include "backend/transfer_launch.hpp"
#include "support/settings.hpp"

namespace sennit::backend {
namespace {

using passes::Role;
using Ready = std::unique_ptr<Executable>;

class Timed final : public Executable {
 public:
  Timed(Probe probe, Ready inner) : probe_(std::move(probe)), inner_(std::move(inner)) {}

  void bind(const Arguments& arguments) override { inner_->bind(arguments); }
  void run() override {
    probe_.count(1);
    probe_.time([&] { inner_->run(); });
  }

 private:
  Probe probe_;
  Ready inner_;
};

class Preparer {
 public:
  Preparer(const passes::Schedule& schedule, Meters* meters)
      : schedule_(schedule), meters_(meters) {}

  Ready operator()(const passes::Launch& launch) const {
    if (launch.renames) return make_renamer(launch);
    if (launch.transfer) return std::make_unique<TransferLaunch>(launch, meters_);
    if (graph::is_marker(launch.role)) return make_sequence({});
    return with_probe(launch, meters_,
                      follow_rotation(launch, with_atomics_lock(launch, plain(launch))));
  }

  Ready operator()(const passes::Control& control) const {
    Ready body = make_sequence(each(control.body));
    // A lone pipeline runs across the passes.
    const bool is_pipeline =
        control.body.size() == 1 && std::holds_alternative<passes::Pipeline>(control.body[0]);
    if (!is_pipeline) body = cpu::with_solo_trials(control.body, schedule_.config, std::move(body));
    return make_repeater(control, std::move(body));
  }

  Ready operator()(const passes::Pipeline& pipeline) const {
    return pipeline.is_one_tile() ? make_sequence(each(pipeline.body))
                                  : cpu::make_pipeline(pipeline, schedule_, meters_);
  }

  /// A traced kernel lets its dependents start only by ending.
  Ready operator()(const passes::Dependents& group) const {
    const bool traced_first = std::get<passes::Launch>(group.body.front()).role != Role::Native;
    std::vector<Ready> parts = each(std::span(group.body).first(traced_first ? 1 : 0));
    parts.push_back(make_rebinder(cpu::make_dependents(std::span(group.body).subspan(parts.size()),
                                                       schedule_.config, meters_)));
    return make_sequence(std::move(parts));
  }

  Ready operator()(const passes::Branches& branches) const {
    return cpu::make_branches(branches, each(branches.body));
  }

  Ready operator()(const passes::Split& split) const {
    return follow_rotation(split.kernel(), cpu::make_split(split, schedule_, meters_));
  }

 private:
  [[nodiscard]] std::vector<Ready> each(std::span<const passes::Step> steps) const {
    std::vector<Ready> parts;
    for (const passes::Step& step : steps) parts.push_back(std::visit(*this, step));
    return parts;
  }

  /// Scalar arithmetic is not worth compiling.
  [[nodiscard]] Ready plain(const passes::Launch& launch) const {
    const bool interpreted = settings().interpreted();
    if (graph::is_foreign(launch.role))
      return cpu::make_callback_launch(launch, interpreted ? 1 : launch.strategy.threads);
    if (launch.range.size() == 0 || launch.role == Role::Scalar)
      return reference::interpret(launch, schedule_, false);
    if (launch.role == Role::Fill)
      return cpu::make_zero_fill(launch.views.front(), schedule_.config.threads);
    if (interpreted) return reference::interpret(launch, schedule_, settings().check);
    if (launch.kernel.scan != ir::Scan::None)
      return cpu::make_scan_launch(launch, schedule_.config);
    if (launch.ordering && !launch.ordering.has_parts() && !launch.strategy.serial)
      return cpu::make_ordered_launch(launch, schedule_);
    return cpu::make_compiled_launch(launch, schedule_.config);
  }

  [[nodiscard]] Ready follow_rotation(const passes::Launch& launch, Ready ready) const {
    const auto rotates = [&](const ir::ViewBinding& view) {
      return schedule_.buffers[view.buffer].rotates;
    };
    return std::ranges::any_of(launch.views, rotates) ? make_rebinder(std::move(ready))
                                                      : std::move(ready);
  }

  const passes::Schedule& schedule_;
  Meters* meters_;
};

}  // namespace

Ready with_probe(const passes::Launch& launch, Meters* meters, Ready inner) {
  if (launch.range.rank == 0 && launch.is_open()) return inner;
  Probe probe("kernel", launch, meters);
  return probe ? std::make_unique<Timed>(std::move(probe), std::move(inner)) : std::move(inner);
}

std::vector<Part> prepare(std::span<const passes::Step> steps, const passes::Schedule& schedule,
                          Meters* meters) {
  const Preparer preparer(schedule, meters);
  if (schedule.config.gpu) return cuda::prepare(steps, schedule, meters, preparer);
  std::vector<Part> parts;
  for (const passes::Step& step : steps) parts.push_back({{&step, 1}, std::visit(preparer, step)});
  return parts;
}

}  // namespace sennit::backend
