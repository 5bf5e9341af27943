// InstCombine and loop rotation are left out on purpose. They would hide the index arithmetic and
// the counted loops that the lifter looks for, and Sennit's own passes do their work later.
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/Scalar/LoopUnrollPass.h>
#include <llvm/Transforms/Scalar/Scalarizer.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>

#include "plain/markers.hpp"
#include "plain/pass/passes.hpp"

namespace sennit::plain {
namespace {

using namespace llvm;

constexpr unsigned most_instrs = 200'000;  // before any is simplified
constexpr std::size_t most_instrs_unrolled = 4000;
constexpr int deepest_call = 64;
constexpr std::uint64_t most_elements_copied = 128;

constexpr const char* clean_up =
    "sroa<modify-cfg>,early-cse,instsimplify,simplifycfg,sroa<modify-cfg>,early-cse,sccp,"
    "instsimplify,simplifycfg,adce";
constexpr const char* forward = "gvn<no-pre;no-load-pre>,instsimplify,simplifycfg,dse";
constexpr const char* hoist = "loop-mssa(licm<no-allowspeculation>)";
constexpr const char* finish =
    "gvn<no-pre;no-load-pre>,dse,instsimplify,simplifycfg,lower-switch,adce";

/// Of short inner loops, and of longer ones that keep a local array from becoming values.
bool ask_for_unrolling(Function& body, FunctionAnalysisManager& analyses) {
  LLVMContext& context = body.getContext();
  bool any = false;
  for (Loop* loop : analyses.getResult<LoopAnalysis>(body).getLoopsInPreorder()) {
    bool uses_local = false;
    std::size_t size = 0;
    for (const BasicBlock* block : loop->blocks()) {
      size += block->size();
      for (const Instruction& instr : *block) {
        const Value* address = getLoadStorePointerOperand(&instr);
        uses_local |= address && isa<AllocaInst>(getUnderlyingObject(address));
      }
    }
    // It counts the test that ends the loop.
    const unsigned tests =
        analyses.getResult<ScalarEvolutionAnalysis>(body).getSmallConstantTripCount(loop);
    if (tests == 0 || tests > (uses_local ? 33 : 9) || tests * size > most_instrs_unrolled)
      continue;
    MDNode* full = MDNode::get(context, MDString::get(context, "llvm.loop.unroll.full"));
    loop->setLoopID(
        makePostTransformationMetadata(context, loop->getLoopID(), {"llvm.loop.unroll"}, {full}));
    any = true;
  }
  return any;
}

class Optimiser {
 public:
  Optimiser() {
    builder_.registerModuleAnalyses(modules_);
    builder_.registerCGSCCAnalyses(graphs_);
    builder_.registerFunctionAnalyses(functions_);
    builder_.registerLoopAnalyses(loops_);
    builder_.crossRegisterProxies(loops_, functions_, graphs_, modules_);
  }

  void run(const char* pipeline, Function& function) {
    FunctionPassManager passes;
    if (Error error = builder_.parsePassPipeline(passes, pipeline))
      report_fatal_error(std::move(error));
    run(std::move(passes), function);
  }

  template <class Pass>
  void run(Pass pass, Function& function) {
    FunctionPassManager passes;
    passes.addPass(std::move(pass));
    passes.run(function, functions_);
    functions_.clear();
  }

  /// False if no loop was to be unrolled.
  bool unroll(Function& body) {
    const bool any = ask_for_unrolling(body, functions_);
    functions_.clear();
    const LoopUnrollOptions only_if_asked(2, true);
    if (any) run(LoopUnrollPass(only_if_asked), body);
    return any;
  }

