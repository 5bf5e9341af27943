#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/Path.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "plain/pass/effects.hpp"
#include "plain/pass/passes.hpp"

namespace sennit::plain {
namespace {

using namespace llvm;

/// Makes `call` run only if `name(arguments)` returns false, or a Kokkos tool is loaded.
void offer_first(CallBase& call, const char* name, ArrayRef<Value*> arguments) {
  Function* has_tool = call.getModule()->getFunction("_ZN6Kokkos5Tools20profileLibraryLoadedEv");
  if (!has_tool) return;
  IRBuilder<> out(&call);
  BasicBlock* const start = call.getParent();
  CallInst* is_watched = out.CreateCall(has_tool);
  is_watched->setDoesNotThrow();
  Instruction* const unwatched = SplitBlockAndInsertIfThen(out.CreateNot(is_watched), &call, false);
  out.SetInsertPoint(unwatched);
  SmallVector<Type*> types;
  for (const Value* argument : arguments) types.push_back(argument->getType());
  const FunctionCallee offer =
      call.getModule()->getOrInsertFunction(name, FunctionType::get(out.getInt8Ty(), types, false));
  CallInst* is_taken = out.CreateCall(offer, arguments);
  is_taken->setDoesNotThrow();
  Value* is_refused = out.CreateIsNull(is_taken);
  out.SetInsertPoint(&call);
  PHINode* is_left = out.CreatePHI(out.getInt1Ty(), 2);
  is_left->addIncoming(out.getTrue(), start);
  is_left->addIncoming(is_refused, unwatched->getParent());
  call.moveBefore(SplitBlockAndInsertIfThen(is_left, &call, false));
}

void offer_copy_or_fill(CallInst& call) {
  const Function* callee = call.getCalledFunction();
  const StringRef name = callee ? callee->getName() : "";
  const StringRef caller = call.getFunction()->getName();
  if (name.starts_with("_ZN6Kokkos4Impl") && name.contains("hostspace_parallel_deepcopy") &&
      call.arg_size() >= 3 && call.getType()->isVoidTy()) {
    offer_first(call, "sennit_copy", SmallVector<Value*>(call.arg_end() - 3, call.arg_end()));
  } else if (auto* fill = dyn_cast<MemSetInst>(&call);
             fill && caller.starts_with("_ZN6Kokkos4Impl10ZeroMemset") &&
             isa<Constant>(fill->getValue()) && cast<Constant>(fill->getValue())->isNullValue()) {
    offer_first(call, "sennit_zero", {fill->getRawDest(), fill->getLength()});
  }
}

/// The label is the last argument but one, a std::string of libstdc++.
void pass_on_label(Function& begin) {
  IRBuilder<> out(&*begin.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  Value* label = begin.getArg(begin.arg_size() - 2);
  Value* text = out.CreateLoad(out.getPtrTy(), label);
  Value* length =
      out.CreateLoad(out.getInt64Ty(), out.CreateConstGEP1_64(out.getInt64Ty(), label, 1));
  const FunctionCallee note = begin.getParent()->getOrInsertFunction(
      "sennit_label", out.getVoidTy(), out.getPtrTy(), out.getInt64Ty());
  out.CreateCall(note, {text, length})->setDoesNotThrow();
}

}  // namespace

bool is_part_of_kokkos(const Module& module) {
  const StringRef path = module.getSourceFileName();
  return sys::path::filename(path).starts_with("Kokkos_") &&
         (path.contains("core/src/") || path.contains("containers/src/"));
}

void hook_kokkos(Module& module) {
  if (module.getFunction("fetestexcept") || module.getFunction("fegetexceptflag")) {
    Constant* yes = ConstantInt::get(Type::getInt8Ty(module.getContext()), 1);
    module.getOrInsertGlobal("sennit_tests_float_flags", yes->getType(), [&] {
      return new GlobalVariable(module, yes->getType(), true, GlobalValue::WeakAnyLinkage, yes,
                                "sennit_tests_float_flags");
    });
  }
  std::vector<CallInst*> calls;
  for (Function& function : module) {
    const StringRef name = function.getName();
    if (!function.isDeclaration() && !is_guarded(function) && name.ends_with("7executeEv") &&
        !function.hasFnAttribute(Attribute::AlwaysInline))
      function.addFnAttr(Attribute::NoInline);  // or it would get its caller's guards
    if (name.starts_with("_ZN6Kokkos5Tools4Impl") && name.contains("begin_parallel_") &&
        name.contains("__cxx1112basic_string") && !function.isDeclaration())
      pass_on_label(function);
    if (!name.starts_with("_ZN6Kokkos4Impl")) continue;
    // Each policy copies one of these, and its atomics and its deleter would otherwise end fusion.
    if (name.starts_with("_ZN6Kokkos4Impl13HostSharedPtr") && name.contains("Internal")) {
      flatten(function);
      for (Instruction& instr : instructions(function)) {
        const auto* call = dyn_cast<CallBase>(&instr);
        if (instr.isAtomic() || instr.isVolatile() || (call && !call->getCalledFunction()))
          instr.setMetadata(counts_references, MDNode::get(module.getContext(), {}));
      }
    }
    for (Instruction& instr : instructions(function)) {
      if (auto* call = dyn_cast<CallInst>(&instr)) calls.push_back(call);
    }
  }
  for (CallInst* call : calls) offer_copy_or_fill(*call);
}

}  // namespace sennit::plain
