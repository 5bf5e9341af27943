// A view's bytes, wherever they are. Two wrapped views may share some without sharing a Storage.
#pragma once

#include <optional>

#include "ir/footprint.hpp"
#include "sennit/detail/handle.hpp"
#include "support/storage.hpp"

namespace sennit::runtime {

struct Place {
  Place(detail::Storage& in, const ir::Layout& as) : storage(&in), layout(as) {}
  explicit Place(const detail::Handle& view) : storage(view.storage()), layout(view.layout()) {}

  [[nodiscard]] bool overlaps(const Place& other) const {
    const auto bytes = bytes_from(other);
    return bytes && bytes->overlaps({0, other.size()});
  }
  /// How far its first byte is from `outer`'s, if all of it is inside.
  [[nodiscard]] std::optional<std::int64_t> offset_in(const Place& outer) const {
    const auto bytes = bytes_from(outer);
    if (bytes && bytes->empty()) return 0;
    return bytes && bytes->lo >= 0 && bytes->hi <= outer.size() ? std::optional(bytes->lo)
                                                                : std::nullopt;
  }
  void check_has_shape_of(const Place& other, const Source& source) const {
    if (layout.rank == other.layout.rank && layout.extents == other.layout.extents) return;
    fail(source, "\"{}\" and \"{}\" differ in shape: {} and {}", storage->source().label,
         other.storage->source().label, shape(), other.shape());
  }
  [[nodiscard]] std::int64_t size() const { return ir::bytes_of(layout).hi - layout.offset; }

  detail::Storage* storage;
  ir::Layout layout;

 private:
  [[nodiscard]] std::string shape() const {
    std::string text;
    for (int d = 0; d < layout.rank; ++d)
      text += fmt::format("{}{}", d > 0 ? " x " : "", layout.extents[d]);
    return text;
  }
  [[nodiscard]] std::optional<ir::Interval> bytes_from(const Place& other) const {
    using Kind = detail::Storage::Kind;
    std::int64_t start = layout.offset - other.layout.offset;
    if (storage != other.storage) {
      const bool wrapped =
          storage->kind() == Kind::Wrapped || other.storage->kind() == Kind::Wrapped;
      if (!wrapped || !storage->overlaps(*other.storage)) return std::nullopt;
      start += storage->address() - other.storage->address();
    }
    return ir::Interval{start, start + size()};
  }
};

}  // namespace sennit::runtime
