// Each block is written inside the code of the block that dominates it. One with a single way in
// goes in that arm of the branch. Any other comes after the branch, or after the loop that it is an
// exit of, under a flag that its edges set. A phi is a register that those edges assign.
#include "plain/lift/structure.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include "plain/lift/counted_loop.hpp"
#include "plain/lift/untranslatable.hpp"
#include "plain/markers.hpp"

namespace sennit::plain {
namespace {

using llvm::BasicBlock;
using llvm::PHINode;
using Blocks = llvm::SmallVector<BasicBlock*, 2>;

constexpr const char* exit_marker = "sennit.exit_if";

/// Clang's pass could not hoist what depends on uniform loads, but those have now left the loops.
void hoist_invariants(const llvm::Loop& loop) {
  std::vector<llvm::Instruction*> inside;
  for (BasicBlock* block : loop.blocks()) {
    for (llvm::Instruction& instr : *block) inside.push_back(&instr);
  }
  bool changed = false;
  for (llvm::Instruction* instr : inside) loop.makeLoopInvariant(instr, changed);
}

class BlockWriter {
 public:
  BlockWriter(ir::Kernel& raw, llvm::Function& body, Uniforms& uniforms, Values& values,
              Pointers& pointers, Accesses& accesses)
      : out_(raw),
        uniforms_(uniforms),
        values_(values),
        pointers_(pointers),
        accesses_(accesses),
        dominators_(body),
        loops_(dominators_) {
    if (llvm::ReversePostOrderTraversal<llvm::Function*> order(&body);
        llvm::containsIrreducibleCFG<BasicBlock*>(order, loops_))
      refuse("it jumps into a loop");
    for (llvm::Loop* loop : std::vector(loops_.begin(), loops_.end()))
      llvm::simplifyLoop(loop, &dominators_, &loops_, nullptr, nullptr, nullptr, false);
    const auto outer_first = loops_.getLoopsInPreorder();
    for (const llvm::Loop* loop : llvm::reverse(outer_first)) hoist_invariants(*loop);
    for (llvm::Loop* loop : loops_)
      llvm::formLCSSARecursively(*loop, dominators_, &loops_, nullptr);
    for (BasicBlock* block : llvm::ReversePostOrderTraversal<llvm::Function*>(&body)) {
      if (!block->isEntryBlock()) place(block);
    }
  }

  /// `block`, or the loop that it heads, and all that it dominates at that depth.
  void write(BasicBlock* block) {
    if (!loops_.isLoopHeader(block)) {
      write_block(block);
      return;
    }
    const llvm::Loop& loop = *loops_.getLoopFor(block);
    declare(after_loop_.lookup(block));
    if (const auto counted = find_counter(loop)) {
      write_counted(loop, *counted);
    } else {
      check_no_wait(loop);
      add(Kind::Loop);
      write_block(block);
      add(Kind::End);
    }
    Blocks exits;
    loop.getUniqueExitBlocks(exits);
    const llvm::Loop* outer = loop.getParentLoop();
    for (BasicBlock* exit : exits) {
      if (outer && !outer->contains(exit)) add(Kind::Break, flags_[exit]);
    }
    write_later(after_loop_.lookup(block), block, outer);
  }

 private:
  void add(Kind kind) { out_.add(ir::make(kind)); }
  void add(Kind kind, Id condition) { out_.add(ir::make(kind, Type::Bool, {condition})); }

  void place(BasicBlock* block) {
    const bool is_header = loops_.isLoopHeader(block);
    const llvm::Loop* level = loops_.getLoopFor(block);
    if (is_header) level = level->getParentLoop();
    BasicBlock* owner = dominators_[block]->getIDom()->getBlock();
    const llvm::Loop* deeper = loops_.getLoopFor(owner);
    if (deeper != level) {
      while (deeper->getParentLoop() != level) deeper = deeper->getParentLoop();
      after_loop_[deeper->getHeader()].push_back(block);
    } else if (!is_header && !block->getSinglePredecessor()) {
      after_branch_[owner].push_back(block);
    }
  }

  /// One lane of a vector could wait for ever for another.
  void check_no_wait(const llvm::Loop& loop) const {
    for (const BasicBlock* block : loop.blocks()) {
      for (const llvm::Instruction& instr : *block) {
        const auto* swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&instr);
        const bool retries = swap && !uniforms_.contains(swap->getCompareOperand()) &&
                             !uniforms_.contains(swap->getNewValOperand());
        if ((instr.isAtomic() || instr.isVolatile()) && !instr.use_empty() && !retries &&
            !is_accumulator(instr))
          refuse("a loop in it may wait for another thread");
      }
    }
  }

