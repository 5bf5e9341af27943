// Memory for messages, and copying views to and from it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "ir/layout.hpp"

namespace sennit::comm {

/// Uninitialised, on a cache line, and reused: fresh pages cost more than the copy into them.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(std::int64_t size);
  Bytes(Bytes&& other) noexcept : data_(std::exchange(other.data_, nullptr)), room_(other.room_) {}
  Bytes& operator=(Bytes&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(room_, other.room_);
    return *this;
  }
  ~Bytes() {
    if (data_) give_back();
  }

  [[nodiscard]] std::byte* data() const { return data_; }
  /// Keeps nothing of what it held.
  std::byte* at_least(std::int64_t size) {
    if (!data_ || size > room_) *this = Bytes(size);
    return data_;
  }
  /// For memory that MPI may never let go of.
  void leak() { data_ = nullptr; }

 private:
  void give_back() noexcept;

  std::byte* data_ = nullptr;
  std::int64_t room_ = 0;
};

/// A view's elements, counted row by row whatever its strides.
struct Elements {
  std::byte* data = nullptr;  // the first
  const ir::Layout* layout = nullptr;

  [[nodiscard]] std::int64_t bytes() const { return layout->size() * ir::element_bytes(*layout); }
  [[nodiscard]] bool overlaps(const Elements& other) const;
  /// Of those bytes, whole elements from `first` on.
  void pack(std::byte* to, std::int64_t first, std::int64_t count) const;
  void unpack(const std::byte* from, std::int64_t first, std::int64_t count) const;
};

/// Whether that order is the order in memory, with no gaps.
inline bool is_packed(const ir::Layout& layout) {
  std::int64_t stride = 1;
  for (int d = layout.rank - 1; d >= 0; stride *= layout.extents[d--]) {
    if (layout.extents[d] > 1 && layout.strides[d] != stride) return layout.size() == 0;
  }
  return true;
}

}  // namespace sennit::comm
