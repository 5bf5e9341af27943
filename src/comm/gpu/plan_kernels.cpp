#include "comm/gpu/plan_kernels.hpp"

#include <cstdio>

#include "comm/gpu/connection.hpp"
#include "support/rounding.hpp"

namespace sennit::comm::gpu {
namespace {

using collective::KernelPlan;

constexpr std::size_t most_lowered = 64;
/// Beyond this, the compiler would take minutes.
constexpr int most_steps = 8192;
constexpr std::uint64_t packet_flags = 0xffffffff;
/// The host ends a wait for a rank that has failed, or is late. This is for a host that cannot.
constexpr double least_patience_seconds = 3600;

std::int64_t most_cell_bytes(const KernelPlan& plan) {
  const std::int64_t plain = (Window::bytes - Window::plain_at) / plan.plain_cells;
  const std::int64_t packets =
      (Window::plain_at - Window::packets_at) / 2 / std::max(plan.packet_cells, 1);
  return round_down(plan.packet_cells > 0 ? std::min(plain, packets) : plain, unit_bytes);
}

}  // namespace

std::shared_ptr<const KernelPlan> PlanKernels::lower(const collective::Plan& plan) {
  const void* const identity = &plan.name();
  if (!lowered_.contains(identity)) {
    if (lowered_.size() == most_lowered) lowered_.clear();
    // Blocks that wait for each other must all be resident.
    lowered_.try_emplace(
        identity, plan,
        std::make_shared<KernelPlan>(kernel_plan_of(plan, connection_.group.wiring.rank,
                                                    connection_.hardware.multiprocessors)));
  }
  return lowered_.at(identity).second;
}

std::string PlanKernels::obstacle_to(const KernelPlan& plan) const {
  const Wiring& wiring = connection_.group.wiring;
  const std::int64_t flags_needed =
      flags::of_plan + plan.most_flags + connection_.hardware.multiprocessors;
  if (!wiring.is_one_node()) return "GPUs on different nodes cannot map each other's memory";
  if (plan.uses_switch && !connection_.hardware.has_multicast)
    return "it needs a switch, and these GPUs have no multicast";
  if (wiring.size > most_ranks_in_kernel || plan.most_steps > most_steps ||
      flags_needed * 8 > Window::packets_at || most_cell_bytes(plan) == 0)
    return "it is too large for one kernel";
  return shared_[plan.uses_switch ? 1 : 0].why_not;
}

Window* PlanKernels::window_for(const KernelPlan& plan, const Source& source) {
  auto& [window, why_not] = shared_[plan.uses_switch ? 1 : 0];
  if (window || !why_not.empty()) return window.get();
  window = Window::make(connection_.group, source, plan.uses_switch, why_not);
  if (!window && connection_.group.wiring.rank == 0)
    std::fprintf(stderr, "sennit: NCCL stands in for the plan \"%s\", since %s\n",
                 plan.name.c_str(), why_not.c_str());
  return window.get();
}

api::Function PlanKernels::kernel_for(const KernelPlan& plan, const Spec& spec) {
  const Wiring& wiring = connection_.group.wiring;
  const detail::Reduction how = spec.reduces()
                                    ? detail::Reduction{spec.combine, spec.share.type}
                                    : detail::Reduction{detail::Combine::Sum, detail::Type::U32};
  api::Function& kernel = kernels_[{plan.digest, how.type, how.combine}];
  if (!kernel) kernel = kernel_in(source_of(plan, wiring.rank, wiring.size, how), "plan_run");
  return kernel;
}

void PlanKernels::run(const KernelPlan& plan, Window& window, const Spec& spec, DeviceView in,
                      const DeviceView& out, Operation& operation) {
  const cuda::InContext device;
  const CommunicatorState& group = connection_.group;
  const api::Stream stream = connection_.stream();
  const api::Function kernel = kernel_for(plan, spec);
  const Address own = window.by_rank[group.wiring.rank];
  const std::int64_t bytes = spec.share_bytes();
  const std::int64_t cell_bytes =
      std::min(most_cell_bytes(plan),
               round_up(ceil_div(std::min(bytes, group.wiring.mpi_message_bytes), plan.share_cells),
                        unit_bytes));
  const std::int64_t piece = cell_bytes * plan.share_cells;
  const auto place_of = [&](int cell) { return own + Window::plain_at + cell * cell_bytes; };
  const bool is_broadcast = spec.call == Spec::Call::Broadcast;
  const bool is_root = spec.root == group.wiring.rank;
  // One piece's result must not land on a later one's input.
  const ir::Layout flat = row_of(payload_of(*in.layout));
  if (bytes > piece && in.layout != out.layout && in.overlaps(out)) {
    const Address copy = operation.scratch(in.bytes());
    pack(in, copy, {0, in.bytes()}, stream);
    in = {copy, &flat};
  }

  const double patience = std::clamp(2 * group.timeout_seconds, least_patience_seconds, 1e9);
  PlanLaunch arguments{.multicast = window.multicast,
                       .alarm = window.alarm_on_device,
                       .units = cell_bytes / unit_bytes,
                       .patience = static_cast<std::uint64_t>(patience * 1e9)};
  std::ranges::copy(window.by_rank, arguments.windows.begin());
  for (std::int64_t first = 0; first < bytes; first += piece) {
    const auto stretch_of = [&](const DeviceView& view) {
      return Stretch{first, std::min(piece, bytes - first), static_cast<int>(view.bytes() / bytes),
                     piece};
    };
    arguments.epoch = ++window.epoch;
    arguments.packet_flag = arguments.epoch % packet_flags + 1;
    const bool flags_recur = arguments.packet_flag == 1;
    if (flags_recur) {
      device->check(
          device->fill(own + Window::packets_at, 0, Window::plain_at - Window::packets_at, stream),
          "clear a window");
    }
    arguments.meets = flags_recur || !plan.only_packets_cross ? 1 : 0;
    if (!is_broadcast || is_root) pack(in, place_of(plan.input_cell), stretch_of(in), stream);
    launch(kernel, std::ssize(plan.blocks), stream, {&arguments});
    if (!is_broadcast || !is_root) unpack(place_of(plan.output_cell), out, stretch_of(out), stream);
  }
}

void PlanKernels::stop() noexcept {
  for (const Shared& shared : shared_) {
    if (shared.window) *shared.window->alarm = 1;
  }
}

void PlanKernels::unmap() noexcept {
  for (Shared& shared : shared_) shared.window.reset();
}

}  // namespace sennit::comm::gpu
