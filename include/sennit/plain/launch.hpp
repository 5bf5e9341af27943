// What code built by sennit-c++ calls, to hand a loop to Sennit. It is C++14, as Kokkos 3 is.
#pragma once

#include <cstddef>
#include <cstdint>

#include "sennit/detail/export.hpp"

namespace sennit {  // NOLINT(modernize-concat-nested-namespaces)
namespace plain {

constexpr int most_dimensions = 8;
/// In a translated body, a team's scratch memory seems to begin here. No real address is so high.
constexpr std::uintptr_t scratch_address = std::uintptr_t{1} << 60;

/// One iteration. `value` is a reduction's accumulator.
using Body = void(const void* closure, const std::int64_t* indices, void* value);

struct Global {
  const void* address;
  std::uint64_t bytes;
};

/// What the pass has made of a Body. The pass writes this layout by hand.
struct Site {
  const char* bitcode;
  std::uint64_t bitcode_bytes;
  const Global* globals;  // one for each global variable of the bitcode, in order
  std::uint64_t global_count;
  const char* file;
  std::int64_t line;
  std::int64_t number;  // given by the library, on first use
};

enum class Pattern : std::uint8_t { For, Reduce, Scan };

struct Loop {
  Site* site = nullptr;
  Pattern pattern = Pattern::For;
  const void* closure = nullptr;
  std::size_t closure_bytes = 0;
  int rank = 1;
  std::int64_t lo[most_dimensions] = {};  // NOLINT(modernize-avoid-c-arrays)
  std::int64_t hi[most_dimensions] = {};  // NOLINT(modernize-avoid-c-arrays)
  int threads = 1;                        // more than one asserts that iterations are independent
  bool is_row_major = true;               // the order in which one thread would run it
  void* value = nullptr;                  // holds the reducer's first value, and gets the result
  std::size_t value_bytes = 0;
  bool wants_value = false;
  std::size_t scratch_bytes = 0;
  const char* refusal = nullptr;  // why it cannot be translated, if the caller knows
};

/// Whether Sennit has taken the loop. If not, nothing is pending, and the caller must run the loop
/// and then call `ran_natively`.
SENNIT_API bool launch(const Loop& loop);
SENNIT_API void ran_natively(Site* site);

/// The pass puts these before Kokkos's own copy and zero-fill. If they give false, that must run.
extern "C" SENNIT_API bool sennit_copy(void* to, const void* from, std::size_t bytes);
extern "C" SENNIT_API bool sennit_zero(void* to, std::size_t bytes);

/// The pass calls it with the label that Kokkos was given for the next loop.
extern "C" SENNIT_API void sennit_label(const char* text, std::size_t length) noexcept;

/// The pass replaces each call by its result. That is null in a file that it leaves alone.
extern "C" Site* sennit_site_of(Body* body) noexcept;

}  // namespace plain
}  // namespace sennit
