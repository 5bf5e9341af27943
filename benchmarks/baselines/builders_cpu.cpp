#include "benchmarks/baselines/builders_cpu.hpp"

namespace sennit::bench {

#if defined(__x86_64__)
// This file has the baselines' options. A macro that those define is spelled "1".
#define SPELLING(text) #text
#define CHECK(macro, name) \
  if (SPELLING(macro)[0] == '1' && !__builtin_cpu_supports(name)) return name

/// The list has what a compiler may use unasked.
[[gnu::target("arch=x86-64")]] const char* lacking_extension() {
  CHECK(__SSE3__, "sse3");
  CHECK(__SSSE3__, "ssse3");
  CHECK(__SSE4_1__, "sse4.1");
  CHECK(__SSE4_2__, "sse4.2");
  CHECK(__POPCNT__, "popcnt");
  CHECK(__AVX__, "avx");
  CHECK(__AVX2__, "avx2");
  CHECK(__FMA__, "fma");
  CHECK(__FMA4__, "fma4");
  CHECK(__XOP__, "xop");
  CHECK(__BMI__, "bmi");
  CHECK(__BMI2__, "bmi2");
  CHECK(__LZCNT__, "lzcnt");
  CHECK(__MOVBE__, "movbe");
  CHECK(__F16C__, "f16c");
  CHECK(__AVX512F__, "avx512f");
  CHECK(__AVX512VL__, "avx512vl");
  CHECK(__AVX512BW__, "avx512bw");
  CHECK(__AVX512DQ__, "avx512dq");
  CHECK(__AVX512CD__, "avx512cd");
  CHECK(__AVX512VBMI__, "avx512vbmi");
  CHECK(__AVX512VBMI2__, "avx512vbmi2");
  CHECK(__AVX512VNNI__, "avx512vnni");
  CHECK(__AVX512BITALG__, "avx512bitalg");
  CHECK(__AVX512VPOPCNTDQ__, "avx512vpopcntdq");
  CHECK(__GFNI__, "gfni");
  return nullptr;
}
#else
const char* lacking_extension() { return nullptr; }
#endif

}  // namespace sennit::bench
