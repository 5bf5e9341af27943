#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include "sennit/complex.hpp"
#include "sennit/host_view.hpp"

namespace sennit {

/// For a View's constructor: the first index is the one that moves by one element.
struct ColumnMajor {};

/// A handle to an array, row-major unless it says otherwise: copies share the data. `View<const T>`
/// is read-only.
template <class T, int Rank = 1>
class View {
  using Value = std::remove_const_t<T>;
  using Bound = detail::Bound;
  using Location = detail::Location;
  using Owner = std::shared_ptr<const void>;
  static_assert(detail::Element<Value> || detail::Complex<Value>,
                "a View holds bool, an integer or a floating type, or a std::complex");
  static constexpr detail::ElementType element_type{
      detail::type_of<typename detail::PartOf<Value>::type>(), detail::Complex<Value> ? 2 : 1};
  static_assert(Rank >= 1 && Rank <= detail::max_rank, "a View has rank 1 to 8");

 public:
  using value_type = T;

  View() = default;

  /// Zero-filled. Memory is allocated when, and only if, something needs it.
  template <detail::HostInteger... N>
    requires(sizeof...(N) == Rank)
  View(const detail::Label& label, N... extents)
      : inside_(
            detail::Handle::allocate(label, element_type, std::array<Bound, Rank>{extents...})) {}

  template <detail::HostInteger... N>
    requires(sizeof...(N) == Rank)
  View(const detail::Label& label, ColumnMajor /*order*/, N... extents)
      : inside_(detail::Handle::allocate(label, element_type, std::array<Bound, Rank>{extents...},
                                         true)) {}

  View(detail::Adopt, const detail::Handle& handle) : inside_(handle) {}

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
  static View wrap(T* data, const std::array<std::int64_t, Rank>& extents, Owner owner = {},
                   Location where = Location())
    requires(Rank > 4)
  {
    return View(data, bounds_of(extents), std::move(owner), where);
  }

  /// `strides` count elements, and are not negative.
  static View wrap_strided(T* data, const std::array<std::int64_t, Rank>& extents,
                           const std::array<std::int64_t, Rank>& strides, Owner owner = {},
                           Location where = Location()) {
    return {detail::Adopt{}, detail::Handle::wrap(data, element_type, bounds_of(extents), strides,
                                                  std::move(owner), where)};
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
  /// In elements.
  [[nodiscard]] std::int64_t stride(int dimension) const { return inside_.stride(dimension, Rank); }
  [[nodiscard]] std::int64_t size() const {
    return inside_.storage() ? inside_.layout().size() : 0;
  }
  [[nodiscard]] std::string label() const { return inside_.label(); }

  /// Moves this handle to new memory, with the elements that still fit, and zeros. Other handles
  /// keep the old memory, and a graph recorded on it throws when launched.
  template <detail::HostInteger... N>
    requires(sizeof...(N) == Rank && !std::is_const_v<T>)
  void resize(N... extents) {
    inside_.resize(element_type, std::array<Bound, Rank>{extents...});
  }

  /// Each of these runs pending work.
  HostView<T, Rank> host(Location where = Location()) const { return {inside_, where}; }
  HostView<const T, Rank> host_read(Location where = Location()) const { return {inside_, where}; }
  [[nodiscard]] Pin<T> pin(Location where = Location()) const { return {inside_, where}; }

 private:
  friend detail::Inside;
  static std::array<Bound, Rank> bounds_of(const std::array<std::int64_t, Rank>& extents) {
    return std::apply([](auto... n) { return std::array<Bound, Rank>{n...}; }, extents);
  }
  View(T* data, const std::array<Bound, Rank>& extents, Owner owner, Location where)
      : inside_(detail::Handle::wrap(data, element_type, extents, {}, std::move(owner), where)) {}

  detail::Handle inside_;
};

}  // namespace sennit
