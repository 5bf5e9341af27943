#include "tune/worker/job.hpp"

#include <algorithm>
#include <set>

#include "ir/reduction.hpp"
#include "passes/sites.hpp"

namespace sennit::tune {
namespace {

/// Enough for the deepest pipeline, unless that would leave time for few trials.
constexpr std::int64_t most_passes = 64;
constexpr std::int64_t least_passes = 2;
constexpr std::int64_t most_passes_of_while = 8;
constexpr double cycles_for_a_run = 2e8;

passes::Passes passes_to_run(const passes::Schedule& schedule) {
  for (std::int64_t count = most_passes;; count /= 2) {
    const passes::Passes passes{count, std::clamp(count / 8, least_passes, most_passes_of_while)};
    if (count == least_passes || estimate_cycles(schedule.steps, passes) <= cycles_for_a_run)
      return passes;
  }
}

/// Whether its results depend on the order in which its atomics run.
bool may_differ_between_runs(const ir::Kernel& kernel) {
  return std::ranges::any_of(kernel.body, [&](const ir::Instr& instr) {
    const auto is_atomic = [&](ir::Id id) { return kernel.body[id].kind == ir::Kind::Atomic; };
    if (std::ranges::any_of(instr.operands(), is_atomic)) return true;
    return instr.kind == ir::Kind::Atomic &&
           (ir::is_float(instr.type) || !ir::reduction_like(instr));
  });
}

/// The buffers that depend on such a loop. Their contents cannot check a candidate, so the loops
/// that use them are not tuned.
class Taint {
 public:
  explicit Taint(const graph::Program& program) : program_(program) {
    for (std::size_t before = 1; before != buffers.size();) {
      before = buffers.size();
      spread(program.nodes, false);
    }
  }

  [[nodiscard]] bool touches(const graph::Loop& loop) const {
    return (loop.end && has(loop.end->buffer)) ||
           std::ranges::any_of(loop.results, [&](int buffer) { return has(buffer); }) ||
           std::ranges::any_of(loop.views, [&](const auto& view) { return has(view.buffer); });
  }

  std::set<int> buffers;  // homes

 private:
  [[nodiscard]] bool has(int buffer) const {
    return buffers.contains(program_.buffers[buffer].home);
  }

  void spread(const std::vector<graph::Node>& nodes, bool may_not_run) {
    for (const graph::Node& node : nodes) {
      if (const auto* control = std::get_if<graph::Control>(&node)) {
        const bool varies = may_not_run || (control->condition && has(*control->condition));
        if (varies && control->passes) buffers.insert(*control->passes);
        spread(control->body, varies);
        continue;
      }
      const auto& loop = std::get<graph::Loop>(node);
      if (!loop.body ||
          (!may_not_run && !touches(loop) && !may_differ_between_runs(loop.body->kernel)))
        continue;
      buffers.insert(loop.results.begin(), loop.results.end());
      for (std::size_t v = 0; v < loop.views.size(); ++v) {
        if (loop.writes(v)) buffers.insert(program_.buffers[loop.views[v].buffer].home);
      }
    }
  }

  const graph::Program& program_;
};

/// The buffers that a callback or a transfer writes.
std::set<int> filled_by_others(const graph::Program& program) {
  std::set<int> buffers;
  graph::for_each_loop(program.nodes, [&](const graph::Loop& loop) {
    for (std::size_t v = 0; !loop.body && v < loop.views.size(); ++v) {
      if (loop.writes(v)) buffers.insert(loop.views[v].buffer);
    }
  });
  return buffers;
}

/// Of each of `buffers`, the first write, if that is its initialisation.
void remove_initialisations(std::vector<graph::Node>& nodes, std::set<int>& buffers) {
  std::vector<graph::Node> kept;
  for (graph::Node& node : nodes) {
    bool initialises = false;
    if (auto* control = std::get_if<graph::Control>(&node))
      remove_initialisations(control->body, buffers);
    const auto* loop = std::get_if<graph::Loop>(&node);
    for (std::size_t v = 0; loop && v < loop->views.size(); ++v) {
      if (loop->writes(v) && buffers.erase(loop->views[v].buffer) > 0)
        initialises = loop->role == graph::Role::Fill ||
                      (loop->role == graph::Role::Scalar && loop->views.size() == 1);
    }
    if (!initialises) kept.push_back(std::move(node));
  }
  nodes = std::move(kept);
}

/// Loops would otherwise meet zeros where they expect indices or counts.
void keep_last_launchs_values(graph::Program& program, const passes::Schedule& schedule) {
  std::set<int> buffers = filled_by_others(program);
  std::erase_if(buffers, [&](int buffer) {
    const passes::BufferInfo& info = schedule.buffers[buffer];
    return info.rolls ||
           std::ranges::count(schedule.buffers, info.memory, &passes::BufferInfo::memory) > 1;
  });
  for (const int buffer : buffers) program.buffers[buffer].fresh = false;
  remove_initialisations(program.nodes, buffers);
}

}  // namespace

Job make_job(const graph::Program& program, const passes::Schedule& schedule) {
  Job job{program, schedule.config, std::vector<BufferUse>(program.buffers.size())};
  keep_last_launchs_values(job.program, schedule);
  const passes::Passes passes = passes_to_run(schedule);
  const Taint taint(program);
  const auto note_write = [&](int buffer) {
    const int home = program.buffers[buffer].home;
    job.buffers[home] = {.written = true,
                         .compared = program.buffers[home].kept && !taint.buffers.contains(home)};
  };
  passes::Sites sites;
  graph::for_each_node(
      job.program.nodes,
      [&](graph::Loop& loop) {
        const int site = sites.of(loop);
        for (graph::Foreign::Use& use : loop.foreign.uses) use.overwrites = false;
        if (!loop.body) return;
        if (loop.role == graph::Role::Loop && taint.touches(loop)) job.frozen_sites.push_back(site);
        std::ranges::for_each(loop.results, note_write);
        for (std::size_t v = 0; v < loop.views.size(); ++v) {
          if (loop.writes(v)) note_write(loop.views[v].buffer);
        }
      },
      [&](graph::Control& control) {
        control.limit = passes.of(control);
        if (control.passes) note_write(*control.passes);
      });
  return job;
}

}  // namespace sennit::tune
