#include "backend/cuda/run/blueprint.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>

#include "backend/cuda/run/merge_kernels.hpp"
#include "passes/dependences.hpp"
#include "support/rounding.hpp"

namespace sennit::backend::cuda {
namespace {

/// Each pass of a conditional node costs a few kernels' time, so it should hold about so many.
constexpr std::int64_t nodes_in_pass = 32;

/// The nodes of one graph or conditional body.
struct Body {
  passes::Dependences dependences;
  std::vector<std::vector<int>> ends;  // by step: the nodes that follow all of it
  std::vector<Node> nodes;
};

bool may_skip_its_wait(const Node& node) {
  return node.kind == Node::Kind::UsersKernel && node.starts_early;
}

std::int64_t period_of(const Rotation& rotation) {
  std::int64_t period = 1;
  for (int first = 0; first < std::ssize(rotation); ++first) {
    std::int64_t length = 1;
    for (int buffer = rotation[first]; buffer != first; buffer = rotation[buffer]) ++length;
    period = std::lcm(period, length);
  }
  return period;
}

class Drafter {
 public:
  Drafter(const Schedule& schedule, Blueprint& out)
      : schedule_(schedule), out_(out), rotation_(unrotated()) {}

  void draft(std::span<const Step> steps) {
    bool rotates = false;
    passes::for_each_launch(steps, [&](const Launch& launch) {
      if (launch.may_fail() && !out_.scratch.status)
        out_.scratch.status = out_.scratch.reserve(sizeof(Status));
      out_.has_users_work |= graph::is_foreign(launch.role) && !is_sort(launch);
      rotates |= launch.renames();
    });
    Body graph;
    for (; step_ < steps.size(); ++step_) {
      if (rotates) out_.rotations.push_back(rotation_);
      add(steps[step_], graph);
      out_.failure_steps.resize(out_.scratch.failures.size(), step_);
    }
    if (rotates) out_.rotations.push_back(rotation_);
    out_.period = static_cast<int>(
        std::min<std::int64_t>(period_of(rotation_), std::numeric_limits<int>::max()));
    out_.nodes = std::move(graph.nodes);
    std::map<int, int> kernel_of_draft;
    finish(out_.nodes, kernel_of_draft);
  }

 private:
  /// Only the drafts that are still launched after merging become kernels.
  void finish(std::vector<Node>& nodes, std::map<int, int>& kernel_of_draft) {
    merge_kernels(nodes, drafts_);
    for (Node& node : nodes) {
      finish(node.body, kernel_of_draft);
      if (node.kind != Node::Kind::Ours) continue;
      const auto [entry, is_new] = kernel_of_draft.try_emplace(node.index, out_.kernels.size());
      if (is_new) out_.kernels.emplace_back(drafts_[node.index].text, drafts_[node.index].label);
      node.index = entry->second;
    }
  }

  [[nodiscard]] Rotation unrotated() const {
    Rotation rotation(schedule_.buffers.size());
    std::iota(rotation.begin(), rotation.end(), 0);
    return rotation;
  }

  [[nodiscard]] int memory_of(int buffer) const {
    return rotation_[schedule_.buffers[buffer].memory];
  }

  static void rotate(const Launch& launch, Rotation& rotation) {
    for (std::size_t v = 1; launch.renames() && v < launch.views.size(); ++v)
      std::swap(rotation[launch.views[v - 1].buffer], rotation[launch.views[v].buffer]);
  }

  /// Of one pass.
  [[nodiscard]] Rotation rotation_of(const Control& control) const {
    Rotation rotation = unrotated();
    for (const Step& step : control.body) {
      if (const auto* launch = passes::step_as<Launch>(step)) {
        rotate(*launch, rotation);
        continue;
      }
      const auto& inner = std::get<Control>(step);
      const Rotation once = rotation_of(inner);
      for (std::int64_t pass = inner.limit.value_or(0) % period_of(once); pass > 0; --pass) {
        const Rotation before = rotation;
        for (std::size_t k = 0; k < once.size(); ++k) rotation[k] = before[once[k]];
      }
    }
    return rotation;
  }

