// Memory on the GPU, and copying views to it and from it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "backend/cuda/driver/api.hpp"
#include "ir/layout.hpp"

namespace sennit::backend::cuda {

/// Uninitialised, and on 256 bytes. It may be reused at once, so no work on it may be in flight
/// when it goes.
class DeviceMemory {
 public:
  DeviceMemory() = default;
  /// Throws if there is no room.
  explicit DeviceMemory(std::int64_t bytes);
  /// Of other code, which goes on owning it.
  static DeviceMemory borrowed(api::Address address) {
    DeviceMemory memory;
    memory.address_ = address;
    return memory;
  }
  DeviceMemory(DeviceMemory&& other) noexcept
      : address_(std::exchange(other.address_, 0)),
        bytes_(std::exchange(other.bytes_, 0)),
        gpu_(other.gpu_) {}
  DeviceMemory& operator=(DeviceMemory&& other) noexcept {
    std::swap(address_, other.address_);
    std::swap(bytes_, other.bytes_);
    std::swap(gpu_, other.gpu_);
    return *this;
  }
  ~DeviceMemory();

  [[nodiscard]] api::Address address() const { return address_; }
  /// At least what was asked for; 0 if it is borrowed.
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

 private:
  api::Address address_ = 0;
  std::int64_t bytes_ = 0;
  int gpu_ = 0;
};

enum class Direction : std::uint8_t { ToDevice, ToHost };

/// Enqueues, on `this_stream`, a copy of a view's elements and of nothing between them. `host` and
/// `address` are where its buffer starts.
void copy_elements(const ir::Layout& view, std::byte* host, api::Address address, Direction way);
void copy_bytes(std::int64_t bytes, std::byte* host, api::Address address, Direction way);
/// Of two runs on the GPU. It waits.
void exchange_bytes(api::Address a, api::Address b, std::int64_t bytes);

}  // namespace sennit::backend::cuda
