// The one list of a node's fields. Signatures, renumbering, the matching of a repeat's passes and
// the tuner's messages are all made from it, so none of them can forget a field.
#pragma once

#include <tuple>

#include "graph/program.hpp"

namespace sennit::graph {

/// What a visitor is told. It derives from this, and hides the members that it cares about. Each
/// takes that field of every node being visited.
struct FieldVisitor {
  void value(auto&... /*plain*/) {}
  void source(auto&... /*source*/) {}
  void buffer(auto&... /*slot*/) {}
  void stream(auto&... /*token*/) {}
  void event(auto&... /*token*/) {}
  /// These take the loop: for `body` and `first_number`, `foreign.callback`, and `transfer`.
  void traced(auto&... /*loop*/) {}
  void callback(auto&... /*loop*/) {}
  void transfer(auto&... /*loop*/) {}
  /// A vector or an optional, whose items go to `each`.
  void list(const auto& each, auto& items, auto&... others) {
    for (std::size_t k = 0; k < count_of(items); ++k) each(item(items, k), item(others, k)...);
  }

  template <class T>
  static std::size_t count_of(const std::optional<T>& items) {
    return items ? 1 : 0;
  }
  static std::size_t count_of(const auto& items) { return items.size(); }
  static auto& item(auto& items, std::size_t k) {
    if constexpr (requires { *items; }) {
      return *items;  // NOLINT(bugprone-unchecked-optional-access): count_of has checked
    } else {
      return items[k];
    }
  }
};

template <class T, class Node>
concept Is = std::is_base_of_v<Node, T>;

void visit_fields(auto& visit, Is<Loop> auto&... loop) {
  const Loop& first = std::get<0>(std::tie(loop...));
  // These stop compiling when a struct gains a field, which must then be visited below.
  [[maybe_unused]] const auto& [role, source, body, range, views, first_number, results, end,
                                foreign, transfer, stream, event] = first;
  [[maybe_unused]] const auto& [callback, uses, set_by_a_pass, has_reach, programmatic, is_ours,
                                place] = foreign;
  visit.value(loop.role...);
  visit.source(loop.source...);
  visit.value(loop.range...);
  visit.stream(loop.stream...);
  const auto each_view = [&](auto&... view) {
    visit.buffer(view.buffer...);
    visit.value(view.layout...);
  };
  visit.list(each_view, loop.views...);
  if (is_marker(role)) return visit.event(loop.event...);
  if (is_traced(role)) {
    const auto each_end = [&](auto&... each) {
      visit.buffer(each.buffer...);
      visit.value(each.type...);
      visit.value(each.greatest...);
      visit.value(each.is_count...);
    };
    visit.list(each_end, loop.end...);
    visit.list([&](auto&... result) { visit.buffer(result...); }, loop.results...);
    return visit.traced(loop...);
  }
  const auto each_use = [&](auto&... use) {
    visit.value(use.write...);
    visit.value(use.reach...);
    visit.value(use.overwrites...);
  };
  visit.list(each_use, loop.foreign.uses...);
  visit.value(loop.foreign.has_reach...);
  visit.value(loop.foreign.programmatic...);
  visit.value(loop.foreign.is_ours...);
  visit.value(loop.foreign.place...);
  role == Role::Transfer ? visit.transfer(loop...) : visit.callback(loop...);
}

/// Leaves out its body.
void visit_fields(auto& visit, Is<Repetition> auto&... control) {
  [[maybe_unused]] const auto& [source, most, condition, passes, endless] =
      static_cast<const Repetition&>(std::get<0>(std::tie(control...)));
  const auto each_buffer = [&](auto&... slot) { visit.buffer(slot...); };
  visit.source(control.source...);
  visit.list([&](auto&... limit) { visit.value(limit...); }, control.limit...);
  visit.list(each_buffer, control.condition...);
  visit.list(each_buffer, control.passes...);
  visit.value(control.endless...);
}

}  // namespace sennit::graph
