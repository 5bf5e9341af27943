#include "backend/cpu/jit/optimise.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/Passes/PassBuilder.h>

#include "support/error.hpp"

namespace sennit::backend::cpu {
namespace {

/// Instruction selection sees one block at a time. It gives a gather 32-bit indices, and so twice
/// the lanes, only if their widening is in its own block, and not before their bounds check.
void sink_widened_indices(llvm::Function& function) {
  for (llvm::Instruction& address : llvm::instructions(function)) {
    if (!llvm::isa<llvm::GetElementPtrInst>(address) || !address.getType()->isVectorTy()) continue;
    for (llvm::Use& index : address.operands()) {
      const auto* widened = llvm::dyn_cast<llvm::SExtInst>(index);
      if (!widened || widened->getParent() == address.getParent()) continue;
      llvm::Instruction* copy = widened->clone();
      copy->insertBefore(&address);
      index = copy;
    }
  }
}

}  // namespace

void optimise(llvm::Function& function, llvm::TargetMachine& machine) {
  static constexpr const char* pipeline =
      "sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,"
      "loop-mssa(loop-rotate,licm),loop(indvars,loop-unroll-full),"
      "sroa,early-cse,instcombine<no-verify-fixpoint>,loop-mssa(licm),simplifycfg";

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);

  llvm::FunctionPassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, pipeline)) {
    internal_error(llvm::toString(std::move(error)));
  }
  passes.run(function, functions);
  sink_widened_indices(function);
}

}  // namespace sennit::backend::cpu
