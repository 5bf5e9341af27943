// Arrays that belong to one iteration of a loop.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "sennit/complex.hpp"
#include "sennit/control.hpp"

namespace sennit {

/// For a large Local, to spare each iteration the zeroing. Write an element before reading it.
struct Uninitialised {};

/// An array of `N...` zeros, row-major, which an index that is data can reach: `a(k)`, `a(j, k)`.
template <class T, std::int64_t... N>
class Local {
  static constexpr std::int64_t length = (N * ...);
  static_assert(detail::Element<T> || detail::Complex<T>,
                "a Local holds bool, an integer or a floating type, or a std::complex");
  static_assert(((N > 0) && ...) && length * sizeof(T) <= 16384,
                "a Local holds from one element to 16 KiB; for more, use a row of a View");

 public:
  using value_type = T;

  Local() = default;
  explicit Local(Uninitialised /*tag*/) : arrays_(declare(false)) {}
  /// Its first elements.
  template <detail::RealOrComplex... X>
    requires(sizeof...(X) > 0 && sizeof...(X) <= length)
  explicit(sizeof...(X) == 1) Local(const X&... values) {
    std::int64_t k = 0;
    ((at(k++) = values), ...);
  }
  Local(const Local& other) : arrays_(declare(false)) { *this = other; }
  ~Local() = default;

  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): storing a value to itself is harmless
  Local& operator=(const Local& other) & {
    for (const Index k : serial(0, length)) at(k) = other.at(k);
    return *this;
  }

  template <detail::IntegerOperand... I>
  Val<T>& operator()(const I&... indices) {
    static_assert(sizeof...(I) == sizeof...(N), "a Local takes one index for each dimension");
    (detail::trace_check_index(N, detail::operand(indices)), ...);
    return at(flat_index<N...>(indices...));
  }
  template <detail::IntegerOperand... I>
  const Val<T>& operator()(const I&... indices) const {
    return const_cast<Local&>(*this)(indices...);
  }
  Val<T>& operator[](const detail::IntegerOperand auto& index) { return (*this)(index); }
  const Val<T>& operator[](const detail::IntegerOperand auto& index) const {
    return (*this)(index);
  }

  static constexpr std::int64_t size() { return length; }

 private:
  template <std::int64_t, std::int64_t... Rest, class I, class... More>
  static auto flat_index(const I& first, const More&... more) {
    if constexpr (sizeof...(More) > 0) {
      return flat_index<0>(first) * (Rest * ...) + flat_index<Rest...>(more...);
    } else if constexpr (detail::HostNumber<I>) {
      return static_cast<std::int64_t>(first);
    } else {
      return Index(first);
    }
  }

  template <class I>
  Val<T>& at(const I& index) const {
    detail::Ref* parts = detail::trace_array_element(arrays_[0], detail::operand(index));
    if constexpr (detail::Complex<T>)
      parts[1] = *detail::trace_array_element(arrays_[1], detail::operand(index));
    return detail::element_at<T>(parts);
  }

  using Arrays = std::array<detail::Ref, detail::Complex<T> ? 2 : 1>;

  static Arrays declare(bool zeroed) {
    Arrays arrays{};
    for (detail::Ref& array : arrays)
      array =
          detail::trace_array(detail::type_of<typename detail::PartOf<T>::type>(), length, zeroed);
    return arrays;
  }

  Arrays arrays_ = declare(true);
};

/// The accumulator of a reducer over `std::array<T, N>`, and the result of a nested one. An index
/// that is data costs a `select` for each element.
template <class T, std::size_t N>
struct ValArray {
  std::array<Val<T>, N> values;

  Val<T>& operator()(const detail::IntegerOperand auto& index) {
    std::array<detail::Ref, N> choices{};
    for (std::size_t k = 0; k < N; ++k) choices[k] = detail::Inside::of(values[k]);
    return detail::element_at<T>(detail::trace_choice(choices, detail::operand(index)));
  }
  const Val<T>& operator()(const detail::IntegerOperand auto& index) const {
    return const_cast<ValArray&>(*this)(index);
  }
  Val<T>& operator[](const detail::IntegerOperand auto& index) { return (*this)(index); }
  const Val<T>& operator[](const detail::IntegerOperand auto& index) const {
    return (*this)(index);
  }

  static constexpr std::size_t size() { return N; }
};

}  // namespace sennit
