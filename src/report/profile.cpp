#include "report/profile.hpp"

#include <map>

#include "passes/memory/byte_set.hpp"
#include "report/outline.hpp"

namespace sennit::report {
namespace {

using namespace passes;

/// For each buffer and direction: the bytes that the accesses touch, but no more than they span.
double bytes_moved(const Launch& launch, const Schedule& schedule) {
  struct Traffic {
    ByteSet spanned;
    double touched = 0;
  };
  std::map<std::pair<int, bool>, Traffic> by_direction;
  const std::vector<ir::Access> accesses = launch.analyse().accesses;
  for (std::size_t k = 0; k < accesses.size(); ++k) {
    const ir::Access& access = accesses[k];
    const bool only_might_read =
        launch.as<ForeignStep>() && k + 1 < accesses.size() && accesses[k + 1].write;
    if (!schedule.buffers[access.buffer].is_array || only_might_read) continue;
    Traffic& traffic = by_direction[{access.buffer, access.write}];
    traffic.spanned.add(access.hull);
    traffic.touched += static_cast<double>(access.first.hi - access.first.lo) *
                       static_cast<double>(launch.range.size());
  }
  double bytes = 0;
  for (const auto& [direction, traffic] : by_direction)
    bytes += std::min(traffic.touched, static_cast<double>(traffic.spanned.size()));
  return bytes;
}

double seconds_waiting_for(const Launch& start, const backend::Meters& meters) {
  std::int64_t nanoseconds = 0;
  for (const auto& [launch, meter] : meters) {
    const auto* transfer = launch->as<TransferStep>();
    if (transfer && transfer->phase == Phase::Wait && launch->calls == start.calls)
      nanoseconds += meter.nanoseconds;
  }
  return static_cast<double>(nanoseconds) / 1e9;
}

}  // namespace

GraphProfile make_profile(const Schedule& schedule, const backend::Meters& meters, double seconds) {
  GraphProfile profile{.seconds = seconds,
                       .table = fmt::format("{:>5} {:>9} {:>12} {:>8}  {}\n", "node", "runs",
                                            "seconds", "GB/s", "name")};
  const Outline outline(schedule);
  for (int node = 0; node < std::ssize(outline.nodes); ++node) {
    const auto* launch = step_as<Launch>(*outline.steps[node]);
    if (!launch || launch->renames()) continue;
    KernelProfile kernel{
        .node = node,
        .name = launch->role == Role::Fill ? outline.nodes[node].labels[0] : launch->name()};
    if (const auto meter = meters.find(launch); meter != meters.end()) {
      kernel.runs = meter->second.runs;
      kernel.seconds = static_cast<double>(meter->second.nanoseconds) / 1e9;
      kernel.bytes = bytes_moved(*launch, schedule) * static_cast<double>(kernel.runs);
    }
    if (launch->role == Role::Transfer) kernel.seconds += seconds_waiting_for(*launch, meters);
    profile.table += fmt::format("{:>5} {:>9} {:>12.6f} {:>8.2f}  {}\n", node, kernel.runs,
                                 kernel.seconds, kernel.gigabytes_per_second(), kernel.name);
    profile.kernels.push_back(std::move(kernel));
  }
  profile.table +=
      fmt::format("{:>5} {:>9} {:>12.6f} {:>8}  the whole launch\n", "", "", seconds, "");
  return profile;
}

}  // namespace sennit::report
