// Views of other libraries' arrays, with no copy. See View::wrap.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include "sennit/view.hpp"

namespace sennit {
namespace detail {

/// Like std::mdspan or Kokkos::View.
template <class A>
concept HasStrides = requires(const A& array) {
  array.extent(0);
  array.stride(0);
};

template <class A>
constexpr int rank_of_array() {
  if constexpr (requires { A::rank(); }) {
    return static_cast<int>(A::rank());
  } else {
    return static_cast<int>(A::rank);
  }
}

template <class A>
auto* first_element(A& array) {
  if constexpr (std::is_array_v<A>) {
    return &array[0];
  } else if constexpr (requires { array.data_handle(); }) {
    return array.data_handle();
  } else {
    return array.data();
  }
}

}  // namespace detail

/// A std::vector, std::array or std::span, or anything shaped like a std::mdspan or a Kokkos::View.
/// Its memory must stay where it is while the view lives; one that counts references is kept alive.
template <class Array>
auto wrap(Array&& array, detail::Location where = detail::Location()) {
  using A = std::remove_cvref_t<Array>;
  auto* data = detail::first_element(array);
  using T = std::remove_pointer_t<decltype(data)>;
  constexpr bool borrows =
      std::is_same_v<decltype(data), decltype(detail::first_element(std::declval<const A&>()))> &&
      std::is_same_v<decltype(data), decltype(detail::first_element(std::declval<A&>()))>;
  static_assert(std::is_lvalue_reference_v<Array> || borrows,
                "this container is about to be destroyed; keep it in a variable, and wrap that");
  if constexpr (detail::HasStrides<A>) {
    constexpr int rank = detail::rank_of_array<A>();
    std::array<std::int64_t, rank> extents{};
    std::array<std::int64_t, rank> strides{};
    for (int d = 0; d < rank; ++d) {
      extents[d] = detail::Bound(array.extent(d)).value;
      strides[d] = detail::Bound(array.stride(d)).value;
    }
    std::shared_ptr<const void> owner;
    if constexpr (borrows && requires { array.use_count(); }) owner = std::make_shared<A>(array);
    return View<T, rank>::wrap_strided(data, extents, strides, std::move(owner), where);
  } else {
    return View<T>::wrap(data, std::size(array), {}, where);
  }
}

}  // namespace sennit
