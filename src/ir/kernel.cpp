#include "ir/kernel.hpp"

#include <set>

#include "support/error.hpp"

namespace sennit::ir {

std::vector<int> Kernel::count_uses() const {
  std::vector<int> uses(body.size());
  for (const Instr& instr : body) {
    for (const Id arg : instr.operands()) ++uses[arg];
  }
  return uses;
}

std::vector<Id> Kernel::sources_of(std::span<const Id> values) const {
  std::set<Id> found;
  for (std::vector<Id> pending(values.begin(), values.end()); !pending.empty();) {
    const Id id = pending.back();
    pending.pop_back();
    if (found.insert(id).second)
      std::ranges::copy(body[id].operands(), std::back_inserter(pending));
  }
  return {found.begin(), found.end()};
}

Nesting::Nesting(const std::vector<Instr>& body)
    : parent(body.size(), none), end(body.size(), none), target(body.size(), none) {
  Id open = none;
  for (Id id = 0; id < std::ssize(body); ++id) {
    const Kind kind = body[id].kind;
    parent[id] = open;
    if (opens(kind)) {
      open = id;
    } else if (kind == Kind::Else) {
      ensure(open != none && body[open].kind == Kind::If && target[open] == none, "a stray Else");
      target[open] = id;
    } else if (kind == Kind::End) {
      ensure(open != none, "a stray End");
      end[open] = id;
      if (target[open] != none) end[target[open]] = id;
      open = parent[open];
    } else if (is_exit(kind)) {
      const auto left_by_exit = [&](Kind construct) {
        return kind == Kind::Return ? construct == Kind::Block : is_loop(construct);
      };
      Id left = open;
      while (left != none && !left_by_exit(body[left].kind)) left = parent[left];
      ensure(left != none, "an exit with nothing to leave");
      target[id] = left;
    }
  }
  ensure(open == none, "a construct with no End");
}

}  // namespace sennit::ir
