#include "backend/cpu/codegen/emit_body.hpp"

#include <algorithm>

#include "backend/cpu/codegen/emit_array.hpp"
#include "backend/cpu/codegen/emit_combine.hpp"
#include "backend/cpu/codegen/emit_operation.hpp"
#include "ir/reduction.hpp"

namespace sennit::backend::cpu {
namespace {

/// Shorter masked arms are cheaper to run than to test for being idle.
constexpr Id longest_unguarded_arm = 16;
constexpr Id longest_unrolled_loop = 12;
constexpr int unroll_factor = 8;

class BodyEmitter {
 public:
  BodyEmitter(Emitter& emit, BodyContext& context, ArrayRef<Value*> indices, Value* mask,
              ArrayRef<AllocaInst*> accumulators)
      : emit_(emit),
        context_(context),
        body_(context.kernel.body),
        indices_(indices),
        accumulators_(accumulators),
        in_range_(mask),
        mask_(mask),
        values_(body_.size()) {}

  void emit_range(Id from, Id to) {
    for (Id id = from; id < to; ++id) {
      const Kind kind = body_[id].kind;
      if (ir::is_exit(kind)) {
        emit_exit(id);
      } else if (ir::opens(kind)) {
        emit_construct(id);
        id = context_.nesting.end[id];
      } else {
        if (const int ahead = context_.plan.accesses[id].prefetch_distance; ahead > 0 && !mask_)
          emit_prefetch(emit_, place_of(body_[id]), ahead);
        if (mask_ || !context_.is_in_run || !emit_bundled(id)) values_[id] = emit_simple(id);
      }
    }
  }

  /// Works out only what its indices need.
  Value* address_of(Id access) {
    for (const Id id : context_.kernel.sources_of(body_[access].indices())) {
      if (!values_[id]) values_[id] = emit_simple(id);
    }
    return emit_address(emit_, place_of(body_[access]));
  }

 private:
  /// An open For, Loop or Block.
  struct Frame {
    Id id;
    BasicBlock* next_pass;
    BasicBlock* after;
    // If it is divergent: the lanes that have not left it, and those still in this pass.
    AllocaInst* running = nullptr;
    AllocaInst* active = nullptr;
  };

  [[nodiscard]] Spread spread(Id id) const { return context_.analysis.spread[id]; }
  [[nodiscard]] const AccessPlan& plan_of(const Instr& access) const {
    return context_.plan.accesses[&access - body_.data()];
  }
  [[nodiscard]] bool divergent(Id id) const { return context_.analysis.divergent[id]; }

  /// Only varying values are held as vectors; the others, as their first lane.
  Value* vector(Id id) {
    if (spread(id) == Spread::Varying) return values_[id];
    Value* first = emit_.splat(values_[id], context_.lanes);
    if (spread(id) == Spread::Uniform) return first;
    Value* steps = emit_.CreateStepVector(first->getType());
    return spread(id) == Spread::Rising ? emit_.CreateAdd(first, steps)
                                        : emit_.CreateSub(first, steps);
  }

  /// `value`, in the form in which `user` is held.
  Value* held_like(Id user, Id value) {
    return spread(user) == Spread::Varying ? vector(value) : values_[value];
  }

  Value* both(Value* mask, Value* more) { return mask ? emit_.CreateAnd(mask, more) : more; }

  /// The instruction that holds an index's first lane, where the lanes are in order.
  [[nodiscard]] Id first_lane_of(Id index) const {
    return spread(index) == Spread::Varying ? context_.kernel.as_written(index) : index;
  }

  /// Calls `access(spread of its address)`. Neighbouring indices name neighbouring elements only if
  /// none has counted from the end.
  template <class Access>
  void with_spread(const Instr& instr, const Access& access) {
    const Spread address = context_.analysis.of_address(context_.kernel, instr);
    const bool is_in_order = address == Spread::Rising || address == Spread::Falling;
    const auto wrapped =
        is_in_order ? may_have_wrapped_.find(instr.indices().back()) : may_have_wrapped_.end();
    if (wrapped == may_have_wrapped_.end()) return access(address);
    emit_.when_rarely(wrapped->second, [&] { access(Spread::Varying); }, [&] { access(address); });
  }

