#include "ir/analysis/collisions.hpp"

#include <set>

#include "ir/analysis/presburger.hpp"

namespace sennit::ir {
namespace {

/// Beyond this many questions to isl about one loop, the rest are taken to collide.
constexpr int most_questions = 4000;

/// Whether `matches` holds of `id`, or of anything that its value is made from. It does not look
/// into the index of an access.
template <class Matches>
bool is_made_from(const LoopFacts& facts, Id id, const Matches& matches) {
  std::vector<Id> pending{id};
  for (std::set<Id> seen; !pending.empty();) {
    id = pending.back();
    pending.pop_back();
    if (!seen.insert(id).second) continue;
    if (matches(id)) return true;
    const Instr& instr = facts.kernel.body[id];
    if (!is_access(instr.kind))
      pending.insert(pending.end(), instr.operands().begin(), instr.operands().end());
    pending.insert(pending.end(), facts.assignments[id].begin(), facts.assignments[id].end());
  }
  return false;
}

bool is_same_in_all_iterations(const LoopFacts& facts, Id id) {
  return !is_made_from(facts, id, [&](Id part) {
    const Instr& instr = facts.kernel.body[part];
    if (instr.kind == Kind::Load) return instr.count() > 0 || facts.is_written(instr.imm);
    return instr.kind == Kind::Index || !is_pure(instr.kind);
  });
}

/// Whether either order of two stores is as good: they store the same, or an atomic placed both.
bool are_interchangeable(const LoopFacts& facts, const Instr& a, const Instr& b) {
  const auto is_fetched = [&](Id index) {
    return is_made_from(facts, index,
                        [&](Id part) { return facts.kernel.body[part].kind == Kind::Atomic; });
  };
  if (std::ranges::any_of(a.indices(), is_fetched) && std::ranges::any_of(b.indices(), is_fetched))
    return true;
  return a.imm == b.imm && facts.canonical(a.args[0]) == facts.canonical(b.args[0]) &&
         is_same_in_all_iterations(facts, a.args[0]);
}

bool changes_memory(const Instr& instr) {
  return instr.kind == Kind::Store || instr.kind == Kind::Assign ||
         (instr.kind == Kind::Atomic && instr.atomic != AtomicOp::Load);
}

/// Of two accesses to views, the first of which changes its element.
bool may_conflict(const LoopFacts& facts, const Instr& write, const Instr& other) {
  return (write.kind != Kind::Atomic || other.kind != Kind::Atomic) &&
         share_bytes(facts.views[write.imm], facts.views[other.imm]);
}

/// Makes `model` speak of two accesses that both happen and meet: `a` on side 0, and `b` on side 1.
void assume_they_meet(Presburger& model, const LoopFacts& facts, Id a, Id b) {
  const std::array uses{facts.kernel.body[a], facts.kernel.body[b]};
  model.assume(model.reaches(a, 0));
  model.assume(model.reaches(b, 1));
  if (!is_access(uses[0].kind)) {
    return model.assume(model.value(uses[0].operands().back(), 0)
                            .eq_set(model.value(uses[1].operands().back(), 1)));
  }
  std::array<isl::pw_aff, 2> addresses;
  for (int side = 0; side < 2; ++side) {
    const Layout& layout = facts.views[uses[side].imm].layout;
    addresses[side] = model.constant(layout.offset);
    for (int d = 0; d < layout.rank; ++d) {
      const isl::pw_aff index = model.value(uses[side].indices()[d], side);
      model.assume(index.ge_set(model.constant(0)));  // or else its check fails first
      model.assume(index.lt_set(model.constant(layout.extents[d])));
      addresses[side] = addresses[side].add(index.scale(layout.strides[d] * element_bytes(layout)));
    }
  }
  if (uses[0].imm == uses[1].imm && is_one_to_one(facts.views[uses[0].imm].layout)) {
    for (std::size_t d = 0; d < uses[0].indices().size(); ++d)
      model.assume(
          model.value(uses[0].indices()[d], 0).eq_set(model.value(uses[1].indices()[d], 1)));
    return;
  }
  for (int side = 0; side < 2; ++side)
    model.assume(
        addresses[side].lt_set(addresses[1 - side].add_constant(size_of(uses[1 - side].type))));
}

void assume_row_starts_rise(Presburger& model, const LoopFacts& facts) {
  const std::vector<Id> starts = row_start_loads(facts);
  std::vector<std::pair<Id, int>> loads = model.unknowns();
  std::erase_if(loads, [&](const std::pair<Id, int>& load) {
    return std::ranges::none_of(starts, [&](Id id) { return facts.canonical(id) == load.first; });
  });
  const std::vector<Instr>& body = facts.kernel.body;
  for (const auto& [a, a_side] : loads) {
    model.assume(model.value(a, a_side).ge_set(model.constant(0)));
    for (const auto& [b, b_side] : loads) {
      if (body[a].imm == body[b].imm &&
          !model.is_possible(
              model.value(body[a].args[0], a_side).gt_set(model.value(body[b].args[0], b_side))))
        model.assume(model.value(a, a_side).le_set(model.value(b, b_side)));
    }
  }
}

/// Whatever a total holds in the earlier iteration, it starts no lower in the later one.
void assume_totals_rise(Presburger& model, const LoopFacts& facts, Id earlier_access, int earlier) {
  const std::vector<Instr>& body = facts.kernel.body;
  for (const auto& [assign, increment] : increments_of_totals(facts)) {
    const isl::pw_aff start = model.start_of(body[assign].args[0], earlier);
    const isl::pw_aff next = model.start_of(body[assign].args[0], 1 - earlier);
    model.assume(start.le_set(next));
    bool is_in_same_pass = true;
    for (Id around = facts.nesting.parent[assign]; around != none;
         around = facts.nesting.parent[around])
      is_in_same_pass &= !is_loop(body[around].kind) || facts.encloses(around, earlier_access);
    if (!is_in_same_pass) continue;
    const isl::set holds =
        model.value(body[assign].args[1], earlier)
            .le_set(next)
            .intersect(model.value(increment, earlier).ge_set(model.constant(0)));
    model.assume(holds.unite(model.reaches(assign, earlier).complement()));
  }
  for (const auto& [id, side] : model.unknowns()) {
    if (body[id].kind != Kind::Read || body[body[id].args[0]].kind != Kind::Accumulator) continue;
    const isl::pw_aff held = model.value(id, side);
    model.assume(held.ge_set(model.start_of(body[id].args[0], side)));
    if (side == earlier) model.assume(held.le_set(model.start_of(body[id].args[0], 1 - earlier)));
  }
}

class CollisionFinder {
 public:
  CollisionFinder(const LoopFacts& facts, const Premises& premises)
      : facts_(facts), body_(facts.kernel.body), premises_(premises) {
    const auto increments = increments_of_totals(facts);
    const auto is_not_negative = [&](const std::pair<Id, Id>& increment) {
      return facts.range_of(increment.second).least >= 0;
    };
    premises_.totals_rise =
        !increments.empty() &&
        (premises.totals_rise || std::ranges::all_of(increments, is_not_negative));
    for (int d = 0; d < facts.range.rank; ++d) all_ |= facts.range.extent(d) > 1 ? 1U << d : 0;
    for (Id id = 0, region = 0; id < facts.kernel.size(); ++id) {
      if (is_control(body_[id].kind)) region = id;
      regions_.push_back(region);
    }
  }

