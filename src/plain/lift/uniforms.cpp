#include "plain/lift/uniforms.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

#include <limits>

#include "plain/lift/untranslatable.hpp"

namespace sennit::plain {

using llvm::dyn_cast;
using llvm::isa;

std::pair<llvm::Value*, std::int64_t> split_address(llvm::Value* address,
                                                    const llvm::DataLayout& layout) {
  llvm::APInt offset(64, 0);
  llvm::Value* base = address->stripAndAccumulateConstantOffsets(layout, offset, true);
  return {base, offset.getSExtValue()};
}

Uniforms::Uniforms(llvm::Function& body, HostProgram& program, Evaluation& evaluation,
                   const std::set<int>& changing)
    : body_(body), program_(program), evaluation_(evaluation), changing_(changing) {
  for (const llvm::Instruction& instr : llvm::instructions(body)) {
    if (isa<llvm::LoadInst>(instr))
      load_numbers_.insert({&instr, static_cast<int>(load_numbers_.size()) + 1});
  }
}

bool Uniforms::contains(const llvm::Value* value) const {
  return isa<llvm::Constant>(value) || value == body_.getArg(closure_argument) ||
         uniform_.contains(value);
}

bool Uniforms::is_uniform(const llvm::Instruction& instr) const {
  const auto* load = dyn_cast<llvm::LoadInst>(&instr);
  if (load && (!load->isSimple() || changing_.contains(load_numbers_.lookup(load)))) return false;
  return (load || isa<llvm::GetElementPtrInst>(instr) || is_operation(instr)) &&
         llvm::all_of(instr.operands(), [&](const llvm::Value* each) { return contains(each); });
}

/// In a select, or in an `and` or an `or` that is otherwise not uniform.
bool Uniforms::fold_condition(llvm::Instruction& instr) {
  if (!isa<llvm::SelectInst>(instr) &&
      !(instr.isBitwiseLogicOp() && instr.getType()->isIntegerTy(1)))
    return false;
  for (llvm::Use& operand : instr.operands()) {
    if (!operand->getType()->isIntegerTy(1) || !uniform_.contains(operand)) continue;
    operand = llvm::ConstantInt::get(operand->getType(), require_same(slot_of(operand)));
  }
  llvm::Value* simpler = llvm::simplifyInstruction(&instr, {body_.getDataLayout()});
  if (!simpler) return false;
  instr.replaceAllUsesWith(simpler);
  instr.eraseFromParent();
  return true;
}

bool Uniforms::fold_first_branch() {
  uniform_.clear();
  certain_.clear();
  const llvm::BasicBlock* certain = &body_.getEntryBlock();
  for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal<llvm::Function*>(&body_)) {
    for (llvm::Instruction& instr : llvm::make_early_inc_range(*block)) {
      auto* phi = dyn_cast<llvm::PHINode>(&instr);
      if (llvm::Value* only = phi ? phi->hasConstantValue() : nullptr; only && contains(only)) {
        phi->replaceAllUsesWith(only);
        phi->eraseFromParent();
      } else if (!is_uniform(instr)) {
        fold_condition(instr);
      } else if (auto* load = dyn_cast<llvm::LoadInst>(&instr);
                 !load || evaluation_.loop->scratch_bytes == 0 ||
                 value_in(slot_of(load->getPointerOperand())) - scratch_address >=
                     evaluation_.loop->scratch_bytes) {
        uniform_.insert(&instr);
        if (block == certain) certain_.insert(&instr);
      }
    }
    if (block == certain) certain = block->getSingleSuccessor();
    auto* branch = dyn_cast<llvm::BranchInst>(block->getTerminator());
    if (!branch || !branch->isConditional() || !contains(branch->getCondition())) continue;
    const bool holds = require_same(slot_of(branch->getCondition())) != 0;
    branch->setCondition(llvm::ConstantInt::getBool(body_.getContext(), holds));
    llvm::ConstantFoldTerminator(block);
    llvm::EliminateUnreachableBlocks(body_);
    return true;
  }
  return false;
}

void Uniforms::specialise() {
  while (fold_first_branch()) {
  }
  llvm::BasicBlock& entry = body_.getEntryBlock();
  for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal<llvm::Function*>(&body_)) {
    for (llvm::Instruction& instr : llvm::make_early_inc_range(*block)) {
      if (block != &entry && contains(&instr)) instr.moveBefore(entry.getTerminator());
    }
  }
}

Id Uniforms::evaluated(Id slot) {
  if (!program_.catch_up(evaluation_)) refuse("a branch in it may read through a bad pointer");
  return slot;
}