  static bool is_accumulator(const llvm::Instruction& instr) {
    const llvm::Value* address = llvm::getLoadStorePointerOperand(&instr);
    return address &&
           llvm::getUnderlyingObject(address) == instr.getFunction()->getArg(value_argument);
  }

  void declare_phis(BasicBlock* block) {
    for (PHINode& phi : block->phis()) {
      if (phi.getType()->isPointerTy()) {
        pointers_.declare(phi);
      } else {
        registers_[&phi] = out_.constant(type_of(phi.getType()), 0);
      }
    }
  }

  void declare(const Blocks& blocks) {
    for (BasicBlock* block : blocks) {
      flags_[block] = out_.constant(Type::Bool, 0);
      declare_phis(block);
    }
  }

  void assign_phis(BasicBlock* from, BasicBlock* to) {
    for (PHINode& phi : to->phis()) {
      llvm::Value* value = phi.getIncomingValueForBlock(from);
      if (phi.getType()->isPointerTy()) {
        pointers_.assign(phi, value);
      } else if (const auto sum = partial_sums_.find(&phi); sum != partial_sums_.end()) {
        const auto [array, lane] = sum->second;
        out_.add(ir::make(Kind::Assign, out_[array].type, {array, values_.of(value), lane}));
      } else if (registers_.contains(&phi)) {
        out_.assign(registers_[&phi], values_.of(value));
      }
    }
  }

  void write_instructions(BasicBlock* block) {
    for (llvm::Instruction& instr : *block) {
      if (instr.isTerminator() || uniforms_.contains(&instr)) continue;
      if (auto* phi = llvm::dyn_cast<PHINode>(&instr)) {
        read(*phi);
      } else if (auto* exit = llvm::dyn_cast<llvm::CallInst>(&instr);
                 exit && exit->getCalledFunction()->getName() == exit_marker) {
        add(Kind::Return, values_.of(exit->getArgOperand(0)));
      } else if (llvm::isa<llvm::FenceInst>(instr)) {
        refuse("it has a memory fence");
      } else if (!accesses_.translate(instr) && !pointers_.translate(instr)) {
        values_.translate(instr);
      }
    }
  }

  void read(PHINode& phi) {
    if (phi.getType()->isPointerTy()) {
      pointers_.read(phi);
    } else if (const auto sum = partial_sums_.find(&phi); sum != partial_sums_.end()) {
      const auto [array, lane] = sum->second;
      values_.define(&phi, out_.add(ir::make(Kind::Read, out_[array].type, {array, lane})));
    } else if (registers_.contains(&phi)) {
      values_.define(&phi, copy_of(out_, registers_[&phi]));
    }
  }

  [[nodiscard]] bool leaves_loop(const BasicBlock* from, const BasicBlock* to) const {
    const llvm::Loop* loop = loops_.getLoopFor(from);
    return loop && !loop->contains(to);
  }

  /// All but leaving the loop.
  void write_edge(BasicBlock* from, BasicBlock* to) {
    const bool goes_back = dominators_.dominates(to, from);
    const bool is_inline = !goes_back && !flags_.contains(to);
    if (is_inline) declare_phis(to);
    assign_phis(from, to);
    if (is_inline) {
      write(to);
    } else if (!goes_back) {
      out_.assign(flags_[to], out_.constant(Type::Bool, 1));
    }
  }

  void write_branch(BasicBlock* block, const llvm::BranchInst& branch) {
    if (branch.isUnconditional()) {
      write_edge(block, branch.getSuccessor(0));
      return;
    }
    Id holds = values_.of(branch.getCondition());
    BasicBlock* first = branch.getSuccessor(0);
    BasicBlock* second = branch.getSuccessor(1);
    if (leaves_loop(block, second)) {
      std::swap(first, second);
      holds = out_.apply(Op::Not, {holds});
    }
    add(Kind::If, holds);
    write_edge(block, first);
    if (leaves_loop(block, first)) {
      add(Kind::End);
      add(Kind::Break, holds);
      write_edge(block, second);
    } else {
      add(Kind::Else);
      write_edge(block, second);
      add(Kind::End);
    }
  }

  void write_block(BasicBlock* block) {
    write_instructions(block);
    declare(after_branch_.lookup(block));
    if (const auto* branch = llvm::dyn_cast<llvm::BranchInst>(block->getTerminator())) {
      write_branch(block, *branch);
    } else if (!llvm::isa<llvm::ReturnInst>(block->getTerminator())) {
      refuse("it has a computed jump");
    }
    write_later(after_branch_.lookup(block), block, loops_.getLoopFor(block));
  }

