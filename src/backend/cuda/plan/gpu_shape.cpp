#include "backend/cuda/plan/gpu_shape.hpp"

#include <algorithm>
#include <bit>

#include "backend/cuda/plan/gpu_accesses.hpp"
#include "ir/reduction.hpp"
#include "support/text.hpp"

namespace sennit::backend::cuda {
namespace {

using namespace passes;
using Form = GpuShape::Form;

constexpr int usual_block = 256;
constexpr int largest_block = 1024;

constexpr int most_items_unasked = 4;
constexpr int most_instrs_unrolled = 1024;
constexpr int most_loads_unrolled = 24;
/// Of resident blocks. A block for each share is fastest; beyond this, it is a grid-stride loop.
constexpr int most_waves = 1024;

/// Empty if two passes may meet in a variable, or one may end the loop.
std::optional<TeamLoop> as_team_loop(Id loop, const ir::Kernel& kernel,
                                     const ir::Nesting& nesting) {
  TeamLoop found{loop};
  std::vector<Id> shared;
  for (Id id = loop + 1; id < nesting.end[loop]; ++id) {
    const Instr& instr = kernel.body[id];
    if (ir::is_exit(instr.kind) && nesting.target[id] <= loop) return {};
    if ((instr.kind != Kind::Read && instr.kind != Kind::Assign) || instr.args[0] > loop) continue;
    const Instr& variable = kernel.body[instr.args[0]];
    const Instr& index = kernel.body[instr.operands().back()];
    const bool by_lane = variable.is_array() && variable.imm == ir::inner_lanes &&
                         index.kind == Kind::Lane && index.args[0] == loop;
    if (!by_lane && instr.kind == Kind::Assign) return {};
    std::vector<Id>& list = by_lane ? found.partials : shared;
    if (std::ranges::count(list, instr.args[0]) == 0) list.push_back(instr.args[0]);
  }
  if (std::ranges::find_first_of(shared, found.partials) != shared.end()) return {};
  return found;
}

Form form_of(const KernelStep& launch) {
  const ir::Kernel& kernel = launch.kernel;
  if (launch.range.rank == 0 || !kernel.texts.empty()) return Form::InOrder;
  if (const Ordering& ordering = launch.ordering) {
    if (!kernel.reductions.empty()) return Form::InOrder;
    if (ordering.free != 0) return Form::Strands;
    return ordering.stepped_dimensions() < launch.range.rank ? Form::InSteps : Form::InOrder;
  }
  if (kernel.scan == ir::Scan::None) return kernel.reductions.empty() ? Form::Each : Form::Reduce;
  if (!launch.scan_plan) return Form::InOrder;
  return kernel.scan == ir::Scan::Exact ? Form::ExactScan : Form::BlockedScan;
}

/// A nested reduction's order fixes its team, and a reduction's lanes must fit in a warp.
int team_for(const KernelStep& launch, Form form) {
  const std::vector<TeamLoop> loops = team_loops(launch.kernel);
  if (loops.empty() || (form != Form::Each && form != Form::Reduce)) return 1;
  const bool reduces = form == Form::Reduce || std::ranges::any_of(loops, [](const TeamLoop& loop) {
                         return !loop.partials.empty();
                       });
  return reduces ? ir::inner_lanes : warp_threads;
}

/// More than one only if that leaves no neighbouring threads with gaps between their elements.
int usual_items(const KernelStep& launch, Form form, const Schedule& schedule) {
  const ir::Kernel& kernel = launch.kernel;
  std::int64_t widest = 0;
  std::size_t contiguous = 0;
  bool has_gaps = false;
  for (const ir::Access& access : launch.analyse(kernel).accesses) {
    // Such as a periodic neighbour, which is likely to be contiguous but cannot be packed.
    has_gaps |= !access.exact && ir::size_of(kernel.body[access.instr].type) >= 4;
    if (!is_contiguous(access, kernel.rank)) continue;
    widest = std::max(widest, access.first.hi - access.first.lo);
    ++contiguous;
  }
  const bool loops = kernel.has(Kind::For) || kernel.has(Kind::Loop);
  if (loops || kernel.length() * most_items_unasked > most_instrs_unrolled) return 1;
  if (form >= Form::ExactScan) return most_items_unasked;  // which share one thread's shuffles
  if (contiguous == 0 || has_gaps) return 1;
  const int items = std::min(static_cast<int>(widest_access_bytes / widest), most_items_unasked);
  return packed_accesses(launch, kernel, items, schedule).size() == contiguous ? items : 1;
}

/// Enough for a thread to keep several loads in flight, if that leaves the GPU with threads enough.
int usual_unroll(const KernelStep& launch, const GpuShape& shape, const Config& config) {
  const ir::Kernel& kernel = launch.kernel;
  const std::int64_t waves = launch.range.size() / config.resident_threads;
  // A short reduction has registers to spare, and waits for each round of loads in turn.
  const std::int64_t scale = shape.form == Form::Reduce && waves == 0 ? 2 : 1;
  const std::int64_t most_unasked = 4 * scale;
  if (waves == 0 && !config.replays) return 1;  // it would not repay the longer compile
  const std::int64_t loads = std::ranges::count(kernel.body, Kind::Load, &Instr::kind);
  std::int64_t most =
      std::min<std::int64_t>(scale * most_loads_unrolled / std::max<std::int64_t>(loads, 1),
                             scale * most_instrs_unrolled / 2 / std::max(kernel.length(), 1)) /
      shape.items;
  // A thread of a reduction has its groups anyway, and wide loads keep enough in flight.
  if (shape.form == Form::Each)
    most = shape.items > 1
               ? 1
               : std::min({most, waves, launch.range.extent(std::max(kernel.rank - 2, 0))});
  return static_cast<int>(
      std::bit_floor<std::uint64_t>(std::clamp<std::int64_t>(most, 1, most_unasked)));
}

GpuShape with_order(GpuShape shape, const KernelStep& launch, const CostModel& model) {
  if (shape.form == Form::InOrder) return shape;
  shape.block = usual_block;
  std::int64_t strands = 1;
  for (int d = 0; d < launch.range.rank; ++d)
    strands *= (launch.ordering.free >> d & 1) != 0 ? launch.range.extent(d) : 1;
  shape.blocks = static_cast<int>(
      ceil_div(std::min<std::int64_t>(strands, model.resident_threads), usual_block));
  return shape;
}

/// The threads needed if each took its least share. Capped, since a Scalar may end a huge range.
std::int64_t threads_for(const GpuShape& shape, const ir::Box& range) {
  constexpr std::int64_t plenty = std::int64_t{1} << 40;
  const bool by_runs = shape.form == Form::Reduce || shape.form == Form::BlockedScan;
  const std::int64_t shares = ir::count_runs(range, by_runs ? ir::reduction_block : shape.items) /
                              (by_runs ? 1 : shape.unroll);
  return std::clamp<std::int64_t>(shares, 1, plenty) * shape.team *
         (shape.form == Form::Reduce ? ir::reduction_lanes / shape.items : 1);
}

/// Whether one block would run it in less time than a launch takes.
bool is_short(const KernelStep& launch, const GpuShape& shape) {
  constexpr std::int64_t most_instrs = 1 << 16;
  constexpr std::int64_t most_instrs_in_order = 1 << 11;
  constexpr std::int64_t most_iterations = 1 << 12;
  const ir::Kernel& kernel = launch.kernel;
  if (kernel.has(Kind::For) || kernel.has(Kind::Loop) || launch.range.size() > most_iterations)
    return false;
  const std::int64_t instrs = launch.range.size() * kernel.length();
  return instrs <= (shape.keeps_order() ? most_instrs_in_order : most_instrs);
}

/// Calls that run once would not repay the compiling of each new sequence.
bool can_merge(const Config& config) { return config.fuse && config.replays; }

std::int64_t knob_of(const KernelStep& launch, Knob which, std::int64_t usual,
                     const Config& config) {
  return launch.role == Role::Loop ? config.knobs.get(launch.site, which).value_or(usual) : usual;
}

GpuShape with_grid(GpuShape shape, const KernelStep& launch, const Schedule& schedule) {
  const auto knob = [&](Knob which, std::int64_t usual) {
    return static_cast<int>(knob_of(launch, which, usual, schedule.config));
  };
  shape.team = team_for(launch, shape.form);
  shape.items = shape.team == 1 ? knob(Knob::Items, usual_items(launch, shape.form, schedule))
                : shape.form == Form::Reduce ? ir::reduction_lanes * shape.team / warp_threads
                                             : 1;
  if (shape.form <= Form::Reduce &&
      delayed_stores(launch, launch.kernel, shape.items, schedule).is_all)
    shape.unroll = knob(Knob::Unroll, usual_unroll(launch, shape, schedule.config));
  const std::int64_t threads = threads_for(shape, launch.range);
  shape.block =
      knob(Knob::Block,
           std::clamp<std::int64_t>(
               std::bit_ceil(static_cast<unsigned>(std::min<std::int64_t>(threads, usual_block))),
               warp_threads, usual_block));
  const int wave = schedule.config.resident_threads / std::max(shape.block, 2 * warp_threads);
  // Each block of a reduction or a scan ends with work that one wave need do only once.
  const int most_blocks = shape.form == Form::Each ? wave * most_waves : wave;
  std::int64_t blocks = ceil_div(threads, shape.block);
  while (shape.form == Form::Reduce && blocks > most_blocks)
    blocks = ceil_div(blocks, 2);  // subtrees
  shape.blocks = static_cast<int>(std::min<std::int64_t>(blocks, most_blocks));
  // Dependents start only once every block has, so they take no room from this kernel.
  shape.trigger = static_cast<Trigger>(knob(Knob::Trigger, static_cast<int>(Trigger::Early)));
  return shape;
}

}  // namespace

std::vector<TeamLoop> team_loops(const ir::Kernel& kernel) {
  const ir::Nesting nesting(kernel.body);
  std::vector<TeamLoop> loops;
  for (Id id = 0; id < kernel.size(); ++id) {
    const Instr& instr = kernel.body[id];
    if (instr.kind != Kind::For || instr.imm != ir::inner_in_any_order) continue;
    if (auto found = as_team_loop(id, kernel, nesting)) {
      loops.push_back(*std::move(found));
      id = nesting.end[id];
    }
  }
  return loops;
}

// Long rows are few, and leave the GPU short of threads. So each must have many loads in flight.
// An inner loop within another loop is taken to be a long row's part.
int unroll_for(Id loop, const KernelStep& launch, const ir::Kernel& kernel) {
  const ir::Nesting nesting(kernel.body);
  constexpr int passes = 16, most_loads = 2, most_instrs = 64;
  const auto body = std::span(kernel.body).subspan(loop + 1, nesting.end[loop] - loop - 1);
  const auto branches = [](const Instr& instr) {
    return instr.kind == Kind::For || instr.kind == Kind::Loop || instr.kind == Kind::If;
  };
  if (std::ranges::any_of(body, branches) || std::ssize(body) > most_instrs ||
      std::ranges::count(body, Kind::Load, &Instr::kind) > most_loads)
    return 1;
  const auto is_long = [&](const auto& each) {
    return each.first == loop ? each.second >= passes * warp_threads
                              : each.first < loop && loop < nesting.end[each.first];
  };
  return std::ranges::any_of(launch.analyse(kernel).trip_counts, is_long) ? passes : 1;
}

bool merges_kernels(const Config& config) {
  return can_merge(config) && config.knobs.get(every_site, Knob::Merge) != 0;
}

GpuShape shape_for_gpu(const KernelStep& launch, const Schedule& schedule) {
  GpuShape shape{.form = form_of(launch)};
  const Config& config = schedule.config;
  shape =
      shape.keeps_order() ? with_order(shape, launch, config) : with_grid(shape, launch, schedule);
  shape.can_merge = can_merge(config) && shape.form <= Form::Reduce;
  if (!shape.can_merge) return shape;
  const bool merges = merges_kernels(config);
  if (knob_of(launch, Knob::Merge, merges && is_short(launch, shape) ? 1 : 0, config) != 0)
    shape.merged_block = std::min(shape.blocks * shape.block, largest_block);
  shape.takes_epilogue = merges && shape.form == Form::Reduce && !launch.may_fail() && !launch.end;
  return shape;
}

std::string GpuShape::describe() const {
  std::string text = form == Form::InOrder ? "in order on one GPU thread"
                                           : fmt::format("{} of {} threads",
                                                         counted(blocks, "block", "blocks"), block);
  if (team > 1) text += fmt::format(", in teams of {} along its inner loops", team);
  if (team == 1 && items > 1) text += fmt::format(", {} items at a time", items);
  if (unroll > 1) text += fmt::format(", unrolled {} times", unroll);
  return merged_block > 0 ? text + ", and short enough to share a block" : text;
}

}  // namespace sennit::backend::cuda
