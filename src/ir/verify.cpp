#include "ir/verify.hpp"

#include <algorithm>

#include "ir/print.hpp"
#include "support/error.hpp"

namespace sennit::ir {
namespace {

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel), visible_(kernel.body.size()) {}

  void run() {
    const Nesting nesting(kernel_.body);
    for (Id id = 0; id < kernel_.size(); ++id) {
      const Instr& instr = kernel_.body[id];
      const bool in_scope = std::ranges::all_of(
          instr.operands(), [&](Id arg) { return arg >= 0 && arg < id && visible_[arg]; });
      if (!in_scope || !well_typed(instr)) {
        internal_error(fmt::format("%{} is {} in\n{}", id, in_scope ? "ill-typed" : "out of scope",
                                   to_string(kernel_)));
      }
      if (instr.kind == Kind::Else || instr.kind == Kind::End) {
        std::fill(visible_.begin() + nesting.parent[id], visible_.begin() + id, false);
      }
      visible_[id] = true;
    }
  }

 private:
  [[nodiscard]] bool is_value(Id id, Type type) const {
    return id != none && has_value(kernel_.body[id].kind) && kernel_.body[id].type == type;
  }

  [[nodiscard]] bool is_var(Id id, Type type) const {
    return id != none && is_variable(kernel_.body[id].kind) && kernel_.body[id].type == type;
  }

  /// Of a Read or Assign, whose operand `index` is there just if the Var is an array.
  [[nodiscard]] bool valid_use(const Instr& instr, int index) const {
    if (!is_var(instr.args[0], instr.type)) return false;
    return kernel_.body[instr.args[0]].is_array() ? is_value(instr.args[index], Type::I64)
                                                  : instr.args[index] == none;
  }

  [[nodiscard]] bool valid_apply(const Instr& instr) const {
    if (std::ssize(instr.operands()) != arity(instr.op)) return false;
    for (int k = 0; k < arity(instr.op); ++k) {
      const bool condition = instr.op == Op::Select && k == 0;
      if (!is_value(instr.args[k], condition ? Type::Bool : instr.operand)) return false;
    }
    if (instr.op == Op::Bitcast) return size_of(instr.type) == size_of(instr.operand);
    const Domain excluded = is_float(instr.operand) ? Domain::NoFloats : Domain::Floats;
    if (traits_of(instr.op).domain == excluded) return false;
    return instr.op == Op::Cast ||
           instr.type == (is_comparison(instr.op) ? Type::Bool : instr.operand);
  }

  [[nodiscard]] bool valid_access(const Instr& instr) const {
    if (instr.imm >= kernel_.views.size()) return false;
    const ViewParam& view = kernel_.views[instr.imm];
    if (instr.kind == Kind::Atomic && !is_value(instr.args[1], view.type)) return false;
    if (writes(instr.kind) && !is_value(instr.args[0], view.type)) return false;
    return instr.type == view.type && instr.indices().size() == view.rank &&
           std::ranges::all_of(instr.indices(), [&](Id id) { return is_value(id, Type::I64); });
  }

  [[nodiscard]] bool well_typed(const Instr& instr) const {
    const auto& args = instr.args;
    switch (instr.kind) {
      case Kind::Number: return instr.imm < static_cast<Bits>(kernel_.numbers);
      case Kind::Size: return instr.imm < static_cast<Bits>(kernel_.sizes);
      case Kind::Index: return instr.imm < static_cast<Bits>(kernel_.rank);
      case Kind::Apply: return valid_apply(instr);
      case Kind::Lane: return args[0] != none && kernel_.body[args[0]].is_inner();
      case Kind::Prefix:
        return instr.imm < kernel_.reductions.size() && is_value(args[0], instr.type);
      case Kind::Load:
      case Kind::Atomic:
      case Kind::Store: return valid_access(instr);
      case Kind::Var: return instr.is_array() ? instr.count() == 0 : is_value(args[0], instr.type);
      case Kind::Accumulator:
        return instr.imm < kernel_.reductions.size() * (kernel_.scan == Scan::Blocked ? 2 : 1) &&
               kernel_.reduction_of(instr).type == instr.type;
      case Kind::Read: return valid_use(instr, 1);
      case Kind::Assign: return valid_use(instr, 2) && is_value(args[1], instr.type);
      case Kind::Print:
        return instr.imm < kernel_.texts.size() &&
               (args[0] == none || is_value(args[0], instr.type));
      case Kind::InBounds:
      case Kind::Subscript:
      case Kind::For: return is_value(args[0], Type::I64) && is_value(args[1], Type::I64);
      case Kind::Check:
      case Kind::If:
      case Kind::Break:
      case Kind::Continue:
      case Kind::Return: return is_value(args[0], Type::Bool);
      default: return instr.count() == 0;
    }
  }

  const Kernel& kernel_;
  std::vector<bool> visible_;
};

}  // namespace

void verify(const Kernel& kernel) { Verifier(kernel).run(); }

}  // namespace sennit::ir
