#include "backend/cuda/run/mirror.hpp"

#include <algorithm>
#include <map>

#include "backend/cuda/driver/stream.hpp"

namespace sennit::backend::cuda {
namespace {

/// A storage's, on each GPU that has used it. Contents pass between them through the host.
class Mirrors final : public detail::Mirror {
 public:
  static Mirrors& of(detail::Storage& storage) {
    return static_cast<Mirrors&>(storage.mirror([] { return std::make_unique<Mirrors>(); }));
  }

  cuda::Mirror& here(detail::Storage& storage) {
    std::byte* const host = storage.materialise();
    const std::lock_guard lock(mutex_);
    return by_gpu_.try_emplace(Device::get().ordinal, host, storage.bytes()).first->second;
  }

  void give_to_host(std::int64_t lo, std::int64_t hi, bool write) override {
    give_to_host({lo, hi}, write, -1);
  }

  void give_to_host(ir::Interval bytes, bool write, int except) {
    const std::lock_guard lock(mutex_);
    for (auto& [gpu, mirror] : by_gpu_) {
      const OnGpu on_it(gpu);
      if (gpu != except) mirror.give_to_host(bytes.lo, bytes.hi, write);
    }
  }

 private:
  DriverMutex mutex_;
  std::map<int, cuda::Mirror> by_gpu_;
};

}  // namespace

Mirror::Mirror(std::byte* host, std::int64_t bytes, std::int64_t skew)
    : host_(host), bytes_(bytes), skew_(skew) {
  on_host_.add({0, bytes});
}

Mirror::Mirror(std::byte* host, std::int64_t bytes, DeviceMemory borrowed)
    : host_(host), bytes_(bytes), skew_(0), memory_(std::move(borrowed)) {
  on_device_.add({0, bytes});
}

Mirror& Mirror::of(detail::Storage& storage) { return Mirrors::of(storage).here(storage); }

void Mirror::claim(detail::Storage& storage, ir::Interval bytes) {
  Mirrors::of(storage).give_to_host(bytes, true, Device::get().ordinal);
}

api::Address Mirror::locked_address() {
  if (memory_.address() == 0) memory_ = DeviceMemory(skew_ + bytes_);
  return memory_.address() + skew_;
}

api::Address Mirror::address() {
  const std::lock_guard lock(mutex_);
  return locked_address();
}

void Mirror::discard() {
  const std::lock_guard lock(mutex_);
  on_host_ = on_device_ = zeros_ = {};
}

void Mirror::zero() {
  const std::lock_guard lock(mutex_);
  on_host_ = on_device_ = {};
  zeros_.add({0, bytes_});
}

void Mirror::keep_only(std::span<const ir::Layout> views) {
  const std::lock_guard lock(mutex_);
  for (const ir::Layout& view : views)
    copy_elements(view, host_, locked_address(), Direction::ToDevice);
  on_host_ = {};
}

/// Whether it enqueued anything.
bool Mirror::bring_to_device(ir::Interval bytes) {
  if (!on_host_.overlaps(bytes) && !zeros_.overlaps(bytes)) return false;
  const InContext device;
  for (const auto [lo, hi] : on_host_.runs(bytes))
    copy_bytes(hi - lo, host_ + lo, locked_address() + lo, Direction::ToDevice);
  on_host_.remove(bytes);
  for (const auto [lo, hi] : zeros_.runs(bytes)) {
    device->check(device->fill(locked_address() + lo, 0, hi - lo, this_stream()),
                  "zero memory on the GPU");
    zeros_.remove({lo, hi});
    on_device_.add({lo, hi});
  }
  return true;
}

void Mirror::give_to_device(std::span<const ir::Interval> needed,
                            std::span<const ir::Interval> written) {
  const std::lock_guard lock(mutex_);
  bool copies = false;
  for (const ir::Interval bytes : needed) copies |= bring_to_device(bytes);
  if (copies) wait_for_stream();  // another thread's stream may read them next
  for (const ir::Interval bytes : written) {
    if (on_device_.holds(bytes)) continue;
    on_host_.remove(bytes);
    zeros_.remove(bytes);
    on_device_.add(bytes);
  }
}

void Mirror::bring_to_host(ir::Interval bytes, Intent intent) {
  if (on_host_.holds(bytes)) return;
  if (intent != Intent::Overwrite && on_device_.overlaps(bytes)) {
    Device::get().check_usable();
    for (const auto [lo, hi] : on_device_.runs(bytes))
      copy_bytes(hi - lo, host_ + lo, locked_address() + lo, Direction::ToHost);
    wait_for_stream();
  }
  on_device_.remove(bytes);
  for (const auto [lo, hi] : zeros_.runs(bytes)) {
    std::fill(host_ + lo, host_ + hi, std::byte{0});
    on_host_.add({lo, hi});
  }
  zeros_.remove(bytes);
  if (intent != Intent::Read) on_host_.add(bytes);
}

void Mirror::give_to_host(std::int64_t lo, std::int64_t hi, bool write) {
  const std::lock_guard lock(mutex_);
  bring_to_host({lo, hi}, write ? Intent::Change : Intent::Read);
}

void Mirror::lend_to_host(const ir::Layout& view, Intent intent) {
  const std::lock_guard lock(mutex_);
  const ir::Interval span = ir::bytes_of(view);
  if (ir::is_contiguous(view)) return bring_to_host(span, intent);
  if (!on_device_.overlaps(span)) return bring_to_host(span, Intent::Read);
  // The GPU is given all of the span, so that one side has it whole.
  bring_to_device(span);
  if (intent != Intent::Overwrite) copy_elements(view, host_, locked_address(), Direction::ToHost);
}

void Mirror::take_back(const ir::Layout& written) {
  const std::lock_guard lock(mutex_);
  if (!on_host_.holds(ir::bytes_of(written)))
    copy_elements(written, host_, locked_address(), Direction::ToDevice);
}

}  // namespace sennit::backend::cuda
