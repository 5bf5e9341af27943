#pragma once

#include <string>

#include "backend/cpu/kernel_abi.hpp"

namespace sennit::backend::cpu {

/// An object file for this machine's CPU. Threads may call it at the same time. Unless `dump_as` is
/// empty, the LLVM IR and the assembly are dumped under that name.
std::string compile_to_object(const CodeSpec& spec, const std::string& dump_as);

/// As LLVM knows it, such as "znver3".
std::string host_cpu_name();

/// Everything about the machine and LLVM that an object file depends on.
const std::string& target_identity();

}  // namespace sennit::backend::cpu
