#include <algorithm>

#include "backend/cuda/plan/gpu_shape.hpp"

namespace sennit::backend::cuda {
namespace {

using namespace passes;
using Place = graph::Foreign::Place;

/// A longer `repeat` is a conditional node, so that building a graph stays quick.
constexpr std::int64_t most_nodes_unrolled = 1024;
/// In one pass of a `repeat` whose transfers are captured. NCCL's nodes are never conditional.
constexpr std::int64_t most_nodes_beside_transfers = 128;
constexpr const char* holds_transfer = "it holds a transfer";

struct Needs {
  const char* host = nullptr;      // why it cannot be in a batch
  bool only_for_transfers = true;  // and those could be captured
  bool has_users_work = false;
  bool captures = false;  // a conditional body may not hold what a library would put there
  bool may_fail = false;
  bool is_trivial = true;  // the host would do it sooner, and give the same bits
  std::int64_t nodes = 0;

  void add(const Needs& other) {
    host = host ? host : other.host;
    only_for_transfers &= other.only_for_transfers;
    has_users_work |= other.has_users_work;
    captures |= other.captures;
    may_fail |= other.may_fail;
    is_trivial &= other.is_trivial;
    nodes += other.nodes;
  }
};

Needs needs_of(const Launch& launch) {
  if (const auto* transfer = launch.as<TransferStep>())
    return {.host = holds_transfer, .only_for_transfers = transfer->transfer->on_gpu, .nodes = 1};
  if (is_sort(launch))
    return {.is_trivial = false,
            .nodes = std::int64_t{3} * ir::size_of(launch.views[0].layout.type)};
  if (const auto* callback = launch.as<CallbackStep>()) {
    if (callback->foreign.place == Place::Host)
      return {.host = "it holds a step that runs on the CPU", .only_for_transfers = false};
    return {.has_users_work = true,
            .captures = callback->foreign.place == Place::GpuStream,
            .is_trivial = false,
            .nodes = 1};
  }
  const auto calls_library = [](const Instr& instr) {
    return instr.kind == Kind::Apply && ir::is_library_call(instr.op);
  };
  return {.may_fail = launch.may_fail(),
          .is_trivial = launch.role == Role::Fill || graph::is_marker(launch.role) ||
                        (launch.role == Role::Scalar &&
                         std::ranges::none_of(launch.as<KernelStep>()->kernel.body, calls_library)),
          .nodes = 1};
}

/// Also decides each Control's form.
Needs survey(Step& step, bool replays) {
  if (const auto* launch = step_as<Launch>(step)) return needs_of(*launch);
  Needs needs{.is_trivial = false};
  for (Step& inner : *body_of(step)) needs.add(survey(inner, replays));
  auto* control = std::get_if<Control>(&step);
  if (!control) return needs;
  const std::int64_t most_passes = most_nodes_unrolled / std::max<std::int64_t>(needs.nodes, 1);
  const bool unrolls =
      !control->condition && control->limit <= std::max<std::int64_t>(most_passes, 1);
  if (!needs.host && needs.captures && !unrolls) needs.host = "it holds a library's calls";
  if (!needs.host && needs.may_fail && needs.has_users_work)
    needs.host = "a kernel in it may fail, and the user's kernels could not be stopped";
  control->why_on_host = needs.host;
  control->is_unrolled = unrolls && !needs.host;
  // A peer would go on with rubbish after a failed check.
  control->may_capture_transfers = needs.host == holds_transfer && needs.only_for_transfers &&
                                   !needs.may_fail && !control->condition && control->limit > 1 &&
                                   needs.nodes <= most_nodes_beside_transfers && replays;
  needs.only_for_transfers &= !needs.host;
  needs.nodes = control->is_unrolled ? needs.nodes * control->limit.value_or(0) : needs.nodes + 2;
  return needs;
}

/// A fill is of a whole buffer, in whatever order is quickest.
void flatten_fill(KernelStep& launch) {
  if (launch.role != Role::Fill || launch.range.rank < 2 || launch.views.empty()) return;
  const graph::Loop flat =
      graph::make_fill({launch.views[0].buffer, ir::flattened(launch.views[0].layout)});
  launch.views = flat.views;
  launch.range = flat.range;
  launch.kernel = flat.body->kernel;
}

/// On a GPU, only a traced kernel that reduces nothing can run in parts.
void undo_splits(std::vector<Step>& steps) {
  std::vector<Step> done;
  for (Step& step : steps) {
    if (auto* control = std::get_if<Control>(&step)) undo_splits(control->body);
    auto* split = std::get_if<Split>(&step);
    if (split && (split->kernel().role != Role::Loop || !split->kernel().results.empty())) {
      std::ranges::move(split->body, std::back_inserter(done));
    } else {
      done.push_back(std::move(step));
    }
  }
  steps = std::move(done);
}

class Batcher {
 public:
  explicit Batcher(const Schedule& schedule)
      : is_programmatic_(schedule.config.pipeline && schedule.config.has_programmatic_edges),
        has_transfers_(schedule.has_transfers),
        replays_(schedule.config.replays) {}

  /// Of a body that the host runs.
  void divide(std::span<Step> steps) {
    std::size_t first = 0;
    Needs so_far;
    const auto close = [&](std::size_t end) {
      // Between transfers, the host would first have to wait for the GPU.
      if (!so_far.is_trivial || has_transfers_)
        assign(steps.subspan(first, end - first), batches_++, is_programmatic_);
      first = end;
      so_far = {};
    };
    for (std::size_t k = 0; k < steps.size(); ++k) {
      const Needs needs = survey(steps[k], replays_);
      if (needs.host || (so_far.may_fail && needs.has_users_work)) close(k);
      if (!needs.host) {
        so_far.add(needs);
        continue;
      }
      first = k + 1;
      if (auto* body = body_of(steps[k])) divide(*body);
    }
    close(steps.size());
  }

 private:
  /// No document promises programmatic edges inside a conditional node.
  static void assign(std::span<Step> steps, int batch, bool is_programmatic) {
    for (Step& step : steps) {
      if (auto* control = std::get_if<Control>(&step)) {
        control->batch = batch;
        assign(control->body, batch, is_programmatic && control->is_unrolled);
        continue;
      }
      auto& launch = *step_as<Launch>(step);
      launch.batch = batch;
      launch.starts_early =
          is_programmatic && launch.is_device_kernel() &&
          (launch.role != Role::Native || launch.as<CallbackStep>()->foreign.programmatic);
      if (auto* traced = std::get_if<KernelStep>(&step)) flatten_fill(*traced);
    }
  }

  bool is_programmatic_;
  bool has_transfers_;
  bool replays_;
  int batches_ = 0;
};

}  // namespace

void batch_for_gpu(Arranged& schedule) {
  undo_splits(schedule.steps);
  Batcher(schedule).divide(schedule.steps);
}

}  // namespace sennit::backend::cuda
