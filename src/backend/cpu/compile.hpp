#pragma once

#include <string>

#include "backend/cpu/kernel_abi.hpp"

namespace sennit::backend::cpu {

/// An object file for this machine's CPU. Threads may call it at the same time.
std::string compile_to_object(const CodeSpec& spec);

/// As LLVM knows it, such as "znver3".
std::string host_cpu_name();

/// Everything about the machine and LLVM that an object file depends on.
const std::string& target_identity();

}  // namespace sennit::backend::cpu
