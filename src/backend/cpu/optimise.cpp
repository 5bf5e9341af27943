#include "backend/cpu/optimise.hpp"

#include <llvm/Passes/PassBuilder.h>

#include "support/error.hpp"

namespace sennit::backend::cpu {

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
}

}  // namespace sennit::backend::cpu