  Collisions run(std::span<const Access> accesses) && {
    std::map<Bits, Collision> by_view;
    for (const Access& write : accesses) {
      if (!changes_memory(body_[write.instr])) continue;
      Collision& collision = by_view[body_[write.instr].imm];
      for (const Access& other : accesses) {
        if (collision.carried != all_ && meet_across_iterations(write, other, facts_.range) &&
            may_conflict(facts_, body_[write.instr], body_[other.instr]) &&
            !are_in_unlike_rows(write, other))
          test(write.instr, other.instr, collision);
      }
    }
    for (const auto& [view, collision] : by_view) {
      if (collision.carried != 0) result_.found.push_back(collision);
    }
    return std::move(result_);
  }

 private:
  /// Whether, in some dimension of one view, their indices have no value in common. That spares
  /// isl most boundary loops.
  [[nodiscard]] bool are_in_unlike_rows(const Access& a, const Access& b) const {
    const Bits view = body_[a.instr].imm;
    if (view != body_[b.instr].imm || !is_one_to_one(facts_.views[view].layout)) return false;
    return !std::ranges::equal(body_[a.instr].indices(), body_[b.instr].indices(), [&](Id x, Id y) {
      const ValueRange &one = facts_.range_of(x), &other = facts_.range_of(y);
      return one.least <= other.greatest && other.least <= one.greatest;
    });
  }

