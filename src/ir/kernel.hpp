// The kernel IR: one iteration of a parallel loop, as a flat list of structured instructions.
//
// An instruction's position is the name of its value. Values never change, and are visible only
// until the end of the construct that made them; a Var carries a value out. A kernel holds no
// address, size or host number, so one compiled kernel serves all of them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "ir/layout.hpp"
#include "ir/types.hpp"

namespace sennit::ir {

using Id = std::int32_t;
inline constexpr Id none = -1;

enum class Kind : std::uint8_t {
  Const,        // imm: the bits
  Number,       // imm: which host number
  Size,         // imm: which of the launch's sizes, such as a view's extent; never compiled in
  Index,        // imm: which dimension of the range
  Lane,         // args: an inner For; its passes so far, modulo `inner_lanes`
  Apply,        // op on args, which have type `operand`
  Prefix,       // args: a value; reduction imm over the values that earlier iterations gave here
  Load,         // imm: which view; args: indices
  Atomic,       // imm: which view; args: the value, the one expected, then indices; gives the old
  Store,        // imm: which view; args: the value, then indices
  Var,          // args: the first value. Or, with none, an array of imm zeros
  Accumulator,  // a Var that belongs to a reduction; imm: which
  Read,         // args: a Var, and an index if it is an array
  Assign,       // args: a Var, the value, and an index if it is an array
  Print,        // imm: which text; args: the value for its field, if it has one
  // The next three are *checks*. One that fails ends the launch. imm: which message; once
  // check_bounds has run, which of the launch's checks.
  Check,      // args: the condition, then the values for its message
  InBounds,   // args: an index and an extent
  Subscript,  // likewise; gives the index, which counts from the end if it is negative
  If,         // args: the condition
  Else,
  For,    // args: lo, hi; its value is the counter. imm: 0, or one of the two below
  Loop,   // until a Break
  Block,  // runs once; what Return leaves
  End,
  Break,     // args: the condition; leaves the innermost For or Loop
  Continue,  // likewise, for its next pass
  Return,    // args: the condition; leaves the innermost Block
};

/// An *inner* loop's passes may be the lanes of a vector, unless they may collide.
inline constexpr Bits inner_in_any_order = 1;
inline constexpr Bits inner_in_order = 2;

constexpr bool is_loop(Kind kind) { return kind == Kind::For || kind == Kind::Loop; }
constexpr bool opens(Kind kind) { return kind == Kind::If || kind == Kind::Block || is_loop(kind); }
constexpr bool is_exit(Kind kind) { return kind >= Kind::Break; }
constexpr bool is_access(Kind kind) { return kind >= Kind::Load && kind <= Kind::Store; }
constexpr bool writes(Kind kind) { return kind == Kind::Store || kind == Kind::Atomic; }
constexpr bool checks_index(Kind kind) { return kind == Kind::InBounds || kind == Kind::Subscript; }
constexpr bool is_check(Kind kind) { return kind == Kind::Check || checks_index(kind); }
constexpr bool has_effect(Kind kind) {
  return writes(kind) || kind == Kind::Print || is_check(kind);
}
constexpr bool is_variable(Kind kind) { return kind == Kind::Var || kind == Kind::Accumulator; }
constexpr bool has_value(Kind kind) {
  return kind <= Kind::Atomic || kind == Kind::Read || kind == Kind::Subscript || kind == Kind::For;
}

inline constexpr std::size_t most_reported_values = 3;

/// Has no padding, so that its bytes can be hashed.
struct Instr {
  Kind kind = Kind::End;
  Op op = Op::Cast;
  Type type = Type::Bool;
  Type operand = Type::Bool;
  AtomicOp atomic = AtomicOp::Add;
  bool unused = false;  // of what an Atomic gives, or the zeros that an array starts with
  /// Of an access, if known: the elements from one iteration's to the next's, along the last
  /// dimension.
  std::uint8_t stride = 0;
  bool marked = false;  // its meaning depends on the kind: see below
  std::array<Id, max_rank + 2> args{none, none, none, none, none, none};
  Bits imm = 0;