  [[nodiscard]] CheckEmitter::Where where(Id id) const {
    return {indices_, context_.analysis.wide[0], context_.analysis.wide[id] ? context_.lanes : 1,
            mask_};
  }

  /// In either form, unless it rises or falls.
  Value* scalar_or_vector(Id id) {
    return spread(id) == Spread::Uniform ? values_[id] : vector(id);
  }

  void check(Id id) {
    const Instr& instr = body_[id];
    llvm::SmallVector<Value*> values;
    for (const Id value : instr.reported()) values.push_back(scalar_or_vector(value));
    Value* holds = held_like_any(instr, instr.args[0]);
    context_.checks->fail_if(emit_.CreateNot(holds), instr.imm, values, where(id));
  }

  /// `value`, as a vector unless all the operands of `user` are uniform.
  Value* held_like_any(const Instr& user, Id value) {
    const auto is_uniform = [&](Id arg) { return spread(arg) == Spread::Uniform; };
    return std::ranges::all_of(user.operands(), is_uniform) ? values_[value] : vector(value);
  }

  Value* check_index(Id id) {
    const Instr& instr = body_[id];
    const Id index = instr.args[0];
    Value* all = held_like_any(instr, index);
    may_have_wrapped_.erase(id);
    if (std::ranges::count(left_out_, id) > 0) return all;
    const auto [found, was_near] = context_.checks->check_index(
        instr, {values_[index], all, spread(index)}, scalar_or_vector(instr.args[1]), where(id));
    if (instr.kind == Kind::Subscript) may_have_wrapped_[id] = was_near;
    return found;
  }

  /// What `id`, which find_hoisted_checks has passed, would be in the pass `counter` of `loop`.
  Value* in_pass(Id id, Id loop, Value* counter) {
    if (id <= loop) return id == loop ? counter : values_[id];
    if (body_[id].kind != Kind::Apply) return emit_simple(id);
    llvm::SmallVector<Value*> operands;
    for (const Id arg : body_[id].operands()) operands.push_back(in_pass(arg, loop, counter));
    return emit_apply(emit_, body_[id], operands);
  }

  /// False if the first and last passes of `loop` show all these checks to be needless.
  Value* may_fail(std::span<const HoistedCheck> hoisted, Id loop) {
    Value* first = values_[body_[loop].args[0]];
    Value* last = emit_.CreateSub(values_[body_[loop].args[1]], emit_.getInt64(1));
    Value* is_doubtful = emit_.getFalse();
    for (const auto [id, direction] : hoisted) {
      Value* least = in_pass(body_[id].args[0], loop, direction < 0 ? last : first);
      Value* greatest = in_pass(body_[id].args[0], loop, direction < 0 ? first : last);
      is_doubtful =
          emit_.CreateOr({is_doubtful, emit_.CreateICmpUGT(least, greatest),
                          emit_.CreateICmpUGE(greatest, in_pass(body_[id].args[1], loop, first))});
    }
    return is_doubtful;
  }

  /// Calls `passes(true)` for a loop that leaves out the checks that can be hoisted, and
  /// `passes(false)` for a small one that has them all.
  template <class Passes>
  void with_checks_hoisted(Id loop, const Passes& passes) {
    const std::vector<HoistedCheck> hoisted =
        find_hoisted_checks(loop, context_.kernel, context_.nesting, context_.analysis);
    if (hoisted.empty()) return passes(true);
    Value* outside = mask_;
    emit_.when_rarely(
        may_fail(hoisted, loop), [&] { passes(false); },
        [&] {
          mask_ = outside;
          for (const HoistedCheck& each : hoisted) left_out_.push_back(each.check);
          passes(true);
          left_out_.clear();
        });
  }

