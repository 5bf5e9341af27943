// LLVM's IRBuilder, with our types and a few structured shorthands.
#pragma once

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include "backend/cpu/plan/code_plan.hpp"

namespace sennit::backend::cpu {

using llvm::AllocaInst;
using llvm::ArrayRef;
using llvm::BasicBlock;
using llvm::Value;

class Emitter : public llvm::IRBuilder<> {
 public:
  /// Adds a function that returns nothing, and starts its body.
  Emitter(llvm::Module& module, const char* name, ArrayRef<llvm::Type*> parameters,
          Gathers gathers = Gathers::ByLane)
      : IRBuilder(module.getContext()),
        gathers_(gathers),
        function_(llvm::Function::Create(llvm::FunctionType::get(getVoidTy(), parameters, false),
                                         llvm::Function::ExternalLinkage, name, module)) {
    function_->setDoesNotThrow();
    SetInsertPoint(block());
  }

  [[nodiscard]] llvm::Function* function() const { return function_; }
  [[nodiscard]] Gathers gathers() const { return gathers_; }

  /// Calls a function outside the module, which takes the types that `arguments` have.
  llvm::CallInst* call(llvm::StringRef name, llvm::Type* result, ArrayRef<Value*> arguments) {
    const auto types = llvm::map_to_vector(arguments, [](Value* each) { return each->getType(); });
    auto* type = llvm::FunctionType::get(result, types, false);
    return CreateCall(function_->getParent()->getOrInsertFunction(name, type), arguments);
  }

  Value* smin(Value* a, Value* b) { return CreateBinaryIntrinsic(llvm::Intrinsic::smin, a, b); }
  Value* smax(Value* a, Value* b) { return CreateBinaryIntrinsic(llvm::Intrinsic::smax, a, b); }
  Value* umin(Value* a, Value* b) { return CreateBinaryIntrinsic(llvm::Intrinsic::umin, a, b); }
  Value* umax(Value* a, Value* b) { return CreateBinaryIntrinsic(llvm::Intrinsic::umax, a, b); }

  /// Of a value; bool is one bit, and a 16-bit float is an integer.
  llvm::Type* type_of(ir::Type type) {
    if (type == ir::Type::Bool) return getInt1Ty();
    if (type == ir::Type::F32) return getFloatTy();
    if (type == ir::Type::F64) return getDoubleTy();
    return getIntNTy(8 * ir::size_of(type));
  }

  /// Of an element in memory; bool is a byte.
  llvm::Type* stored_type(ir::Type type) {
    return type == ir::Type::Bool ? getInt8Ty() : type_of(type);
  }

  Value* to_stored(Value* value, ir::Type type) {
    return CreateZExtOrBitCast(value, value->getType()->getWithNewType(stored_type(type)));
  }
  Value* from_stored(Value* value, ir::Type type) {
    return type == ir::Type::Bool ? CreateIsNotNull(value) : value;
  }

  Value* load_value(Value* address, ir::Type type) {
    return from_stored(CreateLoad(stored_type(type), address), type);
  }
  void store_value(Value* value, Value* address, ir::Type type) {
    CreateStore(to_stored(value, type), address);
  }

  void bypass_cache(llvm::StoreInst* store, std::uint64_t alignment) {
    store->setAlignment(llvm::Align(alignment));
    store->setMetadata(llvm::LLVMContext::MD_nontemporal,
                       llvm::MDNode::get(getContext(), llvm::ConstantAsMetadata::get(getInt32(1))));
  }

  static llvm::Type* widened(llvm::Type* scalar, int lanes) {
    return lanes == 1 ? scalar : llvm::FixedVectorType::get(scalar, lanes);
  }
  static int lanes_of(const Value* value) {
    const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
    return vector ? static_cast<int>(vector->getNumElements()) : 1;
  }
  Value* splat(Value* scalar, int lanes) {
    return lanes == 1 ? scalar : CreateVectorSplat(lanes, scalar);
  }
  Value* lanes_from(Value* vector, int first, int count) {
    if (count == 1) return CreateExtractElement(vector, first);
    return CreateShuffleVector(vector, llvm::createSequentialMask(first, count, 0));
  }

