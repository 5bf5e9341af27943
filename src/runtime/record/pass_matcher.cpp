#include "runtime/record/pass_matcher.hpp"

#include <algorithm>

#include "graph/fields.hpp"

namespace sennit::runtime {
namespace {

bool have_same_size(std::span<const Stretch> a, std::span<const Stretch> b) {
  const auto size = [](std::span<const Stretch> stretches, std::size_t Recording::Mark::* member) {
    return stretches.back().end.*member - stretches.front().begin.*member;
  };
  using Mark = Recording::Mark;
  return std::ranges::all_of(std::array{&Mark::numbers, &Mark::callbacks, &Mark::transfers},
                             [&](auto member) { return size(a, member) == size(b, member); });
}

}  // namespace

bool PassMatcher::match(const Recording& recording, const Passes& earlier, const Passes& later,
                        bool may_vary) {
  if (earlier.nodes.size() != later.nodes.size() ||
      !have_same_size(earlier.stretches, later.stretches))
    return false;
  recording_ = &recording;
  earlier_ = earlier.stretches.front().begin;
  later_ = later.stretches.front().begin;
  may_vary_ = may_vary;
  for (const int slot : paired_) partner_of_[std::exchange(partner_[slot], unpaired)] = unpaired;
  paired_.clear();
  if (partner_.size() < recording.slots().size()) {
    partner_.resize(recording.slots().size(), unpaired);
    partner_of_.resize(recording.slots().size(), unpaired);
  }
  return match_stretches(earlier, later) && follow_pairs();
}

bool PassMatcher::match_stretches(const Passes& a, const Passes& b) {
  if (a.stretches.size() != b.stretches.size()) return false;
  const auto pair_carries = [&](const Carry& x, const Carry& y) {
    return std::ranges::equal(x, y, [&](int first, int second) { return pair(first, second); });
  };
  for (std::size_t k = 0, at = 0; k < a.stretches.size(); at += a.stretches[k++].nodes) {
    const Stretch &x = a.stretches[k], &y = b.stretches[k];
    if (x.nodes != y.nodes || x.count != y.count || !have_same_size({&x, 1}, {&y, 1})) return false;
    const auto body_of = [&](const Passes& passes) {
      return Passes{passes.stretches[k].body, std::get<graph::Control>(passes.nodes[at]).body};
    };
    const bool is_same =
        x.count == 0 ? match_nodes(a.nodes.subspan(at, x.nodes), b.nodes.subspan(at, x.nodes))
                     : match_stretches(body_of(a), body_of(b)) &&
                           std::ranges::equal(x.carries, y.carries, pair_carries);
    if (!is_same) return false;
  }
  return true;
}

/// Compares the fields of two nodes. Once one differs, it looks no further.
struct PassMatcher::Comparer : graph::FieldVisitor {
  void value(const auto& a, const auto& b) { same = same && a == b; }
  void source(const Source& a, const Source& b) {
    same =
        same && a.where.line == b.where.line && a.where.file == b.where.file && a.label == b.label;
  }
  void buffer(int a, int b) { same = same && matcher.pair(a, b); }
  void stream(int a, int b) { same = same && matcher.match_tokens(a, b); }
  void event(int a, int b) { stream(a, b); }
  void traced(const graph::Loop& a, const graph::Loop& b) {
    same = same && a.body->id == b.body->id && matcher.match_numbers(a, b);
  }
  void callback(const graph::Loop& a, const graph::Loop& b) {
    same = same && matcher.match_callbacks(a.foreign, b.foreign);
  }
  void transfer(const graph::Loop& a, const graph::Loop& b) {
    const auto& transfers = matcher.recording_->program().transfers;
    same = same && transfers[a.foreign.callback]->does_same_as(*transfers[b.foreign.callback]);
  }
  void list(const auto& each, const auto& a, const auto& b) {
    same = same && count_of(a) == count_of(b);
    if (same) FieldVisitor::list(each, a, b);
  }

