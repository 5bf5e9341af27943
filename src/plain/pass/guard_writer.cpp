#include "plain/pass/guard_writer.hpp"

#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace sennit::plain {

using namespace llvm;

namespace {

constexpr const char* section = "sennit_text";

}  // namespace

void GuardWriter::write(Function& function, const MapVector<Instruction*, Guard>& guards) {
  if (!function.hasSection() || function.getSection() == ".text.startup")
    function.setSection(section);
  if (guards.empty()) return;
  // What is left to link-time optimisation must not undo the guards.
  function.removeFnAttr(Attribute::Memory);
  function.removeFnAttr(Attribute::NoSync);
  function.removeFnAttr(Attribute::NoFree);

  BasicBlock& entry = function.getEntryBlock();
  const auto start = entry.getFirstNonPHIOrDbgOrAlloca();
  for (Instruction& instr : make_early_inc_range(make_range(start, entry.end()))) {
    if (isa<AllocaInst>(instr) && cast<AllocaInst>(instr).isStaticAlloca())
      instr.moveBefore(&*start);
  }
  for (const auto& [before, guard] : guards) write(*before, guard);
}

/// Of the ThreadState in host.hpp.
Value* GuardWriter::word(IRBuilder<>& out, int place) {
  auto* state = cast<GlobalVariable>(module_.getOrInsertGlobal("sennit_thread", out.getPtrTy()));
  state->setThreadLocalMode(GlobalValue::InitialExecTLSModel);
  return out.CreateLoad(
      out.getPtrTy(),
      out.CreateConstGEP1_64(out.getPtrTy(), out.CreateThreadLocalAddress(state), place));
}

void GuardWriter::call_if(Value* condition, const char* name, ArrayRef<Value*> arguments) {
  Instruction* const next = &*out_.GetInsertPoint();
  out_.SetInsertPoint(SplitBlockAndInsertIfThen(condition, next, false));
  call(name, arguments);
  out_.SetInsertPoint(next);
}

/// Most addresses that are checked lie on the stack, above all that is pending.
void GuardWriter::touch(Value* first, Value* last, bool writes) {
  Value* top = word(out_, 1);
  Value* is_first_below = out_.CreateICmpULT(first, top);
  call_if(out_.CreateOr(is_first_below, out_.CreateICmpULT(last, top)), "sennit.touch",
          {first, last, out_.getInt32(writes ? 1 : 0)});
}

void GuardWriter::flush_unless_guarded(Value* code) {
  const auto end_of_section = [&](const char* prefix) {
    auto* symbol = cast<GlobalVariable>(
        module_.getOrInsertGlobal(std::string(prefix) + section, out_.getInt8Ty()));
    symbol->setVisibility(GlobalValue::HiddenVisibility);
    return symbol;
  };
  Value* address = out_.CreateFreeze(code);  // which keeps LLVM from folding the comparisons
  Value* is_early = out_.CreateICmpULT(address, end_of_section("__start_"));
  Value* is_late = out_.CreateICmpUGE(address, end_of_section("__stop_"));
  call_if(out_.CreateOr(is_early, is_late), "sennit.flush", {});
}

void GuardWriter::write(Instruction& before, const Guard& guard) {
  out_.SetInsertPoint(&before);
  out_.SetInsertPoint(
      SplitBlockAndInsertIfThen(out_.CreateIsNotNull(word(out_, 0)), &before, false,
                                MDBuilder(module_.getContext()).createUnlikelyBranchWeights()));
  if (guard.flushes) {
    call("sennit.flush", {});
    return;
  }
  for (const Span& span : guard.spans) {
    Value* first = out_.CreateConstGEP1_64(out_.getInt8Ty(), span.first, span.first_offset);
    touch(first, out_.CreateConstGEP1_64(out_.getInt8Ty(), span.last, span.last_offset),
          span.writes);
  }
  for (Value* string : guard.strings) {
    Value* characters = out_.CreateFreeze(out_.CreateLoad(out_.getPtrTy(), string, true));
    touch(characters, characters, true);
  }
  if (!guard.checks_target) return;
  if (auto* call_out = dyn_cast<CallBase>(&before)) {
    flush_unless_guarded(call_out->getCalledOperand());
  } else {
    before.getFunction()->removeFnAttr(Attribute::AlwaysInline);
    before.getFunction()->addFnAttr(Attribute::NoInline);
    flush_unless_guarded(out_.CreateIntrinsic(Intrinsic::returnaddress, {}, {out_.getInt32(0)}));
  }
}

/// Through a helper that saves the registers, so that the code around a guard need not.
void GuardWriter::call(const char* name, ArrayRef<Value*> arguments) {
  Function* helper = module_.getFunction(name);
  if (!helper) {
    SmallVector<Type*> types;
    for (const Value* argument : arguments) types.push_back(argument->getType());
    helper = Function::Create(FunctionType::get(out_.getVoidTy(), types, false),
                              GlobalValue::InternalLinkage, name, module_);
    helper->setCallingConv(CallingConv::PreserveMost);
    helper->addFnAttr(Attribute::NoInline);
    helper->setDoesNotThrow();
    helper->setUWTableKind(UWTableKind::Default);
    helper->setSection(section);
    define(*helper);
  }
  out_.CreateCall(helper, arguments)->setCallingConv(CallingConv::PreserveMost);
}

void GuardWriter::define(Function& helper) {
  IRBuilder<> out(BasicBlock::Create(module_.getContext(), "", &helper));
  out.SetInsertPoint(out.CreateRetVoid());
  if (helper.arg_empty()) {
    out.CreateCall(module_.getOrInsertFunction("sennit_flush", out.getVoidTy()));
    return;
  }
  const auto is_outside_gap = [&](Value* address) {
    Value* into_gap = out.CreatePtrDiff(out.getInt8Ty(), address, word(out, 2));
    return out.CreateICmpUGE(into_gap, out.CreatePtrToInt(word(out, 3), out.getInt64Ty()));
  };
  Value* is_first_outside = is_outside_gap(helper.getArg(0));
  Value* may_conflict = out.CreateOr(is_first_outside, is_outside_gap(helper.getArg(1)));
  out.SetInsertPoint(SplitBlockAndInsertIfThen(may_conflict, out.GetInsertPoint(), false));
  const SmallVector<Value*> arguments(make_pointer_range(helper.args()));
  out.CreateCall(module_.getOrInsertFunction("sennit_touch", helper.getFunctionType()), arguments);
}

}  // namespace sennit::plain
