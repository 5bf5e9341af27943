#include "plain/lift/pointers.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Operator.h>

#include "plain/lift/untranslatable.hpp"

namespace sennit::plain {

using llvm::dyn_cast;
using llvm::isa;
using llvm::Value;

namespace {

constexpr std::size_t most_targets = 8;

/// `pointer`, and all that it is made from.
llvm::SetVector<Value*> ancestors_of(Value* pointer, const Uniforms& uniforms) {
  llvm::SetVector<Value*> found;
  found.insert(pointer);
  for (std::size_t k = 0; k < found.size(); ++k) {
    Value* const each = found[k];
    if (auto* address = dyn_cast<llvm::GEPOperator>(each)) {
      found.insert(address->getPointerOperand());
    } else if (isa<llvm::PHINode, llvm::SelectInst>(each) && !uniforms.contains(each)) {
      for (Value* operand : llvm::cast<llvm::User>(each)->operands()) {
        if (operand->getType()->isPointerTy()) found.insert(operand);
      }
    }
  }
  return found;
}

}  // namespace

llvm::SmallVector<Value*> Pointers::roots_of(Value* pointer) const {
  llvm::SmallVector<Value*> roots;
  for (Value* each : ancestors_of(pointer, uniforms_)) {
    if (isa<llvm::GEPOperator, llvm::UndefValue>(each)) continue;
    if (uniforms_.contains(each) || isa<llvm::AllocaInst, llvm::Argument>(each) ||
        is_element(each)) {
      roots.push_back(each);
    } else if (!isa<llvm::PHINode, llvm::SelectInst>(each)) {
      refuse("it follows a pointer that it loads or computes in each iteration");
    }
  }
  if (roots.empty()) refuse("it uses a pointer that has no value");
  if (roots.size() > most_targets) refuse("a pointer in it has too many targets");
  return roots;
}

Targets Pointers::of(Value* pointer) {
  if (const auto found = known_.find(pointer); found != known_.end()) return found->second;
  if (auto* address = dyn_cast<llvm::GEPOperator>(pointer)) return moved(*address);
  return {{roots_of(pointer).front()}};
}

Targets Pointers::moved(llvm::GEPOperator& address) {
  llvm::MapVector<Value*, llvm::APInt> terms;
  llvm::APInt constant(64, 0);
  if (!address.collectOffset(layout_, 64, terms, constant)) refuse("it has a vector of addresses");
  Targets targets = of(address.getPointerOperand());
  for (Target& target : targets) {
    target.offset.constant += constant.getSExtValue();
    for (const auto& [index, scale] : terms)
      target.offset.terms.push_back({values_.wide(index), scale.getSExtValue(), index});
  }
  return targets;
}

Targets Pointers::chosen(llvm::SelectInst& choice) {
  Targets targets;
  Id holds = values_.of(choice.getCondition());
  for (Value* arm : {choice.getTrueValue(), choice.getFalseValue()}) {
    for (Target target : of(arm)) {
      target.condition =
          target.condition == ir::none ? holds : out_.apply(Op::And, {holds, target.condition});
      targets.push_back(std::move(target));
    }
    holds = out_.apply(Op::Not, {holds});
  }
  if (targets.size() > most_targets) refuse("a pointer in it has too many targets");
  return targets;
}

Id Pointers::index_of(const Offset& offset, int unit) {
  if (!offset.is_multiple_of(unit)) {
    const Id shift = out_.integer(std::countr_zero(static_cast<unsigned>(unit)));
    return out_.apply(Op::Shr, {index_of(offset, 1), shift});
  }
  Id sum = ir::none;
  const auto add = [&](Id term) {
    sum = sum == ir::none ? term : out_.apply(Op::Add, {sum, term});
  };
  for (const Offset::Term& term : offset.terms) {
    add(term.scale == unit ? term.value
                           : out_.apply(Op::Mul, {term.value, out_.integer(term.scale / unit)}));
  }
  if (offset.constant != 0 || sum == ir::none) add(out_.integer(offset.constant / unit));
  return sum;
}

Id Pointers::select(const Targets& targets, detail::FunctionRef<Id(const Target&)> each) {
  Id result = each(targets.front());
  for (const Target& target : llvm::drop_begin(targets))
    result = out_.apply(Op::Select, {target.condition, each(target), result});
  return result;
}

/// A local has no address, so it is given one that no other object has.
Id Pointers::address_of(Value* pointer) {
  return select(of(pointer), [&](const Target& target) {
    const auto* local = dyn_cast<llvm::AllocaInst>(target.root);
    const auto place = local ? std::distance(local->getParent()->begin(), local->getIterator()) : 0;
    const Id root =
        local ? out_.constant(Type::I64, 2 * scratch_address + (static_cast<Bits>(place) << 32))
              : values_.of(target.root);
    return out_.apply(Op::Add, {root, index_of(target.offset, 1)});
  });
}

/// Offsets keep addresses, which change from launch to launch, out of the kernel.
Id Pointers::compare(llvm::ICmpInst& test) {
  const auto roots = roots_of(test.getOperand(0));
  const bool has_one_root = roots.size() == 1 && roots == roots_of(test.getOperand(1));
  const auto place_of = [&](Value* pointer) {
    if (!has_one_root) return address_of(pointer);
    return select(of(pointer), [&](const Target& target) { return index_of(target.offset, 1); });
  };
  return out_.apply(comparison_of(test.getPredicate()),
                    {place_of(test.getOperand(0)), place_of(test.getOperand(1))});
}

bool Pointers::translate(llvm::Instruction& instr) {
  if (auto* address = dyn_cast<llvm::GEPOperator>(&instr)) {
    known_.insert_or_assign(&instr, moved(*address));
  } else if (isa<llvm::SelectInst>(instr) && instr.getType()->isPointerTy()) {
    known_.insert_or_assign(&instr, chosen(llvm::cast<llvm::SelectInst>(instr)));
  } else if (isa<llvm::PtrToIntInst>(instr)) {
    values_.define(&instr, out_.cast(type_of(instr.getType()), address_of(instr.getOperand(0))));
  } else if (isa<llvm::ICmpInst>(instr) && instr.getOperand(0)->getType()->isPointerTy()) {
    values_.define(&instr, compare(llvm::cast<llvm::ICmpInst>(instr)));
  } else {
    return isa<llvm::AllocaInst>(instr) || is_element(&instr);
  }
  return true;
}

void Pointers::declare(llvm::PHINode& phi) {
  if (llvm::any_of(roots_of(&phi), is_element))
    refuse("a loop chooses which element a reference names");
  const bool moves = llvm::any_of(ancestors_of(&phi, uniforms_), llvm::IsaPred<llvm::GEPOperator>);
  registers_[&phi] = {roots_of(&phi), out_.constant(Type::I32, 0),
                      moves ? out_.integer(0) : ir::none};
}

void Pointers::assign(llvm::PHINode& phi, Value* pointer) {
  if (isa<llvm::UndefValue>(pointer)) return;
  const Targets targets = of(pointer);
  const Registers& registers = registers_[&phi];
  out_.assign(registers.choice, select(targets, [&](const Target& target) {
                return out_.constant(
                    Type::I32, llvm::find(registers.roots, target.root) - registers.roots.begin());
              }));
  if (registers.offset == ir::none) return;
  out_.assign(registers.offset,
              select(targets, [&](const Target& target) { return index_of(target.offset, 1); }));
}

void Pointers::read(llvm::PHINode& phi) {
  const Registers& registers = registers_[&phi];
  Offset offset;
  if (registers.offset != ir::none) offset.terms.push_back({copy_of(out_, registers.offset), 1});
  Targets targets;
  for (Value* root : registers.roots) {
    const Id is_it =
        out_.apply(Op::Eq, {registers.choice, out_.constant(Type::I32, targets.size())});
    targets.push_back({root, offset, registers.roots.size() > 1 ? is_it : ir::none});
  }
  known_.insert_or_assign(&phi, std::move(targets));
}

}  // namespace sennit::plain
