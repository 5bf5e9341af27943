#include "backend/cpu/cpu_backend.hpp"

#include <algorithm>

#include "backend/control.hpp"
#include "backend/cpu/run/executables.hpp"
#include "backend/cpu/run/serial_fallback.hpp"
#include "backend/reference/interpreter.hpp"
#include "backend/transfer_launch.hpp"
#include "support/settings.hpp"

namespace sennit::backend::cpu {
namespace {

class HostPreparer {
 public:
  HostPreparer(const Schedule& schedule, Meters* meters) : schedule_(schedule), meters_(meters) {}

  Ready operator()(const KernelStep& launch) const {
    if (launch.renames()) return make_renamer(launch);
    return with_probe(launch, meters_,
                      follow_rotation(launch, with_atomics_lock(launch, plain(launch))));
  }

  Ready operator()(const CallbackStep& launch) const {
    const int threads = is_interpreted() ? 1 : launch.strategy.threads;
    return with_probe(launch, meters_,
                      follow_rotation(launch, make_callback_launch(launch, threads)));
  }

  Ready operator()(const TransferStep& launch) const {
    return std::make_unique<TransferLaunch>(launch, meters_);
  }
  Ready operator()(const passes::MarkerStep& /*marker*/) const { return make_sequence({}); }

  Ready operator()(const Control& control) const {
    std::vector<Part> body = prepare_on_host(control.body, schedule_, meters_);
    // A lone pipeline may run across the passes.
    const auto* pipeline =
        control.body.size() == 1 ? std::get_if<passes::Pipeline>(control.body.data()) : nullptr;
    const bool is_pipeline = pipeline && pipeline->passes > 1 && !pipeline->is_one_tile();
    if (!is_pipeline) body = with_serial_fallback(control.body, schedule_.config, std::move(body));
    return make_repeater(control, in_sequence(std::move(body)));
  }

  Ready operator()(const passes::Pipeline& pipeline) const {
    if (pipeline.is_one_tile()) return make_sequence(each(pipeline.body));
    Ready tiled = make_pipeline(pipeline, schedule_, meters_);
    if (!pipeline.may_run_in_order || meters_ || timeline::enabled()) return tiled;
    return make_adaptive_pipeline(pipeline, schedule_.config, std::move(tiled),
                                  make_sequence(each(pipeline.body)));
  }

  /// A traced kernel lets its dependents start only by ending.
  Ready operator()(const passes::Dependents& group) const {
    const bool traced_first = std::holds_alternative<KernelStep>(group.body.front());
    std::vector<Ready> parts = each(std::span(group.body).first(traced_first ? 1 : 0));
    parts.push_back(make_rebinder(
        make_dependents(std::span(group.body).subspan(parts.size()), schedule_.config, meters_)));
    return make_sequence(std::move(parts));
  }

  Ready operator()(const passes::Branches& branches) const {
    return make_branches(branches, each(branches.body));
  }

  Ready operator()(const passes::Split& split) const {
    return follow_rotation(split.kernel(), make_split(split, schedule_, meters_));
  }

 private:
  [[nodiscard]] std::vector<Ready> each(std::span<const Step> steps) const {
    std::vector<Ready> parts;
    for (const Step& step : steps) parts.push_back(std::visit(*this, step));
    return parts;
  }

  [[nodiscard]] bool is_interpreted() const {
    return schedule_.config.backend == BackendKind::Reference;
  }

  /// Scalar arithmetic is not worth compiling.
  [[nodiscard]] Ready plain(const KernelStep& launch) const {
    if (launch.range.size() == 0 || launch.role == Role::Scalar)
      return reference::interpret(launch, schedule_, false);
    if (launch.role == Role::Fill) return make_fill(launch.views.front(), launch.strategy.threads);
    if (is_interpreted()) return reference::interpret(launch, schedule_, settings().check);
    if (launch.kernel.scan != ir::Scan::None) return make_scan_launch(launch, schedule_);
    if (launch.ordering && !launch.ordering.has_parts() && !launch.strategy.serial)
      return make_ordered_launch(launch, schedule_);
    return make_compiled_launch(launch, schedule_);
  }

  [[nodiscard]] Ready follow_rotation(const Launch& launch, Ready ready) const {
    const auto rotates = [&](const ir::ViewBinding& view) {
      return schedule_.buffers[view.buffer].rotates;
    };
    return std::ranges::any_of(launch.views, rotates) ? make_rebinder(std::move(ready))
                                                      : std::move(ready);
  }

  const Schedule& schedule_;
  Meters* meters_;
};

}  // namespace

std::vector<Part> prepare_on_host(std::span<const Step> steps, const Schedule& schedule,
                                  Meters* meters) {
  const HostPreparer prepare(schedule, meters);
  std::vector<Part> parts;
  for (const Step& step : steps) parts.push_back({{&step, 1}, std::visit(prepare, step)});
  return parts;
}

}  // namespace sennit::backend::cpu
