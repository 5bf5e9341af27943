#pragma once

#include <type_traits>

#include "sennit/view.hpp"

namespace sennit {

/// Sorts `keys` into rising order, NaNs last, and moves each row of the `values` with its key.
/// Equal keys keep their order.
template <class Key, class... T, int... Rank>
void sort_by_key(const View<Key>& keys, const View<T, Rank>&... values) {
  static_assert(detail::Element<Key>, "keys are bool, an integer type, float or double");
  static_assert(!std::is_const_v<Key> && (!std::is_const_v<T> && ...),
                "sort_by_key takes writable views");
  detail::record_sort(detail::Inside::of(keys), {detail::Inside::of(values)...},
                      detail::Location(nullptr, 0));
}

}  // namespace sennit