  PassMatcher& matcher;
  bool same = true;
};

bool PassMatcher::match_nodes(std::span<const graph::Node> a, std::span<const graph::Node> b) {
  return std::ranges::equal(a, b, [&](const graph::Node& x, const graph::Node& y) {
    if (x.index() != y.index()) return false;
    Comparer comparer{{}, *this};
    std::visit(
        [&]<class Node>(const Node& node) { visit_fields(comparer, node, std::get<Node>(y)); }, x);
    const auto* control = std::get_if<graph::Control>(&x);
    return comparer.same &&
           (!control || match_nodes(control->body, std::get<graph::Control>(y).body));
  });
}

bool PassMatcher::match_numbers(const graph::Loop& a, const graph::Loop& b) const {
  if (a.body->kernel.numbers == 0) return true;
  if (a.first_number - earlier_.numbers != b.first_number - later_.numbers) return false;
  const std::span numbers(recording_->program().numbers);
  const auto x = numbers.subspan(a.first_number, a.body->kernel.numbers);
  const auto y = numbers.subspan(b.first_number, b.body->kernel.numbers);
  if (!may_vary_) return std::ranges::equal(x, y);
  // An index from a table would be a gather, which costs a loop of any length its fusion and
  // vectors.
  if (a.range.size() == 1 && !a.end) return true;
  return std::ranges::all_of(a.body->numbers_in_addresses, [&](int k) { return x[k] == y[k]; });
}

bool PassMatcher::match_callbacks(const graph::Foreign& x, const graph::Foreign& y) const {
  const graph::Program& program = recording_->program();
  if (x.callback - earlier_.callbacks != y.callback - later_.callbacks) return false;
  return (may_vary_ && !x.is_ours && x.place == graph::Foreign::Place::Host) ||
         program.callbacks[x.callback]->does_same_as(*program.callbacks[y.callback]);
}

/// Each pass makes its own streams and events.
bool PassMatcher::match_tokens(int a, int b) const {
  return a <= earlier_.tokens ? a == b : a - earlier_.tokens == b - later_.tokens;
}

bool PassMatcher::pair(int a, int b) {
  const Slot &x = recording_->slots()[a], &y = recording_->slots()[b];
  if (!x.is_local() || !y.is_local()) return x.storage().is_same_memory(y.storage());
  if (partner_[a] != unpaired || partner_of_[b] != unpaired) return partner_[a] == b;
  if (x.whole != y.whole || x.storage().kind() != y.storage().kind()) return false;
  partner_[a] = b;
  partner_of_[b] = a;
  paired_.push_back(a);
  return true;
}

/// The callbacks of the earlier passes may hold it: they find their views through the node.
bool PassMatcher::is_unreachable(const Storage& storage) const {
  int handles = storage.handles();
  const auto& callbacks = recording_->program().callbacks;
  for (std::size_t k = earlier_.callbacks; handles > 0 && k < later_.callbacks; ++k) {
    const auto before = std::span(callbacks).subspan(earlier_.callbacks, k - earlier_.callbacks);
    if (std::ranges::find(before, callbacks[k]) == before.end())
      handles -= callbacks[k]->handles_to(storage);
  }
  return handles == 0;
}

/// Pairs of different slots must form chains that each start at a storage which can be dropped, and
/// end at one that the later passes made. A chain of one pair is a temporary.
bool PassMatcher::follow_pairs() {
  carries_.clear();
  const auto is_later = [&](int slot) { return static_cast<std::size_t>(slot) >= later_.slots; };
  std::size_t followed = 0;
  for (const int first : paired_) {
    if (partner_[first] == first) ++followed;
    if (partner_of_[first] != unpaired) continue;
    if (!is_unreachable(recording_->slots()[first].storage())) return false;
    int last = first;
    for (++followed; !is_later(partner_[last]); ++followed) {
      last = partner_[last];
      if (!may_vary_ || partner_[last] == unpaired) return false;
    }
    if (static_cast<std::size_t>(last) < earlier_.slots) return false;
    if (last == first) continue;
    Carry& carry = carries_.emplace_back();
    for (int slot = first; !is_later(slot); slot = partner_[slot]) carry.push_back(slot);
  }
  std::ranges::sort(carries_);
  return followed == paired_.size();  // or else some form a cycle, as after a swap
}

void PassMatcher::move_storages(Recording& recording) const {
  for (const int first : paired_) {
    if (partner_of_[first] != unpaired) continue;
    for (int slot = first; partner_[slot] != unpaired; slot = partner_[slot])
      recording.exchange_storages(slot, partner_[slot]);
  }
}

}  // namespace sennit::runtime
