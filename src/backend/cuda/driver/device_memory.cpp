#include "backend/cuda/driver/device_memory.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <span>
#include <vector>

#include "backend/cuda/driver/device.hpp"
#include "backend/cuda/driver/stream.hpp"
#include "support/error.hpp"
#include "support/rounding.hpp"

namespace sennit::backend::cuda {
namespace {

constexpr std::int64_t least_block = 256;
constexpr std::int64_t greatest_pitch = (std::int64_t{1} << 31) - 1;

/// Blocks that are kept for reuse: the driver's own allocation is slow, and its release waits for
/// the whole GPU. The same address also spares a graph an update.
class Pool {
 public:
  static Pool& get() {
    static PerGpu<Pool> pools;
    return pools.get();
  }

  api::Address take(std::int64_t bytes) {
    const std::lock_guard lock(mutex_);
    if (const auto found = idle_.find(bytes); found != idle_.end() && !found->second.empty()) {
      const api::Address address = found->second.back();
      found->second.pop_back();
      idle_bytes_ -= bytes;
      return address;
    }
    const InContext device;
    api::Address address = 0;
    api::Result result = device->allocate(&address, bytes);
    if (result == api::out_of_memory && idle_bytes_ > 0) {
      release_idle();
      result = device->allocate(&address, bytes);
    }
    if (result == api::out_of_memory)
      fail("out of memory: cannot allocate {} bytes on the GPU", bytes);
    device->check(result, "allocate memory on the GPU");
    return address;
  }

  void give_back(api::Address address, std::int64_t bytes) {
    if (Device::is_inherited()) return;
    const std::lock_guard lock(mutex_);
    if (bytes > most_idle_bytes) {
      InContext()->free(address);
      return;
    }
    if (idle_bytes_ + bytes > most_idle_bytes) release_idle();
    idle_[bytes].push_back(address);
    idle_bytes_ += bytes;
  }

 private:
  static constexpr std::int64_t most_idle_bytes = std::int64_t{1} << 30;

  void release_idle() {
    const InContext device;
    for (const auto& [bytes, addresses] : idle_) {
      for (const api::Address address : addresses) device->free(address);
    }
    idle_.clear();
    idle_bytes_ = 0;
  }

  DriverMutex mutex_;
  std::map<std::int64_t, std::vector<api::Address>> idle_;
  std::int64_t idle_bytes_ = 0;
};

/// Sizes that are close share a class, at a cost of at most a sixteenth.
std::int64_t class_of(std::int64_t bytes) {
  const auto step =
      static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)) / 16);
  return round_up(std::max(bytes, least_block),
                  std::clamp<std::int64_t>(step, least_block, 2 << 20));
}

struct Dimension {
  std::int64_t pitch;
  std::int64_t count;
};

void copy_rows(std::int64_t width, std::span<const Dimension> outer, std::byte* host,
               api::Address address, Direction way) {
  if (outer.empty()) return copy_bytes(width, host, address, way);
  const auto [pitch, count] = outer.back();
  if (outer.size() > 1 || pitch > greatest_pitch) {
    for (std::int64_t k = 0; k < count; ++k)
      copy_rows(width, outer.first(outer.size() - 1), host + k * pitch, address + k * pitch, way);
    return;
  }
  const auto size = [](std::int64_t value) { return static_cast<std::size_t>(value); };
  api::Copy2D copy{.from = {.memory = api::memory_on_host, .host = host, .pitch = size(pitch)},
                   .to = {.memory = api::memory_on_device, .device = address, .pitch = size(pitch)},
                   .width = size(width),
                   .height = size(count)};
  if (way == Direction::ToHost) std::swap(copy.from, copy.to);
  wait_before_copy();
  const InContext device;
  device->check(device->copy_2d(&copy, this_stream()), "copy between the host and the GPU");
}

}  // namespace

DeviceMemory::DeviceMemory(std::int64_t bytes)
    : address_(Pool::get().take(class_of(bytes))),
      bytes_(class_of(bytes)),
      gpu_(Device::get().ordinal) {}

DeviceMemory::~DeviceMemory() {  // NOLINT(bugprone-exception-escape): the Device has been got
  if (bytes_ == 0) return;
  const OnGpu on_its_gpu(gpu_);
  Pool::get().give_back(address_, bytes_);
}

void copy_bytes(std::int64_t bytes, std::byte* host, api::Address address, Direction way) {
  if (bytes == 0) return;
  wait_before_copy();
  const InContext device;
  device->check(way == Direction::ToHost ? device->download(host, address, bytes, this_stream())
                                         : device->upload(address, host, bytes, this_stream()),
                "copy between the host and the GPU");
}

void exchange_bytes(api::Address a, api::Address b, std::int64_t bytes) {
  const InContext device;
  const DeviceMemory spare(bytes);
  for (const auto& [to, from] : {std::pair(spare.address(), a), {a, b}, {b, spare.address()}})
    device->check(device->copy(to, from, bytes, this_stream()), "copy on the GPU");
  wait_for_stream();
}

void copy_elements(const ir::Layout& view, std::byte* host, api::Address address, Direction way) {
  if (view.size() == 0) return;
  std::int64_t width = ir::element_bytes(view);
  std::vector<Dimension> all;
  for (int d = 0; d < view.rank; ++d) {
    if (view.extents[d] > 1) all.push_back({view.strides[d] * width, view.extents[d]});
  }
  std::ranges::sort(all, {}, &Dimension::pitch);
  std::vector<Dimension> outer;
  for (const auto [pitch, count] : all) {
    if (outer.empty() && pitch <= width) {
      width += pitch * (count - 1);
    } else if (!outer.empty() && pitch == outer.back().pitch * outer.back().count) {
      outer.back().count *= count;
    } else {
      outer.push_back({pitch, count});
    }
  }
  copy_rows(width, outer, host + view.offset, address + view.offset, way);
}

}  // namespace sennit::backend::cuda
