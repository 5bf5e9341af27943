#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include "sennit/complex.hpp"
#include "sennit/detail/dual_math.hpp"
#include "sennit/detail/refuse_printf.hpp"
#include "sennit/host_view.hpp"

namespace sennit {
namespace detail {

template <class T>
concept Number = Element<T> || Complex<T>;

/// An element that only plain bodies and the host can use.
template <class T>
concept Struct =
    !Number<T> && (std::is_class_v<T> || std::is_enum_v<T>) && std::is_trivially_copyable_v<T>;

/// To the library, a struct is a row of unsigned words.
template <class T>
using WordOf = std::conditional_t<
    alignof(T) == 1, std::uint8_t,
    std::conditional_t<alignof(T) == 2, std::uint16_t,
                       std::conditional_t<alignof(T) == 4, std::uint32_t, std::uint64_t>>>;

template <class T>
consteval ElementType element_type_for() {
  if constexpr (Number<T>) {
    return {type_of<typename PartOf<T>::type>(), Complex<T> ? 2 : 1};
  } else {
    static_assert(Struct<T>,
                  "a View holds bool, an integer or a floating type, a std::complex, or a "
                  "trivially copyable struct");
    static_assert(sizeof(T) / sizeof(WordOf<T>) < 256 && alignof(T) <= 64,
                  "a View's struct is at most 255 times its alignment, or 2040 bytes, and aligned "
                  "to at most 64");
    return {type_of<WordOf<T>>(), sizeof(T) / sizeof(WordOf<T>)};
  }
}

}  // namespace detail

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
  static constexpr detail::ElementType element_type = detail::element_type_for<Value>();
  static_assert(element_type.parts > 0);  // checks the type as the class is made
  static_assert(detail::Number<Value> || Rank < detail::max_rank,
                "a View of structs has rank 1 to 7");
  static_assert(Rank >= 1 && Rank <= detail::max_rank, "a View has rank 1 to 8");

 public:
  using value_type = T;

  View() = default;
  View(const View& other) noexcept : inside_(other.inside_) {
    detail::note_held(inside_, !std::is_const_v<T>);
  }
  View& operator=(const View&) = default;
  ~View() = default;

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
  [[gnu::always_inline]] auto& operator()(const I&... indices) const {
    static_assert(sizeof...(I) == Rank, "a View takes one index for each dimension");
    static_assert((detail::IntegerOperand<I> && ...),
                  "an index is an integer: convert with cast<std::int64_t>(v)");
    if constexpr (detail::Struct<Value>) {
      static_assert(
          detail::PlainOperands<I...>,
          "a View of structs needs a plain body, which takes std::int64_t in place of Index");
      detail::require_plain_body("a View of structs is indexed");
      return *detail::plain_element<T>(inside_, detail::plain_value(indices)...);
    } else if constexpr (detail::PlainOperands<I...>) {
      return detail::dual_element<T>(inside_, indices...);
    } else {
      using Traced = std::conditional_t<std::is_const_v<T>, const Val<Value>, Val<Value>>;
      return static_cast<Traced&>(detail::element<Value>(inside_, indices...));
    }
  }

  /// The same memory, from `lo` up to `hi` along the first dimension, indexed from 0.
  [[nodiscard]] View slice(Bound lo, Bound hi, Location where = Location()) const {
    return View(detail::Adopt{}, inside_.slice(lo.value, hi.value, where));
  }

  [[nodiscard]] std::int64_t extent(int dimension) const {
    return has(dimension) ? inside_.layout().extents[dimension] : inside_.extent(dimension, Rank);
  }
  /// In elements.
  [[nodiscard]] std::int64_t stride(int dimension) const {
    return has(dimension) ? inside_.layout().strides[dimension] : inside_.stride(dimension, Rank);
  }
  [[nodiscard]] std::int64_t size() const {
    return [&]<int... D>(std::integer_sequence<int, D...>) {
      return (inside_.layout().extents[D] * ...);
    }(std::make_integer_sequence<int, Rank>{});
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
  static bool has(int dimension) { return dimension >= 0 && dimension < Rank; }
  static std::array<Bound, Rank> bounds_of(const std::array<std::int64_t, Rank>& extents) {
    return std::apply([](auto... n) { return std::array<Bound, Rank>{n...}; }, extents);
  }
  View(T* data, const std::array<Bound, Rank>& extents, Owner owner, Location where)
      : inside_(detail::Handle::wrap(data, element_type, extents, {}, std::move(owner), where)) {}

  detail::Handle inside_;
};

}  // namespace sennit
