// Detects a reduction body that takes an accumulator by value, which would lose every update.
#pragma once

#include <type_traits>
#include <utility>

#include "sennit/val.hpp"

namespace sennit::detail {

template <class... T>
struct TypeList {};

template <class Body, class Indices, class Before, class After, class... Last>
inline constexpr bool copies_accumulator = false;

// Braces reach `Val<T> sum` but never an `auto` parameter. The member pointer reaches `auto sum`
// but not `auto&` or `auto&&`.
template <class Body, class... I, class... Before, class A, class... After, class... Last>
inline constexpr bool copies_accumulator<Body, TypeList<I...>, TypeList<Before...>,
                                         TypeList<A, After...>, Last...> = requires(Body& body) {
  body(std::declval<I>()..., std::declval<Before&>()..., {std::declval<A>()},
       std::declval<After&>()..., Last{}...);
} || requires {
  static_cast<void (Body::*)(I..., Before&..., A, After&..., Last...) const>(&Body::operator());
} || requires {
  static_cast<void (Body::*)(const I&..., Before&..., A, After&..., Last...) const>(
      &Body::operator());
} || copies_accumulator<Body, TypeList<I...>, TypeList<Before..., A>, TypeList<After...>, Last...>;

}  // namespace sennit::detail
