#pragma once

#include <string>

namespace sennit {

/// The linker's hash of this library, which changes with any change to it. Empty if it has none.
const std::string& build_id();

}  // namespace sennit
