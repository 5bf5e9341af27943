// Whole-view operations. They are recorded like loops.
#pragma once

#include <type_traits>
#include <vector>

#include "sennit/detail/record.hpp"
#include "sennit/view.hpp"

namespace sennit {
namespace detail {

/// Sets every element to the bytes at `element`.
SENNIT_API void record_fill_bytes(const Handle& view, const void* element, Location where);

}  // namespace detail

/// Copies between views of one shape, which may overlap.
template <class T, class From, int Rank>
void deep_copy(const View<T, Rank>& to, const View<From, Rank>& from,
               detail::Location where = detail::Location()) {
  static_assert(std::is_same_v<T, std::remove_const_t<From>>,
                "deep_copy takes a writable view, then one of the same element type");
  detail::record_copy(detail::Inside::of(to), detail::Inside::of(from), where);
}

/// Sets every element to a host number, a Scalar or a Variable.
template <class T, int Rank, detail::RealOrComplex X>
  requires(!detail::Struct<T>)
void fill(const View<T, Rank>& view, const X& value, detail::Location where = detail::Location()) {
  static_assert(!std::is_const_v<T>, "fill takes a writable view");
  static_assert(detail::Complex<T> || !detail::ComplexOperand<X>,
                "a real view cannot hold a complex number");
  detail::record_fill(
      detail::Inside::of(view),
      {detail::operand(detail::real_part(value)), detail::operand(detail::imaginary_part(value))},
      where);
}

template <detail::Struct T, int Rank>
void fill(const View<T, Rank>& view, const std::type_identity_t<T>& value,
          detail::Location where = detail::Location()) {
  static_assert(!std::is_const_v<T>, "fill takes a writable view");
  detail::record_fill_bytes(detail::Inside::of(view), std::addressof(value), where);
}

/// Kokkos's spelling of those.
template <detail::Struct T, int Rank>
void deep_copy(const View<T, Rank>& view, const std::type_identity_t<T>& value,
               detail::Location where = detail::Location()) {
  fill(view, value, where);
}

template <class T, int Rank, detail::RealOrComplex X>
void deep_copy(const View<T, Rank>& view, const X& value,
               detail::Location where = detail::Location()) {
  fill(view, value, where);
}

/// Gives each view the contents of the next, and the last those of the first. They have one shape,
/// and do not overlap. Whole views exchange their memory, and nothing is copied on each pass.
template <class T, int Rank>
void rotate(const std::vector<View<T, Rank>>& views, detail::Location where = detail::Location()) {
  static_assert(!std::is_const_v<T>, "rotate takes writable views");
  std::vector<detail::Handle> handles;
  handles.reserve(views.size());
  for (const View<T, Rank>& view : views) handles.push_back(detail::Inside::of(view));
  detail::record_rotate(handles, where);
}

template <class T, int Rank>
void rotate(const View<T, Rank>& a, const View<T, Rank>& b,
            detail::Location where = detail::Location()) {
  rotate(std::vector{a, b}, where);
}

template <class T, int Rank>
void rotate(const View<T, Rank>& a, const View<T, Rank>& b, const View<T, Rank>& c,
            detail::Location where = detail::Location()) {
  rotate(std::vector{a, b, c}, where);
}

template <class T, int Rank, class... More>
void rotate(const View<T, Rank>& a, const View<T, Rank>& b, const View<T, Rank>& c,
            const View<T, Rank>& d, const More&... more) {
  rotate(std::vector<View<T, Rank>>{a, b, c, d, more...}, detail::Location(nullptr, 0));
}

}  // namespace sennit
