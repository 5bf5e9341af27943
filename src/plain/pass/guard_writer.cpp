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

void GuardWriter::write(Instruction& before, const Guard& guard) {
  auto* pending = cast<GlobalVariable>(module_.getOrInsertGlobal("sennit_thread", out_.getPtrTy()));
  pending->setThreadLocalMode(GlobalValue::InitialExecTLSModel);
  out_.SetInsertPoint(&before);
  Value* is_pending = out_.CreateIsNotNull(
      out_.CreateLoad(out_.getPtrTy(), out_.CreateThreadLocalAddress(pending)));
  out_.SetInsertPoint(SplitBlockAndInsertIfThen(
      is_pending, &before, false, MDBuilder(module_.getContext()).createUnlikelyBranchWeights()));
  if (guard.flushes) {
    call("sennit.flush", {});
    return;
  }
  for (const Span& span : guard.spans) {
    call("sennit.touch", {out_.CreateConstGEP1_64(out_.getInt8Ty(), span.first, span.first_offset),
                          out_.CreateConstGEP1_64(out_.getInt8Ty(), span.last, span.last_offset),
                          out_.getInt32(span.writes ? 1 : 0)});
  }
  for (Value* string : guard.strings) {
    Value* characters = out_.CreateFreeze(out_.CreateLoad(out_.getPtrTy(), string, true));
    call("sennit.touch", {characters, characters, out_.getInt32(1)});
  }
  if (!guard.checks_target) return;
  if (auto* call_out = dyn_cast<CallBase>(&before)) {
    call("sennit.go_to", {call_out->getCalledOperand()});
  } else {
    before.getFunction()->removeFnAttr(Attribute::AlwaysInline);
    before.getFunction()->addFnAttr(Attribute::NoInline);
    call("sennit.go_to", {out_.CreateIntrinsic(Intrinsic::returnaddress, {}, {out_.getInt32(0)})});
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
  if (helper.getName() == "sennit.touch") {
    const auto word = [&](int k) {
      Value* state = out.CreateThreadLocalAddress(module_.getNamedGlobal("sennit_thread"));
      return out.CreateLoad(out.getInt64Ty(), out.CreateConstGEP1_64(out.getInt64Ty(), state, k));
    };
    Value* first = out.CreatePtrToInt(helper.getArg(0), out.getInt64Ty());
    Value* last = out.CreatePtrToInt(helper.getArg(1), out.getInt64Ty());
    const auto unless_both = [&](const auto& is_clear) {
      Value* is_first_clear = is_clear(first);
      Value* are_clear = out.CreateAnd(is_first_clear, is_clear(last));
      out.SetInsertPoint(
          SplitBlockAndInsertIfThen(out.CreateNot(are_clear), out.GetInsertPoint(), false));
    };
    unless_both([&](Value* address) { return out.CreateICmpUGE(address, word(1)); });
    unless_both([&](Value* address) {
      Value* into_gap = out.CreateSub(address, word(2));
      return out.CreateICmpULT(into_gap, word(3));
    });
    const SmallVector<Value*> arguments(make_pointer_range(helper.args()));
    out.CreateCall(module_.getOrInsertFunction("sennit_touch", helper.getFunctionType()),
                   arguments);
    return;
  }
  if (helper.getName() == "sennit.go_to") {
    const auto end_of_section = [&](const char* prefix) {
      auto* symbol = cast<GlobalVariable>(
          module_.getOrInsertGlobal(std::string(prefix) + section, out.getInt8Ty()));
      symbol->setVisibility(GlobalValue::HiddenVisibility);
      return symbol;
    };
    Value* is_early = out.CreateICmpULT(helper.getArg(0), end_of_section("__start_"));
    Value* is_late = out.CreateICmpUGE(helper.getArg(0), end_of_section("__stop_"));
    Value* is_outside = out.CreateOr(is_early, is_late);
    out.SetInsertPoint(SplitBlockAndInsertIfThen(is_outside, out.GetInsertPoint(), false));
  }
  out.CreateCall(module_.getOrInsertFunction("sennit_flush", out.getVoidTy()));
}

}  // namespace sennit::plain
