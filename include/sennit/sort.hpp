#pragma once

#include <type_traits>

#include "sennit/view.hpp"

namespace sennit {
namespace detail {

/// A view of keys, with the line that gave it.
struct Keys {
  template <class Key, int Rank>
  Keys(const View<Key, Rank>& view, Location at = Location())
      : handle(Inside::of(view)), where(at) {
    static_assert(Rank == 1 && Element<Key> && !std::is_const_v<Key>,
                  "keys are a writable view of rank 1, of bool, integers or floats");
  }

  const Handle& handle;
  Location where;
};

}  // namespace detail

/// Sorts `keys` into rising order, NaNs last, and moves each row of the `values` with its key.
/// Equal keys keep their order.
template <class... T, int... Rank>
void sort_by_key(const detail::Keys& keys, const View<T, Rank>&... values) {
  static_assert((!std::is_const_v<T> && ...), "sort_by_key takes writable views");
  detail::record_sort(keys.handle, {detail::Inside::of(values)...}, keys.where);
}

}  // namespace sennit
