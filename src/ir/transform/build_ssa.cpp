#include "ir/transform/build_ssa.hpp"

namespace sennit::ir {
namespace {

std::vector<bool> find_variables(const std::vector<Instr>& body) {
  std::vector<bool> variable(body.size());
  std::vector<int> depths;
  int depth = 0;
  for (const Instr& instr : body) {
    depth += (opens(instr.kind) ? 1 : 0) - (instr.kind == Kind::End ? 1 : 0);
    depths.push_back(depth);
    if (instr.kind == Kind::Assign && !body[instr.args[0]].is_array() &&
        depth > depths[instr.args[0]])
      variable[instr.args[0]] = true;
  }
  return variable;
}

class SsaBuilder {
 public:
  explicit SsaBuilder(const Kernel& raw)
      : raw_(raw), variable_(find_variables(raw.body)), registers_(raw.body.size()), result_(raw) {
    result_.body.clear();
  }

  Kernel run() && {
    const bool returns = raw_.has(Kind::Return);
    if (returns) result_.add(make(Kind::Block));
    for (Id id = 0; id < raw_.size(); ++id) visit(id);
    if (returns) result_.add(make(Kind::End));
    return std::move(result_);
  }

 private:
  struct Register {
    Id var = none;
    Id value = none;
    int stretch = 0;  // a Var's value holds only along the straight stretch where it was seen
  };

  Id read(Id id) {
    Register& reg = registers_[id];
    if (reg.var != none && (reg.value == none || reg.stretch != stretch_)) {
      reg.value = result_.add(make(Kind::Read, raw_.body[id].type, {reg.var}));
      reg.stretch = stretch_;
    }
    return reg.value;
  }

  void assign(const Instr& instr) {
    const Id value = read(instr.args[1]);
    Register& reg = registers_[instr.args[0]];
    if (reg.var != none) result_.add(make(Kind::Assign, instr.type, {reg.var, value}));
    reg.value = value;
    reg.stretch = stretch_;
  }

  void visit(Id id) {
    Instr instr = raw_.body[id];
    if (instr.kind == Kind::Assign && !raw_.body[instr.args[0]].is_array()) {
      assign(instr);
      return;
    }
    if (instr.kind == Kind::Accumulator) {
      registers_[id].var = result_.add(instr);
      return;
    }
    for (Id& arg : instr.operands()) arg = read(arg);
    const bool copy =
        instr.kind == Kind::Apply && instr.op == Op::Cast && instr.type == instr.operand;
    const Id value = copy ? instr.args[0] : result_.add(instr);
    if (is_loop(instr.kind) || instr.kind == Kind::Else || instr.kind == Kind::End) ++stretch_;
    const Id var = variable_[id] ? result_.add(make(Kind::Var, instr.type, {value})) : none;
    registers_[id] = {var, value, stretch_};
  }

  const Kernel& raw_;
  std::vector<bool> variable_;
  std::vector<Register> registers_;
  int stretch_ = 0;
  Kernel result_;
};

}  // namespace

Kernel build_ssa(const Kernel& raw) { return SsaBuilder(raw).run(); }

}  // namespace sennit::ir
