#include "backend/cpu/codegen/emit_check.hpp"

#include "backend/check_failure.hpp"
#include "backend/cpu/kernel_abi.hpp"

namespace sennit::backend::cpu {
namespace {

/// Under a millisecond of most loops.
constexpr std::uint32_t passes_between_polls = 1 << 14;

/// How a value moves from one pass of `loop` to the next. Empty unless that is by -1, 0 or 1, and
/// the value can be worked out before the loop, for all lanes at once.
std::optional<int> direction_of(Id id, Id loop, const ir::Kernel& kernel, const ir::Lanes& lanes,
                                int depth = 0) {
  constexpr int deepest = 6;
  const Instr& instr = kernel.body[id];
  if (id == loop) return 1;
  if (id < loop || ir::is_leaf(instr.kind))
    return lanes.spread[id] == Spread::Uniform ? std::optional(0) : std::nullopt;
  if (instr.kind != Kind::Apply || lanes.cuts_rows[id] || depth == deepest) return std::nullopt;
  const bool is_sum = (instr.op == Op::Add || instr.op == Op::Sub) && instr.type == ir::Type::I64;
  int total = 0;
  for (std::size_t k = 0; k < instr.count(); ++k) {
    const std::optional<int> own = direction_of(instr.args[k], loop, kernel, lanes, depth + 1);
    if (!own || (*own != 0 && !is_sum)) return std::nullopt;
    total += instr.op == Op::Sub && k == 1 ? -*own : *own;
  }
  return std::abs(total) <= 1 ? std::optional(total) : std::nullopt;
}

}  // namespace

CheckEmitter::CheckEmitter(Emitter& emit, Value* slot)
    : emit_(emit),
      slot_(slot),
      record_(emit.variable(
          llvm::ArrayType::get(emit.getInt64Ty(), sizeof(CheckFailure) / sizeof(ir::Bits)))),
      countdown_(emit.variable(emit.getInt32(passes_between_polls))),
      report_(emit.block()),
      leave_(emit.block()) {
  const Emitter::InsertPointGuard guard(emit);
  emit.SetInsertPoint(report_);
  emit.call(failure_symbol, emit.getVoidTy(), {slot, record_})->addFnAttr(llvm::Attribute::Cold);
  emit.flow_into(leave_);
  emit.CreateRetVoid();
}

void CheckEmitter::fail_if(Value* bad, ir::Bits check, ArrayRef<Value*> values,
                           const Where& where) {
  if (where.mask)
    bad = emit_.CreateAnd(Emitter::lanes_of(bad) == 1 ? emit_.splat(bad, where.lanes) : bad,
                          where.mask);
  BasicBlock* failed = emit_.block();
  BasicBlock* passed = emit_.block();
  emit_.branch_rarely(emit_.any(bad), failed, passed);
  emit_.SetInsertPoint(failed);
  Value* lane = emit_.getInt64(0);
  if (Emitter::lanes_of(bad) > 1) {
    Value* bits = emit_.CreateBitCast(bad, emit_.getIntNTy(where.lanes));
    lane = emit_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz,
                                       emit_.CreateZExt(bits, emit_.getInt64Ty()), emit_.getTrue());
  }
  const auto put = [&](std::size_t byte, Value* word) {
    emit_.CreateStore(word, emit_.CreateConstGEP1_64(emit_.getInt8Ty(), record_, byte));
  };
  put(offsetof(CheckFailure, check), emit_.getInt64(check));
  for (std::size_t k = 0; k < values.size(); ++k) {
    Value* own =
        Emitter::lanes_of(values[k]) == 1 ? values[k] : emit_.CreateExtractElement(values[k], lane);
    put(offsetof(CheckFailure, values) + k * sizeof(ir::Bits), emit_.to_bits(own));
  }
  for (std::size_t d = 0; d < ir::max_rank; ++d) {
    Value* index = d < where.indices.size() ? where.indices[d] : emit_.getInt64(0);
    if (where.rises && d + 1 == where.indices.size()) index = emit_.CreateAdd(index, lane);
    put(offsetof(CheckFailure, iteration) + d * sizeof(ir::Bits), index);
  }
  emit_.CreateBr(report_);
  emit_.SetInsertPoint(passed);
}

Value* CheckEmitter::may_be_outside(const Index& index, Value* extent, const Where& where) {
  const bool is_one_extent = Emitter::lanes_of(extent) == 1;
  if (is_one_extent && index.spread == Spread::Uniform)
    return emit_.CreateICmpUGE(index.all, extent);
  if (is_one_extent && index.spread != Spread::Varying) {
    Value* others = emit_.getInt64(where.lanes - 1);
    Value* lowest =
        index.spread == Spread::Rising ? index.first : emit_.CreateSub(index.first, others);
    return emit_.CreateICmpUGE(
        lowest, emit_.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, extent, others));
  }
  Value* all = index.all;
  // Indices that were loaded as 32 bits are compared so, in half as many registers.
  if (const auto* widened = llvm::dyn_cast<llvm::SExtInst>(all);
      is_one_extent && widened && widened->getSrcTy()->getScalarSizeInBits() == 32) {
    all = widened->getOperand(0);
    extent = emit_.CreateTrunc(emit_.umin(extent, emit_.getInt64(1U << 31)), emit_.getInt32Ty());
  }
  Value* bad = emit_.CreateICmpUGE(all, is_one_extent ? emit_.splat(extent, where.lanes) : extent);
  return emit_.any(where.mask ? emit_.CreateAnd(bad, where.mask) : bad);
}

