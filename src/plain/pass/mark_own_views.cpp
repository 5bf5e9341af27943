// The pass's side of sennit/detail/plain_access.hpp.
#include <llvm/IR/IRBuilder.h>

#include "plain/markers.hpp"
#include "plain/pass/passes.hpp"

namespace sennit::plain {
namespace {

using namespace llvm;

/// Replaces its definition by what `write` makes, if the module names it.
void redefine(Module& module, StringRef name, function_ref<void(IRBuilder<>&, Function&)> write) {
  Function* function = module.getFunction(name);
  if (!function) return;
  function->deleteBody();
  IRBuilder<> out(BasicBlock::Create(module.getContext(), "", function));
  write(out, *function);
}

}  // namespace

void mark_own_views(Module& module) {
  redefine(module, "sennit_is_lifted",
           [](IRBuilder<>& out, Function&) { out.CreateRet(out.getTrue()); });

  // A copy of a View that is made in a body never outlives the original, so it need not be counted.
  redefine(module, "_ZN6sennit6detail6HandleC1ERKS1_", [](IRBuilder<>& out, Function& copy) {
    out.CreateMemCpy(copy.getArg(0), Align(8), copy.getArg(1), Align(8),
                     copy.getParamDereferenceableBytes(1));
    out.CreateRetVoid();
  });
  for (const char* name :
       {"_ZN6sennit6detail6HandleD1Ev", "_ZN6sennit6detail9note_heldERKNS0_6HandleEb"})
    redefine(module, name, [](IRBuilder<>& out, Function&) { out.CreateRetVoid(); });

  Function* marker = module.getFunction(markers::element);
  if (!marker) return;
  marker->deleteBody();
  marker->setComdat(nullptr);
  marker->setDoesNotAccessMemory();
  marker->setWillReturn();
}

}  // namespace sennit::plain
