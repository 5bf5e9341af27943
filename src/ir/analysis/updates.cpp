#include "ir/analysis/updates.hpp"

namespace sennit::ir {
namespace {

std::optional<AtomicOp> update_by(Op op) {
  switch (op) {
    case Op::Add:
    case Op::Sub:
    case Op::Fma: return AtomicOp::Add;
    case Op::Min: return AtomicOp::Min;
    case Op::Max: return AtomicOp::Max;
    case Op::And: return AtomicOp::And;
    case Op::Or: return AtomicOp::Or;
    case Op::Xor: return AtomicOp::Xor;
    default: return std::nullopt;
  }
}

class UpdateFinder {
 public:
  UpdateFinder(const LoopFacts& facts, Bits view)
      : facts_(facts), body_(facts.kernel.body), uses_(facts.kernel.count_uses()) {
    for (const Instr& instr : body_) {
      holds_old_.push_back(
          (instr.kind == Kind::Load && instr.imm == view) ||
          (instr.kind == Kind::Apply &&
           std::ranges::any_of(instr.operands(), [&](Id arg) { return holds_old_[arg]; })));
    }
  }

  [[nodiscard]] std::optional<Update> of_store(Id store) const {
    auto update = holds_old_[body_[store].args[0]] ? as_arithmetic(store) : as_branch(store);
    if (!update || uses_[update->load] != 1) return std::nullopt;
    const auto canonical = [&](Id index) { return facts_.canonical(index); };
    if (!std::ranges::equal(body_[update->load].indices(), body_[store].indices(), {}, canonical,
                            canonical))
      return std::nullopt;
    for (Id around = facts_.nesting.parent[store]; around > update->load;
         around = facts_.nesting.parent[around]) {
      if (is_loop(body_[around].kind)) return std::nullopt;
    }
    return update;
  }

 private:
  /// Follows the stored value back to the load.
  [[nodiscard]] std::optional<Update> as_arithmetic(Id store) const {
    const Type type = body_[store].type;
    Update update{.store = store, .place = store};
    bool is_widened = false;
    Id id = body_[store].args[0];
    while (body_[id].kind == Kind::Apply) {
      const Instr& instr = body_[id];
      const auto is_old = [&](Id arg) { return holds_old_[arg]; };
      const auto side = std::ranges::find_if(instr.args, is_old) - instr.args.begin();
      if (uses_[id] != 1 || std::ranges::count_if(instr.operands(), is_old) != 1) return {};
      id = instr.args[side];
      if (instr.op == Op::Cast) {  // which leaves the low bits of a sum or a mask as they were
        if (!is_integer(type) || !is_integer(instr.operand) ||
            size_of(instr.operand) < size_of(type))
          return {};
        is_widened = true;
        continue;
      }
      const auto op = update_by(instr.op);
      // With the operands the other way round, a float's minimum treats a NaN differently.
      const bool is_extreme = instr.op == Op::Min || instr.op == Op::Max;
      const bool must_be_first = instr.op == Op::Sub || (is_extreme && is_float(type));
      if (!op || (!update.terms.empty() && *op != update.op) || (must_be_first && side != 0) ||
          (instr.op == Op::Fma && side != 2))
        return {};
      update.op = *op;
      update.terms.insert(update.terms.begin(),
                          instr.op == Op::Fma
                              ? Update::Term{instr.args[0], instr.args[1]}
                              : Update::Term{instr.args[1 - side], none, instr.op == Op::Sub});
    }
    update.load = id;
    const bool is_extreme = update.op == AtomicOp::Min || update.op == AtomicOp::Max;
    if (update.terms.empty() || (is_widened && is_extreme)) return {};
    return update;
  }

  [[nodiscard]] std::optional<Update> as_branch(Id store) const {
    const Id branch = facts_.nesting.parent[store];
    if (branch == none || body_[branch].kind != Kind::If) return {};
    const Id otherwise = facts_.nesting.target[branch];
    const Instr& test = body_[body_[branch].args[0]];
    const bool is_strict = test.op == Op::Lt || test.op == Op::Gt;
    if ((otherwise != none && otherwise < store) || uses_[body_[branch].args[0]] != 1 ||
        test.kind != Kind::Apply ||
        (!is_strict && ((test.op != Op::Le && test.op != Op::Ge) || is_float(test.operand))))
      return {};
    for (Id id = branch + 1; id < facts_.nesting.end[branch]; ++id) {
      const bool only_reads = is_pure(body_[id].kind) || body_[id].kind == Kind::Load;
      if (id != store && id != otherwise && !only_reads) return {};
    }
    const int side = holds_old_[test.args[0]] ? 0 : 1;
    const Id load = test.args[side], value = test.args[1 - side];
    if (!holds_old_[load] || body_[load].kind != Kind::Load ||
        facts_.canonical(value) != facts_.canonical(body_[store].args[0]))
      return {};
    const bool old_is_less = (test.op == Op::Lt || test.op == Op::Le) == (side == 0);
    return Update{load, store, branch, old_is_less ? AtomicOp::Max : AtomicOp::Min, {{value}}};
  }

  const LoopFacts& facts_;
  const std::vector<Instr>& body_;
  std::vector<int> uses_;
  std::vector<bool> holds_old_;  // it is worked out from a load of the view
};

}  // namespace

std::vector<Update> find_updates(const LoopFacts& facts, std::span<const Access> accesses,
                                 Bits view) {
  const UpdateFinder finder(facts, view);
  std::vector<Update> updates;
  std::size_t count = 0;
  for (const Access& access : accesses) {
    const Instr& instr = facts.kernel.body[access.instr];
    if (!share_bytes(facts.views[instr.imm], facts.views[view])) continue;
    ++count;
    if (instr.imm != view || instr.kind == Kind::Atomic) return {};
    if (instr.kind != Kind::Store) continue;
    const std::optional<Update> update = finder.of_store(access.instr);
    if (!update || std::ranges::any_of(accesses, [&](const Access& other) {
          return other.write && other.instr > update->load && other.instr < access.instr &&
                 facts.kernel.body[other.instr].imm == view && meet_within_iteration(access, other);
        }))
      return {};
    updates.push_back(*update);
  }
  return count == 2 * updates.size() ? updates : std::vector<Update>();
}

}  // namespace sennit::ir
