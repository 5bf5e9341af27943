// A view's bytes, wherever they are. Two wrapped views may share some without sharing a Storage.
#pragma once

#include <optional>

#include "ir/analysis/lattice.hpp"
#include "sennit/detail/handle.hpp"
#include "support/storage.hpp"

namespace sennit::runtime {

inline void require_value(const detail::Handle& handle, const Source& source) {
  if (!handle.storage()) fail(source, "the View or Scalar is empty (default-constructed)");
}

struct ViewBytes {
  ViewBytes(detail::Storage& in, const ir::Layout& as) : storage(&in), layout(as) {}
  explicit ViewBytes(const detail::Handle& view) : storage(view.storage()), layout(view.layout()) {}

  [[nodiscard]] bool overlaps(const ViewBytes& other) const {
    const auto bytes = bytes_from(other);
    if (!bytes) return false;
    ir::Layout moved = layout;
    moved.offset = other.layout.offset + bytes->lo;
    return ir::may_share_bytes(moved, other.layout);
  }
  /// How far its first byte is from `outer`'s, if all of it is inside.
  [[nodiscard]] std::optional<std::int64_t> offset_in(const ViewBytes& outer) const {
    const auto bytes = bytes_from(outer);
    if (!bytes || bytes->empty()) return bytes ? std::optional<std::int64_t>(0) : std::nullopt;
    const bool inside = bytes->lo >= 0 && bytes->hi <= outer.size() &&
                        (ir::is_contiguous(outer.layout) || follows_strides(outer, bytes->lo));
    return inside ? std::optional(bytes->lo) : std::nullopt;
  }
  void check_has_shape_of(const ViewBytes& other, const Source& source) const {
    if (layout.rank == other.layout.rank && layout.extents == other.layout.extents) return;
    fail(source, R"("{}" and "{}" differ in shape: {} and {})", storage->source().label,
         other.storage->source().label, shape(), other.shape());
  }
  [[nodiscard]] bool covers_its_storage() const {
    return ir::is_contiguous(layout) && ir::bytes_of(layout) == ir::Interval{0, storage->bytes()};
  }
  [[nodiscard]] std::int64_t size() const { return ir::bytes_of(layout).hi - layout.offset; }

  detail::Storage* storage;
  ir::Layout layout;

 private:
  /// Whether it keeps to the elements of `outer`, and off its gaps, from `start` on.
  [[nodiscard]] bool follows_strides(const ViewBytes& outer, std::int64_t start) const {
    return ir::Lattice(outer.layout, 0).holds(ir::Lattice(layout, start));
  }
  [[nodiscard]] std::string shape() const {
    std::string text;
    for (int d = 0; d < layout.rank; ++d)
      text += fmt::format("{}{}", d > 0 ? " x " : "", layout.extents[d]);
    return text;
  }
  [[nodiscard]] std::optional<ir::Interval> bytes_from(const ViewBytes& other) const {
    using Kind = detail::Storage::Kind;
    std::int64_t start = layout.offset - other.layout.offset;
    if (storage != other.storage) {
      const bool wrapped =
          storage->kind() == Kind::Wrapped || other.storage->kind() == Kind::Wrapped;
      if (!wrapped || !storage->overlaps(*other.storage)) return std::nullopt;
      start += storage->place() - other.storage->place();
    }
    return ir::Interval{start, start + size()};
  }
};

}  // namespace sennit::runtime
