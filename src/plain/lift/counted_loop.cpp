#include "plain/lift/counted_loop.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/PatternMatch.h>

#include "plain/markers.hpp"

namespace sennit::plain {
namespace {

using namespace llvm::PatternMatch;
using llvm::dyn_cast;
using llvm::ICmpInst;
using llvm::Value;

constexpr std::int64_t least_passes_in_lanes = 16;

std::optional<CountedLoop> counts(const llvm::Loop& loop, Value* compared, CountedLoop found) {
  Value* own = compared;
  const bool is_widened = match(compared, m_SExt(m_Value(own)));
  const bool is_zero_extended = !is_widened && match(compared, m_ZExt(m_Value(own)));
  found.counter = dyn_cast<llvm::PHINode>(own);
  if (!found.counter || found.counter->getParent() != loop.getHeader() ||
      !own->getType()->isIntegerTy() || own->getType()->getIntegerBitWidth() < 32 ||
      !loop.isLoopInvariant(found.bound))
    return {};
  found.first = found.counter->getIncomingValueForBlock(loop.getLoopPreheader());
  Value* next = found.counter->getIncomingValueForBlock(loop.getLoopLatch());
  const llvm::APInt* step = nullptr;
  const bool adds = match(next, m_c_Add(m_Specific(own), m_APInt(step)));
  if ((!adds && !match(next, m_Sub(m_Specific(own), m_APInt(step)))) || step->abs().ugt(1 << 20))
    return {};
  found.step = adds ? step->getSExtValue() : -step->getSExtValue();
  const bool rises = ICmpInst::isLT(found.test) || ICmpInst::isLE(found.test);
  if (ICmpInst::isEquality(found.test) || found.step == 0 || rises != (found.step > 0)) return {};
  found.is_unsigned = is_zero_extended || (!is_widened && ICmpInst::isUnsigned(found.test));
  const bool cannot_overflow =
      llvm::cast<llvm::BinaryOperator>(next)->hasNoSignedWrap() && !found.is_unsigned;
  const bool stops_at_bound = std::abs(found.step) == 1 && ICmpInst::isStrictPredicate(found.test);
  // A sign-extended counter that is compared as unsigned would jump as it passed zero.
  if (is_widened && ICmpInst::isUnsigned(found.test) &&
      (!rises || !compared->getType()->isIntegerTy(64)))
    return {};
  if (cannot_overflow || (stops_at_bound && !is_widened)) return found;
  return {};
}

/// Whether `value` goes up by one with each pass.
bool rises_with(Value* value, const llvm::Loop& loop, const CountedLoop& counted) {
  Value* a = nullptr;
  Value* b = nullptr;
  if (value == counted.counter) return true;
  if (match(value, m_CombineOr(m_ZExtOrSExt(m_Value(a)), m_Trunc(m_Value(a)))))
    return rises_with(a, loop, counted);
  const bool adds = match(value, m_Add(m_Value(a), m_Value(b)));
  if (!adds && !match(value, m_Sub(m_Value(a), m_Value(b)))) return false;
  if (adds && loop.isLoopInvariant(a)) std::swap(a, b);
  return loop.isLoopInvariant(b) && rises_with(a, loop, counted);
}

bool is_contiguous(llvm::Instruction& access, const llvm::Loop& loop, const CountedLoop& counted) {
  const llvm::DataLayout& layout = access.getDataLayout();
  auto* address = dyn_cast<llvm::GEPOperator>(
      split_address(llvm::getLoadStorePointerOperand(&access), layout).first);
  llvm::MapVector<Value*, llvm::APInt> terms;
  llvm::APInt constant(64, 0);
  return address && address->collectOffset(layout, 64, terms, constant) &&
         llvm::any_of(terms, [&](const auto& term) {
           return term.second == layout.getTypeAllocSize(llvm::getLoadStoreType(&access)) &&
                  rises_with(term.first, loop, counted);
         });
}

/// Whether the loop only adds to `sum`.
bool is_sum(llvm::PHINode& sum, const llvm::Loop& loop) {
  const bool may_regroup = llvm::getBooleanLoopAttribute(&loop, markers::nested_reduction);
  const auto is_inside = [&](const llvm::User* user) {
    return loop.contains(llvm::cast<llvm::Instruction>(user));
  };
  for (Value* total = &sum;;) {
    if (llvm::count_if(total->users(), is_inside) != 1) return false;
    auto* next = llvm::cast<llvm::Instruction>(*llvm::find_if(total->users(), is_inside));
    if (next == &sum) return total != &sum;
    const auto it = m_Specific(total);
    const bool adds_floats =
        match(next, m_c_FAdd(it, m_Value())) || match(next, m_FSub(it, m_Value())) ||
        match(next, m_Intrinsic<llvm::Intrinsic::fmuladd>(m_Value(), m_Value(), it));
    if (adds_floats ? !may_regroup && !next->hasAllowReassoc()
                    : !match(next, m_c_Add(it, m_Value())))
      return false;
    total = next;
  }
}

}  // namespace

std::optional<CountedLoop> find_counter(const llvm::Loop& loop) {
  llvm::BasicBlock* header = loop.getHeader();
  auto* branch = dyn_cast<llvm::BranchInst>(header->getTerminator());
  if (loop.getExitingBlock() != header || !branch ||
      llvm::any_of(*header,
                   [](const llvm::Instruction& instr) { return instr.mayHaveSideEffects(); }))
    return {};
  const auto* test = dyn_cast<ICmpInst>(branch->getCondition());
  if (!test) return {};
  const int inside = loop.contains(branch->getSuccessor(0)) ? 0 : 1;
  CountedLoop found{.bound = test->getOperand(1),
                    .test = inside == 0 ? test->getPredicate() : test->getInversePredicate(),
                    .body = branch->getSuccessor(inside),
                    .exit = branch->getSuccessor(1 - inside)};
  if (auto counted = counts(loop, test->getOperand(0), found)) return counted;
  found.bound = test->getOperand(0);
  found.test = ICmpInst::getSwappedPredicate(found.test);
  return counts(loop, test->getOperand(1), found);
}

bool walks_along_memory(const llvm::Loop& loop, const CountedLoop& counted, Uniforms& uniforms) {
  if (!loop.isInnermost() || counted.step != 1) return false;
  for (llvm::PHINode& phi : loop.getHeader()->phis()) {
    if (&phi != counted.counter && !is_sum(phi, loop)) return false;
  }
  int contiguous = 0;
  int scattered = 0;
  for (llvm::BasicBlock* block : loop.blocks()) {
    for (llvm::Instruction& instr : *block) {
      const bool is_access = llvm::isa<llvm::LoadInst, llvm::StoreInst>(instr);
      if (instr.isAtomic() || instr.isVolatile() ||
          (!is_access && instr.getType()->isVoidTy() && !instr.isTerminator()))
        return false;
      if (!is_access || loop.isLoopInvariant(llvm::getLoadStorePointerOperand(&instr))) continue;
      ++(is_contiguous(instr, loop, counted) ? contiguous : scattered);
    }
  }
  if (contiguous <= scattered) return false;
  if (!uniforms.contains(counted.first) || !uniforms.contains(counted.bound)) return true;
  const Bits passes = uniforms.value_in(uniforms.slot_of(counted.bound)) -
                      uniforms.value_in(uniforms.slot_of(counted.first));
  return static_cast<std::int64_t>(passes) >= least_passes_in_lanes;
}

}  // namespace sennit::plain
