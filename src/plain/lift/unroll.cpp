#include "plain/lift/unroll.hpp"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/OptimizationRemarkEmitter.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/UnrollLoop.h>

namespace sennit::plain {
namespace {

bool walks_accumulator(const llvm::Loop& loop) {
  return llvm::any_of(loop.blocks(), [&](const llvm::BasicBlock* block) {
    return llvm::any_of(*block, [&](const llvm::Instruction& instr) {
      const llvm::Value* address = llvm::getLoadStorePointerOperand(&instr);
      return address && !loop.isLoopInvariant(address) &&
             llvm::getUnderlyingObject(address) == block->getParent()->getArg(value_argument);
    });
  });
}

/// False if the bound is no small uniform number.
bool fix_bound(const llvm::Loop& loop, Uniforms& uniforms) {
  const auto* branch = llvm::dyn_cast<llvm::BranchInst>(loop.getHeader()->getTerminator());
  auto* test = branch && branch->isConditional()
                   ? llvm::dyn_cast<llvm::ICmpInst>(branch->getCondition())
                   : nullptr;
  if (!test || !uniforms.contains(test->getOperand(1))) return false;
  const Id bound = uniforms.slot_of(test->getOperand(1));
  if (uniforms.value_in(bound) > detail::max_reductions / 2) return false;
  test->setOperand(
      1, llvm::ConstantInt::get(test->getOperand(1)->getType(), uniforms.require_same(bound)));
  return true;
}

}  // namespace

bool unroll_over_accumulator(llvm::Function& body, Uniforms& uniforms) {
  llvm::DominatorTree dominators(body);
  llvm::LoopInfo loops(dominators);
  for (llvm::Loop* loop : loops.getLoopsInPreorder()) {
    if (!loop->isInnermost() || !walks_accumulator(*loop) || !fix_bound(*loop, uniforms)) continue;
    llvm::simplifyLoop(loop, &dominators, &loops, nullptr, nullptr, nullptr, false);
    llvm::formLCSSARecursively(*loop->getOutermostLoop(), dominators, &loops, nullptr);
    const llvm::TargetLibraryInfoImpl known(llvm::Triple(body.getParent()->getTargetTriple()));
    llvm::TargetLibraryInfo libraries(known);
    llvm::AssumptionCache assumptions(body);
    llvm::ScalarEvolution evolution(body, libraries, assumptions, dominators, loops);
    const llvm::TargetTransformInfo target(body.getDataLayout());
    llvm::OptimizationRemarkEmitter remarks(&body);
    const unsigned tests = evolution.getSmallConstantTripCount(loop);
    return tests > 0 && tests <= detail::max_reductions &&
           llvm::UnrollLoop(loop, {.Count = tests, .Force = true}, &loops, &evolution, &dominators,
                            &assumptions, &target, &remarks,
                            false) == llvm::LoopUnrollResult::FullyUnrolled;
  }
  return false;
}

}  // namespace sennit::plain
