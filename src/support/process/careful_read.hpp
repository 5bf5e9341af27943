#pragma once

#include <cstddef>

namespace sennit {

/// Copies, or returns false if some of `from` cannot be read. The kernel does the reading, so that
/// memory which has been freed causes no crash.
bool read_carefully(void* to, const void* from, std::size_t bytes);

}  // namespace sennit
