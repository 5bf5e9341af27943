#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "sennit/detail/operands.hpp"
#include "sennit/host_view.hpp"
#include "sennit/val.hpp"

namespace sennit {

/// A handle to a row-major array: copies share the data. `View<const T>` is read-only.
template <class T, int Rank = 1>
class View {
  using Value = std::remove_const_t<T>;
  using Bound = detail::Bound;
  using Location = detail::Location;
  using Owner = std::shared_ptr<const void>;
  static_assert(detail::Element<Value>, "a View holds bool, an integer type, float or double");
  static_assert(Rank >= 1 && Rank <= detail::max_rank, "a View has rank 1 to 4");

 public:
  using value_type = T;

  View() = default;

  /// Zero-filled. Memory is allocated when, and only if, something needs it.
  template <detail::HostInteger... N>
    requires(sizeof...(N) == Rank)
  View(const detail::Label& label, N... extents)
      : inside_(detail::Handle::allocate(label, detail::type_of<Value>(),
                                         std::array<Bound, Rank>{extents...})) {}

  template <class U>
    requires(std::is_const_v<T> && std::is_same_v<U, Value>)
  View(const View<U, Rank>& writable) : inside_(detail::Inside::of(writable)) {}

  /// The caller's memory. It must outlive the view, unless `owner` keeps it alive.
  static View wrap(T* data, Bound n0, Owner owner = {}, Location where = Location())
    requires(Rank == 1)
  {
    return View(data, {n0}, std::move(owner), where);
  }
  static View wrap(T* data, Bound n0, Bound n1, Owner owner = {}, Location where = Location())
    requires(Rank == 2)
  {
    return View(data, {n0, n1}, std::move(owner), where);
  }
  static View wrap(T* data, Bound n0, Bound n1, Bound n2, Owner owner = {},
                   Location where = Location())
    requires(Rank == 3)
  {
    return View(data, {n0, n1, n2}, std::move(owner), where);
  }
  static View wrap(T* data, Bound n0, Bound n1, Bound n2, Bound n3, Owner owner = {},
                   Location where = Location())
    requires(Rank == 4)
  {
    return View(data, {n0, n1, n2, n3}, std::move(owner), where);
  }

  /// An element, in a loop body: `auto t = x(i)` loads it, and `auto& r = x(i)` names it.
  template <class... I>
  std::conditional_t<std::is_const_v<T>, const Val<Value>&, Val<Value>&> operator()(
      const I&... indices) const {
    static_assert(sizeof...(I) == Rank, "a View takes one index for each dimension");
    static_assert((detail::IntegerOperand<I> && ...),
                  "an index is an integer: convert with cast<std::int64_t>(v)");
    return detail::element<Value>(inside_, indices...);
  }

  /// The same memory, from `lo` up to `hi` along the first dimension, indexed from 0.
  [[nodiscard]] View slice(Bound lo, Bound hi, Location where = Location()) const {
    return View(detail::Adopt{}, inside_.slice(lo.value, hi.value, where));
  }

  [[nodiscard]] std::int64_t extent(int dimension) const { return inside_.extent(dimension, Rank); }
  [[nodiscard]] std::int64_t size() const {
    return inside_.storage() ? inside_.layout().size() : 0;
  }
  [[nodiscard]] std::string label() const { return inside_.label(); }

  /// Each of these runs pending work.
  HostView<T, Rank> host(Location where = Location()) const { return {inside_, where}; }
  HostView<const T, Rank> host_read(Location where = Location()) const { return {inside_, where}; }
  [[nodiscard]] Pin<T> pin(Location where = Location()) const { return {inside_, where}; }

 private:
  friend detail::Inside;

  View(detail::Adopt, const detail::Handle& handle) : inside_(handle) {}
  View(T* data, const std::array<Bound, Rank>& extents, Owner owner, Location where)
      : inside_(detail::Handle::wrap(data, detail::type_of<Value>(), extents, std::move(owner),
                                     where)) {}

  detail::Handle inside_;
};

}  // namespace sennit
