// What each operation and each kind of instruction is like, a row for each. Tuning keys are made of
// these names, so a name must never change.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "ir/types.hpp"

namespace sennit::ir {

enum class Domain : std::uint8_t { Any, NoFloats, Floats };
enum class Family : std::uint8_t {
  Arithmetic,
  Comparison,
  Sleef,     // a call to SLEEF, which has vector forms
  CLibrary,  // an exact function that the C library computes lane by lane
};

struct OpTraits {
  Op op;
  std::string_view name;
  int arity;
  Domain domain;  // of its operands
  Family family = Family::Arithmetic;
  const char* symbol = nullptr;  // if C writes it between its operands
};

inline constexpr auto op_traits = [] {
  using enum Op;
  using enum Domain;
  using enum Family;
  // clang-format off
  return std::to_array<OpTraits>({
      {Cast, "cast", 1, Any},                        {Select, "select", 3, Any},
      {Neg, "neg", 1, Any},                          {Not, "not", 1, NoFloats},
      {Abs, "abs", 1, Any},                          {Add, "add", 2, Any, Arithmetic, "+"},
      {Sub, "sub", 2, Any, Arithmetic, "-"},         {Mul, "mul", 2, Any, Arithmetic, "*"},
      {Div, "div", 2, Any, Arithmetic, "/"},         {Mod, "mod", 2, NoFloats, Arithmetic, "%"},
      {And, "and", 2, NoFloats, Arithmetic, "&"},    {Or, "or", 2, NoFloats, Arithmetic, "|"},
      {Xor, "xor", 2, NoFloats, Arithmetic, "^"},    {Shl, "shl", 2, NoFloats, Arithmetic, "<<"},
      {Shr, "shr", 2, NoFloats, Arithmetic, ">>"},   {Min, "min", 2, Any},
      {Max, "max", 2, Any},                          {Gcd, "gcd", 2, NoFloats},
      {Eq, "eq", 2, Any, Comparison, "=="},
      {Ne, "ne", 2, Any, Comparison, "!="},          {Lt, "lt", 2, Any, Comparison, "<"},
      {Le, "le", 2, Any, Comparison, "<="},          {Gt, "gt", 2, Any, Comparison, ">"},
      {Ge, "ge", 2, Any, Comparison, ">="},          {Fma, "fma", 3, Floats},
      {Sqrt, "sqrt", 1, Floats},                     {Floor, "floor", 1, Floats},
      {Ceil, "ceil", 1, Floats},                     {Trunc, "trunc", 1, Floats},
      {Round, "round", 1, Floats},                   {Rint, "rint", 1, Floats},
      {Copysign, "copysign", 2, Floats},             {Bitcast, "bitcast", 1, Any},
      {Exp, "exp", 1, Floats, Sleef},                {Exp2, "exp2", 1, Floats, Sleef},
      {Expm1, "expm1", 1, Floats, Sleef},            {Log, "log", 1, Floats, Sleef},
      {Log2, "log2", 1, Floats, Sleef},              {Log10, "log10", 1, Floats, Sleef},
      {Log1p, "log1p", 1, Floats, Sleef},            {Logb, "logb", 1, Floats, CLibrary},
      {Cbrt, "cbrt", 1, Floats, Sleef},              {Sin, "sin", 1, Floats, Sleef},
      {Cos, "cos", 1, Floats, Sleef},                {Tan, "tan", 1, Floats, Sleef},
      {Asin, "asin", 1, Floats, Sleef},              {Acos, "acos", 1, Floats, Sleef},
      {Atan, "atan", 1, Floats, Sleef},              {Sinh, "sinh", 1, Floats, Sleef},
      {Cosh, "cosh", 1, Floats, Sleef},              {Tanh, "tanh", 1, Floats, Sleef},
      {Asinh, "asinh", 1, Floats, Sleef},            {Acosh, "acosh", 1, Floats, Sleef},
      {Atanh, "atanh", 1, Floats, Sleef},            {Erf, "erf", 1, Floats, Sleef},
      {Erfc, "erfc", 1, Floats, Sleef},              {Tgamma, "tgamma", 1, Floats, Sleef},
      {Lgamma, "lgamma", 1, Floats, Sleef},          {Pow, "pow", 2, Floats, Sleef},
      {Atan2, "atan2", 2, Floats, Sleef},            {Hypot, "hypot", 2, Floats, Sleef},
      {Fmod, "fmod", 2, Floats, CLibrary},           {Remainder, "remainder", 2, Floats, CLibrary},
      {Nextafter, "nextafter", 2, Floats, CLibrary}, {Ldexp, "ldexp", 2, Floats, CLibrary},
  });
  // clang-format on
}();

constexpr const OpTraits& traits_of(Op op) { return op_traits[static_cast<std::size_t>(op)]; }
constexpr int arity(Op op) { return traits_of(op).arity; }
constexpr std::string_view name_of(Op op) { return traits_of(op).name; }
constexpr bool is_comparison(Op op) { return traits_of(op).family == Family::Comparison; }
constexpr bool is_library_call(Op op) {
  return traits_of(op).family == Family::Sleef || traits_of(op).family == Family::CLibrary;
}
constexpr bool is_bitwise(Op op) { return op == Op::And || op == Op::Or || op == Op::Xor; }
/// Shr and And may stand for a quotient and a remainder by a power of two.
constexpr bool may_divide(Op op) {
  return op == Op::Div || op == Op::Mod || op == Op::Shr || op == Op::And;
}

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
  For,    // args: lo, hi; its value is the counter. imm: 0, inner_in_any_order or inner_in_order
  Loop,   // until a Break
  Block,  // runs once; what Return leaves
  End,
  Break,     // args: the condition; leaves the innermost For or Loop
  Continue,  // likewise, for its next pass
  Return,    // args: the condition; leaves the innermost Block
};

