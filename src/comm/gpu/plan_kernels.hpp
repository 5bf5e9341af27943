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
