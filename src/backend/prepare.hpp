#pragma once

#include "backend/executable.hpp"
#include "backend/probe.hpp"

namespace sennit::backend {

/// On the CPU, one step. On a GPU, as many as are one CUDA graph.
struct Part {
  std::span<const passes::Step> steps;
  std::unique_ptr<Executable> executable;
};

/// Makes `steps` ready to run on the backend in force. With `meters`, each launch is timed.
std::vector<Part> prepare(std::span<const passes::Step> steps, const passes::Schedule& schedule,
                          Meters* meters = nullptr);

inline std::unique_ptr<Executable> prepare(const passes::Step& step,
                                           const passes::Schedule& schedule) {
  return std::move(prepare({&step, 1}, schedule).front().executable);
}

/// Times a kernel, for a profile or the timeline, if either is wanted.
std::unique_ptr<Executable> with_probe(const passes::Launch& launch, Meters* meters,
                                       std::unique_ptr<Executable> inner);

}  // namespace sennit::backend