struct KindTraits {
  enum Flag : std::uint8_t {
    Value = 1,     // other instructions can use what it gives
    Pure = 2,      // that depends on nothing but its operands and the iteration
    Leaf = 4,      // and it has no operands
    Access = 8,    // it names an element of a view
    Effect = 16,   // it must run even if nothing uses it
    Control = 32,  // straight-line code ends here
    Opens = 64,    // an End closes it
    Exit = 128,
  };
  Kind kind;
  std::string_view name;
  int flags = 0;
};

inline constexpr auto kind_traits = [] {
  using enum Kind;
  using enum KindTraits::Flag;
  // clang-format off
  return std::to_array<KindTraits>({
      {Const, "const", Value | Pure | Leaf},       {Number, "number", Value | Pure | Leaf},
      {Size, "size", Value | Pure | Leaf},         {Index, "index", Value | Pure | Leaf},
      {Lane, "lane", Value | Pure},                {Apply, "apply", Value | Pure},
      {Prefix, "prefix", Value},                   {Load, "load", Value | Access},
      {Atomic, "atomic", Value | Access | Effect}, {Store, "store", Access | Effect},
      {Var, "var"},                                {Accumulator, "accumulator"},
      {Read, "read", Value},                       {Assign, "assign"},
      {Print, "print", Effect},                    {Check, "check", Effect},
      {InBounds, "in bounds", Effect},             {Subscript, "subscript", Value | Effect},
      {If, "if", Control | Opens},                 {Else, "else", Control},
      {For, "for", Value | Control | Opens},       {Loop, "loop", Control | Opens},
      {Block, "block", Control | Opens},           {End, "end", Control},
      {Break, "break", Control | Exit},            {Continue, "continue", Control | Exit},
      {Return, "return", Control | Exit},
  });
  // clang-format on
}();

constexpr const KindTraits& traits_of(Kind kind) {
  return kind_traits[static_cast<std::size_t>(kind)];
}
constexpr bool has_flag(Kind kind, KindTraits::Flag flag) {
  return (traits_of(kind).flags & flag) != 0;
}
constexpr std::string_view name_of(Kind kind) { return traits_of(kind).name; }
constexpr bool has_value(Kind kind) { return has_flag(kind, KindTraits::Value); }
constexpr bool is_pure(Kind kind) { return has_flag(kind, KindTraits::Pure); }
constexpr bool is_leaf(Kind kind) { return has_flag(kind, KindTraits::Leaf); }
constexpr bool is_access(Kind kind) { return has_flag(kind, KindTraits::Access); }
constexpr bool has_effect(Kind kind) { return has_flag(kind, KindTraits::Effect); }
constexpr bool is_control(Kind kind) { return has_flag(kind, KindTraits::Control); }
constexpr bool opens(Kind kind) { return has_flag(kind, KindTraits::Opens); }
constexpr bool is_exit(Kind kind) { return has_flag(kind, KindTraits::Exit); }
constexpr bool writes(Kind kind) { return is_access(kind) && has_effect(kind); }
constexpr bool is_loop(Kind kind) { return kind == Kind::For || kind == Kind::Loop; }
constexpr bool checks_index(Kind kind) { return kind == Kind::InBounds || kind == Kind::Subscript; }
constexpr bool is_check(Kind kind) { return kind == Kind::Check || checks_index(kind); }
constexpr bool is_variable(Kind kind) { return kind == Kind::Var || kind == Kind::Accumulator; }

static_assert(std::ranges::all_of(op_traits,
                                  [](auto& row) { return &traits_of(row.op) == &row; }) &&
                  std::ranges::all_of(kind_traits,
                                      [](auto& row) { return &traits_of(row.kind) == &row; }),
              "the rows must be in the order of their enum");

}  // namespace sennit::ir
