#pragma once

#include <functional>

#include "passes/schedule.hpp"

namespace sennit::passes {

/// What a backend will make of a compiled kernel, on one line.
using DescribeCode = std::function<std::string(const KernelStep&)>;

/// Its buffers, and then its steps with their IR, as docs/architecture.md explains.
std::string to_string(const Schedule& schedule, const DescribeCode& code = {});

/// `[0, 8) x [1, 7)`
std::string to_string(const ir::Box& range, bool ends_at_scalar = false);

}  // namespace sennit::passes
