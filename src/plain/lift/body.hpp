// The first and last steps of lifting a body, for Kokkos's loops and for Sennit's own.
#pragma once

#include "plain/lift/host_program.hpp"
#include "sennit/detail/function_ref.hpp"

namespace llvm {
class Function;
}  // namespace llvm

namespace sennit::plain {

/// It tells sites apart, even if a library that is loaded later has one at the same address.
std::size_t number_of(Site& site);

/// Calls `lift` on a fresh copy of the loop's body. Gives the message of any Error that it throws.
std::string with_body(Evaluation& evaluation, detail::FunctionRef<void(llvm::Function&)> lift);

/// A raw trace as proper IR, whose reductions give the serial result. Throws Untranslatable.
ir::Kernel checked_kernel(ir::Kernel raw);

}  // namespace sennit::plain
