// One iteration of a reducing loop, as expressions of the accumulators' values at its start.
//
// Variables and branches are gone: where paths meet, a value is a Select. Equal expressions are one
// node, so `if (abs(x(i)) > m) m = abs(x(i))` plainly stores the value that it compared.
#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "ir/kernel.hpp"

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
  ir::Type type = ir::Type::Bool;
  std::vector<ir::Id> args;
  ir::Bits imm = 0;
  ir::Op op = ir::Op::Cast;
  ir::Type operand = ir::Type::Bool;
  PartSet partials = 0;  // the accumulators that it depends on

  [[nodiscard]] bool applies(ir::Op wanted) const { return kind == Kind::Apply && op == wanted; }
};

class ValueGraph {
 public:
  const ValueNode& operator[](ir::Id id) const { return nodes_[id]; }
  [[nodiscard]] ir::Id size() const { return static_cast<ir::Id>(nodes_.size()); }
  [[nodiscard]] bool is_partial(ir::Id id) const { return nodes_[id].partials != 0; }

  /// Returns the equal node, if there is one.
  ir::Id add(const ValueNode& node);
  /// An opaque node that equals no other.
  ir::Id add_unique(ir::Type type, std::vector<ir::Id> args = {});
  ir::Id constant(ir::Type type, ir::Bits bits);
  ir::Id apply(ir::Op op, ir::Type type, ir::Type operand, std::vector<ir::Id> args);
  ir::Id select(ir::Id condition, ir::Id then, ir::Id otherwise);
  /// For what is known only later, such as the value that a loop carries to its next pass.
  void add_argument(ir::Id node, ir::Id arg) { nodes_[node].args.push_back(arg); }

  /// Sets every node's `partials`, once the graph is whole.
  void find_partials();

 private:
  using Key =
      std::tuple<ValueNode::Kind, ir::Type, ir::Bits, ir::Op, ir::Type, std::vector<ir::Id>>;

  /// Whether it has the form `index == constant`, as the tests that choose a bin do.
  [[nodiscard]] bool tests_index(const ValueNode& node) const;
  ir::Id assuming(ir::Id test, ir::Id id, std::map<ir::Id, ir::Id>& done);
  ir::Id plain_select(ir::Id condition, ir::Id then, ir::Id otherwise);

  std::vector<ValueNode> nodes_;
  std::map<Key, ir::Id> ids_;
  std::map<ir::Id, ir::Id> first_test_;  // by index
};

}  // namespace sennit::trace
