#include "support/instruction_set.hpp"

#include <cstdlib>

#include "support/error.hpp"

namespace sennit {

std::string_view older_cpu() {
  static const std::string_view chosen = []() -> std::string_view {
    const char* value = std::getenv("SENNIT_CPU");
    if (!value || !*value) return {};
#if defined(__x86_64__)
    for (const std::string_view name : {"x86-64", "x86-64-v2", "sandybridge", "x86-64-v3"}) {
      if (name == value) return name;
    }
    fail("SENNIT_CPU={}: expected x86-64, x86-64-v2, sandybridge or x86-64-v3", value);
#else
    fail("SENNIT_CPU={}: it is only for x86-64", value);
#endif
  }();
  return chosen;
}

int host_vector_bits() {
  if (!older_cpu().empty() && older_cpu() != "x86-64-v3") return 128;
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (older_cpu().empty() && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512bw"))
    return 512;
  if (__builtin_cpu_supports("avx2")) return 256;
#endif
  return 128;
}

bool host_has_fma() {
#if defined(__x86_64__)
  static const bool has_it = host_vector_bits() >= 256 && __builtin_cpu_supports("fma");
  return has_it;
#else
  return true;
#endif
}

}  // namespace sennit
