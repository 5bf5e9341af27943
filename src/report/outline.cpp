#include "report/outline.hpp"

#include <algorithm>
#include <ranges>

#include "passes/dependences.hpp"

namespace sennit::report {
namespace {

using namespace passes;

constexpr int hidden = -1;

/// A Launch or a Control of one body.
struct Member {
  const Step* step;
  const Step* group;  // the Pipeline, Dependents or Split that holds it, if any
  int node = hidden;
};

void flatten(const std::vector<Step>& steps, const Step* group, std::vector<Member>& members) {
  for (const Step& step : steps) {
    if (!body_of(step) || std::holds_alternative<Control>(step)) {
      members.push_back({&step, group});
    } else {
      flatten(*body_of(step), std::holds_alternative<Branches>(step) ? nullptr : &step, members);
    }
  }
}

std::optional<NodeKind> kind_of(const Step& step) {
  if (const auto* control = std::get_if<Control>(&step)) {
    if (!control->condition) return NodeKind::Repeat;
    return control->passes ? NodeKind::While : NodeKind::If;
  }
  const auto& launch = *step_as<Launch>(step);
  const auto all_are = [&](std::string_view call) {
    return std::ranges::all_of(launch.loops, [&](const Source& loop) { return loop.call == call; });
  };
  switch (launch.role) {
    case Role::Loop:
      return all_are(graph::copy_call)   ? NodeKind::Copy
             : all_are(graph::fill_call) ? NodeKind::Fill
                                         : NodeKind::Kernel;
    case Role::Fill: return launch.range.rank > 0 ? std::optional(NodeKind::Fill) : std::nullopt;
    case Role::Rotate: return NodeKind::Rotate;
    case Role::Host: return NodeKind::Host;
    case Role::Native: return NodeKind::Native;
    case Role::Transfer:
      return std::get<TransferStep>(step).phase == Phase::Wait ? std::nullopt
                                                               : std::optional(NodeKind::Transfer);
    default: return std::nullopt;
  }
}

std::vector<std::string> labels_of(const Step& step, const Schedule& schedule) {
  const auto* launch = step_as<Launch>(step);
  const auto label_of = [](const Source& source) -> std::string {
    return source.label.empty() ? source.call : source.label;
  };
  if (!launch) return {label_of(std::get<Control>(step).source)};
  if (launch->role == Role::Fill)
    return {"zero-fill " + schedule.buffers[launch->views[0].buffer].label};
  if (const auto* own = launch->as<TransferStep>())
    return {own->loops[0].call, own->transfer->what, own->transfer->how};
  std::vector<std::string> labels(launch->loops.size());
  std::ranges::transform(launch->loops, labels.begin(), label_of);
  return labels;
}

/// For each member, the shown members that it depends on, after transitive reduction.
std::vector<std::vector<int>> direct_predecessors(const std::vector<Member>& members) {
  Dependences dependences;
  std::vector<std::vector<int>> direct;
  std::vector<std::vector<std::uint64_t>> ancestors;  // a bit for each earlier member
  for (int self = 0; self < std::ssize(members); ++self) {
    std::vector<int> candidates;
    for (const int earlier : dependences.add(*members[self].step)) {
      if (members[earlier].node != hidden) candidates.push_back(earlier);
      if (members[earlier].node == hidden)
        candidates.insert(candidates.end(), direct[earlier].begin(), direct[earlier].end());
    }
    const Step* group = members[self].group;
    if (self > 0 && group == members[self - 1].group && group &&
        std::holds_alternative<Dependents>(*group))
      candidates.push_back(self - 1);
    std::ranges::sort(candidates);
    std::vector<int>& kept = direct.emplace_back();
    std::vector<std::uint64_t>& reached = ancestors.emplace_back(self / 64 + 1);
    for (const int earlier : std::views::reverse(candidates)) {
      const std::uint64_t bit = std::uint64_t{1} << (earlier % 64);
      if ((reached[earlier / 64] & bit) != 0) continue;
      kept.insert(kept.begin(), earlier);
      reached[earlier / 64] |= bit;
      for (std::size_t word = 0; word < ancestors[earlier].size(); ++word)
        reached[word] |= ancestors[earlier][word];
    }
  }
  return direct;
}

bool is_programmatic(const Member& from, const Member& to) {
  const auto* first = step_as<Launch>(*from.step);
  const auto* second = step_as<Launch>(*to.step);
  if (batch_of(*to.step) == no_batch) return to.group && to.group == from.group;
  return first && second && second->starts_early && first->is_device_kernel() &&
         first->batch == second->batch;
}

/// Whether one pass of the body may overlap the next.
bool joins_passes(const Step& step) {
  const auto& control = std::get<Control>(step);
  if (control.is_unrolled) return control.limit > 1;
  const auto* pipeline =
      control.body.size() == 1 ? std::get_if<Pipeline>(control.body.data()) : nullptr;
  return pipeline && pipeline->passes > 1;
}

void add_body(const std::vector<Step>& steps, int parent, const Schedule& schedule,
              Outline& outline) {
  std::vector<Member> members;
  flatten(steps, nullptr, members);
  for (Member& member : members) {
    const auto kind = kind_of(*member.step);
    if (!kind) continue;
    member.node = static_cast<int>(outline.nodes.size());
    outline.nodes.push_back({*kind, labels_of(*member.step, schedule), parent});
    outline.steps.push_back(member.step);
    if (const auto* body = body_of(*member.step)) add_body(*body, member.node, schedule, outline);
  }
  const auto count = static_cast<int>(members.size());
  const bool wraps = parent >= 0 && joins_passes(*outline.steps[parent]);
  for (int k = 0; wraps && k < count; ++k) members.push_back(members[k]);  // the next pass
  const std::vector<std::vector<int>> direct = direct_predecessors(members);
  for (int to = 0; to < std::ssize(members); ++to) {
    for (const int from : direct[to]) {
      if (members[to].node == hidden || from >= count) continue;
      const bool together = is_programmatic(members[from], members[to]);
      outline.edges.push_back({members[from].node, members[to].node,
                               together ? EdgeKind::Programmatic : EdgeKind::Full, to >= count});
    }
  }
}

}  // namespace

Outline::Outline(const Schedule& schedule) { add_body(schedule.steps, -1, schedule, *this); }

}  // namespace sennit::report
