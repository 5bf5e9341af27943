// A small kernel that ran on one thread, between two that ran on several, would pull every array
// into one core's cache and send it back. So kernels over one range decide together.
#include <algorithm>
#include <map>

#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

/// Above this many threads' worth of work, a kernel gains more than moving data can cost.
constexpr double decides_alone = 8;
constexpr double fill_bytes_per_thread = 128 << 10;

struct Peers {
  double worth = 0;
  int count = 0;
};

}  // namespace

void choose_threads(Fused& schedule) {
  const Config& config = schedule.config;
  const auto worth_of = [&](const Launch& launch) {
    return launch.strategy.cycles / config.cycles_per_thread;
  };
  std::map<std::int64_t, Peers> by_size;
  for_each_launch(schedule.steps, [&](const Launch& launch) {
    if (!launch.is_compiled()) return;
    Peers& peers = by_size[launch.range.size()];
    peers.worth += std::min(worth_of(launch), decides_alone);
    ++peers.count;
  });
  const auto wanted_by = [&](const Launch& launch) -> double {
    if (launch.role == Role::Native) return static_cast<double>(launch.range.size());
    if (launch.role == Role::Fill && !launch.views.empty())
      return static_cast<double>(launch.range.size() * ir::size_of(launch.views[0].layout.type)) /
             fill_bytes_per_thread;
    if (!launch.is_compiled() || launch.strategy.serial) return 1;
    if (const auto asked = config.knobs.get(launch.site, Knob::Threads))
      return static_cast<double>(*asked);
    const Peers& peers = by_size[launch.range.size()];
    return worth_of(launch) >= decides_alone ? worth_of(launch) : peers.worth / peers.count;
  };
  for_each_launch(schedule.steps, [&](Launch& launch) {
    launch.strategy.threads =
        static_cast<int>(std::clamp<double>(wanted_by(launch), 1, config.threads));
  });
}

}  // namespace sennit::passes
