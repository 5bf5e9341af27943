#include "backend/cpu/jit/compile.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <algorithm>
#include <mutex>

#include "backend/cpu/codegen/emit_body.hpp"
#include "backend/cpu/codegen/emit_combine.hpp"
#include "support/error.hpp"
#include "support/files/dump.hpp"
#include "support/instruction_set.hpp"
#include "support/process/fork.hpp"
#include "support/settings.hpp"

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

/// LLVM's code generator takes time that grows as the square of a block's length. It would join
/// blocks again across a plain jump, so each is ended by a test that never fails.
void split_long_blocks(llvm::Function& function) {
  constexpr std::size_t longest_whole = 2000, length_of_part = 400;
  std::vector<llvm::Instruction*> cuts;
  for (llvm::BasicBlock& block : function) {
    if (block.isEntryBlock() || block.size() <= longest_whole) continue;
    std::size_t count = 0;
    for (auto at = block.getFirstInsertionPt(); at != block.end(); ++at) {
      if (++count % length_of_part == 0) cuts.push_back(&*at);
    }
  }
  for (llvm::Instruction* cut : cuts) {
    Value* never = llvm::IRBuilder<>(cut).CreateIsNull(function.getArg(0));
    llvm::Instruction* end = llvm::SplitBlockAndInsertIfThen(never, cut, true);
    llvm::IRBuilder<>(end).CreateIntrinsic(llvm::Intrinsic::trap, {}, {});
  }
}

/// LLVM 19 takes `fabs(x) > 0` for `x > 0` when it joins that with another test (its issue 152824),
/// as in max(0, |x|) that keeps a NaN. So `run` sees plain functions for those that drop a sign.
void with_signs_hidden(llvm::Module& module, llvm::function_ref<void()> run) {
  std::vector<std::pair<llvm::Function*, std::string>> hidden;
  for (llvm::Function& callee : module) {
    const llvm::Intrinsic::ID id = callee.getIntrinsicID();
    if (id == llvm::Intrinsic::fabs || id == llvm::Intrinsic::copysign)
      hidden.emplace_back(&callee, callee.getName());
  }
  for (const auto& [callee, name] : hidden) callee->setName("hidden." + name);
  run();
  for (const auto& [callee, name] : hidden) {
    if (llvm::Function* made = module.getFunction(name)) {
      made->replaceAllUsesWith(callee);
      made->eraseFromParent();
    }
    callee->setName(name);
  }
}

/// A short list of LLVM's passes: the code is already vectorised, and compile time is felt.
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
  with_signs_hidden(*function.getParent(), [&] { passes.run(function, functions); });
  split_long_blocks(function);
  sink_widened_indices(function);
}

std::string target_features() {
  std::vector<std::string> features;
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    if (feature.second && !older_cpu().empty()) continue;  // its name brings what it has
    features.push_back((feature.second ? "+" : "-") + feature.first().str());
  }
  // Sorted for the cache key. It also puts each "-" last, where it overrules what a "+" implies.
  std::ranges::sort(features);
  if (host_vector_bits() == 512 && settings().vector_bits < 512) features.emplace_back("-avx512f");
  return llvm::join(features, ",");
}

std::unique_ptr<llvm::TargetMachine> make_machine() {
  static const bool ready =
      !llvm::InitializeNativeTarget() && !llvm::InitializeNativeTargetAsmPrinter();
  const std::string triple = llvm::sys::getProcessTriple();
  std::string problem;
  const llvm::Target* target =
      ready ? llvm::TargetRegistry::lookupTarget(triple, problem) : nullptr;
  if (!target) fail("LLVM cannot compile for {}: {}", triple, problem);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  options.LoopAlignment =
      32;  // a short loop that straddles two fetch blocks can take twice as long
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      triple, host_cpu_name(), target_features(), options, llvm::Reloc::PIC_,
      llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

/// A machine is slow to make, and serves one compile at a time.
class Machines {
 public:
  std::unique_ptr<llvm::TargetMachine> take() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return make_machine();
    auto machine = std::move(idle_.back());
    idle_.pop_back();
    return machine;
  }

  void give_back(std::unique_ptr<llvm::TargetMachine> machine) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(machine));
  }

 private:
  detail::Mutex mutex_;
  std::vector<std::unique_ptr<llvm::TargetMachine>> idle_;
};

std::string emit_file(llvm::TargetMachine& machine, llvm::Module& module,
                      llvm::CodeGenFileType type) {
  llvm::SmallString<0> file;
  llvm::raw_svector_ostream stream(file);
  {
    llvm::legacy::PassManager backend;  // it flushes assembly only as it is destroyed
    ensure(!machine.addPassesToEmitFile(backend, stream, nullptr, type), "LLVM cannot write code");
    backend.run(module);
  }
  return std::string(file);
}

std::string compile_with(llvm::TargetMachine& machine, const CodeSpec& spec,
                         const std::string& dump_as) {
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module("sennit", context);
  module.setTargetTriple(machine.getTargetTriple().str());
  module.setDataLayout(machine.createDataLayout());

  llvm::Function* function = emit_kernel(module, spec);
  // One 512-bit instruction, even a store of zeros, slows the scalar code around it on Intel's
  // CPUs.
  const std::string bits = std::to_string(spec.plan.lanes == 1 ? 128 : settings().vector_bits);
  function->addFnAttr("prefer-vector-width", bits);
  function->addFnAttr("min-legal-vector-width", bits);
  std::string problem;
  llvm::raw_string_ostream report(problem);
  if (llvm::verifyFunction(*function, &report)) internal_error("bad LLVM IR: " + problem);
  optimise(*function, machine);
  if (!spec.kernel.join.outputs.empty()) optimise(*emit_join(module, spec.kernel), machine);

  if (!dump_as.empty()) {
    std::string text;
    llvm::raw_string_ostream(text) << module;
    write_dump(dump_as + ".ll", text);
    write_dump(dump_as + ".s",
               emit_file(machine, *llvm::CloneModule(module), llvm::CodeGenFileType::AssemblyFile));
  }
  return emit_file(machine, module, llvm::CodeGenFileType::ObjectFile);
}

}  // namespace

std::string compile_to_object(const CodeSpec& spec, const std::string& dump_as) {
  static auto* const machines = new Machines;
  auto machine = machines->take();
  std::string object = compile_with(*machine, spec, dump_as);
  machines->give_back(std::move(machine));
  return object;
}

std::string host_cpu_name() {
  return older_cpu().empty() ? llvm::sys::getHostCPUName().str() : std::string(older_cpu());
}

const std::string& target_identity() {
  static const auto* const identity = new std::string(
      fmt::format("{} {} {} {} {}", LLVM_VERSION_STRING, llvm::sys::getProcessTriple(),
                  host_cpu_name(), target_features(), settings().vector_bits));
  return *identity;
}

}  // namespace sennit::backend::cpu
