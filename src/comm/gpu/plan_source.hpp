// A plan's kernel as CUDA C++, and what it is launched with.
#pragma once

#include "collective/kernel_plan.hpp"
#include "comm/gpu/libraries.hpp"
#include "sennit/detail/types.hpp"

namespace sennit::comm::gpu {

inline constexpr int most_ranks_in_kernel = 64;
inline constexpr std::int64_t unit_bytes = 16;

/// A window's flags. Each holds the epoch in which it was last raised; the first says that the
/// alarm was heard.
namespace flags {
inline constexpr int stop = 0;
inline constexpr int started = 1;  // by rank
inline constexpr int finished = started + most_ranks_in_kernel;
inline constexpr int of_plan = finished + most_ranks_in_kernel;  // and then one for each block
}  // namespace flags

struct PlanLaunch {
  std::array<Address, most_ranks_in_kernel> windows{};
  Address multicast = 0;
  Address alarm = 0;
  std::int64_t units = 0;  // in a cell
  std::uint64_t epoch = 0;
  std::uint64_t patience = 0;  // nanoseconds, for any one wait
  unsigned packet_flag = 0;
  int meets = 1;  // no block may begin until all ranks' kernels have
};

/// Its kernel is "plan_run".
std::string source_of(const collective::KernelPlan& plan, int rank, int ranks,
                      detail::Reduction how);

}  // namespace sennit::comm::gpu