  /// Equal for accesses that are made together, at the same element.
  [[nodiscard]] std::vector<Id> signature(Id access) const {
    std::vector<Id> words{regions_[access], static_cast<Id>(body_[access].imm)};
    for (const Id index : body_[access].indices()) words.push_back(facts_.canonical(index));
    return words;
  }

  void test(Id write, Id other, Collision& collision) {
    const Instr &a = body_[write], &b = body_[other];
    const bool is_harmless = a.kind == Kind::Store && b.kind == Kind::Store &&
                             (premises_.any_store_may_be_left || are_interchangeable(facts_, a, b));
    if (is_harmless && std::ranges::count(result_.contended, a.imm) > 0) return;
    const auto [known, is_new] =
        answers_.try_emplace(std::minmax({signature(write), signature(other)}));
    if (is_new) known->second = ask(write, other);
    const Collision& found = known->second;
    if (found.carried == 0) return;
    if (is_harmless) return result_.contended.push_back(a.imm);
    if (collision.carried == 0) collision = {write, other, a.imm};
    collision.carried |= found.carried;
    collision.differing |= found.differing;
  }

  Collision ask(Id a, Id b) {
    Collision found;
    try {
      for (int d = 0; d < facts_.range.rank; ++d) {
        if ((all_ >> d & 1) != 0 && may_differ(a, b, d, d)) found.carried |= 1U << d;
      }
      found.differing = found.carried;
      for (int d = std::countr_zero(found.carried) + 1; d < facts_.range.rank; ++d) {
        if (((all_ & ~found.carried) >> d & 1) != 0 && may_differ(a, b, d, 0))
          found.differing |= 1U << d;
      }
    } catch (const isl::exception&) {
      found.carried = found.differing = all_;
    }
    return found;
  }

  /// Every iteration uses both at one place, which is fixed or is loaded from a list. That needs no
  /// question to isl.
  [[nodiscard]] bool plainly_meet(Id write, Id other) const {
    if (facts_.range.rank != 1 || signature(write) != signature(other) ||
        body_[write].indices().size() != 1 || facts_.nesting.parent[write] != none ||
        premises_.row_starts_rise)
      return false;
    const Instr* index = &body_[body_[write].indices()[0]];
    while (index->kind == Kind::Apply &&
           (index->op == Op::Cast ||
            (index->op == Op::Add && body_[index->args[1]].kind == Kind::Number)))
      index = &body_[index->args[0]];
    return index->kind == Kind::Load || index->kind == Kind::Const;
  }

  /// Whether they may meet in iterations that differ in `dimension`, but not in the first `same`.
  bool may_differ(Id a, Id b, int dimension, int same) {
    if (++questions_ > most_questions || plainly_meet(a, b)) return true;
    const bool needs_order = premises_.row_starts_rise || premises_.totals_rise;
    for (int earlier = 0; earlier < (needs_order && a != b ? 2 : 1); ++earlier) {
      Presburger model(facts_, {.dimensions = same});
      const isl::pw_aff first = model.index(dimension, earlier);
      const isl::pw_aff second = model.index(dimension, 1 - earlier);
      const isl::set differ = needs_order || a == b ? first.lt_set(second) : first.ne_set(second);
      model.assume(differ);
      assume_they_meet(model, facts_, a, b);
      if (premises_.row_starts_rise) assume_row_starts_rise(model, facts_);
      if (premises_.totals_rise) assume_totals_rise(model, facts_, earlier == 0 ? a : b, earlier);
      if (model.is_possible(differ)) return true;
    }
    return false;
  }

