#include "comm/collectives/combine.hpp"

#include <cstring>
#include <type_traits>

#include "comm/spec.hpp"
#include "support/extreme.hpp"
#include "support/settings.hpp"

namespace sennit::comm {
namespace {

template <class T, Combine How>
[[gnu::always_inline]] inline T apply(T a, T b) {
  using Wide =
      std::conditional_t<sizeof(T) < sizeof(unsigned), unsigned, T>;  // or else int overflows
  if constexpr (detail::Half<T>) {
    return apply<float, How>(a, b);
  } else if constexpr (How == Combine::Sum) {
    return static_cast<T>(a + b);
  } else if constexpr (How == Combine::Prod) {
    return static_cast<T>(static_cast<Wide>(a) * static_cast<Wide>(b));
  } else if constexpr (std::is_floating_point_v<T>) {
    return extreme_of < How == Combine::Min > (a, b);
  } else if constexpr (How == Combine::Min || How == Combine::Max) {
    return (How == Combine::Min ? b < a : a < b) ? b : a;
  } else {
    return static_cast<T>(How == Combine::And ? a & b : How == Combine::Or ? a | b : a ^ b);
  }
}

template <class T, Combine How>
[[gnu::always_inline]] inline void run(std::byte* to, std::byte* also, const std::byte* a,
                                       const std::byte* b, std::int64_t bytes) {
  const std::int64_t count = bytes / std::int64_t{sizeof(T)};
  const auto *x = reinterpret_cast<const T*>(a), *y = reinterpret_cast<const T*>(b);
  auto *first = reinterpret_cast<T*>(to), *second = reinterpret_cast<T*>(also);
  if (second) {  // NOLINT(bugprone-branch-clone): it cannot see past the pragmas
#pragma omp simd
    for (std::int64_t k = 0; k < count; ++k) second[k] = first[k] = apply<T, How>(x[k], y[k]);
  } else {
#pragma omp simd
    for (std::int64_t k = 0; k < count; ++k) first[k] = apply<T, How>(x[k], y[k]);
  }
}

template <class T, Combine How>
void on_lines(std::byte* a, const std::byte* b, std::int64_t bytes) {
  for (; bytes >= line_contents;
       bytes -= line_contents, a += line_contents, b += cache_line_bytes) {
    // Whole vectors, with no loop left over.
    run<T, How>(a, nullptr, a, b, 32);
    run<T, How>(a + 32, nullptr, a + 32, b + 32, 16);
    run<T, How>(a + 48, nullptr, a + 48, b + 48, 8);
  }
  const std::int64_t sixteen = bytes & 32;
  const std::int64_t eight = bytes & 48;
  const std::int64_t rest = bytes & 56;
  if ((bytes & 32) != 0) run<T, How>(a, nullptr, a, b, 32);
  if ((bytes & 16) != 0) run<T, How>(a + sixteen, nullptr, a + sixteen, b + sixteen, 16);
  if ((bytes & 8) != 0) run<T, How>(a + eight, nullptr, a + eight, b + eight, 8);
  run<T, How>(a + rest, nullptr, a + rest, b + rest, bytes & 7);
}

template <class T, Combine How>
void narrow(std::byte* to, std::byte* also, const std::byte* a, const std::byte* b,
            std::int64_t bytes) {
  run<T, How>(to, also, a, b, bytes);
}

template <class T, Combine How>
#if defined(__x86_64__)
[[gnu::target("avx2")]]
#endif
void wide(std::byte* to, std::byte* also, const std::byte* a, const std::byte* b,
          std::int64_t bytes) {
  run<T, How>(to, also, a, b, bytes);
}

#if defined(__x86_64__)
/// Compilers do not find these instructions by themselves.
[[gnu::target("avx2,f16c")]] void add_float16(std::byte* to, std::byte* also, const std::byte* a,
                                              const std::byte* b, std::int64_t bytes) {
  using Halves [[gnu::vector_size(16)]] = std::int16_t;
  using Floats [[gnu::vector_size(32)]] = float;
  constexpr std::int64_t step = sizeof(Halves);
  std::int64_t at = 0;
  for (; at + step <= bytes; at += step) {
    Halves x, y;
    Floats wide_x, wide_y;
    std::memcpy(&x, a + at, step);
    std::memcpy(&y, b + at, step);
    asm("vcvtph2ps %1, %0" : "=x"(wide_x) : "x"(x));
    asm("vcvtph2ps %1, %0" : "=x"(wide_y) : "x"(y));
    asm("vcvtps2ph $0, %1, %0" : "=x"(x) : "x"(wide_x + wide_y));  // 0 rounds to the nearest
    std::memcpy(to + at, &x, step);
    if (also) std::memcpy(also + at, &x, step);
  }
  run<Float16, Combine::Sum>(to + at, also ? also + at : nullptr, a + at, b + at, bytes - at);
}
#endif

template <class T, Combine How>
#if defined(__x86_64__)
[[gnu::target("avx512f")]]
#endif
void whole_lines(std::byte* to, std::byte* also, const std::byte* a, const std::byte* b,
                 std::int64_t bytes) {
  run<T, How>(to, also, a, b, bytes);
}

template <class T, Combine How>
CombineFunction widest() {
  static const int bits = settings().vector_bits;
  if constexpr (std::is_floating_point_v<T> && How == Combine::Sum) {
    if (bits >= 512) return {whole_lines<T, How>, on_lines<T, How>};
  }
  const bool is_wide = bits >= 256;
#if defined(__x86_64__)
  if constexpr (std::is_same_v<T, Float16> && How == Combine::Sum) {
    if (is_wide) return {add_float16, on_lines<T, How>};
  }
#endif
  return {is_wide ? wide<T, How> : narrow<T, How>, on_lines<T, How>};
}

template <class T>
CombineFunction function_for(Combine combine) {
  if (combine == Combine::Min) return widest<T, Combine::Min>();
  if (combine == Combine::Max) return widest<T, Combine::Max>();
  if constexpr (detail::Floating<T>) {
    return combine == Combine::Sum ? widest<T, Combine::Sum>() : widest<T, Combine::Prod>();
  } else {
    using Wrapping = std::make_unsigned_t<T>;
    switch (combine) {
      case Combine::Sum: return widest<Wrapping, Combine::Sum>();
      case Combine::Prod: return widest<Wrapping, Combine::Prod>();
      case Combine::And: return widest<std::uint8_t, Combine::And>();
      case Combine::Or: return widest<std::uint8_t, Combine::Or>();
      default: return widest<std::uint8_t, Combine::Xor>();
    }
  }
}

}  // namespace

CombineFunction combine_function(detail::Reduction how) {
  const bool is_any = how.type == Type::Bool && how.combine == Combine::Sum;
  return ir::with_type(how.type, [&]<class T>(T /*unused*/) {
    using Held = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
    return function_for<Held>(is_any ? Combine::Or : how.combine);
  });
}

}  // namespace sennit::comm