Id Uniforms::slot_of(llvm::Value* value) {
  if (const auto found = slots_.find(value); found != slots_.end()) return found->second;
  const Id slot = evaluated(emit(value));
  return slots_[value] = slot;
}

Id Uniforms::slot_of_bound(int dimension, bool is_end) {
  const auto [found, is_new] = bounds_.emplace(2 * dimension + (is_end ? 1 : 0), ir::none);
  if (is_new) found->second = evaluated(out_.index(static_cast<int>(found->first)));
  return found->second;
}

Id Uniforms::emit(llvm::Value* value) {
  if (isa<llvm::Argument>(value)) return out_.add(ir::make(Kind::Size, Type::I64));
  if (auto* load = dyn_cast<llvm::LoadInst>(value)) return emit_load(*load);
  if (auto* address = dyn_cast<llvm::GEPOperator>(value)) return emit_address(*address);
  if (auto* instr = dyn_cast<llvm::Instruction>(value))
    return emit_operation(out_, *instr, [&](llvm::Value* operand) { return slot_of(operand); });
  if (auto* global = dyn_cast<llvm::GlobalVariable>(value)) {
    const auto place = std::distance(body_.getParent()->global_begin(), global->getIterator());
    return out_.integer(
        std::bit_cast<std::int64_t>(evaluation_.loop->site->globals[place].address));
  }
  if (auto* cast = dyn_cast<llvm::ConstantExpr>(value);
      cast && cast->isCast() && type_of(cast->getType()) == type_of(cast->getOperand(0)->getType()))
    return slot_of(cast->getOperand(0));
  return emit_constant(out_, *llvm::cast<llvm::Constant>(value));
}

Id Uniforms::emit_load(llvm::LoadInst& load) {
  const Type type = type_of(load.getType());
  const auto [base, offset] = split_address(load.getPointerOperand(), body_.getDataLayout());
  const bool is_in_closure =
      isa<llvm::Argument>(base) && static_cast<Bits>(offset) < evaluation_.loop->closure_bytes;
  const Id from = is_in_closure ? ir::none : slot_of(base);
  // A body loads a View's pointer again after each store, and that must not make another view.
  const auto [known, is_new] = places_.emplace(std::tuple(from, offset, type), ir::none);
  const Kind kind = is_in_closure              ? Kind::Number
                    : certain_.contains(&load) ? Kind::Load
                                               : Kind::Read;
  if (is_new) known->second = out_.add(ir::make(kind, type, {from}, offset));
  if (!is_in_closure) loads_[known->second].insert(load_numbers_.lookup(&load));
  return known->second;
}

Id Uniforms::emit_address(llvm::GEPOperator& address) {
  llvm::MapVector<llvm::Value*, llvm::APInt> terms;
  llvm::APInt constant(64, 0);
  if (!address.collectOffset(body_.getDataLayout(), 64, terms, constant))
    refuse("it has a vector of addresses");
  Id sum = slot_of(address.getPointerOperand());
  sum = out_.apply(Op::Add, {sum, out_.integer(constant.getSExtValue())});
  for (const auto& [index, scale] : terms) {
    const Id wide = out_.cast(Type::I64, slot_of(index));
    sum =
        out_.apply(Op::Add, {sum, out_.apply(Op::Mul, {wide, out_.integer(scale.getSExtValue())})});
  }
  return sum;
}

void Uniforms::require_between(Id slot, std::int64_t least, std::int64_t greatest) {
  if (out_[slot].kind == Kind::Const || !required_.emplace(slot, least, greatest).second) return;
  evaluated(out_.add(
      ir::make(Kind::InBounds, Type::Bool, {slot, out_.integer(least), out_.integer(greatest)})));
}

Bits Uniforms::require_same(Id slot) {
  const auto value = static_cast<std::int64_t>(value_in(slot));
  require_between(slot, value, value);
  return value;
}

std::pair<std::int64_t, std::int64_t> Uniforms::require_class(Id slot) {
  constexpr std::int64_t widest_halo = 4;
  constexpr std::array<std::int64_t, 6> tops{
      1 << 10, 1 << 15, 1 << 24, 1 << 30, (1L << 31) - 1, std::numeric_limits<std::int64_t>::max()};
  const auto value = static_cast<std::int64_t>(value_in(slot));
  if (out_[slot].kind == Kind::Const) return {value, value};
  std::pair bounds(std::min(value, widest_halo), *std::ranges::lower_bound(tops, value));
  if (value < -tops[2]) bounds = {std::numeric_limits<std::int64_t>::min(), -1};
  if (value < 0 && value >= -tops[2]) bounds = {-tops[2], tops[0]};
  require_between(slot, bounds.first, bounds.second);
  return bounds;
}

}  // namespace sennit::plain