  /// The value of `type` that `bits`, an i64, holds as ir::Bits does.
  Value* from_bits(Value* bits, ir::Type type) {
    llvm::Type* target = type_of(type);
    return CreateBitCast(CreateTrunc(bits, getIntNTy(target->getScalarSizeInBits())), target);
  }
  /// The inverse of `from_bits`, except that a signed value is extended with zeros.
  Value* to_bits(Value* value) {
    return CreateZExt(CreateBitCast(value, getIntNTy(value->getType()->getScalarSizeInBits())),
                      getInt64Ty());
  }
  Value* constant(ir::Bits bits, ir::Type type) { return from_bits(getInt64(bits), type); }

  /// A local variable, which LLVM later turns into registers.
  AllocaInst* variable(llvm::Type* type) {
    BasicBlock& entry = function_->getEntryBlock();
    return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
  }
  AllocaInst* variable(Value* initial) {
    AllocaInst* slot = variable(initial->getType());
    CreateStore(initial, slot);
    return slot;
  }
  Value* read(AllocaInst* slot) { return CreateLoad(slot->getAllocatedType(), slot); }

  BasicBlock* block() { return BasicBlock::Create(getContext(), "", function_); }
  void flow_into(BasicBlock* next) {
    CreateBr(next);
    SetInsertPoint(next);
  }
  void jump_if(Value* condition, BasicBlock* target) {
    BasicBlock* next = block();
    CreateCondBr(condition, target, next);
    SetInsertPoint(next);
  }

  /// A mask of the first `count` lanes. That is an i64 that fits 32 bits.
  Value* first_lanes(Value* count, int lanes) {
    Value* counts = splat(CreateTrunc(count, getInt32Ty()), lanes);
    return CreateICmpSLT(CreateStepVector(counts->getType()), counts);
  }
  Value* any(Value* mask) { return lanes_of(mask) == 1 ? mask : CreateOrReduce(mask); }

  template <class Body>
  void when(Value* condition, const Body& body) {
    BasicBlock* after = block();
    jump_if(CreateNot(condition), after);
    body();
    flow_into(after);
  }

  void branch_rarely(Value* condition, BasicBlock* rare, BasicBlock* usual) {
    CreateCondBr(condition, rare, usual,
                 llvm::MDBuilder(getContext()).createUnlikelyBranchWeights());
  }

  void jump_rarely(Value* condition, BasicBlock* target) {
    BasicBlock* next = block();
    branch_rarely(condition, target, next);
    SetInsertPoint(next);
  }

  /// Calls `rare` and `usual` for the two arms of a branch. LLVM keeps the first out of the way.
  template <class Rare, class Usual>
  void when_rarely(Value* condition, const Rare& rare, const Usual& usual) {
    BasicBlock *first = block(), *second = block(), *after = block();
    branch_rarely(condition, first, second);
    SetInsertPoint(first);
    rare();
    CreateBr(after);
    SetInsertPoint(second);
    usual();
    flow_into(after);
  }
  template <class Rare>
  void when_rarely(Value* condition, const Rare& rare) {
    when_rarely(condition, rare, [] {});
  }

  /// Calls `body(lane)` in a loop, for each lane that is on.
  template <class Body>
  void for_each_lane(Value* mask, const Body& body) {
    AllocaInst* left =
        variable(CreateZExt(CreateBitCast(mask, getIntNTy(lanes_of(mask))), getInt32Ty()));
    BasicBlock* top = block();
    BasicBlock* after = block();
    flow_into(top);
    Value* bits = read(left);
    jump_if(CreateIsNull(bits), after);
    body(CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits, getTrue()));
    CreateStore(CreateAnd(bits, CreateSub(bits, getInt32(1))), left);
    CreateBr(top);
    SetInsertPoint(after);
  }

  /// Calls `body(k)` for k = from, from + step, ... below `to`.
  template <class Body>
  void count(Value* from, Value* to, std::int64_t step, const Body& body) {
    AllocaInst* counter = variable(from);
    BasicBlock* top = block();
    BasicBlock* after = block();
    jump_if(CreateICmpSGE(from, to), after);
    flow_into(top);
    Value* current = read(counter);
    body(current);
    Value* next = CreateNSWAdd(current, getInt64(step));
    CreateStore(next, counter);
    CreateCondBr(CreateICmpSLT(next, to), top, after);
    SetInsertPoint(after);
  }

 private:
  Gathers gathers_;
  llvm::Function* function_;
};

}  // namespace sennit::backend::cpu
