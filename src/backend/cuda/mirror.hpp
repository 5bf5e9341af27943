// A buffer's memory on the GPU, and which side has its contents.
#pragma once

#include <mutex>

#include "backend/cuda/device_memory.hpp"
#include "support/storage.hpp"

namespace sennit::backend::cuda {

/// What a step does with all of a buffer, or of a view.
enum class Intent : std::uint8_t { Read, Change, Overwrite };

/// Threads that only read may share it. Copies go on the caller's stream.
class Mirror final : public detail::Mirror {
 public:
  /// The host has the contents. On the GPU they start `skew` bytes into their block.
  Mirror(std::byte* host, std::int64_t bytes, std::int64_t skew = 0)
      : host_(host), bytes_(bytes), skew_(skew) {}

  /// Allocates if need be.
  api::Address address();
  /// Nothing will read what it holds.
  void discard();
  /// Whichever side looks first makes the zeros.
  void zero();

  void give_to_device(Intent intent);
  void give_to_host(bool write) override;

  /// Around a step on the host that uses only `view`, and so moves only that.
  void lend_to_host(const ir::Layout& view, Intent intent);
  void take_back(const ir::Layout& written);

  /// Of two whose contents are on the GPU.
  void swap_memory(Mirror& other) noexcept { std::swap(memory_, other.memory_); }

 private:
  enum class Holder : std::uint8_t { Host, Device, Both, Zero };

  api::Address locked_address();
  void bring_to_host(Intent intent);

  std::mutex mutex_;
  std::byte* host_;
  std::int64_t bytes_;
  std::int64_t skew_;
  DeviceMemory memory_;
  Holder holder_ = Holder::Host;
};

}  // namespace sennit::backend::cuda
