#include "runtime/record/target.hpp"

#include <algorithm>

#include "backend/cuda/driver/device.hpp"
#include "runtime/record/recorder.hpp"

namespace sennit::runtime {
namespace {

std::string mixing(const Storage& on_gpu, const Storage& other) {
  return fmt::format(
      "mixes devices: \"{}\" is on GPU {}, and \"{}\" is {}. Move one to the other's device, or "
      "deep_copy it to a View, which any device can use",
      on_gpu.source().label, on_gpu.gpu(), other.source().label,
      other.is_on_gpu() ? fmt::format("on GPU {}", other.gpu()) : "in the host's memory");
}

/// The first that is on a GPU, and the first that is on another. Either may be null.
std::pair<const Storage*, const Storage*> on_gpus(std::span<const Touch> touches) {
  const Storage* first = nullptr;
  for (const auto& [storage, write] : touches) {
    if (!storage->is_on_gpu()) continue;
    if (first && first->gpu() != storage->gpu()) return {first, storage};
    if (!first) first = storage;
  }
  return {first, nullptr};
}

}  // namespace

int gpu_of(std::span<const Touch> touches) {
  const auto [first, other] = on_gpus(touches);
  if (other) fail("a graph runs on one GPU, and this one {}", mixing(*first, *other));
  return first ? first->gpu() : -1;
}

Target target_of(const Recording& recording, Target preferred) {
  using backend::cuda::Device;
  const int gpu = Storage::any_has_met_gpu() ? gpu_of(touches_of(recording)) : -1;
  if (recording.has_gpu_steps()) {
    const int usual = Device::usual().ordinal;
    if (gpu >= 0 && gpu != usual)
      fail(
          "your own CUDA code and NCCL run on GPU {}, but this work has memory on GPU {}; set "
          "SENNIT_GPU",
          usual, gpu);
    return {BackendKind::Cuda, usual};
  }
  if (gpu >= 0) return {BackendKind::Cuda, gpu};
  if (preferred.backend == BackendKind::Cuda && preferred.gpu < 0)
    preferred.gpu = Device::usual().ordinal;
  return preferred;
}

void check_one_device(const Source& loop, std::span<const Touch> touches) {
  if (!Storage::any_has_met_gpu()) return;
  const auto [on_gpu, other] = on_gpus(touches);
  if (other) fail(loop, "it {}", mixing(*on_gpu, *other));
  if (on_gpu && backend_in_force() == BackendKind::Reference)
    fail(loop, "\"{}\" is on the GPU, and the reference backend runs on the host",
         on_gpu->source().label);
  if (!on_gpu || std::string_view(loop.call) == graph::copy_call) return;
  for (const auto& [storage, write] : touches) {
    if (storage->kind() == Storage::Kind::Wrapped && !storage->is_on_gpu() && !storage->is_table &&
        storage->bytes() > 0)
      fail(loop, "it {}", mixing(*on_gpu, *storage));
  }
}

}  // namespace sennit::runtime