  const LoopFacts& facts_;
  const std::vector<Instr>& body_;
  Premises premises_;
  unsigned all_ = 0;         // the dimensions that have more than one index
  std::vector<Id> regions_;  // by instruction: the last branch, loop, exit or end before it
  std::map<std::pair<std::vector<Id>, std::vector<Id>>, Collision> answers_;
  int questions_ = 0;
  Collisions result_;
};

/// What `assign` adds to its accumulator, if it does nothing else.
Id increment_of(const LoopFacts& facts, Id assign) {
  const std::vector<Instr>& body = facts.kernel.body;
  const auto without_casts = [&](Id id) {
    while (body[id].kind == Kind::Apply && body[id].op == Op::Cast && is_signed(body[id].operand) &&
           size_of(body[id].operand) >= 4)
      id = body[id].args[0];
    return id;
  };
  const Id total = body[assign].args[0];
  const Instr& sum = body[without_casts(body[assign].args[1])];
  if (sum.kind != Kind::Apply || sum.op != Op::Add || !is_signed(sum.type)) return none;
  const auto& assigns = facts.assignments[total];
  const auto place = std::ranges::find(assigns, assign);
  const Id previous = place == assigns.begin() ? none : *std::prev(place);
  for (int side = 0; side < 2; ++side) {
    const Id held = without_casts(sum.args[side]);
    const bool is_read =
        body[held].kind == Kind::Read && body[held].args[0] == total && held > previous;
    const bool is_assigned = previous != none && without_casts(body[previous].args[1]) == held;
    const Id since = is_read ? held : previous;
    const auto is_loop_start = [](const Instr& instr) { return is_loop(instr.kind); };
    if ((is_read || is_assigned) && facts.dominates(since, assign) &&
        std::none_of(&body[since], &body[assign], is_loop_start))
      return sum.args[1 - side];
  }
  return none;
}

}  // namespace

bool may_collide(std::span<const Access> accesses, const Box& range) {
  return range.size() > 1 && std::ranges::any_of(accesses, [&](const Access& write) {
           return write.write && std::ranges::any_of(accesses, [&](const Access& other) {
                    return !(write.atomic && other.atomic) &&
                           meet_across_iterations(write, other, range);
                  });
         });
}

Collisions find_collisions(const LoopFacts& facts, std::span<const Access> accesses,
                           const Premises& premises) {
  return CollisionFinder(facts, premises).run(accesses);
}

bool passes_collide(const LoopFacts& facts, Id loop) {
  const std::vector<Instr>& body = facts.kernel.body;
  std::vector<Id> uses;
  for (Id id = loop + 1; id < facts.nesting.end[loop]; ++id) {
    const Instr& instr = body[id];
    const bool shares_array = (instr.kind == Kind::Read || instr.kind == Kind::Assign) &&
                              instr.args[0] < loop && body[instr.args[0]].is_array() &&
                              body[instr.operands().back()].kind != Kind::Lane;
    if (shares_array || is_access(instr.kind)) uses.push_back(id);
  }
  const auto collide = [&](Id a, Id b) {
    if (!changes_memory(body[a]) || is_access(body[a].kind) != is_access(body[b].kind))
      return false;
    if (is_access(body[a].kind) ? !may_conflict(facts, body[a], body[b])
                                : body[a].args[0] != body[b].args[0])
      return false;
    Presburger model(facts, {.loop = loop});
    assume_they_meet(model, facts, a, b);
    return model.is_possible(model.value(loop, 0).ne_set(model.value(loop, 1)));
  };
  try {
    return std::ranges::any_of(
        uses, [&](Id a) { return std::ranges::any_of(uses, [&](Id b) { return collide(a, b); }); });
  } catch (const isl::exception&) {
    return true;
  }
}

std::vector<Id> row_start_loads(const LoopFacts& facts) {
  const std::vector<Instr>& body = facts.kernel.body;
  std::vector<Id> loads;
  for (Id loop = 0; loop < facts.kernel.size(); ++loop) {
    if (body[loop].kind != Kind::For) continue;
    is_made_from(facts, loop, [&](Id id) {
      const Instr& instr = body[id];
      if (instr.kind == Kind::Load && instr.count() == 1 && is_integer(instr.type) &&
          !facts.is_written(instr.imm))
        loads.push_back(id);
      return false;
    });
  }
  return loads;
}

std::vector<std::pair<Id, Id>> increments_of_totals(const LoopFacts& facts) {
  std::vector<std::pair<Id, Id>> increments;
  for (Id id = 0; facts.kernel.scan == Scan::Exact && id < facts.kernel.size(); ++id) {
    const Instr& instr = facts.kernel.body[id];
    if (instr.kind != Kind::Assign || facts.kernel.body[instr.args[0]].kind != Kind::Accumulator)
      continue;
    const Id increment = size_of(instr.type) >= 4 ? increment_of(facts, id) : none;
    if (increment == none) return {};
    increments.emplace_back(id, increment);
  }
  return increments;
}

}  // namespace sennit::ir
