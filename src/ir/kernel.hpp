// The kernel IR: one iteration of a parallel loop, as a flat list of structured instructions.
//
// An instruction's position is the name of its value. Values never change, and are visible only
// until the end of the construct that made them; a Var carries a value out. A kernel holds no
// address, size or host number, so one compiled kernel serves all of them.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "ir/types.hpp"

namespace sennit::ir {

using Id = std::int32_t;
inline constexpr Id none = -1;

enum class Kind : std::uint8_t {
  Const,        // imm: the bits
  Number,       // imm: which host number
  Index,        // imm: which dimension of the range
  Apply,        // op on args, which have type `operand`
  Load,         // imm: which view; args: indices
  Store,        // imm: which view; args: the value, then indices
  Var,          // args: the first value
  Accumulator,  // a Var that belongs to a reduction; imm: which
  Read,         // args: a Var
  Assign,       // args: a Var, the value
  If,           // args: the condition
  Else,
  For,    // args: lo, hi; its value is the counter
  Loop,   // until a Break
  Block,  // runs once; what Return leaves
  End,
  Break,     // args: the condition; leaves the innermost For or Loop
  Continue,  // likewise, for its next pass
  Return,    // args: the condition; leaves the innermost Block
};

constexpr bool is_loop(Kind kind) { return kind == Kind::For || kind == Kind::Loop; }
constexpr bool opens(Kind kind) { return kind == Kind::If || kind == Kind::Block || is_loop(kind); }
constexpr bool is_exit(Kind kind) { return kind >= Kind::Break; }
constexpr bool is_access(Kind kind) { return kind == Kind::Load || kind == Kind::Store; }
constexpr bool is_variable(Kind kind) { return kind == Kind::Var || kind == Kind::Accumulator; }
constexpr bool has_value(Kind kind) {
  return kind <= Kind::Load || kind == Kind::Read || kind == Kind::For;
}

/// Has no padding, so that its bytes can be hashed.
struct Instr {
  Kind kind = Kind::End;
  Op op = Op::Cast;
  Type type = Type::Bool;
  Type operand = Type::Bool;
  std::array<Id, max_rank + 1> args{none, none, none, none, none};
  Bits imm = 0;

  [[nodiscard]] std::size_t count() const {
    std::size_t n = 0;
    while (n < args.size() && args[n] != none) ++n;
    return n;
  }
  [[nodiscard]] std::span<const Id> operands() const { return {args.data(), count()}; }
  [[nodiscard]] std::span<Id> operands() { return {args.data(), count()}; }
  /// Of a Load or Store.
  [[nodiscard]] std::span<const Id> indices() const {
    return operands().subspan(kind == Kind::Store ? 1 : 0);
  }
  bool operator==(const Instr&) const = default;
};

inline Instr make(Kind kind, Type type = Type::Bool, std::initializer_list<Id> args = {},
                  Bits imm = 0) {
  Instr instr{.kind = kind, .type = type, .imm = imm};
  std::size_t n = 0;
  for (const Id arg : args) instr.args[n++] = arg;
  return instr;
}

inline Instr make_apply(Op op, Type type, Type operand, std::initializer_list<Id> args) {
  Instr instr = make(Kind::Apply, type, args);
  instr.op = op;
  instr.operand = operand;
  return instr;
}

/// What code may assume about a view. Its address and strides arrive at run time.
struct ViewParam {
  Type type = Type::Bool;
  std::uint8_t rank = 0;
  bool unit_stride = false;  // in the last dimension
  bool read_only = false;    // no store in the kernel reaches it, through any view
  bool streaming = false;    // its one store is aligned, and should bypass the cache
  bool aligning = false;  // a row starts with a short vector, so that the others are aligned in it
  bool prefetched = false;  // serial loops walk it, and it is too large to stay in the cache

  bool operator==(const ViewParam&) const = default;
};

struct Kernel {
  int rank = 0;
  int numbers = 0;
  std::vector<ViewParam> views;
  std::vector<Reduction> reductions;
  std::vector<Instr> body;

  [[nodiscard]] Id size() const { return static_cast<Id>(body.size()); }
  Id add(const Instr& instr) {
    body.push_back(instr);
    return size() - 1;
  }
  bool operator==(const Kernel&) const = default;
};

/// A view as one launch sees it: a place in one of the graph's buffers.
struct ViewBinding {
  int buffer = 0;
  Layout layout;
  bool operator==(const ViewBinding&) const = default;
};

/// The structure of a body, by instruction.
struct Nesting {
  explicit Nesting(const std::vector<Instr>& body);

  std::vector<Id> parent;  // the enclosing construct; for Else and End, their own
  std::vector<Id> end;     // of a construct or an Else: its End
  std::vector<Id> target;  // of an exit: what it leaves; of an If: its Else
};

}  // namespace sennit::ir