  /// In any of `count` passes of `loop`.
  Value* may_fail(const BatchedCheck& batched, Id loop, Value* first, int count) {
    const Instr& load = body_[batched.load];
    Place place{
        context_.views[load.imm], count > 1 ? Spread::Rising : Spread::Uniform, {}, count, nullptr};
    for (const Id index : load.indices())
      place.indices.push_back(in_pass(context_.kernel.as_written(index), loop, first));
    Value* indices =
        emit_.CreateIntCast(emit_load(emit_, place), Emitter::widened(emit_.getInt64Ty(), count),
                            ir::is_signed(load.type));
    return context_.checks->may_be_outside(
        {nullptr, indices, count > 1 ? Spread::Varying : Spread::Uniform},
        in_pass(body_[batched.check].args[1], loop, first), {.lanes = count});
  }

  Place place_of(const Instr& access, Spread address) {
    Place place{context_.views[access.imm], address, {}, context_.lanes, mask_};
    const int stride = address == Spread::Varying ? plan_of(access).stride : 0;
    for (const Id index : access.indices()) {
      const bool whole =
          address == Spread::Varying && stride == 0 && spread(index) != Spread::Uniform;
      place.indices.push_back(whole ? vector(index)
                              : stride > 0 && spread(index) == Spread::Varying
                                  ? emit_.lanes_from(values_[index], 0, 1)
                                  : values_[first_lane_of(index)]);
    }
    if (stride == 1) place.spread = Spread::Rising;
    if (stride > 1) place.stride = stride;
    return place;
  }

  Place place_of(const Instr& access) {
    return place_of(access, context_.analysis.of_address(context_.kernel, access));
  }

  /// False if it is in no bundle.
  bool emit_bundled(Id id) {
    if (std::ranges::count(context_.plan.bundled, id, &Bundled::instr) == 0) return false;
    const Instr& instr = body_[id];
    const auto bundle = context_.bundles.find(id);
    if (instr.kind == Kind::Store) values_[id] = vector(instr.args[0]);
    if (bundle == context_.bundles.end()) return true;
    if (instr.kind == Kind::Store) {
      bundle->second.store(emit_, emit_address(emit_, place_of(instr)), values_);
    } else {
      bundle->second.load(emit_, emit_address(emit_, place_of(instr)), values_);
    }
    return true;
  }

  Value* load(const Instr& instr) {
    llvm::SmallVector<std::pair<Value*, BasicBlock*>, 2> ways;
    with_spread(instr, [&](Spread address) {
      Value* loaded = load(instr, address);
      ways.emplace_back(loaded, emit_.GetInsertBlock());
    });
    if (ways.size() == 1) return ways.front().first;
    llvm::PHINode* either = emit_.CreatePHI(ways.front().first->getType(), 2);
    for (const auto& [loaded, block] : ways) either->addIncoming(loaded, block);
    return either;
  }

  Value* load(const Instr& instr, Spread address) {
    Place place = place_of(instr, address);
    if (plan_of(instr).needs_no_guard && place.spread != Spread::Varying) place.mask = in_range_;
    if (place.view.plan.prefetched && place.spread != Spread::Varying &&
        context_.kernel.as_written(instr.indices().back()) == prefetching_for_)
      emit_prefetch(emit_, place, usual_prefetch_distance);
    return emit_load(emit_, place);
  }

  void store(const Instr& instr, Spread address) {
    const Id value = instr.args[0];
    if (address == Spread::Uniform && spread(value) != Spread::Uniform) address = Spread::Varying;
    const Place place = place_of(instr, address);
    if (mask_ && mask_ == context_.short_vector.mask && place.spread == Spread::Rising)
      return emit_short_store(emit_, place, vector(value), context_.short_vector.count);
    emit_store(emit_, place, address == Spread::Uniform ? values_[value] : vector(value));
  }

  Value* atomic(Id id) {
    const Instr& instr = body_[id];
    Place place = place_of(instr, spread(id));
    if (spread(id) == Spread::Uniform) place.lanes = 1;
    return emit_atomic(emit_, instr, place, held_like(id, instr.args[0]),
                       held_like(id, instr.args[1]), context_.uses[id] > 0);
  }

