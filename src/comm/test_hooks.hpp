// For tests: what would otherwise need a cluster, or gigabytes.
#pragma once

#include <cstdint>

#include "sennit/detail/export.hpp"

namespace sennit::detail {

/// Set them alike on every rank, before the first Communicator is made. Each 0 is off.
struct CommHooks {
  int ranks_per_node = 0;
  std::int64_t message_bytes = 0;  // the most in one MPI message; a multiple of 64
  std::uint64_t delay_seed = 0;    // for random pauses
  int greatest_tag = 0;            // in place of MPI_TAG_UB
};

SENNIT_API CommHooks& comm_hooks();

}  // namespace sennit::detail
