// What kernels may use: all that the CPU has, or as much of it as the older one in SENNIT_CPU has.
#pragma once

#include <string_view>

namespace sennit {

/// As LLVM knows it. It is empty unless SENNIT_CPU is set.
std::string_view older_cpu();

int host_vector_bits();
bool host_has_fma();

}  // namespace sennit
