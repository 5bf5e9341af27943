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
#include "ir/traits.hpp"

namespace sennit::ir {

using Id = std::int32_t;
inline constexpr Id none = -1;

/// An *inner* loop's passes may be the lanes of a vector, unless they may collide.
inline constexpr Bits inner_in_any_order = 1;
inline constexpr Bits inner_in_order = 2;

inline constexpr std::size_t most_reported_values = 3;

using Args = std::array<Id, max_rank + 2>;
inline constexpr Args no_args = [] {
  Args args{};
  args.fill(none);
  return args;
}();

/// All its bytes are members, so that they can be hashed.
struct Instr {
  Kind kind = Kind::End;
  Op op = Op::Cast;
  Type type = Type::Bool;
  Type operand = Type::Bool;
  AtomicOp atomic = AtomicOp::Add;
  bool is_uninitialised = false;   // of an array: it does not start as zeros
  bool is_chosen_by_data = false;  // of an Accumulator: an index that is data picks it among others
  std::uint8_t padding = 0;
  Args args = no_args;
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
  /// A Subscript whose index has 32 bits, and whose extent would fit them.
  [[nodiscard]] bool fits_32_bits() const {
    return kind == Kind::Subscript && operand == Type::I32;
  }
  auto operator<=>(const Instr&) const = default;
};

inline Instr make(Kind kind, Type type = Type::Bool, std::initializer_list<Id> args = {},
                  Bits imm = 0) {
  Instr instr{.kind = kind, .type = type, .imm = imm};
  std::ranges::copy(args, instr.args.begin());
  return instr;
}

inline Instr make_apply(Op op, Type type, Type operand, std::initializer_list<Id> args) {
  Instr instr = make(Kind::Apply, type, args);
  instr.op = op;
  instr.operand = operand;
  return instr;
}

/// Counts instructions other than checks, so that bounds checking changes no choice made by length.
inline Id length_of(std::span<const Instr> instrs) {
  return static_cast<Id>(std::ranges::count_if(instrs, [](const Instr& instr) {
    return !is_check(instr.kind) && instr.kind != Kind::Size;
  }));
}

/// What code may assume about a view. Its address and strides arrive at run time.
struct ViewParam {
  Type type = Type::Bool;
  std::uint8_t rank = 0;
  bool unit_stride = false;  // in the last dimension
  bool in_order = false;     // its atomics stand for plain updates, which one thread makes in order
  bool shared = false;       // code other than Sennit's may use atomics on it at the same time
  bool contended = false;    // iterations may store to one element at once, and any may be left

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

/// In a scan, each iteration's accumulators start as the last one's ended.
enum class Scan : std::uint8_t {
  None,
  Exact,  // the operation is associative, so any grouping gives the same bits
  /// A block starts from the start of the block before, combined with that block's total. The
  /// total is an ordinary reduction, in a *shadow* accumulator that is numbered after the others.
  Blocked,
  Serial,  // only running in order gives the right bits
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
  bool is_independent = false;     // the user asserts that its iterations do not collide
  bool keeps_order = false;        // colliding updates and stores are made in order, on a GPU too
  std::vector<std::string> texts;  // of its Prints, for fmt, with at most one field each
  // These two last until check_bounds has run.
  bool counts_from_end = false;       // a negative index of a view does, as in Python
  std::vector<std::string> messages;  // of its checks, for fmt

  [[nodiscard]] bool has(Kind kind) const {
    return std::ranges::find(body, kind, &Instr::kind) != body.end();
  }
  [[nodiscard]] bool has_checks() const {
    return std::ranges::any_of(body, is_check, &Instr::kind);
  }
  [[nodiscard]] Id length() const { return length_of(body); }
  [[nodiscard]] bool has_inner_loop() const { return std::ranges::any_of(body, &Instr::is_inner); }
  /// By instruction: how many operands name it.
  [[nodiscard]] std::vector<int> count_uses() const;
  /// The instructions that these values are made from, themselves included, in order.
  [[nodiscard]] std::vector<Id> sources_of(std::span<const Id> values) const;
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
