// The text that a tuning key is the hash of. Stored records are found by it, so it spells out what
// a program means, by name, and depends on no enum's order and no struct's layout.
#pragma once

#include <string>

#include "graph/program.hpp"

namespace sennit::records {

/// Raise it if the text of some program comes to stand for another. Older records still open, but
/// are not found. Version 1 was a hash of the IR's memory.
inline constexpr int encoding_version = 2;

/// Leaves out the wording of messages, and what the passes note for a backend.
std::string encode(const ir::Kernel& kernel);

/// Its loops and which data they share, but no size or number.
std::string encode(const graph::Program& program);

}  // namespace sennit::records