CheckEmitter::Subscripted CheckEmitter::check_index(const Instr& instr, const Index& index,
                                                    Value* extent, const Where& where) {
  // A gather takes twice as many indices of 32 bits.
  llvm::Type* whole = index.all->getType();
  llvm::Type* held =
      instr.fits_32_bits() && whole->isVectorTy() ? whole->getWithNewBitWidth(32) : whole;
  AllocaInst* result = emit_.variable(emit_.CreateTrunc(index.all, held));
  AllocaInst* was_near = emit_.variable(emit_.getFalse());
  emit_.when_rarely(may_be_outside(index, extent, where), [&] {
    const int lanes = Emitter::lanes_of(index.all);
    Value* ends = Emitter::lanes_of(extent) == lanes ? extent : emit_.splat(extent, lanes);
    Value* at = index.all;
    if (instr.kind == Kind::Subscript)
      at = emit_.CreateSelect(emit_.CreateIsNeg(at), emit_.CreateAdd(at, ends), at);
    fail_if(emit_.CreateICmpUGE(at, ends), instr.imm, {index.all, extent}, where);
    emit_.CreateStore(emit_.CreateTrunc(at, held), result);
    emit_.CreateStore(emit_.getTrue(), was_near);
  });
  return {emit_.CreateSExt(emit_.read(result), whole), emit_.read(was_near)};
}

void CheckEmitter::poll() {
  Value* left = emit_.CreateSub(emit_.read(countdown_), emit_.getInt32(1));
  emit_.CreateStore(left, countdown_);
  emit_.when_rarely(emit_.CreateIsNull(left), [&] {
    emit_.CreateStore(emit_.getInt32(passes_between_polls), countdown_);
    llvm::CallInst* stops = emit_.call(poll_symbol, emit_.getInt32Ty(), {slot_});
    stops->addFnAttr(llvm::Attribute::Cold);
    emit_.jump_if(emit_.CreateIsNotNull(stops), leave_);
  });
}

std::vector<HoistedCheck> find_hoisted_checks(Id loop, const ir::Kernel& kernel,
                                              const ir::Nesting& nesting, const ir::Lanes& lanes) {
  const auto is_uniform = [&](Id bound) { return lanes.spread[bound] == Spread::Uniform; };
  if (kernel.body[loop].kind != Kind::For ||
      !std::ranges::all_of(kernel.body[loop].operands(), is_uniform))
    return {};
  std::vector<HoistedCheck> hoisted;
  for (Id id = loop + 1; id < nesting.end[loop]; ++id) {
    const Instr& instr = kernel.body[id];
    if (ir::is_loop(instr.kind)) return {};
    if (!ir::checks_index(instr.kind) || direction_of(instr.args[1], loop, kernel, lanes) != 0)
      continue;
    if (const auto direction = direction_of(instr.args[0], loop, kernel, lanes))
      hoisted.push_back({id, *direction});
  }
  return hoisted;
}

std::vector<BatchedCheck> find_batched_checks(Id loop, std::span<const HoistedCheck> hoisted,
                                              const ir::Kernel& kernel, const CodePlan& plan,
                                              const ir::Nesting& nesting, const ir::Lanes& lanes) {
  const auto walks_in_order = [&](const Instr& load) {
    if (load.kind != Kind::Load || load.count() == 0) return false;
    const ir::ViewParam& view = kernel.views[load.imm];
    for (std::size_t d = 0; d < load.count(); ++d) {
      if (direction_of(kernel.as_written(load.args[d]), loop, kernel, lanes) !=
          (d + 1 == load.count() ? 1 : 0))
        return false;
    }
    return plan.views[load.imm].read_only && view.unit_stride && ir::is_integer(view.type);
  };
  std::vector<BatchedCheck> batched;
  for (Id id = loop + 1; id < nesting.end[loop]; ++id) {
    const Instr& instr = kernel.body[id];
    if (!ir::is_check(instr.kind) || std::ranges::count(hoisted, id, &HoistedCheck::check) > 0)
      continue;
    const Instr& index = kernel.body[instr.args[0]];
    const bool is_cast = index.kind == Kind::Apply && index.op == Op::Cast;
    const Id load = is_cast ? index.args[0] : instr.args[0];
    // A check that stays in its pass may be what makes a later load safe.
    if (!ir::checks_index(instr.kind) || !walks_in_order(kernel.body[load]) ||
        direction_of(instr.args[1], loop, kernel, lanes) != 0)
      break;
    batched.push_back({id, load});
  }
  return batched;
}

}  // namespace sennit::backend::cpu
