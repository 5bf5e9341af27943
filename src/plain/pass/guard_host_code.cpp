// A guard tests whether this thread has loops pending, and only then calls the library.
//
// Code without guards must never run while loops are pending. So all guarded code is put in one
// section, and a call or a return to an address outside that section runs the loops first.
#include <llvm/ADT/BitVector.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

#include "plain/pass/effects.hpp"
#include "plain/pass/guard_writer.hpp"
#include "plain/pass/passes.hpp"

namespace sennit::plain {
namespace {

using namespace llvm;
using Functions = DenseSet<const Function*>;

constexpr std::size_t most_spans_before_loop = 6;

/// Those that may return with more pending than they were called with.
Functions find_deferring(Module& module, FunctionAnalysisManager& analyses) {
  DenseMap<const Function*, SmallVector<const Function*>> callers;
  SmallVector<const Function*> found;
  for (Function& function : module) {
    if (!is_guarded(function)) continue;
    const auto& libraries = analyses.getResult<TargetLibraryAnalysis>(function);
    for (Instruction& instr : instructions(function)) {
      auto* call = dyn_cast<CallBase>(&instr);
      if (!call || !effects_of(instr, libraries).may_defer) continue;
      const Function* callee = call->getCalledFunction();
      if (callee && is_guarded(*callee) && !callee->isInterposable()) {
        callers[callee].push_back(&function);
      } else {
        found.push_back(&function);
      }
    }
  }
  Functions deferring;
  while (!found.empty()) {
    const Function* function = found.pop_back_val();
    if (deferring.insert(function).second) found.append(callers.lookup(function));
  }
  return deferring;
}

bool may_return_to_other_code(const Function& function) {
  const auto needs_check = [](const User* user) {
    const auto* call = dyn_cast<CallBase>(user);
    return call && (call->isMustTailCall() || !is_guarded(*call->getFunction()));
  };
  return !is_called_by_kokkos(function) &&
         (!function.hasLocalLinkage() || function.hasAddressTaken() ||
          any_of(function.users(), needs_check));
}

/// Decides where a function's guards go.
class Planner {
 public:
  Planner(Function& function, FunctionAnalysisManager& analyses, const Functions& deferring)
      : function_(function), analyses_(analyses) {
    const auto& libraries = analyses.getResult<TargetLibraryAnalysis>(function);
    const bool checks_return = deferring.contains(&function) && may_return_to_other_code(function);
    for (Instruction& instr : instructions(function)) {
      Effects effects = effects_of(instr, libraries);
      const auto* call = dyn_cast<CallBase>(&instr);
      const Function* callee = call ? call->getCalledFunction() : nullptr;
      // Or else the callee would find itself returning to Kokkos's library.
      if (isa<CallInst>(instr) && is_called_by_kokkos(function))
        cast<CallInst>(instr).setTailCallKind(CallInst::TCK_NoTail);
      if (callee && is_guarded(*callee) && !callee->isInterposable())
        effects.may_defer = deferring.contains(callee);
      if (checks_return && isa<ResumeInst>(instr)) effects.needs_flush = true;
      if (checks_return && isa<ReturnInst>(instr)) {
        Instruction* tail_call = instr.getParent()->getTerminatingMustTailCall();
        if (tail_call) effects_[tail_call].needs_flush = true;
        effects.may_leave = !tail_call;
      }
      if (effects.needs_guard() || effects.may_defer) effects_[&instr] = std::move(effects);
    }
  }

  MapVector<Instruction*, Guard> run() && {
    if (effects_.empty()) return {};
    for (Loop* loop : analyses_.getResult<LoopAnalysis>(function_)) hoist_from(*loop);
    number_spans();
    place_the_rest();
    return std::move(guards_);
  }

 private:
  /// What is known to be safe: bit 0 says that nothing is pending, and the others are for spans.
  using Known = BitVector;
  using Key = std::pair<Value*, int>;  // a base, and whether it is written

  [[nodiscard]] std::pair<Value*, std::int64_t> split(Value* address) const {
    APInt offset(64, 0);
    Value* base =
        address->stripAndAccumulateConstantOffsets(function_.getDataLayout(), offset, true);
    return {base, offset.getSExtValue()};
  }

  /// A loop that defers nothing needs one guard, before it.
  void hoist_from(Loop& loop) {
    SmallVector<Instruction*> inside;
    for (BasicBlock* block : loop.blocks()) {
      for (Instruction& instr : *block) {
        if (effects_.contains(&instr)) inside.push_back(&instr);
      }
    }
    if (inside.empty()) return;
    const bool defers =
        any_of(inside, [&](Instruction* instr) { return effects_[instr].may_defer; });
    BasicBlock* before = loop.getLoopPreheader();
    if (!defers && !before) {
      before =
          InsertPreheaderForLoop(&loop, &analyses_.getResult<DominatorTreeAnalysis>(function_),
                                 &analyses_.getResult<LoopAnalysis>(function_), nullptr, false);
    }
    if (defers || !before) {
      for (Loop* inner : loop) hoist_from(*inner);
      return;
    }
    Instruction* place = before->getTerminator();
    if (!check_spans_before(loop, inside, place)) effects_[place].needs_flush = true;
    for (Instruction* instr : inside) effects_.erase(instr);
  }

