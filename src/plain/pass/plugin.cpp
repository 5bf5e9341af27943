#include <llvm/Passes/PassBuilder.h>
#include <llvm/Passes/PassPlugin.h>

#include "plain/pass/passes.hpp"

namespace sennit::plain {
namespace {

// NOLINTBEGIN(readability-identifier-naming): LLVM's names
struct Early : llvm::PassInfoMixin<Early> {
  static bool isRequired() { return true; }
  static llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager& /*all*/) {
    extract_bodies(module);
    if (!is_part_of_kokkos(module)) hook_kokkos(module);
    return llvm::PreservedAnalyses::none();
  }
};

struct Late : llvm::PassInfoMixin<Late> {
  static bool isRequired() { return true; }
  static llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager& all) {
    if (is_part_of_kokkos(module)) return llvm::PreservedAnalyses::all();
    guard_host_code(module,
                    all.getResult<llvm::FunctionAnalysisManagerModuleProxy>(module).getManager());
    return llvm::PreservedAnalyses::none();
  }
};

}  // namespace
}  // namespace sennit::plain

extern "C" [[gnu::visibility("default")]] llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "sennit", "1", [](llvm::PassBuilder& builder) {
            builder.registerPipelineStartEPCallback(
                [](llvm::ModulePassManager& passes, llvm::OptimizationLevel /*level*/) {
                  passes.addPass(sennit::plain::Early());
                });
            builder.registerOptimizerLastEPCallback(
                [](llvm::ModulePassManager& passes, llvm::OptimizationLevel /*level*/) {
                  passes.addPass(sennit::plain::Late());
                });
          }};
}
// NOLINTEND(readability-identifier-naming)
