// A buffer's memory on the GPU, and which side has each part of its contents.
#pragma once

#include <mutex>
#include <span>

#include "backend/cuda/driver/device.hpp"
#include "backend/cuda/driver/device_memory.hpp"
#include "passes/memory/byte_set.hpp"
#include "support/storage.hpp"

namespace sennit::backend::cuda {

/// What a step does with a view.
enum class Intent : std::uint8_t { Read, Change, Overwrite };

/// Threads may share it, if they write no byte that another uses. Copies go on the caller's stream.
class Mirror {
 public:
  /// The host has the contents. On the GPU they start `skew` bytes into their block.
  Mirror(std::byte* host, std::int64_t bytes, std::int64_t skew = 0);
  /// The GPU has the contents, in other code's memory. `host` may be null if nothing will use it.
  Mirror(std::byte* host, std::int64_t bytes, DeviceMemory borrowed);
  /// The one that it keeps for this thread's GPU.
  static Mirror& of(detail::Storage& storage);
  /// Before a run uses those bytes of it: takes them from any other GPU.
  static void claim(detail::Storage& storage, ir::Interval bytes);

  /// Allocates if need be.
  api::Address address();
  /// Nothing will read what it holds.
  void discard();
  /// Whichever side looks first makes the zeros.
  void zero();
  /// Copies these views to the GPU, and gives up all that lies between their elements.
  void keep_only(std::span<const ir::Layout> views);

  /// For work that reads `needed`, and leaves `written` newer than the host's.
  void give_to_device(std::span<const ir::Interval> needed,
                      std::span<const ir::Interval> written = {});
  void give_to_host(std::int64_t lo, std::int64_t hi, bool write);

  /// Around a step on the host that uses `view`. Kernels may meanwhile use what lies in its gaps.
  void lend_to_host(const ir::Layout& view, Intent intent);
  void take_back(const ir::Layout& written);

  /// Of two whose contents are all on the GPU.
  void swap_memory(Mirror& other) noexcept { std::swap(memory_, other.memory_); }

 private:
  api::Address locked_address();
  bool bring_to_device(ir::Interval bytes);
  void bring_to_host(ir::Interval bytes, Intent intent);

  DriverMutex mutex_;
  std::byte* host_;
  std::int64_t bytes_;
  std::int64_t skew_;
  DeviceMemory memory_;
  // A byte is in one of these at most. In none, both sides have it.
  passes::ByteSet on_host_;
  passes::ByteSet on_device_;
  passes::ByteSet zeros_;
};

}  // namespace sennit::backend::cuda
