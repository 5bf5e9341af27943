// Runs plans as kernels. A piece of the data is copied into a window, where the ranks' kernels work
// on it, and then out. These are for holders of the session's lock, but for `window_for`.
#pragma once

#include <map>

#include "collective/kernel_plan.hpp"
#include "comm/gpu/kernels.hpp"
#include "comm/gpu/window.hpp"

namespace sennit::comm::gpu {

class Connection;
struct Operation;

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

/// A plan as CUDA C++. Its kernel is "plan_run".
std::string source_of(const collective::KernelPlan& plan, int rank, int ranks,
                      detail::Reduction how);

class PlanKernels {
 public:
  explicit PlanKernels(Connection& connection) : connection_(connection) {}

  std::shared_ptr<const collective::KernelPlan> lower(const collective::Plan& plan);
  /// Why NCCL must stand in for it, or nothing. All ranks find the same.
  [[nodiscard]] std::string obstacle_to(const collective::KernelPlan& plan) const;
  /// The first call for each kind is collective. Null if the GPUs cannot map one.
  Window* window_for(const collective::KernelPlan& plan, const Source& source);
  /// Enqueues it on the connection's stream.
  void run(const collective::KernelPlan& plan, Window& window, const Spec& spec, DeviceView in,
           const DeviceView& out, Operation& operation);

  /// Has kernels that wait for other ranks give up.
  void stop() noexcept;
  /// No kernel may be running.
  void unmap() noexcept;

 private:
  struct Shared {
    std::unique_ptr<Window> window;
    std::string why_not;
  };

  api::Function kernel_for(const collective::KernelPlan& plan, const Spec& spec);

  Connection& connection_;
  std::array<Shared, 2> shared_;  // without the switch, and with it
  std::map<const void*, std::pair<collective::Plan, std::shared_ptr<const collective::KernelPlan>>>
      lowered_;
  std::map<std::tuple<std::uint64_t, detail::Type, detail::Combine>, api::Function> kernels_;
};

}  // namespace sennit::comm::gpu
