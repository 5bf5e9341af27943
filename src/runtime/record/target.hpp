// Which backend, and which GPU, work runs on.
#pragma once

#include "runtime/record/recording.hpp"
#include "support/settings.hpp"

namespace sennit::runtime {

struct Target {
  BackendKind backend = BackendKind::Cpu;
  int gpu = -1;  // on the CUDA backend; there, -1 stands for the usual one

  bool operator==(const Target&) const = default;
};

/// `preferred`, unless the recording uses memory on a GPU or has a step that runs nowhere else.
/// Throws if it needs two GPUs.
Target target_of(const Recording& recording, Target preferred);

/// The one that any of them is on, or -1. Throws if there are two.
int gpu_of(std::span<const Touch> touches);

/// Throws if a loop uses two GPUs; or a GPU and wrapped memory on the host, unless it is a copy.
void check_one_device(const Source& loop, std::span<const Touch> touches);

}  // namespace sennit::runtime
