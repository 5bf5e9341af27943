#include <llvm/ADT/SetVector.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Support/Path.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "plain/markers.hpp"
#include "plain/pass/passes.hpp"

namespace sennit::plain {
namespace {

using namespace llvm;
using Globals = SetVector<const GlobalValue*>;

void add_globals_of(const Value* value, Globals& found, SmallPtrSetImpl<const Value*>& seen) {
  if (!isa<Constant>(value) || !seen.insert(value).second) return;
  if (const auto* global = dyn_cast<GlobalValue>(value)) {
    found.insert(global);
    return;
  }
  for (const Value* operand : cast<Constant>(value)->operands())
    add_globals_of(operand, found, seen);
}

/// What `roots` call or name, breadth first. It holds no definition that a linker may replace.
Globals reached_from(ArrayRef<Function*> roots) {
  Globals found(roots.begin(), roots.end());
  SmallPtrSet<const Value*, 32> seen;
  for (std::size_t k = 0; k < found.size(); ++k) {
    if (const auto* alias = dyn_cast<GlobalAlias>(found[k]))
      add_globals_of(alias->getAliasee(), found, seen);
    const auto* function = dyn_cast<Function>(found[k]);
    if (!function || function->isInterposable()) continue;
    for (const Instruction& instr : instructions(function)) {
      for (const Value* operand : instr.operands()) add_globals_of(operand, found, seen);
    }
  }
  return found;
}

bool can_be_copied(const GlobalValue* global) {
  const auto* variable = dyn_cast<GlobalVariable>(global);
  if (!variable) return !global->isInterposable() && !isa<GlobalIFunc>(global);
  return variable->isConstant() && variable->hasDefinitiveInitializer() &&
         !variable->getInitializer()->needsRelocation();
}

/// The first function under `body` that is the user's own.
const DISubprogram* users_function(Function& body) {
  for (const GlobalValue* global : reached_from({&body})) {
    const auto* function = dyn_cast<Function>(global);
    const DISubprogram* place = function ? function->getSubprogram() : nullptr;
    if (place && !place->getFilename().contains("include/sennit/") &&
        !place->getFilename().contains("include/c++/") &&
        !sys::path::filename(place->getFilename()).starts_with("Kokkos"))
      return place;
  }
  // One of Kokkos's own functors.
  for (const GlobalValue* global : reached_from({&body})) {
    const auto* function = dyn_cast<Function>(global);
    const DISubprogram* place = function ? function->getSubprogram() : nullptr;
    if (place && place->getName().starts_with("operator()")) return place;
  }
  return nullptr;
}

class Embedder {
 public:
  explicit Embedder(Module& host) : host_(host), out_(host.getContext()) {}

  /// `body` is the simplified copy of `original`.
  Constant* site_of(Function& original, Function& body) {
    const std::unique_ptr<Module> alone = module_of(body);
    std::vector<Constant*> globals;
    for (const GlobalVariable& variable : alone->globals()) {
      Type* type = variable.getValueType();
      const std::uint64_t bytes =
          type->isSized() ? host_.getDataLayout().getTypeAllocSize(type).getFixedValue() : 0;
      globals.push_back(
          ConstantStruct::getAnon({host_.getNamedValue(variable.getName()), out_.getInt64(bytes)}));
    }
    std::string bitcode;
    raw_string_ostream stream(bitcode);
    WriteBitcodeToFile(*alone, stream);

    const DISubprogram* place = users_function(original);
    const StringRef file = place ? place->getFilename() : StringRef(host_.getSourceFileName());
    Type* entry = StructType::get(out_.getPtrTy(), out_.getInt64Ty());
    return variable(
        ConstantStruct::getAnon(
            {text(bitcode), out_.getInt64(bitcode.size()),
             variable(ConstantArray::get(ArrayType::get(entry, globals.size()), globals)),
             out_.getInt64(globals.size()), text(file), out_.getInt64(place ? place->getLine() : 0),
             out_.getInt64(0)}),
        false);
  }

 private:
  /// Just `body`, and declarations of what it names.
  std::unique_ptr<Module> module_of(Function& body) const {
    auto alone = std::make_unique<Module>("body", host_.getContext());
    alone->setDataLayout(host_.getDataLayout());
    alone->setTargetTriple(host_.getTargetTriple());
    Globals named;
    SmallPtrSet<const Value*, 32> seen;
    for (const Instruction& instr : instructions(body)) {
      for (const Value* operand : instr.operands()) add_globals_of(operand, named, seen);
    }
    ValueToValueMapTy map;
    for (const GlobalValue* global : named) {
      if (auto* type = dyn_cast<FunctionType>(global->getValueType())) {
        map[global] =
            Function::Create(type, GlobalValue::ExternalLinkage, global->getName(), *alone);
      } else {
        const auto* old = dyn_cast<GlobalVariable>(global);
        map[global] = new GlobalVariable(*alone, global->getValueType(), old && old->isConstant(),
                                         GlobalValue::ExternalLinkage, nullptr, global->getName());
      }
    }
    Function* copy = Function::Create(body.getFunctionType(), GlobalValue::ExternalLinkage,
                                      markers::body, *alone);
    for (Argument& argument : body.args()) map[&argument] = copy->getArg(argument.getArgNo());
    SmallVector<ReturnInst*> returns;
    CloneFunctionInto(copy, &body, map, CloneFunctionChangeType::DifferentModule, returns);
    copy->setVisibility(GlobalValue::DefaultVisibility);
    StripDebugInfo(*alone);
    return alone;
  }

  Constant* text(StringRef bytes) {
    return variable(ConstantDataArray::getString(host_.getContext(), bytes));
  }

  Constant* variable(Constant* value, bool is_constant = true) {
    auto* made = new GlobalVariable(host_, value->getType(), is_constant,
                                    GlobalValue::PrivateLinkage, value, "sennit.site");
    made->setAlignment(Align(8));
    return made;
  }

  Module& host_;
  IRBuilder<> out_;
};

}  // namespace

void extract_bodies(Module& module) {
  Function* marker = module.getFunction("sennit_site_of");
  if (!marker) return;
  SmallVector<CallInst*> calls;
  SetVector<Function*> originals;
  for (User* user : marker->users()) {
    calls.push_back(cast<CallInst>(user));
    originals.insert(cast<Function>(calls.back()->getArgOperand(0)));
  }

  DenseMap<Value*, Constant*> sites;
  if (!is_part_of_kokkos(module)) {
    for (GlobalVariable& variable : module.globals()) {
      if (!variable.hasName()) variable.setName("sennit.unnamed");
    }
    const Globals reached = reached_from(originals.getArrayRef());
    ValueToValueMapTy map;
    const std::unique_ptr<Module> copy = CloneModule(module, map, [&](const GlobalValue* global) {
      return reached.contains(global) && can_be_copied(global);
    });
    SmallVector<Function*> bodies;
    for (Function* original : originals) bodies.push_back(cast<Function>(map[original]));
    simplify_bodies(*copy, bodies);
    Embedder embedder(module);
    for (std::size_t k = 0; k < bodies.size(); ++k)
      sites[originals[k]] = embedder.site_of(*originals[k], *bodies[k]);
  }

  for (CallInst* call : calls) {
    Constant* site = sites.lookup(call->getArgOperand(0));
    call->replaceAllUsesWith(site ? site : Constant::getNullValue(call->getType()));
    call->eraseFromParent();
  }
}

}  // namespace sennit::plain