  LocalArray array(Id var) {
    return {emit_, body_[var], spread(var) == Spread::Varying ? context_.lanes : 1,
            context_.arrays[var]};
  }

  LocalArray::Index array_index(const Instr& use) {
    const Id index = use.operands().back();
    if (spread(use.args[0]) == Spread::Varying && spread(index) != Spread::Uniform)
      return {vector(index), Spread::Varying, false};
    return {values_[index], spread(index), body_[index].kind == Kind::Lane};
  }

  Value* declare(Id id) {
    if (!body_[id].is_array()) return emit_.variable(held_like(id, body_[id].args[0]));
    if (!body_[id].is_uninitialised) array(id).clear();
    return nullptr;
  }

  Value* read(const Instr& instr) {
    const Id var = instr.args[0];
    if (body_[var].is_array()) return array(var).read(array_index(instr), context_.lanes, mask_);
    return emit_.read(llvm::cast<AllocaInst>(values_[var]));
  }

  Value* prefix(const Instr& instr) {
    const ir::Reduction reduction = context_.kernel.reductions[instr.imm];
    Value* given = vector(instr.args[0]);
    if (mask_)
      given = emit_.CreateSelect(
          mask_, given,
          emit_.splat(emit_.constant(ir::identity_of(reduction), instr.type), context_.lanes));
    return emit_prefix(emit_, reduction, given, context_.running[instr.imm]);
  }

  void print(const Instr& instr) {
    Value* bits =
        instr.args[0] == ir::none ? emit_.getInt64(0) : emit_.to_bits(values_[instr.args[0]]);
    emit_.call(print_symbol, emit_.getVoidTy(),
               {emit_.CreateGlobalString(context_.kernel.texts[instr.imm]),
                emit_.getInt32(static_cast<int>(instr.type)), bits});
  }

  void assign(const Instr& instr) {
    const Id var = instr.args[0];
    const Id value = instr.args[1];
    if (body_[var].is_array()) {
      array(var).assign(array_index(instr), held_like_any(instr, value), mask_);
      return;
    }
    auto* slot = llvm::cast<AllocaInst>(values_[var]);
    Value* next = held_like(var, value);
    if (mask_ && spread(var) == Spread::Varying)
      next = emit_.CreateSelect(mask_, next, emit_.read(slot));
    emit_.CreateStore(next, slot);
  }

  Value* apply(Id id) {
    const Instr& instr = body_[id];
    if (context_.analysis.cuts_rows[id]) {
      Value* first = context_.segment.first_values.at(id);
      if (spread(id) == Spread::Uniform) return first;
      return emit_.CreateAdd(first, emit_.CreateSub(indices_.back(), context_.segment.first_index));
    }
    llvm::SmallVector<Value*> operands;
    for (const Id arg : instr.operands()) operands.push_back(held_like(id, arg));
    return emit_apply(emit_, instr, operands);
  }

  Value* emit_simple(Id id) {
    const Instr& instr = body_[id];
    switch (instr.kind) {
      case Kind::Const: return emit_.constant(instr.imm, instr.type);
      case Kind::Number: return context_.numbers[instr.imm];
      case Kind::Size: return context_.sizes[instr.imm];
      case Kind::Index: return indices_[instr.imm];
      case Kind::Apply: return apply(id);
      case Kind::Load: return load(instr);
      case Kind::Lane: return lane(instr.args[0]);
      case Kind::Prefix: return prefix(instr);
      case Kind::Atomic: return atomic(id);
      case Kind::Print: print(instr); break;
      case Kind::Var: return declare(id);
      case Kind::Accumulator:
        return instr.imm < context_.running.size()
                   ? context_.running[instr.imm]
                   : accumulators_[instr.imm - context_.running.size()];
      case Kind::Read: return read(instr);
      case Kind::Store: with_spread(instr, [&](Spread address) { store(instr, address); }); break;
      case Kind::Check: check(id); break;
      case Kind::InBounds:
      case Kind::Subscript: return check_index(id);
      case Kind::Assign: assign(instr); break;
      default: break;
    }
    return nullptr;
  }

