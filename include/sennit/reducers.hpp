#pragma once

#include "sennit/detail/types.hpp"

namespace sennit {
namespace detail {

template <class T, Combine How>
struct BuiltInReducer {
  static_assert(Element<T>, "a reducer works on bool, an integer type, float or double");
  using value_type = T;
  static constexpr Reduction reduction{How, type_of<T>()};
};

template <class R>
concept Reducer = requires { R::reduction; };

}  // namespace detail

/// Starts from 0.
template <class T>
struct Sum : detail::BuiltInReducer<T, detail::Combine::Sum> {};

/// Starts from 1.
template <class T>
struct Prod : detail::BuiltInReducer<T, detail::Combine::Prod> {};

/// Starts from infinity, or the greatest integer.
template <class T>
struct Min : detail::BuiltInReducer<T, detail::Combine::Min> {};

/// Starts from minus infinity, or the least integer.
template <class T>
struct Max : detail::BuiltInReducer<T, detail::Combine::Max> {};

}  // namespace sennit
