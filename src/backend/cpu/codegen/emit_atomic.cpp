#include "backend/cpu/codegen/emit_access.hpp"

#include "backend/cpu/codegen/emit_operation.hpp"
#include "ir/reduction.hpp"

namespace sennit::backend::cpu {
namespace {

using Native = llvm::AtomicRMWInst;

constexpr auto relaxed = llvm::AtomicOrdering::Monotonic;
constexpr auto ordered = llvm::AtomicOrdering::SequentiallyConsistent;

class OneAtomic {
 public:
  OneAtomic(Emitter& emit, const Instr& instr, Value* address, Value* value, Value* expected)
      : emit_(emit),
        instr_(instr),
        align_(ir::size_of(instr.type)),
        address_(address),
        value_(value),
        expected_(expected) {}

  Value* without_lock() {
    Value* old = emit_.load_value(address_, instr_.type);
    if (instr_.atomic != AtomicOp::Load) emit_.store_value(updated(old), address_, instr_.type);
    return old;
  }

  Value* with_lock() {
    const bool is_float = ir::is_float(instr_.type);
    switch (instr_.atomic) {
      case AtomicOp::Add: return is_float ? by_retrying() : native(Native::Add, relaxed);
      case AtomicOp::And: return native(Native::And, ordered);
      case AtomicOp::Or: return native(Native::Or, ordered);
      case AtomicOp::Xor: return native(Native::Xor, ordered);
      case AtomicOp::Exchange: return native(Native::Xchg, ordered);
      case AtomicOp::CompareExchange:
        return of_bits(compare_exchange(bits_of(expected_), bits_of(value_), ordered));
      case AtomicOp::Load: return of_bits(load(ordered));
      default: return by_retrying();
    }
  }

 private:
  llvm::Type* bits_type() { return emit_.getIntNTy(8 * ir::size_of(instr_.type)); }
  Value* bits_of(Value* value) {
    return emit_.CreateBitCast(emit_.to_stored(value, instr_.type), bits_type());
  }
  Value* of_bits(Value* bits) {
    return emit_.from_stored(emit_.CreateBitCast(bits, emit_.stored_type(instr_.type)),
                             instr_.type);
  }

  Value* updated(Value* old) {
    if (const auto reduction = ir::reduction_like(instr_))
      return emit_operation(emit_, ir::op_of(*reduction), instr_.type, {old, value_});
    if (instr_.atomic == AtomicOp::Exchange) return value_;
    return emit_.CreateSelect(emit_.CreateICmpEQ(bits_of(old), bits_of(expected_)), value_, old);
  }

  Value* native(Native::BinOp op, llvm::AtomicOrdering order) {
    if (op == Native::Add && instr_.type == ir::Type::Bool) op = Native::Or;
    return of_bits(emit_.CreateAtomicRMW(op, address_, bits_of(value_), align_, order));
  }

  Value* load(llvm::AtomicOrdering order) {
    llvm::LoadInst* loaded = emit_.CreateAlignedLoad(bits_type(), address_, align_);
    loaded->setAtomic(order);
    return loaded;
  }

  Value* compare_exchange(Value* expected, Value* wanted, llvm::AtomicOrdering order) {
    return emit_.CreateExtractValue(
        emit_.CreateAtomicCmpXchg(address_, expected, wanted, align_, order, order), 0);
  }

  /// Takes no lock if nothing would change, as is usual for a minimum.
  Value* by_retrying() {
    AllocaInst* seen = emit_.variable(load(relaxed));
    BasicBlock* again = emit_.block();
    BasicBlock* done = emit_.block();
    emit_.flow_into(again);
    Value* old = emit_.read(seen);
    Value* wanted = bits_of(updated(of_bits(old)));
    emit_.jump_if(emit_.CreateICmpEQ(wanted, old), done);
    Value* found = compare_exchange(old, wanted, relaxed);
    emit_.CreateStore(found, seen);
    emit_.CreateCondBr(emit_.CreateICmpEQ(found, old), done, again);
    emit_.SetInsertPoint(done);
    return of_bits(emit_.read(seen));
  }

  Emitter& emit_;
  const Instr& instr_;
  llvm::Align align_;
  Value* address_;
  Value* value_;
  Value* expected_;
};

}  // namespace

Value* emit_atomic(Emitter& emit, const Instr& instr, const Place& place, Value* value,
                   Value* expected, bool is_used) {
  const auto one = [&](Value* address, Value* given, Value* wanted) {
    OneAtomic atomic(emit, instr, address, given, wanted);
    return place.view.plan.exclusive ? atomic.without_lock() : atomic.with_lock();
  };
  if (place.lanes == 1) return one(emit_address(emit, place), value, expected);

  AllocaInst* found = emit.variable(llvm::Constant::getNullValue(value->getType()));
  const auto do_lane = [&](Value* lane) {
    const auto pick = [&](Value* vector) { return emit.CreateExtractElement(vector, lane); };
    // Indices are picked before they are widened, which leaves the vector units less to do.
    const auto pick_index = [&](Value* all) {
      auto* widened = llvm::dyn_cast<llvm::SExtInst>(all);
      return emit.CreateSExt(pick(widened ? widened->getOperand(0) : all), emit.getInt64Ty());
    };
    Value* old = one(emit_lane_address(emit, place, pick_index), pick(value), pick(expected));
    if (is_used) emit.CreateStore(emit.CreateInsertElement(emit.read(found), old, lane), found);
  };
  for (int lane = 0; !place.mask && lane < place.lanes; ++lane) do_lane(emit.getInt32(lane));
  if (place.mask) emit.for_each_lane(place.mask, do_lane);
  return emit.read(found);
}

}  // namespace sennit::backend::cpu
