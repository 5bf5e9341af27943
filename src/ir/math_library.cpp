#include "ir/math_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>
#include <cmath>

#include "support/error.hpp"
#include "support/instruction_set.hpp"

// Declared here because sleef.h pulls in every intrinsics header.
extern "C" double Sleef_sin_u10(double);  // NOLINT(readability-identifier-naming)

namespace sennit::ir {
namespace {

/// SLEEF's suffix for the accuracy, in tenths of an ulp; empty for the functions that we take
/// from the C library, such as the exact ones.
std::string_view accuracy(Op op) {
  if (traits_of(op).family != Family::Sleef) return {};
#if defined(__aarch64__)
  if (op == Op::Tgamma) return {};  // SLEEF's variants underflow to zeros of different signs
#endif
  if (op == Op::Hypot) return "u05";
  return op == Op::Erfc ? "u15" : "u10";
}

std::string_view instruction_set(int lanes, int bits) {
  if (!host_has_fma()) return lanes == 1 ? "purec" : "sse2";
  if (lanes == 1) return "purecfma";
#if defined(__x86_64__)
  if (bits == 512) return "avx512f";
  return bits == 256 ? "avx2" : "avx2128";
#else
  return bits == 128 ? "advsimd" : "";
#endif
}

template <class T>
T c_library(Op op, T a, T b) {
  constexpr T widest_shift = 1e5;
  int sign = 0;
  switch (op) {
    case Op::Exp: return std::exp(a);
    case Op::Exp2: return std::exp2(a);
    case Op::Expm1: return std::expm1(a);
    case Op::Log: return std::log(a);
    case Op::Log2: return std::log2(a);
    case Op::Log10: return std::log10(a);
    case Op::Log1p: return std::log1p(a);
    case Op::Logb: return std::logb(a);
    case Op::Cbrt: return std::cbrt(a);
    case Op::Sin: return std::sin(a);
    case Op::Cos: return std::cos(a);
    case Op::Tan: return std::tan(a);
    case Op::Asin: return std::asin(a);
    case Op::Acos: return std::acos(a);
    case Op::Atan: return std::atan(a);
    case Op::Sinh: return std::sinh(a);
    case Op::Cosh: return std::cosh(a);
    case Op::Tanh: return std::tanh(a);
    case Op::Asinh: return std::asinh(a);
    case Op::Acosh: return std::acosh(a);
    case Op::Atanh: return std::atanh(a);
    case Op::Erf: return std::erf(a);
    case Op::Erfc: return std::erfc(a);
    case Op::Tgamma: return std::tgamma(a);
    case Op::Lgamma: return static_cast<T>(lgamma_r(a, &sign));  // lgamma writes a global
    case Op::Pow: return std::pow(a, b);
    case Op::Atan2: return static_cast<T>(std::atan2(double{a}, double{b}));  // atan2f is too rough
    case Op::Hypot: return std::hypot(a, b);
    case Op::Fmod: return std::fmod(a, b);
    case Op::Remainder: return std::remainder(a, b);
    case Op::Nextafter: return std::nextafter(a, b);
    case Op::Ldexp:
      return std::ldexp(a, static_cast<int>(std::fmax(-widest_shift, std::fmin(b, widest_shift))));
    default: internal_error("not a maths function");
  }
}

template <class T>
T call(Op op, T a, T b) {
  constexpr Type type = detail::type_of<T>();
  static const auto functions = [] {
    std::array<void*, op_traits.size()> table{};
    for (std::size_t k = 0; k < table.size(); ++k)
      table[k] = sleef_symbol(sleef_name(op_traits[k].op, type, 1));
    return table;
  }();
  void* function = functions.at(static_cast<std::size_t>(op));
  if (!function) return c_library(op, a, b);
  const T result = arity(op) == 1 ? reinterpret_cast<T (*)(T)>(function)(a)
                                  : reinterpret_cast<T (*)(T, T)>(function)(a, b);
  const bool is_doubtful = (std::isinf(result) && sleef_overflows_early(op)) ||
                           (result != 0 && std::abs(result) < least_trusted_of_sleef(op, type));
  return is_doubtful ? c_library(op, a, b) : result;
}

}  // namespace

double call_math(Op op, double a, double b) {
  const auto library = [&] { return call(op, a, b); };
  return is_elementary(op, Type::F64) ? elementary(ScalarMath<decltype(library)>{library}, op, a, b)
                                      : library();
}

float call_math(Op op, float a, float b) {
  return is_elementary(op, Type::F32) ? static_cast<float>(call_math(op, double{a}, double{b}))
                                      : call(op, a, b);
}

bool is_elementary(Op op, Type type) {
  const bool is_unary = type == Type::F64 && (op == Op::Exp || op == Op::Log);
  return op == Op::Pow || ((is_unary || op == Op::Hypot) && host_has_fma());
}

std::string sleef_name(Op op, Type type, int lanes) {
  // Without FMA most powers come here, and only the C library's are exact where they can be.
  if (accuracy(op).empty() || (op == Op::Pow && !host_has_fma())) return {};
  const std::string_view family = host_has_fma() ? "finz" : "cinz";
  for (const std::string_view bound : {settings().fast_math ? "u35" : accuracy(op), accuracy(op)}) {
    const auto name_for = [&](int width) {
      return fmt::format("Sleef_{}_{}{}{}_{}{}", family, name_of(op), type == Type::F32 ? 'f' : 'd',
                         width, bound, instruction_set(width, 8 * size_of(type) * width));
    };
    // Without the scalar form, the interpreter could not give a vector form's bits.
    if (sleef_symbol(name_for(1))) return sleef_symbol(name_for(lanes)) ? name_for(lanes) : "";
  }
  return {};
}

void* sleef_symbol(const std::string& name) {
  static void* const library = [] {
    Dl_info info{};
    const bool found = dladdr(reinterpret_cast<void*>(&Sleef_sin_u10), &info) != 0;
    return found ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  }();
  return library && !name.empty() ? dlsym(library, name.c_str()) : nullptr;
}

bool sleef_overflows_early(Op op) {
  return op == Op::Exp || op == Op::Expm1 || op == Op::Pow || op == Op::Log1p || op == Op::Sinh ||
         op == Op::Cosh || op == Op::Asinh || op == Op::Acosh;
}

double least_trusted_of_sleef(Op op, Type type) {
  const bool is_rough = host_has_fma() ? op == Op::Erf && type == Type::F32
                                       : op == Op::Erf || op == Op::Atan2 || op == Op::Hypot;
  if (!is_rough) return 0;
  return type == Type::F32 ? 0x1p-100 : 0x1p-960;
}

}  // namespace sennit::ir
