// Facts about value types, and how a value is held in 64 bits.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "sennit/detail/types.hpp"

namespace sennit::ir {

using detail::AtomicOp;
using detail::Box;
using detail::Combine;
using detail::inner_lanes;
using detail::Layout;
using detail::max_rank;
/// For messages, by dimension.
inline constexpr std::string_view index_names = "ijklmnop";
using detail::Op;
using detail::Pair;
using detail::Reduction;
using detail::Type;

/// A value of any type: integers are extended by their sign or by zeros, floats by zeros.
using Bits = std::uint64_t;

/// Generated code holds one as its 16 bits, computes in F32, and rounds each result.
constexpr bool is_half(Type type) { return type == Type::F16 || type == Type::BF16; }
constexpr bool is_float(Type type) {
  return type == Type::F32 || type == Type::F64 || is_half(type);
}
constexpr bool is_signed(Type type) {
  return type == Type::I8 || type == Type::I16 || type == Type::I32 || type == Type::I64;
}
constexpr bool is_integer(Type type) { return type != Type::Bool && !is_float(type); }
constexpr bool is_sum_or_product(Combine combine) {
  return combine == Combine::Sum || combine == Combine::Prod;
}
std::string_view name_of(Type type);
std::string_view name_of(Combine combine);
std::string_view name_of(AtomicOp op);

/// Calls `function(T{})` for the C++ type that `type` stands for.
template <class Function>
constexpr auto with_type(Type type, Function&& function) {
  switch (type) {
    case Type::Bool: return function(bool{});
    case Type::I8: return function(std::int8_t{});
    case Type::I16: return function(std::int16_t{});
    case Type::I32: return function(std::int32_t{});
    case Type::I64: return function(std::int64_t{});
    case Type::U8: return function(std::uint8_t{});
    case Type::U16: return function(std::uint16_t{});
    case Type::U32: return function(std::uint32_t{});
    case Type::U64: return function(std::uint64_t{});
    case Type::F32: return function(float{});
    case Type::F16: return function(Float16{});
    case Type::BF16: return function(BFloat16{});
    case Type::F64: break;
  }
  return function(double{});
}

constexpr int size_of(Type type) {
  return with_type(type, [](auto value) { return static_cast<int>(sizeof value); });
}

/// What a value goes through, to become a 16-bit float.
constexpr Type way_to_half(Type from) {
  return from == Type::F32 || size_of(from) < 4 ? Type::F32 : Type::F64;
}

constexpr std::int64_t element_bytes(const Layout& layout) {
  return std::int64_t{size_of(layout.type)} * layout.parts;
}

template <class T>
constexpr Bits to_bits(T value) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<std::uint32_t>(value);
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<Bits>(value);
  } else if constexpr (detail::Half<T>) {
    return std::bit_cast<std::uint16_t>(value);
  } else {
    return static_cast<Bits>(+value);
  }
}

template <class T>
constexpr T from_bits(Bits bits) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<double>(bits);
  } else if constexpr (detail::Half<T>) {
    return std::bit_cast<T>(static_cast<std::uint16_t>(bits));
  } else {
    return static_cast<T>(bits);
  }
}

/// The same value, in a type that C++ has.
template <class T>
constexpr auto widened(T value) {
  return static_cast<std::conditional_t<detail::Half<T>, float, T>>(value);
}

}  // namespace sennit::ir
