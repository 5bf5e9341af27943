// The segments of a row: see ir::Lanes::cuts_rows.
#pragma once

#include "backend/cpu/codegen/emit_body.hpp"

namespace sennit::backend::cpu {

/// For the segment that starts at `indices`: sets the context's `segment`, and returns its length,
/// which is from 1 to `most`.
Value* begin_segment(Emitter& emit, BodyContext& context, llvm::ArrayRef<Value*> indices,
                     Value* most);

}  // namespace sennit::backend::cpu
