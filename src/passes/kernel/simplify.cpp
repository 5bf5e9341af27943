// Constant folding and common subexpressions, in one walk: folding one makes others equal.
#include <map>

#include "ir/evaluate.hpp"
#include "ir/rewriter.hpp"
#include "ir/transform/dead_code.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

class Simplifier {
 public:
  explicit Simplifier(const KernelStep& launch)
      : out_(launch.kernel), known_(launch.known), sizes_(launch.sizes) {}

  ir::Kernel run() && {
    return out_.run([&](Id /*id*/, const Instr& instr) {
      if (instr.kind == Kind::Apply && instr.op == Op::Select &&
          out_[instr.args[0]].kind == Kind::Const)
        return instr.args[out_[instr.args[0]].imm != 0 ? 1 : 2];
      if (ir::is_pure(instr.kind)) return first_like(folded(instr));
      if (ir::checks_index(instr.kind)) return first_like(instr);
      if (instr.kind == Kind::Else || instr.kind == Kind::End) forget_scope();
      if (ir::opens(instr.kind) || instr.kind == Kind::Else) scopes_.emplace_back();
      return out_.add(instr);
    });
  }

 private:
  /// Maths functions and the bits of a NaN differ between backends, so those are left to run.
  [[nodiscard]] Instr folded(const Instr& instr) const {
    const auto is_constant = [&](Id arg) { return out_[arg].kind == Kind::Const; };
    if (instr.kind != Kind::Apply || ir::is_library_call(instr.op) ||
        !std::ranges::all_of(instr.operands(), is_constant))
      return instr;
    const auto bits = [&](int k) {
      return instr.args[k] == ir::none ? 0 : out_[instr.args[k]].imm;
    };
    const ir::Bits value = ir::evaluate(instr, bits(0), bits(1), bits(2));
    const bool is_nan = ir::evaluate(Op::Ne, instr.type, value, value) != 0;
    return is_nan ? instr : ir::make(Kind::Const, instr.type, {}, value);
  }

  /// A size, or a known host number, is looked up by its value. It stays an argument, so that its
  /// code serves other values. A check that repeats another cannot fail, whatever its message.
  Id first_like(const Instr& instr) {
    Instr key = instr;
    const ir::KnownNumber known = instr.kind == Kind::Number ? known_[instr.imm] : std::nullopt;
    if (known) key.imm = *known;
    if (instr.kind == Kind::Size) key.imm = sizes_[instr.imm];
    if (ir::checks_index(instr.kind)) key.imm = 0;
    const auto [entry, is_new] = visible_.try_emplace({key, known.has_value()});
    if (is_new) {
      entry->second = out_.add(instr);
      scopes_.back().push_back(entry);
    }
    return entry->second;
  }

  void forget_scope() {
    for (const auto entry : scopes_.back()) visible_.erase(entry);
    scopes_.pop_back();
  }

  using Values = std::map<std::pair<Instr, bool>, Id>;
  ir::Rewriter out_;
  std::span<const ir::KnownNumber> known_;
  std::span<const std::int64_t> sizes_;
  Values visible_;
  std::vector<std::vector<Values::iterator>> scopes_{1};  // what each open construct added
};

}  // namespace

void simplify(Resolved& /*schedule*/, KernelStep& launch) {
  if (launch.role != Role::Loop) return;
  launch.kernel = Simplifier(launch).run();
  ir::remove_dead_code(launch.kernel);
}

}  // namespace sennit::passes
