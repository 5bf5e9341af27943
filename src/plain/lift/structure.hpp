// From a body's blocks to a raw trace, with nested branches and loops.
#pragma once

#include "plain/lift/accesses.hpp"

namespace sennit::plain {

/// Turns each branch to what cannot be translated into a conditional exit, which becomes a Return.
/// Gives the reason for one of them, or an empty string. Throws if every iteration gets there.
std::string cut_unsupported(llvm::Function& body);

void write_blocks(ir::Kernel& raw, llvm::Function& body, Uniforms& uniforms, Values& values,
                  Pointers& pointers, Accesses& accesses);

}  // namespace sennit::plain
