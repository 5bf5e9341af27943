#include "ir/analysis/lanes.hpp"

#include <algorithm>

namespace sennit::ir {
namespace {

Spread negated(Spread spread) {
  if (spread == Spread::Rising) return Spread::Falling;
  return spread == Spread::Falling ? Spread::Rising : spread;
}

Spread sum(Spread a, Spread b) {
  if (a == Spread::Uniform) return b;
  return b == Spread::Uniform ? a : Spread::Varying;
}

/// Variables and constructs start out uniform, and are given up until nothing changes.
class Solver {
 public:
  Solver(const Kernel& kernel, const Nesting& nesting, Lanes& lanes)
      : kernel_(kernel), nesting_(nesting), lanes_(lanes) {}

  void run() {
    while (changed_) {
      changed_ = false;
      for (Id id = 0; id < kernel_.size(); ++id) visit(id);
    }
  }

 private:
  [[nodiscard]] bool uniform(Id id) const { return lanes_.spread[id] == Spread::Uniform; }

  [[nodiscard]] Spread of_operands(const Instr& instr) const {
    const bool all = std::ranges::all_of(instr.operands(), [&](Id arg) { return uniform(arg); });
    return all ? Spread::Uniform : Spread::Varying;
  }

  /// Whether a construct around `id`, but within `outer`, is divergent.
  [[nodiscard]] bool diverges_within(Id id, Id outer) const {
    for (Id at = nesting_.parent[id]; at != outer; at = nesting_.parent[at]) {
      if (lanes_.divergent[at]) return true;
    }
    return false;
  }

  void diverge(Id id) {
    changed_ = changed_ || !lanes_.divergent[id];
    lanes_.divergent[id] = true;
  }

  void visit_assign(Id id) {
    const Id var = kernel_.body[id].args[0];
    if (!uniform(var) || kernel_.body[var].is_array()) return;
    if (!uniform(kernel_.body[id].args[1]) || diverges_within(id, nesting_.parent[var])) {
      lanes_.spread[var] = Spread::Varying;
      changed_ = true;
    }
  }

  void visit_exit(Id id) {
    const Id outside = nesting_.parent[nesting_.target[id]];
    if (uniform(kernel_.body[id].args[0]) && !diverges_within(id, outside)) return;
    diverge(id);
    for (Id at = nesting_.parent[id]; at != outside; at = nesting_.parent[at]) {
      if (kernel_.body[at].kind != Kind::If) diverge(at);
    }
  }

  void visit(Id id) {
    const Instr& instr = kernel_.body[id];
    Spread& spread = lanes_.spread[id];
    switch (instr.kind) {
      case Kind::Index:
        if (static_cast<int>(instr.imm) == kernel_.rank - 1 && lanes_.wide[0])
          spread = Spread::Rising;
        break;
      case Kind::Lane: spread = lanes_.spread[instr.args[0]]; break;
      case Kind::Apply: spread = spread_of_apply(instr, lanes_.spread, lanes_.cuts_rows[id]); break;
      case Kind::Load:
      case Kind::Subscript:
      case Kind::Read: spread = of_operands(instr); break;
      case Kind::Var:
        if (instr.is_array() ? lanes_.wide[id] : !uniform(instr.args[0])) spread = Spread::Varying;
        break;
      case Kind::Atomic:
      case Kind::Prefix:
      case Kind::Accumulator:
        if (lanes_.wide[id]) spread = Spread::Varying;
        break;
      case Kind::Assign: visit_assign(id); break;
      case Kind::For:
        spread = lanes_.is_vectorised(id) ? Spread::Rising : lanes_.spread[instr.args[0]];
        [[fallthrough]];
      case Kind::If:
        if (of_operands(instr) != Spread::Uniform) diverge(id);
        break;
      default:
        if (is_exit(instr.kind)) visit_exit(id);
    }
  }

  const Kernel& kernel_;
  const Nesting& nesting_;
  Lanes& lanes_;
  bool changed_ = true;
};

}  // namespace

Spread spread_of_apply(const Instr& instr, std::span<const Spread> spreads, bool cuts_rows) {
  if (cuts_rows)
    return instr.op == Op::Mod || instr.op == Op::And ? Spread::Rising : Spread::Uniform;
  const auto of = [&](int k) { return spreads[instr.args[k]]; };
  if (is_integer(instr.type) && size_of(instr.type) == 8) {
    if (instr.op == Op::Select && of(0) == Spread::Uniform && of(1) == of(2)) return of(1);
    if (instr.op == Op::Cast) return of(0);
    if (instr.op == Op::Neg) return negated(of(0));
    if (instr.op == Op::Add) return sum(of(0), of(1));
    if (instr.op == Op::Sub) return sum(of(0), negated(of(1)));
  }
  const auto is_uniform = [&](Id arg) { return spreads[arg] == Spread::Uniform; };
  return std::ranges::all_of(instr.operands(), is_uniform) ? Spread::Uniform : Spread::Varying;
}

Lanes::Lanes(const Kernel& kernel, const Nesting& nesting, bool vector,
             std::span<const Id> row_cuts)
    : cuts_rows(kernel.body.size()),
      wide(kernel.body.size(), vector && !kernel.has_inner_loop()),
      spread(kernel.body.size(), Spread::Uniform),
      divergent(kernel.body.size()) {
  if (!vector) return;
  for (const Id id : row_cuts) cuts_rows[id] = true;
  for (Id id = 0; id < kernel.size(); ++id) {
    if (!kernel.body[id].is_inner() || kernel.body[id].imm == inner_in_order) continue;
    const auto inside = std::span(kernel.body).subspan(id + 1, nesting.end[id] - id);
    if (std::ranges::none_of(inside, &Instr::is_inner))
      std::fill_n(wide.begin() + id + 1, inside.size(), true);
  }
  Solver(kernel, nesting, *this).run();
}

Spread Lanes::of_address(const Kernel& kernel, const Instr& access) const {
  const auto indices = access.indices();
  if (indices.empty()) return Spread::Uniform;
  for (const Id outer : indices.first(indices.size() - 1)) {
    if (spread[outer] != Spread::Uniform) return Spread::Varying;
  }
  const Instr& given = kernel.body[indices.back()];
  const bool is_in_order =
      given.kind == Kind::Subscript && spread[given.args[0]] != Spread::Uniform;
  const Spread last = spread[is_in_order ? given.args[0] : indices.back()];
  return last == Spread::Uniform || kernel.views[access.imm].unit_stride ? last : Spread::Varying;
}

}  // namespace sennit::ir