  /// A failure must find all before it ended, and nothing after it begun. A kernel's scratch
  /// serves all its passes.
  const std::vector<ir::Footprint>& footprints_of(const Step& step) {
    const auto [entry, is_new] = footprints_.try_emplace(&step);
    if (!is_new) return entry->second;
    entry->second = passes::footprints_of(step);
    bool may_fail = false;
    bool has_scratch =
        std::holds_alternative<Control>(step) || is_sort(*passes::step_as<Launch>(step));
    passes::for_each_launch<KernelStep>(std::span(&step, 1), [&](const KernelStep& launch) {
      may_fail |= launch.may_fail();
      has_scratch |= launch.end || !launch.kernel.reductions.empty();
      if (!launch.kernel.texts.empty())
        entry->second.push_back(passes::value_footprint(the_log, ir::Type::Bool, true));
    });
    if (out_.scratch.status)
      entry->second.push_back(passes::value_footprint(the_status, ir::Type::Bool, may_fail));
    if (has_scratch)
      entry->second.push_back(passes::value_footprint(--last_scratch_, ir::Type::Bool, true));
    return entry->second;
  }

  /// The nodes that `step` follows. Its own ends must be added next.
  std::vector<int> place(const Step& step, Body& body) {
    std::vector<ir::Footprint> footprints = footprints_of(step);
    for (ir::Footprint& footprint : footprints) {
      if (footprint.buffer >= 0) footprint.buffer = memory_of(footprint.buffer);
    }
    std::vector<int> after;
    for (const int earlier : body.dependences.add(footprints))
      after.insert(after.end(), body.ends[earlier].begin(), body.ends[earlier].end());
    std::ranges::sort(after);
    after.erase(std::ranges::unique(after).begin(), after.end());
    return after;
  }

  /// Returns the list of it alone. The end of a kernel that has not waited says nothing of those
  /// before it, so the node follows those too.
  std::vector<int> append(Node node, Body& body) const {
    for (std::size_t k = 0; k < node.after.size() && !may_skip_its_wait(node); ++k) {
      const Node& earlier = body.nodes[node.after[k]];
      if (!may_skip_its_wait(earlier)) continue;
      for (const int other : earlier.after) {
        if (std::ranges::count(node.after, other) == 0) node.after.push_back(other);
      }
    }
    for (Word& word : node.parameters.words) {
      if (word.kind == Word::Kind::Buffer) word.index = memory_of(word.index);
    }
    node.step = step_;
    body.nodes.push_back(std::move(node));
    return {static_cast<int>(body.nodes.size()) - 1};
  }

  int add_kernel(KernelText text, std::string label) {
    drafts_.push_back({std::move(text), std::move(label)});
    return static_cast<int>(drafts_.size()) - 1;
  }

  [[nodiscard]] Node node_for(int kernel, const Source& source, std::vector<int> after,
                              bool starts_early) const {
    return {.index = kernel,
            .parameters = drafts_[kernel].text.parameters,
            .source = &source,
            .after = std::move(after),
            .starts_early = starts_early};
  }

  const std::vector<int>& kernels_of(const Launch& launch) {
    const auto [entry, is_new] = kernels_.try_emplace(&launch);
    const auto* traced = launch.as<KernelStep>();
    const bool does_nothing =
        traced && traced->range.size() == 0 && traced->results.empty() && !traced->end;
    if (!is_new || does_nothing) return entry->second;
    for (KernelText& text :
         traced ? emit_launch(*traced, schedule_, out_.scratch) : emit_sort(launch, out_.scratch))
      entry->second.push_back(add_kernel(std::move(text), launch.name()));
    return entry->second;
  }