  void emit_construct(Id id) {
    Value* outside = mask_;
    if (body_[id].is_inner() && context_.analysis.is_vectorised(id)) {
      with_checks_hoisted(id, [&](bool is_usual) { emit_inner_loop(id, is_usual); });
    } else if (body_[id].kind == Kind::For && is_short_scalar_loop(id)) {
      emit_unrolled_loop(id);
    } else if (body_[id].kind != Kind::If) {
      Value* first = body_[id].kind == Kind::For ? values_[body_[id].args[0]] : nullptr;
      with_checks_hoisted(id, [&](bool /*is_usual*/) { emit_frame(id, first); });
    } else {
      const Id condition = body_[id].args[0];
      const Id otherwise = context_.nesting.target[id];
      const Id end = context_.nesting.end[id];
      Value* holds = divergent(id) ? vector(condition) : values_[condition];
      emit_arm(id + 1, otherwise == ir::none ? end : otherwise, holds);
      mask_ = outside;
      if (otherwise != ir::none) emit_arm(otherwise + 1, end, emit_.CreateNot(holds));
    }
    // Lanes may have left the enclosing loop from inside.
    const bool thinned = !frames_.empty() && frames_.back().active;
    mask_ = thinned ? both(outside, emit_.read(frames_.back().active)) : outside;
  }

  void emit_arm(Id from, Id to, Value* condition) {
    const auto arm = [&] { emit_range(from, to); };
    if (Emitter::lanes_of(condition) == 1) {
      emit_.when(condition, arm);
      return;
    }
    mask_ = both(mask_, condition);
    const bool costly = std::any_of(&body_[from], &body_[to], [&](const Instr& instr) {
      if (instr.kind == Kind::Apply) return ir::is_library_call(instr.op);
      if (instr.kind == Kind::Atomic) return true;
      return ir::is_access(instr.kind) &&
             context_.analysis.of_address(context_.kernel, instr) == Spread::Varying;
    });
    if (costly || to - from > longest_unguarded_arm) {
      emit_.when(emit_.any(mask_), arm);
    } else {
      arm();
    }
  }

  /// `first` is the first counter of a For, and otherwise null.
  void emit_frame(Id id, Value* first) {
    const Instr& instr = body_[id];
    Frame frame{id, emit_.block(), emit_.block()};
    if (divergent(id)) {
      frame.running = emit_.variable(mask_ ? mask_ : emit_.splat(emit_.getTrue(), context_.lanes));
      frame.active = emit_.variable(frame.running->getAllocatedType());
    } else if (mask_) {
      emit_.jump_if(emit_.CreateNot(emit_.any(mask_)), frame.after);  // its bounds may be rubbish
    }
    AllocaInst* counter = first ? emit_.variable(first) : nullptr;

    BasicBlock* top = emit_.block();
    emit_.flow_into(top);
    if (counter) values_[id] = emit_.read(counter);
    emit_pass_test(frame);
    frames_.push_back(frame);
    emit_range(id + 1, context_.nesting.end[id]);
    frames_.pop_back();

    emit_.flow_into(frame.next_pass);
    if (instr.kind == Kind::Loop) context_.checks->poll();
    if (counter) {
      // A lane that has finished goes on counting, and so may wrap.
      Value* one = llvm::ConstantInt::get(values_[id]->getType(), 1);
      emit_.CreateStore(emit_.CreateAdd(values_[id], one, "", false, !divergent(id)), counter);
    }
    emit_.CreateBr(instr.kind == Kind::Block ? frame.after : top);
    emit_.SetInsertPoint(frame.after);
  }

  Value* lane(Id loop) {
    if (context_.analysis.is_vectorised(loop)) return first_lane_;
    return emit_.CreateAnd(emit_.CreateSub(values_[loop], values_[body_[loop].args[0]]),
                           ir::inner_lanes - 1);
  }

