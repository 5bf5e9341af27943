#pragma once

#include <type_traits>

#include "sennit/detail/types.hpp"

namespace sennit::detail {

/// What `&` gives for a Val. `&x(i)` points into the trace and not into the view, so the next
/// element does not lie beside it. This has `*` and `->`, and refuses whatever could index.
template <class V>
class ValPointer {
 public:
  explicit ValPointer(V& target) : target_(__builtin_addressof(target)) {}

  V& operator*() const { return *target_; }
  V* operator->() const { return target_; }
  bool operator==(const ValPointer&) const = default;

  template <class U>
    requires std::is_convertible_v<V*, U*>
  operator U*() const {
    return refuse<U>();
  }
  template <class I>
  V& operator[](const I& /*index*/) const {
    return *refuse<I>();
  }
  template <class I>
  V* operator+(const I& /*offset*/) const {
    return refuse<I>();
  }
  template <class I>
  V* operator-(const I& /*offset*/) const {
    return refuse<I>();
  }

 private:
  template <class X>
  V* refuse() const {
    static_assert(never<X>,
                  "the address of a Val or of an element cannot be indexed, or kept in a plain "
                  "pointer: pass the View and an index, a subview, a Val<T>&, or an array of Vals");
    return target_;
  }

  V* target_;
};

}  // namespace sennit::detail