  /// Whether every path from `owner` that stays in `level` comes to `block` within the pass.
  [[nodiscard]] bool always_reaches(BasicBlock* owner, BasicBlock* block,
                                    const llvm::Loop* level) const {
    llvm::SetVector<BasicBlock*> seen;
    seen.insert(owner);
    for (std::size_t k = 0; k < seen.size(); ++k) {
      if (llvm::succ_empty(seen[k])) return false;
      for (BasicBlock* next : llvm::successors(seen[k])) {
        if (next == block || (level && !level->contains(next))) continue;
        if ((level && next == level->getHeader()) || !dominators_.dominates(owner, next))
          return false;
        seen.insert(next);
      }
    }
    return true;
  }

  void write_later(const Blocks& blocks, BasicBlock* owner, const llvm::Loop* level) {
    for (BasicBlock* block : blocks) {
      const bool is_certain = always_reaches(owner, block, level);
      if (!is_certain) add(Kind::If, flags_[block]);
      write(block);
      if (!is_certain) add(Kind::End);
    }
  }

  Id widened(llvm::Value* value, bool is_unsigned) {
    const Type type = type_of(value->getType());
    if (!is_unsigned || type == Type::I64 || values_.is_not_negative(value))
      return values_.wide(value);
    return out_.cast(Type::I64, out_.cast(unsigned_type(type), values_.of(value)));
  }

  /// Its first value, and the first that it does not take if its step is one.
  std::pair<Id, Id> ends_of(const CountedLoop& counted) {
    const bool tests_unsigned = llvm::ICmpInst::isUnsigned(counted.test);
    const Id first = widened(counted.first, counted.is_unsigned);
    const Id bound = widened(counted.bound, tests_unsigned);
    Id end = bound;
    if (!llvm::ICmpInst::isStrictPredicate(counted.test))
      end = out_.apply(Op::Add, {bound, out_.integer(counted.step > 0 ? 1 : -1)});
    if (tests_unsigned && counted.bound->getType()->isIntegerTy(64) &&
        !values_.is_not_negative(counted.step > 0 ? counted.first : counted.bound)) {
      const Id starts = out_.apply(comparison_of(counted.test),
                                   {out_.cast(Type::U64, first), out_.cast(Type::U64, bound)});
      end = out_.apply(Op::Select, {starts, end, first});
    }
    return {first, end};
  }

  llvm::ConstantRange range_of(const CountedLoop& counted) {
    const llvm::ConstantRange first = values_.range_of(counted.first);
    const unsigned bits = first.getBitWidth();
    const llvm::ConstantRange bound = values_.range_of(counted.bound);
    const bool reads_as_signed = llvm::ICmpInst::isSigned(counted.test) && !counted.is_unsigned;
    if (!first.isAllNonNegative() ||
        (!bound.isAllNonNegative() && (!reads_as_signed || counted.step < 0)))
      return llvm::ConstantRange::getFull(bits);
    // With room for the value that it has after the loop.
    const llvm::APInt top =
        llvm::APIntOps::smax(first.getSignedMax().sext(128), bound.getSignedMax().sext(128)) +
        std::max<std::int64_t>(counted.step, 0);
    if (!top.isSignedIntN(bits) && counted.is_unsigned) return llvm::ConstantRange::getFull(bits);
    return llvm::ConstantRange::getNonEmpty(
        counted.step > 0 ? first.getSignedMin() : llvm::APInt(bits, counted.step, true),
        top.truncSSat(bits) + 1);
  }