  /// A copy of the body for each vector of the partial results, so that those stay in registers.
  void emit_inner_loop(Id loop, bool is_usual) {
    Value* lo = values_[body_[loop].args[0]];
    Value* hi = emit_.smax(lo, values_[body_[loop].args[1]]);
    Value* left = emit_.CreateAnd(emit_.CreateSub(hi, lo), ir::inner_lanes - 1);
    Value* rest = emit_.CreateSub(hi, left);
    const auto passes = [&](Value* first, int offset, Value* mask) {
      first_lane_ = emit_.getInt64(offset);
      values_[loop] = emit_.CreateAdd(first, first_lane_);
      mask_ = mask;
      prefetching_for_ = offset == 0 && !mask ? loop : ir::none;
      emit_range(loop + 1, context_.nesting.end[loop]);
    };
    const auto masked_passes = [&](Value* first, Value* most) {
      for (int offset = 0; offset < ir::inner_lanes; offset += context_.lanes) {
        Value* count = emit_.CreateSub(most, emit_.getInt64(offset));
        emit_.when(emit_.CreateICmpSGT(count, emit_.getInt64(0)),
                   [&] { passes(first, offset, emit_.first_lanes(count, context_.lanes)); });
      }
    };
    if (!is_usual) {
      return emit_.count(lo, hi, ir::inner_lanes, [&](Value* first) {
        masked_passes(first,
                      emit_.umin(emit_.CreateSub(hi, first), emit_.getInt64(ir::inner_lanes)));
      });
    }
    emit_.count(lo, rest, ir::inner_lanes, [&](Value* first) {
      for (int offset = 0; offset < ir::inner_lanes; offset += context_.lanes)
        passes(first, offset, nullptr);
    });
    masked_passes(rest, left);
  }

  [[nodiscard]] bool is_short_scalar_loop(Id loop) const {
    const Id end = context_.nesting.end[loop];
    return !context_.analysis.wide[loop] &&
           ir::length_of({&body_[loop], &body_[end]}) <= longest_unrolled_loop &&
           std::none_of(&body_[loop + 1], &body_[end],
                        [](const Instr& instr) { return ir::is_control(instr.kind); });
  }

  /// Fewer instructions a pass let the CPU reach the next iteration's loop while this one's sum is
  /// still waiting on itself. At any doubt about an index, a plain loop with every check takes
  /// over.
  void emit_unrolled_loop(Id loop) {
    const std::vector<HoistedCheck> hoisted =
        find_hoisted_checks(loop, context_.kernel, context_.nesting, context_.analysis);
    const std::vector<BatchedCheck> batched = find_batched_checks(
        loop, hoisted, context_.kernel, context_.plan, context_.nesting, context_.analysis);
    for (const HoistedCheck& each : hoisted) left_out_.push_back(each.check);
    for (const BatchedCheck& each : batched) left_out_.push_back(each.check);
    Value* lo = values_[body_[loop].args[0]];
    Value* hi = values_[body_[loop].args[1]];
    AllocaInst* counter = emit_.variable(lo);
    BasicBlock* checked = emit_.block();
    const auto passes = [&](Value* first, int count) {
      emit_.CreateStore(first, counter);
      for (const BatchedCheck& each : batched)
        emit_.jump_rarely(may_fail(each, loop, first, count), checked);
      for (int pass = 0; pass < count; ++pass) {
        values_[loop] = emit_.CreateNSWAdd(first, emit_.getInt64(pass));
        prefetching_for_ = pass == 0 && count > 1 ? loop : ir::none;
        emit_range(loop + 1, context_.nesting.end[loop]);
      }
      emit_.CreateStore(emit_.CreateNSWAdd(first, emit_.getInt64(count)), counter);
    };
    emit_.jump_rarely(may_fail(hoisted, loop), checked);
    // The check of the counter itself has found that there is a pass.
    if (std::ranges::none_of(
            hoisted, [&](const HoistedCheck& each) { return body_[each.check].args[0] == loop; }))
      hi = emit_.smax(lo, hi);
    Value* trips = emit_.CreateSub(hi, lo);
    constexpr int half = unroll_factor / 2;
    emit_.when(emit_.CreateICmpUGE(trips, emit_.getInt64(half)), [&] {
      Value* rest = emit_.CreateSub(hi, emit_.CreateAnd(trips, unroll_factor - 1));
      emit_.count(lo, rest, unroll_factor, [&](Value* first) { passes(first, unroll_factor); });
      emit_.when(emit_.CreateIsNotNull(emit_.CreateAnd(trips, half)), [&] { passes(rest, half); });
    });
    for (const int count : {2, 1}) {
      emit_.when(emit_.CreateIsNotNull(emit_.CreateAnd(trips, count)), [&] {
        for (int pass = 0; pass < count; ++pass) passes(emit_.read(counter), 1);
      });
    }
    BasicBlock* after = emit_.block();
    emit_.CreateBr(after);
    emit_.SetInsertPoint(checked);
    left_out_.clear();
    if (!hoisted.empty() || !batched.empty()) emit_frame(loop, emit_.read(counter));
    emit_.flow_into(after);
  }

