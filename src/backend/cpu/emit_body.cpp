#include "backend/cpu/emit_body.hpp"

#include <algorithm>

#include "backend/cpu/emit_operation.hpp"

namespace sennit::backend::cpu {
namespace {

using ir::Id;
using ir::Instr;
using ir::Kind;
using ir::Spread;
using llvm::AllocaInst;
using llvm::BasicBlock;

/// Shorter masked arms are cheaper to run than to test for being idle.
constexpr Id longest_unguarded_arm = 16;
constexpr Id longest_unrolled_loop = 12;
constexpr int unroll_factor = 8;

class BodyEmitter {
 public:
  BodyEmitter(Emitter& emit, const BodyContext& context, llvm::ArrayRef<Value*> indices,
              Value* mask, llvm::ArrayRef<AllocaInst*> accumulators)
      : emit_(emit),
        context_(context),
        body_(context.kernel.body),
        indices_(indices),
        accumulators_(accumulators),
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
        values_[id] = emit_simple(id);
      }
    }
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

  Place place_of(const Instr& access, Spread address) {
    Place place{context_.views[access.imm], address, {}, context_.lanes, mask_};
    for (const Id index : access.indices()) {
      const bool whole = address == Spread::Varying && spread(index) != Spread::Uniform;
      place.indices.push_back(whole ? vector(index) : values_[index]);
    }
    return place;
  }

  Value* load(const Instr& instr) {
    const Place place = place_of(instr, context_.analysis.of_address(context_.kernel, instr));
    if (place.view.param.prefetched && instr.indices().back() == prefetching_for_)
      emit_prefetch(emit_, place);
    return emit_load(emit_, place);
  }

  void store(const Instr& instr) {
    Spread address = context_.analysis.of_address(context_.kernel, instr);
    const Id value = instr.args[0];
    if (address == Spread::Uniform && spread(value) != Spread::Uniform) address = Spread::Varying;
    emit_store(emit_, place_of(instr, address),
               address == Spread::Uniform ? values_[value] : vector(value));
  }

  void assign(Id var, Id value) {
    auto* slot = llvm::cast<AllocaInst>(values_[var]);
    Value* next = held_like(var, value);
    if (mask_ && spread(var) == Spread::Varying)
      next = emit_.CreateSelect(mask_, next, emit_.read(slot));
    emit_.CreateStore(next, slot);
  }

  Value* apply(Id id) {
    const Instr& instr = body_[id];
    llvm::SmallVector<Value*> operands;
    for (const Id arg : instr.operands()) operands.push_back(held_like(id, arg));
    if (instr.op == ir::Op::Cast)
      return emit_conversion(emit_, operands[0], instr.operand, instr.type);
    return emit_operation(emit_, instr.op, instr.operand, operands);
  }

  Value* emit_simple(Id id) {
    const Instr& instr = body_[id];
    switch (instr.kind) {
      case Kind::Const: return emit_.constant(instr.imm, instr.type);
      case Kind::Number: return context_.numbers[instr.imm];
      case Kind::Index: return indices_[instr.imm];
      case Kind::Apply: return apply(id);
      case Kind::Load: return load(instr);
      case Kind::Var: return emit_.variable(held_like(id, instr.args[0]));
      case Kind::Accumulator: return accumulators_[instr.imm];
      case Kind::Read: return emit_.read(llvm::cast<AllocaInst>(values_[instr.args[0]]));
      case Kind::Store: store(instr); break;
      case Kind::Assign: assign(instr.args[0], instr.args[1]); break;
      default: break;
    }
    return nullptr;
  }

