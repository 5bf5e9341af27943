// For tests: what would otherwise need a cluster, or gigabytes.
#pragma once

#include <cstdint>

namespace sennit::detail {

/// They must be alike on every rank. Each 0 is off.
struct CommHooks {
  int ranks_per_node = 0;
  std::int64_t message_bytes = 0;  // the most in one MPI message; a multiple of 64
  std::uint64_t delay_seed = 0;    // for random pauses
  int greatest_tag = 0;            // in place of MPI_TAG_UB
};

/// Only the tests' own program defines it, so the library exports nothing for them.
[[gnu::weak, gnu::visibility("default")]] CommHooks comm_hooks_of_test();

inline CommHooks comm_hooks() { return comm_hooks_of_test ? comm_hooks_of_test() : CommHooks(); }

}  // namespace sennit::detail
