#include "plain/own/choices.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>

#include "plain/lift/operations.hpp"
#include "plain/lift/untranslatable.hpp"

namespace sennit::plain {
namespace {

/// Brings values along one edge into a block.
struct Edge {
  const llvm::DominatorTree& dominators;
  llvm::BasicBlock* from;
  llvm::IRBuilder<>& out;  // just after the block's phis

  /// It is zero if the block is entered by another edge.
  [[nodiscard]] llvm::Value* phi_of(llvm::Value* value) const {
    llvm::BasicBlock* to = out.GetInsertBlock();
    auto* phi = llvm::PHINode::Create(value->getType(), 2, "", to->begin());
    for (llvm::BasicBlock* each : llvm::predecessors(to))
      phi->addIncoming(each == from ? value : llvm::Constant::getNullValue(phi->getType()), each);
    return phi;
  }

  [[nodiscard]] llvm::Value* carried(llvm::Value* value) const {
    auto* instr = llvm::dyn_cast<llvm::Instruction>(value);
    if (!instr || dominators.properlyDominates(instr->getParent(), out.GetInsertBlock()))
      return value;
    if (!value->getType()->isPointerTy()) return phi_of(value);
    if (!is_element(value) && !llvm::isa<llvm::GetElementPtrInst, llvm::SelectInst>(value))
      refuse("a loop chooses which element a reference names");
    llvm::SmallVector<llvm::Value*> operands;
    for (llvm::Value* operand : instr->operands()) operands.push_back(carried(operand));
    llvm::Instruction* copy = out.Insert(instr->clone());
    for (unsigned k = 0; k < operands.size(); ++k) copy->setOperand(k, operands[k]);
    return copy;
  }
};

bool may_name_element(llvm::PHINode& phi) {
  llvm::SmallVector<const llvm::Value*> objects;
  if (phi.getType()->isPointerTy()) llvm::getUnderlyingObjects(&phi, objects, nullptr, 0);
  return llvm::any_of(objects, is_element);
}

}  // namespace

void select_elements(llvm::Function& body) {
  const llvm::DominatorTree dominators(body);
  for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal<llvm::Function*>(&body)) {
    const auto goes_back = [&](llvm::BasicBlock* from) {
      return dominators.dominates(block, from);
    };
    if (llvm::any_of(llvm::predecessors(block), goes_back)) continue;
    for (llvm::PHINode* each : llvm::to_vector(llvm::make_pointer_range(block->phis()))) {
      llvm::PHINode& phi = *each;
      if (!may_name_element(phi)) continue;
      llvm::IRBuilder<> out(block, block->getFirstInsertionPt());
      llvm::Value* chosen = nullptr;
      for (llvm::BasicBlock* from : phi.blocks()) {
        llvm::Value* value = phi.getIncomingValueForBlock(from);
        if (llvm::isa<llvm::UndefValue>(value)) continue;
        const Edge edge{dominators, from, out};
        value = edge.carried(value);
        chosen = chosen ? out.CreateSelect(edge.phi_of(out.getTrue()), value, chosen) : value;
      }
      phi.replaceAllUsesWith(chosen);
      phi.eraseFromParent();
    }
  }
}

}  // namespace sennit::plain
