// What a body computes that is the same in every iteration: its pointers, its numbers, and the
// conditions under which its translation holds. The host runs this at each launch.
#pragma once

#include <vector>

#include "ir/kernel.hpp"
#include "plain/lift/blocks.hpp"

namespace sennit::plain {

using ir::Bits;
using ir::Id;
using ir::Instr;
using ir::Kind;
using ir::Op;
using ir::Type;

/// One launch, and what its host program has found.
struct Evaluation {
  const Loop* loop = nullptr;
  const void* frame = nullptr;
  Pending* pending = nullptr;  // may be null
  std::vector<Bits> values;    // by instruction
  struct Read {
    std::uintptr_t address;
    Id instr;
  };
  std::vector<Read> reads;  // outside the closure
  const void* hint = nullptr;
};

/// Besides Const and Apply, it has these kinds of instruction, in senses of its own:
/// - Index: bound `imm` of the range, counting each dimension's start and then its end.
/// - Size: the closure's address.
/// - Number: loads from offset `imm` of the closure.
/// - Load: loads from an address, plus `imm`. Read does too, where the body might not have.
/// - InBounds: the translation holds only if an integer is at least args[1], and at most args[2].
class HostProgram {
 public:
  ir::Kernel code;

  /// Runs the instructions that `evaluation` has no values for yet. False if one does not hold.
  bool catch_up(Evaluation& evaluation) const;
  /// Ends the program. It will compute only its conditions and `wanted`.
  void finish(std::span<const Id> wanted);
  /// Whether the translation holds for this launch.
  bool run(Evaluation& evaluation) const;
  [[nodiscard]] bool has_conditions() const { return code.has(Kind::InBounds); }

 private:
  bool step(Id id, Evaluation& evaluation) const;

  std::vector<Id> steps_;
};

}  // namespace sennit::plain
