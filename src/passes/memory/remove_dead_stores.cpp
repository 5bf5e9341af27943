// Walks backwards, knowing which bytes something later may read.
#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "ir/transform/dead_code.hpp"
#include "passes/memory/byte_set.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

using Live = std::unordered_map<int, ByteSet>;

void step_back_over(const std::vector<Footprint>& footprints, Live& live) {
  for (const Footprint& footprint : footprints) {
    if (footprint.write && footprint.dense) live[footprint.buffer].remove(footprint.hull);
  }
  for (const Footprint& footprint : footprints) {
    if (!footprint.write) live[footprint.buffer].add(footprint.hull);
  }
}

void add_all(Live& live, const Live& more) {
  for (const auto& [buffer, bytes] : more) live[buffer].add(bytes);
}

/// What a pass of `control`, test included, may read before writing it.
Live reads_on_entry(const Control& control) {
  Live live;
  for (const Step& step : std::views::reverse(control.body)) {
    if (const auto* inner = std::get_if<Control>(&step)) {
      add_all(live, reads_on_entry(*inner));
    } else {
      step_back_over(footprints_of(step), live);
    }
  }
  if (control.condition) live[*control.condition].add(ir::Interval{0, 1});
  return live;
}

Id outermost(const ir::Nesting& nesting, Id id) {
  while (nesting.parent[id] != ir::none) id = nesting.parent[id];
  return id;
}

bool is_dead(const Access& store, const KernelStep& launch, const std::vector<Access>& accesses,
             const ir::Nesting& nesting, Live& live) {
  const Id start = outermost(nesting, store.instr);  // a loop may bring earlier loads round again
  for (const Access& other : accesses) {
    if (other.instr <= start || !ir::meet_within_iteration(store, other)) continue;
    if (!other.write || other.atomic) return false;
    const bool always = nesting.parent[other.instr] == ir::none;
    if (always && ir::same_element(store, other)) return true;
  }
  return launch.range.size() == 0 || !live[store.buffer].overlaps(store.hull);
}

void drop_reductions(KernelStep& launch, const std::vector<bool>& unseen) {
  std::vector<ir::Bits> renamed;
  std::size_t kept = 0;
  for (std::size_t r = 0; r < unseen.size(); ++r) {
    renamed.push_back(kept);
    if (unseen[r]) continue;
    launch.results[kept] = launch.results[r];
    launch.kernel.reductions[kept++] = launch.kernel.reductions[r];
  }
  launch.results.resize(kept);
  launch.kernel.reductions.resize(kept);
  for (Instr& instr : launch.kernel.body) {
    if (instr.kind == Kind::Accumulator) instr.imm = renamed[instr.imm];
  }
}

void prune_stores(KernelStep& launch, Live& live) {
  ir::Kernel& kernel = launch.kernel;
  if (launch.range.size() == 0) kernel.body.clear();
  std::vector<bool> unseen(launch.results.size());
  for (Id before = ir::none; kernel.size() != before;) {  // a dead store may hide another
    before = kernel.size();
    const std::vector<Access> accesses = launch.analyse().accesses;
    const ir::Nesting nesting(kernel.body);
    std::vector<bool> dropped(kernel.body.size());
    for (const Access& access : accesses) {  // a later iteration may read what this one stores
      if (launch.ordering && (!access.write || access.atomic)) live[access.buffer].add(access.hull);
    }
    for (const Access& access : accesses) {
      dropped[access.instr] =
          access.write && !access.atomic && is_dead(access, launch, accesses, nesting, live);
    }
    for (std::size_t r = 0; r < unseen.size(); ++r) {
      const bool stands_alone =
          kernel.scan == ir::Scan::None && kernel.reductions[r].combine != ir::Combine::Custom;
      unseen[r] = stands_alone && !live[launch.results[r]].overlaps({0, 1});
    }
    for (Id id = 0; id < kernel.size(); ++id) {
      if (kernel.body[id].kind == Kind::Accumulator)
        dropped[id] = unseen[kernel.body[id].imm % unseen.size()];
    }
    ir::remove_dead_code(kernel, dropped);
  }
  for (const Instr& instr : kernel.body) {
    if (instr.kind == Kind::Accumulator)
      unseen[instr.imm % unseen.size()] = false;  // something else reads it
  }
  if (kernel.scan == ir::Scan::None) drop_reductions(launch, unseen);
  launch.drop_unused_arguments();
}

void prune(std::vector<Step>& steps, Live& live, Schedule& schedule);

/// Whether, if it fails, nothing runs after it, and the program then looks at its own memory.
bool may_be_last(const Step& step, const Schedule& schedule) {
  if (!schedule.config.stands_for_calls) return false;
  bool has_checks = false;
  for_each_launch<KernelStep>(
      std::span(&step, 1), [&](const KernelStep& launch) { has_checks |= !launch.checks.empty(); });
  return has_checks && uses_exposed_memory(step, schedule);
}

