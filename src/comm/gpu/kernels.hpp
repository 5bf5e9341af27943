// The small kernels round a transfer. These are for holders of the session's lock.
#pragma once

#include <initializer_list>
#include <string>

#include "comm/gpu/libraries.hpp"
#include "ir/layout.hpp"

namespace sennit::comm::gpu {

inline constexpr unsigned block_threads = 256;

/// A view on the GPU.
struct DeviceView {
  Address first = 0;
  const ir::Layout* layout = nullptr;

  [[nodiscard]] std::int64_t bytes() const { return layout->size() * ir::element_bytes(*layout); }
  [[nodiscard]] bool overlaps(const DeviceView& other) const {
    return first < other.end() && other.first < end();
  }
  [[nodiscard]] Address end() const { return first + ir::bytes_of(*layout).hi - layout->offset; }
};

/// The same bytes of each of a view's equal shares, counted row by row.
struct Stretch {
  std::int64_t first = 0;
  std::int64_t bytes = 0;
  int shares = 1;
  std::int64_t packed_stride = 0;  // from one share to the next, in the copy
};

void pack(const DeviceView& from, Address to, const Stretch& stretch, api::Stream stream);
void unpack(Address from, const DeviceView& to, const Stretch& stretch, api::Stream stream);

/// Combines so many `terms` of `bytes` each, which lie one after another.
void fold(Address from, int terms, Address to, std::int64_t bytes, detail::Reduction how,
          api::Stream stream);

/// CUDA C++ for `Element`, and a `combine` of two that does what the host's does.
std::string source_of(detail::Reduction how);

/// It is compiled once.
api::Function kernel_in(const std::string& source, const std::string& name);
/// Of `block_threads` each.
void launch(api::Function kernel, std::int64_t blocks, api::Stream stream,
            std::initializer_list<const void*> parameters);

}  // namespace sennit::comm::gpu