  bool check_spans_before(Loop& loop, ArrayRef<Instruction*> inside, Instruction* place) {
    if (!loop.isInnermost() || function_.hasOptNone()) return false;
    auto& evolution = analyses_.getResult<ScalarEvolutionAnalysis>(function_);
    SCEVExpander expander(evolution, function_.getDataLayout(), "span", false);
    MapVector<std::pair<const SCEV*, const SCEV*>, bool> spans;
    for (Instruction* instr : inside) {
      const Effects& effects = effects_[instr];
      if (effects.needs_flush || effects.may_leave) return false;
      for (const Effects::Access& access : effects.accesses) {
        const SCEV* first = evolution.getSCEV(access.address);
        const SCEV* last = first;
        if (const auto* moving = dyn_cast<SCEVAddRecExpr>(first);
            moving && moving->getLoop() == &loop && moving->isAffine()) {
          const SCEV* passes = evolution.getSymbolicMaxBackedgeTakenCount(&loop);
          // An early exit may be all that keeps the last address from wrapping round.
          if (isa<SCEVCouldNotCompute>(passes) ||
              (!loop.getExitingBlock() && !isa<SCEVConstant>(passes)) ||
              (isa<SCEVConstant>(passes) && cast<SCEVConstant>(passes)->getAPInt().ugt(1 << 30)))
            return false;
          first = moving->getStart();
          last = moving->evaluateAtIteration(passes, evolution);
        }
        const auto can_expand = [&](const SCEV* address) {
          return evolution.isLoopInvariant(address, &loop) &&
                 expander.isSafeToExpandAt(address, place);
        };
        spans[{first, last}] |= access.writes;
        if (access.is_string || !can_expand(first) || !can_expand(last) ||
            spans.size() > most_spans_before_loop)
          return false;
      }
    }
    for (const auto& [ends, writes] : spans) {
      guards_[place].spans.push_back({.first = expander.expandCodeFor(ends.first, nullptr, place),
                                      .last = expander.expandCodeFor(ends.second, nullptr, place),
                                      .writes = writes});
    }
    return true;
  }

  /// One span covers all the accesses at constant offsets from a base.
  void number_spans() {
    for (Instruction& instr : instructions(function_)) {
      const auto found = effects_.find(&instr);
      if (found == effects_.end()) continue;
      for (const Effects::Access& access : found->second.accesses) {
        if (access.is_string) continue;
        const auto [base, offset] = split(access.address);
        const Span fresh{base, base, offset, offset, access.writes};
        Span& span = spans_.insert({{base, access.writes}, fresh}).first->second;
        span.first_offset = std::min(span.first_offset, offset);
        span.last_offset = std::max(span.last_offset, offset);
      }
    }
  }

  void place_the_rest() {
    const ReversePostOrderTraversal<Function*> order(&function_);
    DenseMap<const BasicBlock*, Known> at_end;
    const auto at_start = [&](BasicBlock* block) {
      Known known(spans_.size() + 1, !block->isEntryBlock());
      for (const BasicBlock* before : predecessors(block)) {
        if (const auto found = at_end.find(before); found != at_end.end()) known &= found->second;
      }
      return known;
    };
    for (bool changed = true; changed;) {
      changed = false;
      for (BasicBlock* block : order) {
        Known known = at_start(block);
        walk(*block, known, false);
        changed |= std::exchange(at_end[block], known) != known;
      }
    }
    for (BasicBlock* block : order) {
      Known known = at_start(block);
      walk(*block, known, true);
    }
  }

  void walk(BasicBlock& block, Known& known, bool places) {
    Instruction* open = nullptr;  // a guard that later spans may share
    for (Instruction& instr : block) {
      const auto found = effects_.find(&instr);
      if (found == effects_.end()) continue;
      const Effects& effects = found->second;
      if (effects.needs_flush && !known[0]) {
        if (places) guards_[&instr].flushes = true;
        known.set();
      }
      for (const Effects::Access& access : effects.accesses) {
        if (known[0]) break;
        if (access.is_string) {
          if (places) guards_[&instr].strings.push_back(access.address);
          continue;
        }
        const auto span = spans_.find({split(access.address).first, access.writes});
        const auto bit = static_cast<unsigned>(span - spans_.begin() + 1);
        if (known[bit]) continue;
        known.set(bit);
        const auto* base = dyn_cast<Instruction>(span->second.first);
        if (!open || (base && base->getParent() == &block && !base->comesBefore(open)))
          open = &instr;
        if (places) guards_[open].spans.push_back(span->second);
      }
      if (effects.may_leave && !known[0] && places) guards_[&instr].checks_target = true;
      if (effects.may_defer) {
        known.reset();
        open = nullptr;
      }
    }
  }

  Function& function_;
  FunctionAnalysisManager& analyses_;
  DenseMap<Instruction*, Effects> effects_;
  MapVector<Key, Span> spans_;
  MapVector<Instruction*, Guard> guards_;
};

}  // namespace

void guard_host_code(Module& module, FunctionAnalysisManager& analyses) {
  const Functions deferring = find_deferring(module, analyses);
  std::vector<Function*> functions;
  for (Function& function : module) {
    if (is_guarded(function)) functions.push_back(&function);
  }
  GuardWriter writer(module);
  for (Function* function : functions) {
    const MapVector<Instruction*, Guard> guards = Planner(*function, analyses, deferring).run();
    writer.write(*function, guards);
    analyses.invalidate(*function, PreservedAnalyses::none());
  }
}

}  // namespace sennit::plain
