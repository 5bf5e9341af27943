// One iteration of a reducing loop, as expressions of the accumulators' values at its start.
//
// Variables and branches are gone: where paths meet, a value is a Select. Equal expressions are one
// node, so `if (abs(x(i)) > m) m = abs(x(i))` plainly stores the value that it compared.
#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "trace/ir_names.hpp"

namespace sennit::trace {

/// A bit for each of a loop's accumulators.
using PartSet = std::uint64_t;

struct ValueNode {
  enum class Kind : std::uint8_t {
    Start,      // accumulator `imm`, as the iteration begins
    Const,      // imm: the bits
    Apply,      // as the instruction
    Opaque,     // some function of its args, which `imm` tells from others
    Carried,    // a variable, as a pass of a serial loop begins. args: what it may hold
    Remaining,  // what the later passes of that loop make of args[0]
    AfterLoop,  // args: the value before the loop, its Carried, that after a pass, and the bounds
  };

  Kind kind = Kind::Opaque;
  Type type = Type::Bool;
  std::vector<Id> args;
  Bits imm = 0;
  Op op = Op::Cast;
  Type operand = Type::Bool;
  PartSet partials = 0;  // the accumulators that it depends on

  [[nodiscard]] bool applies(Op wanted) const { return kind == Kind::Apply && op == wanted; }
};

class ValueGraph {
 public:
  const ValueNode& operator[](Id id) const { return nodes_[id]; }
  [[nodiscard]] Id size() const { return static_cast<Id>(nodes_.size()); }
  [[nodiscard]] bool is_partial(Id id) const { return nodes_[id].partials != 0; }

  /// Returns the equal node, if there is one.
  Id add(const ValueNode& node);
  /// An opaque node that equals no other.
  Id add_unique(Type type, std::vector<Id> args = {});
  Id constant(Type type, Bits bits);
  Id apply(Op op, Type type, Type operand, std::vector<Id> args);
  Id select(Id condition, Id then, Id otherwise);
  /// For what is known only later, such as the value that a loop carries to its next pass.
  void add_argument(Id node, Id arg) { nodes_[node].args.push_back(arg); }

  /// Sets every node's `partials`, once the graph is whole.
  void find_partials();

 private:
  using Key = std::tuple<ValueNode::Kind, Type, Bits, Op, Type, std::vector<Id>>;

  /// Whether it has the form `index == constant`, as the tests that choose a bin do.
  [[nodiscard]] bool tests_index(const ValueNode& node) const;
  Id assuming(Id test, Id id, std::map<Id, Id>& done);
  Id plain_select(Id condition, Id then, Id otherwise);

  std::vector<ValueNode> nodes_;
  std::map<Key, Id> ids_;
  std::map<Id, Id> first_test_;  // by index
};

}  // namespace sennit::trace