/// A failure's message lists what its step writes, so no later step makes those stores dead.
void keep_own_stores(const Step& step, Live& live, const Schedule& schedule) {
  if (!may_be_last(step, schedule)) return;
  for (const Footprint& footprint : footprints_of(step)) {
    if (footprint.write && schedule.buffers[footprint.buffer].exposed)
      live[footprint.buffer].add(footprint.hull);
  }
}

/// After a failure, the program sees what the earlier steps stored.
void keep_for_failure(const Step& step, Live& live, const Schedule& schedule) {
  if (!may_be_last(step, schedule)) return;
  const std::vector<Footprint> footprints = footprints_of(step);
  for (int buffer = 0; buffer < std::ssize(schedule.buffers); ++buffer) {
    const auto is_spoiled = [&](const Footprint& of) { return of.write && of.buffer == buffer; };
    if (schedule.buffers[buffer].exposed && std::ranges::none_of(footprints, is_spoiled))
      live[buffer].add(ir::Interval{0, schedule.buffers[buffer].bytes});
  }
}

void prune_control(Control& control, Live& live, Schedule& schedule) {
  const Live entry = reads_on_entry(control);
  Live if_skipped;
  if (!control.runs_for_certain()) {
    for (const int buffer : buffers_used(control.body)) if_skipped[buffer] = live[buffer];
  }
  if (control.limit != 1) {
    add_all(live, entry);
    for (const Step& step : control.body) keep_for_failure(step, live, schedule);
  }
  prune(control.body, live, schedule);
  add_all(live, if_skipped);
  if (control.condition) live[*control.condition].add(ir::Interval{0, 1});
}

bool does_nothing(const Step& step) {
  if (const auto* launch = std::get_if<KernelStep>(&step)) {
    return launch->is_open() && launch->kernel.body.empty() && launch->results.empty() &&
           !launch->may_overrun();
  }
  const auto* control = std::get_if<Control>(&step);
  return control && control->body.empty() && !control->passes;
}

void prune(std::vector<Step>& steps, Live& live, Schedule& schedule) {
  for (Step& step : std::views::reverse(steps)) {
    if (auto* launch = step_as<Launch>(step)) {
      keep_own_stores(step, live, schedule);
      if (launch->is_open()) prune_stores(std::get<KernelStep>(step), live);
      step_back_over(footprints_of(step), live);
      keep_for_failure(step, live, schedule);
      if (launch->role == Role::Loop && does_nothing(step)) {
        auto& removed = schedule.loops_removed;
        removed.insert(removed.end(), launch->loops.begin(), launch->loops.end());
      }
    } else {
      prune_control(std::get<Control>(step), live, schedule);
    }
  }
  std::erase_if(steps, does_nothing);
}

/// Liveness keeps a counter that only its own next value reads. So this starts from what is needed.
void remove_unused_scalars(Schedule& schedule) {
  std::vector<bool> is_needed(schedule.buffers.size());
  std::vector<std::vector<int>> made_from(schedule.buffers.size());
  const auto target_of = [&](const Step& step) -> std::optional<int> {
    const auto* launch = std::get_if<KernelStep>(&step);
    if (!launch || launch->role != Role::Scalar || launch->may_fail()) return std::nullopt;
    std::vector<Footprint> writes = footprints_of(step);
    std::erase_if(writes, [](const Footprint& footprint) { return !footprint.write; });
    return writes.size() == 1 ? std::optional(writes[0].buffer) : std::nullopt;
  };
  std::vector<int> pending;
  for_each_body(schedule.steps, [&](const std::vector<Step>& body) {
    for (const Step& step : body) {
      if (const auto* control = std::get_if<Control>(&step)) {
        if (control->condition) pending.push_back(*control->condition);
        continue;
      }
      const std::optional<int> target = target_of(step);
      std::ranges::copy(buffers_used({&step, 1}),
                        std::back_inserter(target ? made_from[*target] : pending));
    }
  });
  for (int buffer = 0; buffer < std::ssize(schedule.buffers); ++buffer) {
    if (schedule.buffers[buffer].kept) pending.push_back(buffer);
  }
  while (!pending.empty()) {
    const int buffer = pending.back();
    pending.pop_back();
    is_needed[buffer] = true;
    std::ranges::copy(std::exchange(made_from[buffer], {}), std::back_inserter(pending));
  }
  for_each_body(schedule.steps, [&](std::vector<Step>& body) {
    std::erase_if(body, [&](const Step& step) {
      const std::optional<int> target = target_of(step);
      return target && !is_needed[*target];
    });
  });
}

}  // namespace

void remove_dead_stores(Resolved& schedule) {
  if (std::ranges::any_of(schedule.steps, [](const Step& step) { return body_of(step); }))
    remove_unused_scalars(schedule);
  Live live;
  for (int buffer = 0; buffer < std::ssize(schedule.buffers); ++buffer) {
    const BufferInfo& info = schedule.buffers[buffer];
    if (info.kept) live[buffer].add(ir::Interval{0, info.bytes});
  }
  prune(schedule.steps, live, schedule);
}

}  // namespace sennit::passes
