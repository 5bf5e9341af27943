#pragma once

#include "backend/executable.hpp"
#include "backend/probe.hpp"

namespace sennit::backend {

/// Makes `step` ready to run on the backend in force. With `meters`, each launch is timed.
std::unique_ptr<Executable> prepare(const passes::Step& step, const passes::Schedule& schedule,
                                    Meters* meters = nullptr);

}  // namespace sennit::backend
