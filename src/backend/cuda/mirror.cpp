#include "backend/cuda/mirror.hpp"

#include <algorithm>

#include "backend/cuda/stream.hpp"

namespace sennit::backend::cuda {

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
  holder_ = Holder::Both;
}

void Mirror::zero() {
  const std::lock_guard lock(mutex_);
  holder_ = Holder::Zero;
}

void Mirror::give_to_device(Intent intent) {
  const std::lock_guard lock(mutex_);
  const bool is_stale = holder_ == Holder::Host || holder_ == Holder::Zero;
  if (is_stale && intent != Intent::Overwrite && bytes_ > 0) {
    const InContext device;
    if (holder_ == Holder::Host) {
      copy_bytes(bytes_, host_, locked_address(), Direction::ToDevice);
    } else {
      device->check(device->fill(locked_address(), 0, bytes_, this_stream()),
                    "zero memory on the GPU");
    }
    if (intent == Intent::Read) wait_for_copies();  // another thread's stream may read it next
    holder_ = holder_ == Holder::Host ? Holder::Both : Holder::Device;
  }
  if (intent != Intent::Read) holder_ = Holder::Device;
}

void Mirror::bring_to_host(Intent intent) {
  if (holder_ == Holder::Zero) {
    if (intent != Intent::Overwrite) std::fill_n(host_, bytes_, std::byte{0});
    holder_ = Holder::Host;
  } else if (holder_ == Holder::Device && intent != Intent::Overwrite && bytes_ > 0) {
    Device::get().check_usable();
    copy_bytes(bytes_, host_, locked_address(), Direction::ToHost);
    wait_for_copies();
    holder_ = Holder::Both;
  }
  if (intent != Intent::Read) holder_ = Holder::Host;
}

void Mirror::give_to_host(bool write) {
  const std::lock_guard lock(mutex_);
  bring_to_host(write ? Intent::Change : Intent::Read);
}

void Mirror::lend_to_host(const ir::Layout& view, Intent intent) {
  const std::lock_guard lock(mutex_);
  if (ir::is_contiguous(view) && ir::bytes_of(view) == ir::Interval{0, bytes_})
    return bring_to_host(intent);
  if (holder_ == Holder::Zero) return bring_to_host(Intent::Read);
  if (holder_ != Holder::Device || intent == Intent::Overwrite) return;
  copy_elements(view, host_, locked_address(), Direction::ToHost);
}

void Mirror::take_back(const ir::Layout& written) {
  const std::lock_guard lock(mutex_);
  if (holder_ != Holder::Host) copy_elements(written, host_, locked_address(), Direction::ToDevice);
}

}  // namespace sennit::backend::cuda