  void write_counted(const llvm::Loop& loop, const CountedLoop& counted) {
    BasicBlock* header = loop.getHeader();
    const auto [first, end] = ends_of(counted);
    const llvm::ConstantRange range = range_of(counted);
    const bool is_exact =
        !counted.is_unsigned || range.getBitWidth() == 64 || range.isAllNonNegative();
    const bool in_lanes = walks_along_memory(loop, counted, uniforms_);
    const auto define = [&](Id value) {
      values_.define_counter(counted.counter, value, range, is_exact);
      write_instructions(header);
    };
    registers_.erase(counted.counter);
    std::vector<std::pair<PHINode*, Id>> sums;
    for (PHINode& phi : header->phis()) {
      if (in_lanes && &phi != counted.counter)
        sums.emplace_back(
            &phi, out_.add(ir::make(Kind::Var, type_of(phi.getType()), {}, ir::inner_lanes)));
    }

    const Id step = out_.integer(counted.step);
    Id lo = first;
    Id hi = end;
    if (counted.step != 1) {
      const Id beyond =
          out_.apply(Op::Add, {out_.apply(Op::Sub, {end, first}),
                               out_.integer(counted.step - (counted.step > 0 ? 1 : -1))});
      lo = out_.integer(0);
      hi = counted.step == -1 ? out_.apply(Op::Neg, {beyond}) : out_.apply(Op::Div, {beyond, step});
    }
    const auto value_at = [&](Id pass) {
      if (counted.step == 1) return pass;
      return out_.apply(Op::Add, {first, out_.apply(Op::Mul, {pass, step})});
    };
    const Id pass =
        out_.add(ir::make(Kind::For, Type::I64, {lo, hi}, in_lanes ? ir::inner_in_any_order : 0));
    const Id lane = in_lanes ? out_.add(ir::make(Kind::Lane, Type::I64, {pass})) : ir::none;
    for (const auto& [phi, array] : sums) partial_sums_[phi] = {array, lane};
    define(value_at(pass));
    declare(after_branch_.lookup(header));
    write_edge(header, counted.body);
    write_later(after_branch_.lookup(header), header, &loop);
    add(Kind::End);

    for (const auto& [phi, array] : sums) {
      partial_sums_.erase(phi);
      out_.assign(registers_[phi], out_.apply(Op::Add, {registers_[phi], total_of(array, 0, 1)}));
    }
    define(value_at(out_.apply(Op::Max, {lo, hi})));
    write_edge(header, counted.exit);
  }

  /// Of every `stride`-th lane, from `first`.
  Id total_of(Id array, int first, int stride) {
    if (stride == ir::inner_lanes)
      return out_.add(ir::make(Kind::Read, out_[array].type, {array, out_.integer(first)}));
    return out_.apply(
        Op::Add, {total_of(array, first, 2 * stride), total_of(array, first + stride, 2 * stride)});
  }

  ir::Builder out_;
  Uniforms& uniforms_;
  Values& values_;
  Pointers& pointers_;
  Accesses& accesses_;
  llvm::DominatorTree dominators_;
  llvm::LoopInfo loops_;
  llvm::DenseMap<const BasicBlock*, Blocks> after_branch_, after_loop_;
  llvm::DenseMap<const BasicBlock*, Id> flags_;
  llvm::DenseMap<const PHINode*, Id> registers_;
  llvm::DenseMap<const PHINode*, std::pair<Id, Id>> partial_sums_;  // an array, and the lane
};

}  // namespace

std::string cut_unsupported(llvm::Function& body) {
  llvm::DenseMap<const BasicBlock*, std::string> reasons;  // of blocks that lead only there
  for (BasicBlock* block : llvm::post_order(&body)) {
    const auto* call =
        llvm::dyn_cast_or_null<llvm::CallInst>(block->getTerminator()->getPrevNode());
    const auto has_reason = [&](const BasicBlock* next) { return reasons.contains(next); };
    if (llvm::isa<llvm::UnreachableInst>(block->getTerminator())) {
      const bool is_marked = call && call->getCalledFunction()->getName() == markers::unsupported;
      reasons[block] = is_marked ? call->getFnAttr("reason").getValueAsString().str()
                                 : "it has undefined behaviour";
    } else if (!llvm::succ_empty(block) && llvm::all_of(llvm::successors(block), has_reason)) {
      reasons.try_emplace(block, reasons.lookup(*llvm::succ_begin(block)));
    }
  }
  if (reasons.contains(&body.getEntryBlock())) refuse(reasons[&body.getEntryBlock()]);

  std::string reason;
  for (BasicBlock& block : body) {
    auto* branch = llvm::dyn_cast<llvm::BranchInst>(block.getTerminator());
    if (reasons.contains(&block) || !branch || branch->isUnconditional()) continue;
    const int side = reasons.contains(branch->getSuccessor(0)) ? 0 : 1;
    if (!reasons.contains(branch->getSuccessor(side))) continue;
    reason = reasons[branch->getSuccessor(side)];
    llvm::IRBuilder<> out(branch);
    llvm::Value* holds = branch->getCondition();
    out.CreateCall(
        body.getParent()->getOrInsertFunction(exit_marker, out.getVoidTy(), out.getInt1Ty()),
        side == 0 ? holds : out.CreateNot(holds));
    out.CreateBr(branch->getSuccessor(1 - side));
    branch->getSuccessor(side)->removePredecessor(&block, true);
    branch->eraseFromParent();
  }
  llvm::EliminateUnreachableBlocks(body, nullptr, true);
  return reason;
}

void write_blocks(ir::Kernel& raw, llvm::Function& body, Uniforms& uniforms, Values& values,
                  Pointers& pointers, Accesses& accesses) {
  BlockWriter(raw, body, uniforms, values, pointers, accesses).write(&body.getEntryBlock());
}

}  // namespace sennit::plain