  void emit_pass_test(const Frame& frame) {
    const Instr& instr = body_[frame.id];
    const bool counts = instr.kind == Kind::For;
    if (!frame.running) {
      if (counts)
        emit_.jump_if(emit_.CreateICmpSGE(values_[frame.id], values_[instr.args[1]]), frame.after);
      return;
    }
    mask_ = emit_.read(frame.running);
    if (counts) mask_ = both(mask_, emit_.CreateICmpSLT(vector(frame.id), vector(instr.args[1])));
    emit_.CreateStore(mask_, frame.running);
    emit_.CreateStore(mask_, frame.active);
    emit_.jump_if(emit_.CreateNot(emit_.any(mask_)), frame.after);
  }

  void emit_exit(Id id) {
    const Instr& instr = body_[id];
    const bool continues = instr.kind == Kind::Continue;
    const auto target = std::ranges::find(frames_, context_.nesting.target[id], &Frame::id);
    if (!divergent(id)) {
      emit_.jump_if(values_[instr.args[0]], continues ? target->next_pass : target->after);
      return;
    }
    Value* staying = emit_.CreateNot(both(mask_, vector(instr.args[0])));
    const auto thin = [&](AllocaInst* lanes) {
      emit_.CreateStore(both(emit_.read(lanes), staying), lanes);
    };
    for (auto frame = target; frame != frames_.end(); ++frame) {
      thin(frame->active);
      if (!continues) thin(frame->running);
    }
    mask_ = both(mask_, staying);
    if (context_.nesting.parent[id] == target->id) {
      emit_.jump_if(emit_.CreateNot(emit_.any(mask_)), target->next_pass);
    }
  }

  Emitter& emit_;
  BodyContext& context_;
  const std::vector<Instr>& body_;
  ArrayRef<Value*> indices_;
  ArrayRef<AllocaInst*> accumulators_;
  Value* in_range_;  // the lanes that are iterations at all; null if all are
  Value* mask_;
  std::vector<Value*> values_;
  std::vector<Frame> frames_;
  std::vector<Id> left_out_;  // checks that were made ahead, for the loop being emitted
  std::map<Id, Value*> may_have_wrapped_;  // by Subscript
  Id prefetching_for_ = ir::none;
  Value* first_lane_ = nullptr;  // of the inner loop that is vectorised
};

}  // namespace

void prime_bundles(Emitter& emit, BodyContext& context, ArrayRef<Value*> indices) {
  BodyEmitter addresses(emit, context, indices, nullptr, {});
  for (auto& [leader, bundle] : context.bundles) {
    if (bundle.is_carried()) bundle.prime(emit, addresses.address_of(leader));
  }
}

Value* address_of_access(Emitter& emit, BodyContext& context, ArrayRef<Value*> indices, Id access) {
  return BodyEmitter(emit, context, indices, nullptr, {}).address_of(access);
}

void emit_body(Emitter& emit, BodyContext& context, ArrayRef<Value*> indices, Value* mask,
               ArrayRef<AllocaInst*> accumulators) {
  BodyEmitter(emit, context, indices, mask, accumulators).emit_range(0, context.kernel.size());
}

}  // namespace sennit::backend::cpu
