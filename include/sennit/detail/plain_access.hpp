// How a plain body, which runs as ordinary C++, reaches the elements of Views.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "sennit/detail/export.hpp"
#include "sennit/detail/handle.hpp"

namespace sennit::detail {

/// A direct-mapped cache of where the views that a running plain body has used are.
struct PlainFrame {
  struct Slot {
    std::uintptr_t key;   // the storage, with the low bit set for writing
    std::int64_t offset;  // of the layout
    std::int64_t limit;   // on the elements from `first` that may be reached
    void* first;
  };

  static std::uintptr_t key_of(const Handle& view, bool write) {
    return std::bit_cast<std::uintptr_t>(view.storage()) + (write ? 1 : 0);
  }
  Slot& slot_of(const Handle& view, bool write) {
    const std::uint64_t mixed =
        key_of(view, write) + static_cast<std::uint64_t>(view.layout().offset);
    return slots[mixed * 0x9e3779b97f4a7c15 >> 57];
  }

  std::array<Slot, 128> slots{};
};

/// Null outside a plain body. It is constant for the length of any call of the user's code, since
/// only the library changes it, and so the compiler may fold repeated tests of it.
[[gnu::const]] SENNIT_API PlainFrame* plain_frame() noexcept;

/// sennit-c++ makes a copy of each body to translate. There, this returns true.
extern "C" inline bool sennit_is_lifted() noexcept { return false; }
/// In that copy, the address of an element. The extents follow, then the strides, then the indices.
/// `type` is that of the element's parts, or -1 for a struct.
// NOLINTNEXTLINE(modernize-avoid-variadic-functions): one name serves every rank
extern "C" inline void* sennit_element(std::uintptr_t /*storage*/, std::int64_t /*offset*/,
                                       std::int64_t /*element_bytes*/, int /*type*/, ...) noexcept {
  return nullptr;
}

[[gnu::always_inline]] inline bool in_plain_body() { return sennit_is_lifted() || plain_frame(); }

/// Fills the view's slot.
[[gnu::cold]] SENNIT_API void find_plain_view(const Handle& view, bool write);
[[noreturn]] SENNIT_API void throw_plain_out_of_bounds(const Handle& view, int dimension,
                                                       std::int64_t index);
/// `use` says what was tried.
[[noreturn]] SENNIT_API void throw_needs_plain_body(const char* use);

/// Typed handles report their copies, which shows what a closure holds.
SENNIT_API void note_held(const Handle& handle, bool writable) noexcept;

inline void require_plain_body(const char* use) {
  if (!in_plain_body()) throw_needs_plain_body(use);
}

template <class T>
consteval int type_number() {
  if constexpr (Element<T> || Complex<T>)
    return static_cast<int>(type_of<typename PartOf<T>::type>());
  return -1;
}

template <std::size_t D>
[[gnu::always_inline]] inline std::int64_t checked_step(const Handle& view, std::int64_t index) {
  if (static_cast<std::uint64_t>(index) >= static_cast<std::uint64_t>(view.layout().extents[D]))
    throw_plain_out_of_bounds(view, D, index);
  return index * view.layout().strides[D];
}

template <class T, std::size_t... D, class... I>
[[gnu::always_inline]] inline T* plain_element_at(const Handle& view,
                                                  std::index_sequence<D...> /*dimensions*/,
                                                  I... indices) {
#ifdef __SENNIT__
  constexpr int type = type_number<std::remove_const_t<T>>();
  if (const Layout& layout = view.layout(); sennit_is_lifted()) {
    return static_cast<T*>(sennit_element(reinterpret_cast<std::uintptr_t>(view.storage()),
                                          layout.offset, sizeof(T), type, layout.extents[D]...,
                                          layout.strides[D]..., indices...));
  }
#endif
  constexpr bool write = !std::is_const_v<T>;
  std::int64_t at = 0;
  ((at += checked_step<D>(view, indices)), ...);
  const PlainFrame::Slot& slot = plain_frame()->slot_of(view, write);
  if (slot.key != PlainFrame::key_of(view, write) || slot.offset != view.layout().offset ||
      at >= slot.limit) [[unlikely]]
    find_plain_view(view, write);
  return static_cast<T*>(slot.first) + at;
}

/// Checks its bounds. For use in a plain body only.
template <class T, class... I>
[[gnu::always_inline]] inline T* plain_element(const Handle& view, const I&... indices) {
  return plain_element_at<T>(view, std::index_sequence_for<I...>{},
                             static_cast<std::int64_t>(indices)...);
}

}  // namespace sennit::detail