  void add(const Step& step, Body& body) {
    if (const auto* control = std::get_if<Control>(&step)) return add_control(step, *control, body);
    const auto& launch = *passes::step_as<Launch>(step);
    if (launch.renames()) return rotate(launch, rotation_);
    std::vector<int> last = place(step, body);
    if (const auto* callback = launch.as<CallbackStep>(); callback && !is_sort(launch)) {
      Node node{
          .kind = launch.is_device_kernel() ? Node::Kind::UsersKernel : Node::Kind::UsersCalls,
          .index = callback->foreign.callback,
          .source = launch.loops.data(),
          .after = last,
          .starts_early = launch.starts_early};
      for (const auto& [buffer, layout] : launch.views)
        node.parameters.add({{Word::Kind::Buffer, buffer, layout.offset}});
      last = append(std::move(node), body);
    } else if (launch.as<KernelStep>() || is_sort(launch)) {
      for (const int kernel : kernels_of(launch)) {
        last = append(node_for(kernel, launch.loops.front(), last, launch.starts_early), body);
        for (const ir::ViewBinding& view : launch.views)
          body.nodes.back().memories.push_back(memory_of(view.buffer));
      }
    }
    body.ends.push_back(std::move(last));
  }

  void add_passes(const Control& control, std::int64_t passes, Body& body) {
    for (; passes > 0; --passes) {
      for (const Step& step : control.body) add(step, body);
    }
  }

  /// A long `repeat` makes several passes in each of the node's: enough that its buffers have
  /// rotated back. Those left over follow the node.
  void add_control(const Step& step, const Control& control, Body& body) {
    const std::int64_t limit = control.limit.value_or(std::numeric_limits<std::int64_t>::max());
    if (control.is_unrolled) return add_passes(control, limit, body);
    std::int64_t at_a_time = 1;
    if (!control.condition) {
      std::int64_t launches = 0;
      passes::for_each_launch(control.body, [&](const Launch& /*launch*/) { ++launches; });
      const bool is_flat = std::ranges::none_of(
          control.body, [](const Step& inner) { return body_of(inner) != nullptr; });
      at_a_time =
          round_up(is_flat ? ceil_div(nodes_in_pass, std::max<std::int64_t>(launches, 1)) : 1,
                   period_of(rotation_of(control)));
    }
    if (limit >= at_a_time || control.passes)
      add_conditional(step, limit / at_a_time, at_a_time, body);
    add_passes(control, limit % at_a_time, body);
  }

  /// A kernel sets the condition before every entry, since a default holds only once a launch.
  void add_conditional(const Step& step, std::int64_t limit, std::int64_t at_a_time, Body& body) {
    const auto& control = std::get<Control>(step);
    const int condition = out_.conditions++;
    const std::int64_t counter = out_.scratch.reserve(sizeof(std::int64_t));
    const auto test = [&](bool is_first, std::vector<int> after) {
      const int kernel = add_kernel(
          emit_test(control, limit, condition, counter, is_first, schedule_, out_.scratch),
          control.source.name());
      return node_for(kernel, control.source, std::move(after), false);
    };
    const bool loops = limit > 1 || control.passes;
    Node node{.kind = loops ? Node::Kind::While : Node::Kind::If,
              .index = condition,
              .source = &control.source,
              .after = append(test(true, place(step, body)), body)};
    Body inside;
    add_passes(control, at_a_time, inside);
    if (loops || inside.nodes.empty()) append(test(false, sinks_of(inside.nodes)), inside);
    node.body = std::move(inside.nodes);
    body.ends.push_back(append(std::move(node), body));
  }

  static std::vector<int> sinks_of(const std::vector<Node>& nodes) {
    std::vector<int> sinks(nodes.size());
    std::iota(sinks.begin(), sinks.end(), 0);
    for (const Node& node : nodes) {
      for (const int earlier : node.after) sinks[earlier] = -1;
    }
    std::erase(sinks, -1);
    return sinks;
  }

  // Buffers that stand for parts of scratch.
  static constexpr int the_status = -1;
  static constexpr int the_log = -2;
  int last_scratch_ = the_log;

  const Schedule& schedule_;
  Blueprint& out_;
  Rotation rotation_;
  std::vector<Draft> drafts_;
  std::size_t step_ = 0;
  std::map<const Step*, std::vector<ir::Footprint>> footprints_;
  std::map<const Launch*, std::vector<int>> kernels_;
};

}  // namespace

Blueprint::Blueprint(std::span<const Step> steps, const Schedule& schedule) {
  Drafter(schedule, *this).draft(steps);
}

}  // namespace sennit::backend::cuda
