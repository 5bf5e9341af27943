#pragma once

#include "plain/lift/uniforms.hpp"

namespace sennit::plain {

/// Unrolls one short loop over the accumulator, such as one to `value_count`, so that each of its
/// elements has a name. False if there is none.
bool unroll_over_accumulator(llvm::Function& body, Uniforms& uniforms);

}  // namespace sennit::plain