  void emit_construct(Id id) {
    Value* outside = mask_;
    if (body_[id].kind != Kind::If) {
      emit_frame(id);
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
      return ir::is_access(instr.kind) &&
             context_.analysis.of_address(context_.kernel, instr) == Spread::Varying;
    });
    if (costly || to - from > longest_unguarded_arm) {
      emit_.when(emit_.any(mask_), arm);
    } else {
      arm();
    }
  }

  void emit_frame(Id id) {
    const Instr& instr = body_[id];
    Frame frame{id, emit_.block(), emit_.block()};
    if (divergent(id)) {
      frame.running = emit_.variable(mask_ ? mask_ : emit_.splat(emit_.getTrue(), context_.lanes));
      frame.active = emit_.variable(frame.running->getAllocatedType());
    } else if (mask_) {
      emit_.jump_if(emit_.CreateNot(emit_.any(mask_)), frame.after);  // its bounds may be rubbish
    }
    AllocaInst* counter =
        instr.kind == Kind::For ? emit_.variable(values_[instr.args[0]]) : nullptr;

    if (counter && is_short_scalar_loop(id)) emit_unrolled_passes(id, counter);

    BasicBlock* top = emit_.block();
    emit_.flow_into(top);
    if (counter) values_[id] = emit_.read(counter);
    emit_pass_test(frame);
    frames_.push_back(frame);
    emit_range(id + 1, context_.nesting.end[id]);
    frames_.pop_back();

    emit_.flow_into(frame.next_pass);
    if (counter) {
      // A lane that has finished goes on counting, and so may wrap.
      Value* one = llvm::ConstantInt::get(values_[id]->getType(), 1);
      emit_.CreateStore(emit_.CreateAdd(values_[id], one, "", false, !divergent(id)), counter);
    }
    emit_.CreateBr(instr.kind == Kind::Block ? frame.after : top);
    emit_.SetInsertPoint(frame.after);
  }

  [[nodiscard]] bool is_short_scalar_loop(Id loop) const {
    const Id end = context_.nesting.end[loop];
    return context_.lanes == 1 && end - loop <= longest_unrolled_loop &&
           std::all_of(&body_[loop + 1], &body_[end],
                       [](const Instr& instr) { return instr.kind < Kind::If; });
  }

  /// Fewer instructions a pass let the CPU reach the next iteration's loop while this one's sum is
  /// still waiting on itself. Leaves `counter` at the first pass that remains.
  void emit_unrolled_passes(Id loop, AllocaInst* counter) {
    Value* lo = emit_.read(counter);
    Value* hi =
        emit_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, lo, values_[body_[loop].args[1]]);
    Value* left = emit_.CreateAnd(emit_.CreateSub(hi, lo), unroll_factor - 1);
    Value* rest = emit_.CreateSub(hi, left);
    const auto passes = [&](Value* first, int count) {
      for (int pass = 0; pass < count; ++pass) {
        values_[loop] = emit_.CreateNSWAdd(first, emit_.getInt64(pass));
        prefetching_for_ = pass == 0 ? loop : ir::none;
        emit_range(loop + 1, context_.nesting.end[loop]);
      }
    };
    emit_.count(lo, rest, unroll_factor, [&](Value* first) { passes(first, unroll_factor); });
    Value* half = emit_.CreateAnd(left, unroll_factor / 2);
    emit_.when(emit_.CreateIsNotNull(half), [&] { passes(rest, unroll_factor / 2); });
    emit_.CreateStore(emit_.CreateAdd(rest, half), counter);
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
  const BodyContext& context_;
  const std::vector<Instr>& body_;
  llvm::ArrayRef<Value*> indices_;
  llvm::ArrayRef<AllocaInst*> accumulators_;
  Value* mask_;
  std::vector<Value*> values_;
  std::vector<Frame> frames_;
  Id prefetching_for_ = ir::none;
};

}  // namespace

void emit_body(Emitter& emit, const BodyContext& context, llvm::ArrayRef<Value*> indices,
               Value* mask, llvm::ArrayRef<AllocaInst*> accumulators) {
  BodyEmitter(emit, context, indices, mask, accumulators).emit_range(0, context.kernel.size());
}

}  // namespace sennit::backend::cpu