  [[nodiscard]] std::size_t count() const {
    std::size_t n = 0;
    while (n < args.size() && args[n] != none) ++n;
    return n;
  }
  [[nodiscard]] std::span<const Id> operands() const { return {args.data(), count()}; }
  [[nodiscard]] std::span<Id> operands() { return {args.data(), count()}; }
  /// Of an access.
  [[nodiscard]] std::span<const Id> indices() const {
    return operands().subspan(kind == Kind::Atomic ? 2 : kind == Kind::Store ? 1 : 0);
  }
  /// Of a check: the values that its message shows.
  [[nodiscard]] std::span<const Id> reported() const {
    return operands().subspan(kind == Kind::Check ? 1 : 0);
  }
  [[nodiscard]] bool is_array() const { return kind == Kind::Var && imm > 0; }
  [[nodiscard]] bool is_inner() const { return kind == Kind::For && imm != 0; }
  /// A division or a comparison of something that rises along the row, by something that does not.
  /// Vector code cuts the row into *segments*, in which it is constant, or for a remainder, rises.
  [[nodiscard]] bool cuts_rows() const { return kind == Kind::Apply && marked; }
  /// An index that is data chooses it among other accumulators.
  [[nodiscard]] bool is_chosen_by_data() const { return kind == Kind::Accumulator && marked; }
  /// A Subscript whose index has 32 bits, and whose extent would fit them.
  [[nodiscard]] bool fits_32_bits() const {
    return kind == Kind::Subscript && operand == Type::I32;
  }
  /// Any iteration may make this load, whatever branch it is in.
  [[nodiscard]] bool needs_no_guard() const { return kind == Kind::Load && marked; }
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

/// Leaves the checks out, so that they do not sway a choice that goes by a body's length.
inline Id length_of(std::span<const Instr> instrs) {
  return static_cast<Id>(std::ranges::count_if(instrs, [](const Instr& instr) {
    return !is_check(instr.kind) && instr.kind != Kind::Size;
  }));
}

/// How vector code runs the few iterations at an end of a row.
enum class Ends : std::uint8_t {
  Masked,
  Redone,    // as a whole vector that overlaps its neighbour
  InHalves,  // masked, but a store is made of plain ones: half a vector, a quarter, and so on
};

/// What code may assume about a view. Its address and strides arrive at run time.
struct ViewParam {
  Type type = Type::Bool;
  std::uint8_t rank = 0;
  bool unit_stride = false;  // in the last dimension
  bool read_only = false;    // no store in the kernel reaches it, through any view
  bool streaming = false;    // its one store is aligned, and should bypass the cache
  bool aligning = false;   // a row starts with a short vector, so that the others are aligned in it
  bool exclusive = false;  // only one thread touches it, so its atomics need no lock
  bool prefetched = false;  // serial loops walk it, and it is too large to stay in the cache
  bool shared = false;      // code other than Sennit's may use atomics on it at the same time
  bool contended = false;   // iterations may store to one element at once, and any may be left

  bool operator==(const ViewParam&) const = default;
};

inline ViewParam param_for(const Layout& layout) {
  return {.type = layout.type,
          .rank = static_cast<std::uint8_t>(layout.rank),
          .unit_stride = layout.rank > 0 && layout.strides[layout.rank - 1] == 1};
}

/// How the Custom reductions combine: straight-line Const, Index and Apply. Index 2k is the earlier
/// value of the k-th of them, and 2k + 1 the later.
struct Join {
  std::vector<Instr> body;
  std::vector<Id> outputs;
  std::vector<Bits> identities;
  bool operator==(const Join&) const = default;
};

/// One of a *bundle*: loads, or stores, of neighbouring elements, that whole vectors serve
/// together. The loads are all made at the first of them, and the stores at the last.
struct Bundled {
  Id instr = none;
  Id leader = none;         // that one
  std::int16_t offset = 0;  // in elements, from the leader's
  std::uint8_t stride = 1;  // from one iteration to the next
  bool carried =
      false;  // what the vector before loaded is still good, so each element is loaded once
  bool operator==(const Bundled&) const = default;
};

/// In a scan, each iteration's accumulators start as the last one's ended.
enum class Scan : std::uint8_t {
  None,
  Exact,  // so any way of working that out gives the same
  /// But each block's start as the one before it began, combined with its total. That total is an
  /// ordinary reduction, in a *shadow* accumulator, numbered after the others.
  Blocked,
  Serial,  // and there is no other way to the same bits
};

struct Kernel {
  int rank = 0;
  int numbers = 0;
  int sizes = 0;
  std::vector<ViewParam> views;
  std::vector<Reduction> reductions;
  std::vector<Instr> body;
  Join join;
  Scan scan = Scan::None;
  bool is_independent = false;  // the user asserts that its iterations do not collide
  // These two last until check_bounds has run.
  bool counts_from_end = false;       // a negative index of a view does, as in Python
  std::vector<std::string> messages;  // of its checks, for fmt
  // These four are set only once the body is final.
  Ends ends = Ends::Masked;
  std::uint8_t used_lanes = 0;  // of a reduction whose rows are too short to fill them all; else 0
  std::vector<Bundled> bundled;
  std::vector<Id> leading;         // accesses that reach memory first, and should ask ahead for it
  std::vector<std::string> texts;  // for fmt, with at most one field each

  [[nodiscard]] bool has(Kind kind) const {
    return std::ranges::find(body, kind, &Instr::kind) != body.end();
  }
  [[nodiscard]] bool has_checks() const {
    return std::ranges::any_of(body, is_check, &Instr::kind);
  }
  [[nodiscard]] Id length() const { return length_of(body); }
  [[nodiscard]] bool has_inner_loop() const { return std::ranges::any_of(body, &Instr::is_inner); }
  [[nodiscard]] bool has_segments() const { return std::ranges::any_of(body, &Instr::cuts_rows); }
  /// Of an Accumulator, or its shadow.
  [[nodiscard]] Reduction reduction_of(const Instr& accumulator) const {
    return reductions[accumulator.imm % reductions.size()];
  }
  /// An index as it was written, before a Subscript counted it from the end.
  [[nodiscard]] Id as_written(Id index) const {
    return body[index].kind == Kind::Subscript ? body[index].args[0] : index;
  }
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

/// It may be true of some that only interleave.
inline bool share_bytes(const ViewBinding& a, const ViewBinding& b) {
  return a.buffer == b.buffer && may_share_bytes(a.layout, b.layout);
}

/// The structure of a body, by instruction.
struct Nesting {
  explicit Nesting(const std::vector<Instr>& body);

  std::vector<Id> parent;  // the enclosing construct; for Else and End, their own
  std::vector<Id> end;     // of a construct or an Else: its End
  std::vector<Id> target;  // of an exit: what it leaves; of an If: its Else
};

}  // namespace sennit::ir