 private:
  LoopAnalysisManager loops_;
  FunctionAnalysisManager functions_;
  CGSCCAnalysisManager graphs_;
  ModuleAnalysisManager modules_;
  PassBuilder builder_;
};

template <class T>
std::vector<T*> all_in(Function& function) {
  std::vector<T*> found;
  for (Instruction& instr : instructions(function)) {
    if (auto* each = dyn_cast<T>(&instr)) found.push_back(each);
  }
  return found;
}

void make_it_return(Function& function, std::uint64_t value) {
  function.deleteBody();
  IRBuilder<> out(BasicBlock::Create(function.getContext(), "", &function));
  out.CreateRet(ConstantInt::get(function.getReturnType(), value));
}

void add_to_loops(Function& function, ArrayRef<Metadata*> properties) {
  const DominatorTree dominators(function);
  for (const LoopInfo loops(dominators); Loop * loop : loops) {
    SmallVector<Metadata*> operands{nullptr};
    operands.append(properties.begin(), properties.end());
    MDNode* id = MDNode::getDistinct(function.getContext(), operands);
    id->replaceOperandWith(0, id);
    loop->setLoopID(id);
  }
}

void prepare(Function& function) {
  LLVMContext& context = function.getContext();
  const StringRef name = function.getName();
  // A View made in a body never outlives the one that it came from.
  if (name == "_ZN6Kokkos4Impl22SharedAllocationRecordIvvE16tracking_enabledEv")
    make_it_return(function, 0);
  if (function.isDeclaration()) return;
  function.removeFnAttr(Attribute::OptimizeNone);
  function.removeFnAttr(Attribute::NoInline);
  function.removeFnAttr(Attribute::OptimizeForSize);
  function.removeFnAttr(Attribute::MinSize);
  if (name.starts_with("_ZN6Kokkos15parallel_reduceI") && name.contains("RangeBoundariesStruct"))
    add_to_loops(function,
                 {MDNode::get(context, MDString::get(context, markers::nested_reduction))});
}

/// The one scalar type that `type` is made of, or null.
Type* element_of(Type* type) {
  if (!type->isAggregateType()) return type->isSingleValueType() ? type->getScalarType() : nullptr;
  Type* found = nullptr;
  for (Type* part : type->subtypes()) {
    Type* element = element_of(part);
    if (!element || (found && found != element)) return nullptr;
    found = element;
  }
  return found;
}

Type* element_at(const Value* address) {
  for (Type* element = nullptr;; address = cast<GEPOperator>(address)->getPointerOperand()) {
    if (const auto* local = dyn_cast<AllocaInst>(address))
      return element_of(local->getAllocatedType());
    const auto* step = dyn_cast<GEPOperator>(address);
    if (!step) return nullptr;
    element = element_of(step->getSourceElementType());
    if (element && !element->isIntegerTy(8)) return element;
  }
}

bool is_never_written(const Value* local) {
  return isa<AllocaInst>(local) && all_of(local->users(), [&](const User* user) {
           const auto* copy = dyn_cast<MemTransferInst>(user);
           return cast<Instruction>(user)->isLifetimeStartOrEnd() ||
                  (copy && copy->getRawDest() != local);
         });
}

/// Into loads and stores, if it is short.
void expand(MemIntrinsic& call) {
  auto* copy = dyn_cast<MemTransferInst>(&call);
  if (copy && is_never_written(copy->getRawSource())) {  // a struct's padding
    call.eraseFromParent();
    return;
  }
  const auto* length = dyn_cast<ConstantInt>(call.getLength());
  const auto* byte = copy ? nullptr : dyn_cast<Constant>(cast<MemSetInst>(call).getValue());
  if (!length || (!copy && (!byte || !byte->isNullValue()))) return;
  IRBuilder<> out(&call);
  const DataLayout& layout = call.getDataLayout();
  Align align = commonAlignment(call.getDestAlign().valueOrOne(), length->getZExtValue() | 8);
  if (copy) align = std::min(align, copy->getSourceAlign().valueOrOne());
  Type* type = element_at(call.getRawDest());
  if (!type && copy) type = element_at(copy->getRawSource());
  if (!type || layout.getTypeAllocSize(type) > align.value())
    type = out.getIntNTy(8 * align.value());
  const std::uint64_t count = length->getZExtValue() / layout.getTypeAllocSize(type);
  if (count > most_elements_copied) return;
  SmallVector<Value*> values(count, Constant::getNullValue(type));
  for (std::uint64_t k = 0; copy && k < count; ++k)
    values[k] = out.CreateLoad(type, out.CreateConstGEP1_64(type, copy->getRawSource(), k));
  for (std::uint64_t k = 0; k < count; ++k)
    out.CreateStore(values[k], out.CreateConstGEP1_64(type, call.getRawDest(), k));
  call.eraseFromParent();
}

/// Kokkos adds to a float by a loop of compare-and-swap. This finds that loop, in one block.
void raise_atomic_add(AtomicCmpXchgInst& swap) {
  using namespace PatternMatch;
  BasicBlock* block = swap.getParent();
  auto* branch = dyn_cast<BranchInst>(block->getTerminator());
  Value* expected = swap.getCompareOperand();
  match(expected, m_BitCast(m_Value(expected)));
  auto* old = dyn_cast<PHINode>(expected);
  BinaryOperator* update = nullptr;
  if (!branch || !branch->isConditional() || !old || old->getParent() != block ||
      old->getBasicBlockIndex(block) < 0 || range_size(block->phis()) != 1 ||
      !match(swap.getNewValOperand(), m_BitCast(m_BinOp(update))))
    return;
  const auto is_outside = [&](const Value* value) {
    return !isa<Instruction>(value) || cast<Instruction>(value)->getParent() != block;
  };
  const auto is_old = m_CombineOr(m_Specific(old), m_BitCast(m_Specific(old)));
  const auto found = m_ExtractValue<0>(m_Specific(&swap));
  const auto is_found = m_CombineOr(found, m_BitCast(found));
  Value* term = nullptr;
  ICmpInst::Predicate test{};
  const bool adds = match(update, m_c_FAdd(is_old, m_Value(term)));
  if (!adds && !match(update, m_FSub(is_old, m_Value(term)))) return;
  const bool compares = match(branch->getCondition(), m_c_ICmp(test, is_old, found));
  if (compares ? !ICmpInst::isEquality(test)
               : !match(branch->getCondition(), m_ExtractValue<1>(m_Specific(&swap))))
    return;
  const int on_success = compares && test == ICmpInst::ICMP_NE ? 1 : 0;
  const auto has_effect = [&](const Instruction& instr) {
    return &instr != &swap && instr.mayReadOrWriteMemory();
  };
  if (branch->getSuccessor(1 - on_success) != block || !is_outside(term) ||
      !is_outside(swap.getPointerOperand()) || any_of(*block, has_effect) ||
      !match(old->getIncomingValueForBlock(block), is_found))
    return;

  IRBuilder<> out(block, block->getFirstInsertionPt());
  Value* before = out.CreateAtomicRMW(adds ? AtomicRMWInst::FAdd : AtomicRMWInst::FSub,
                                      swap.getPointerOperand(), term, swap.getAlign(),
                                      AtomicOrdering::Monotonic);
  Value* result =
      out.CreateInsertValue(PoisonValue::get(swap.getType()),
                            out.CreateBitCast(before, swap.getCompareOperand()->getType()), 0);
  swap.replaceAllUsesWith(out.CreateInsertValue(result, out.getTrue(), 1));
  swap.eraseFromParent();
  branch->setCondition(out.getInt1(on_success == 0));
  SmallVector<WeakTrackingVH> first_guess(old->incoming_values());
  old->replaceAllUsesWith(out.CreateBitCast(before, old->getType()));
  old->eraseFromParent();
  for (Value* guess : first_guess) {
    if (guess) match(guess, m_BitCast(m_Value(guess)));
    if (auto* load = dyn_cast_or_null<LoadInst>(guess)) {
      load->setVolatile(false);
      load->setAtomic(AtomicOrdering::NotAtomic);
    }
  }
}

/// As in a std::string, which SROA alone cannot take apart.
bool is_stored_local(const Instruction& instr) {
  const auto* store = dyn_cast<StoreInst>(&instr);
  return store && isa<AllocaInst>(getUnderlyingObject(store->getValueOperand()));
}

/// An assignment operator asks whether a local is a captured object, which keeps it in memory.
void fold_comparison_with_local(ICmpInst& test) {
  const Value* local = getUnderlyingObject(test.getOperand(0));
  const Value* other = getUnderlyingObject(test.getOperand(1));
  if (isa<AllocaInst>(other)) std::swap(local, other);
  if (!test.isEquality() || !isa<AllocaInst>(local)) return;
  if (const auto* load = dyn_cast<LoadInst>(other))
    other = getUnderlyingObject(load->getPointerOperand());
  if (other == test.getFunction()->getArg(0))
    test.replaceAllUsesWith(ConstantInt::getBool(test.getType(), test.isFalseWhenEqual()));
}

bool is_only_a_hint(const Instruction& instr) {
  const auto* call = dyn_cast<IntrinsicInst>(&instr);
  return call && call->getType()->isVoidTy() &&
         (call->isAssumeLikeIntrinsic() || call->getIntrinsicID() == Intrinsic::prefetch);
}

/// Empty if the lifter may know the callee.
std::string why_unsupported(const CallBase& call) {
  const Function* callee = call.getCalledFunction();
  if (call.isInlineAsm()) return "it has inline assembly";
  if (!callee) return "it calls a virtual function, or through a pointer";
  if (callee->getName() == markers::element) return {};
  if (isa<MemIntrinsic>(call)) return "it copies or clears a long run of bytes";
  if (callee->getIntrinsicID() == Intrinsic::threadlocal_address)
    return "it uses a thread-local variable";
  const auto is_float = [](const Value* value) { return value->getType()->isFloatingPointTy(); };
  const bool may_be_maths =
      call.arg_size() > 0 && is_float(call.getArgOperand(0)) && !call.getType()->isVoidTy() &&
      none_of(call.args(), [](const Value* value) { return value->getType()->isPointerTy(); }) &&
      (is_float(&call) || callee->getName().contains("lround") ||
       callee->getName().contains("lrint"));
  if (callee->isIntrinsic() ? call.doesNotAccessMemory() : may_be_maths && callee->isDeclaration())
    return {};
  const std::string name = demangle(callee->getName());
  return "it calls " + name.substr(0, name.find('('));
}

void mark_unsupported(Function& body) {
  const FunctionCallee marker = body.getParent()->getOrInsertFunction(
      markers::unsupported, Type::getVoidTy(body.getContext()));
  for (BasicBlock& block : body) {
    for (Instruction& instr : block) {
      const auto* call = dyn_cast<CallBase>(&instr);
      if (!call || call->getCalledOperand() == FunctionCallee(marker).getCallee()) continue;
      const std::string reason = why_unsupported(*call);
      if (reason.empty()) continue;
      IRBuilder<>(&instr).CreateCall(marker)->addFnAttr(
          Attribute::get(body.getContext(), "reason", reason));
      changeToUnreachable(&instr);
      break;
    }
  }
  removeUnreachableBlocks(body);
}

/// LLVM must leave each update of an accumulator where it is, for Sennit to check it.
void pin_accumulator(Function& body) {
  for (Instruction& instr : instructions(body)) {
    const Value* address = getLoadStorePointerOperand(&instr);
    if (!address || getUnderlyingObject(address) != body.getArg(2)) continue;
    if (auto* load = dyn_cast<LoadInst>(&instr)) load->setVolatile(true);
    if (auto* store = dyn_cast<StoreInst>(&instr)) store->setVolatile(true);
  }
}

}  // namespace

void flatten(Function& function) {
  std::vector<std::pair<WeakTrackingVH, int>> calls;
  for (CallBase* call : all_in<CallBase>(function)) calls.emplace_back(call, 0);
  for (unsigned size = 0; !calls.empty() && size < most_instrs;) {
    const auto [handle, depth] = calls.back();
    calls.pop_back();
    auto* call = dyn_cast_or_null<CallBase>(handle);
    if (!call) continue;
    auto* callee = dyn_cast<Function>(call->getCalledOperand()->stripPointerCastsAndAliases());
    if (!callee || callee->isDeclaration() || callee->isInterposable() || callee == &function ||
        callee->getFunctionType() != call->getFunctionType() || callee->doesNotReturn() ||
        depth > deepest_call || !isInlineViable(*callee).isSuccess())
      continue;
    call->setCalledFunction(callee);
    size += callee->getInstructionCount();
    InlineFunctionInfo info;
    if (!InlineFunction(*call, info).isSuccess()) continue;
    for (CallBase* inner : info.InlinedCallSites) calls.emplace_back(inner, depth + 1);
  }
}

void simplify_bodies(Module& module, ArrayRef<Function*> bodies) {
  StripDebugInfo(module);
  mark_own_views(module);
  Optimiser optimiser;
  for (Function& function : module) {
    prepare(function);
    if (!function.isDeclaration()) optimiser.run("lower-expect,sroa,simplifycfg", function);
  }
  for (Function* body : bodies) {
    body->addParamAttr(0, Attribute::NoAlias);
    body->addParamAttr(1, Attribute::NoAlias);
    body->addParamAttr(2, Attribute::NoAlias);
    flatten(*body);
    for (InvokeInst* call : all_in<InvokeInst>(*body)) changeToCall(call);
    body->setPersonalityFn(nullptr);
    removeUnreachableBlocks(*body);
    optimiser.run("lower-constant-intrinsics", *body);
    optimiser.run(clean_up, *body);
    for (MemIntrinsic* call : all_in<MemIntrinsic>(*body)) expand(*call);
    for (Instruction* instr : all_in<Instruction>(*body)) {
      if (is_only_a_hint(*instr)) instr->eraseFromParent();
    }
    for (ICmpInst* test : all_in<ICmpInst>(*body)) fold_comparison_with_local(*test);
    if (any_of(instructions(*body), is_stored_local)) optimiser.run(forward, *body);
    mark_unsupported(*body);
    optimiser.run(clean_up, *body);
    for (AtomicCmpXchgInst* swap : all_in<AtomicCmpXchgInst>(*body)) raise_atomic_add(*swap);
    pin_accumulator(*body);
    for (int depth = 0; depth < 4 && optimiser.unroll(*body); ++depth)
      optimiser.run(clean_up, *body);
    optimiser.run(hoist, *body);
    optimiser.run(ScalarizerPass({.ScalarizeLoadStore = true}), *body);
    optimiser.run(finish, *body);
    for (Instruction* instr : all_in<Instruction>(*body)) {
      if (is_only_a_hint(*instr)) instr->eraseFromParent();
    }
  }
}

}  // namespace sennit::plain
