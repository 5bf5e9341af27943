#include "report/costliest.hpp"

#include <algorithm>
#include <functional>

#include "passes/strategy/cost.hpp"

namespace sennit::report {

using namespace passes;

bool is_apart(const Launch& launch) {
  return !launch.apart.why.empty() && std::ranges::count(launch.calls, launch.apart.call) == 0;
}

std::vector<Costly> find_costliest(const Outline& outline) {
  constexpr std::size_t most = 8;
  constexpr Passes passes{.of_while = 100};
  std::vector<Costly> all;
  double total = 0;
  for (int node = 0; node < std::ssize(outline.nodes); ++node) {
    const auto* launch = std::get_if<KernelStep>(outline.steps[node]);
    if (!launch || launch->role != Role::Loop) continue;
    double cycles = launch->strategy.cycles;
    for (int up = outline.nodes[node].parent; up >= 0; up = outline.nodes[up].parent)
      cycles *= static_cast<double>(passes.of(std::get<Control>(*outline.steps[up])));
    all.push_back({launch, node, cycles});
    total += cycles;
  }
  std::ranges::stable_sort(all, std::greater(), &Costly::share);

  std::vector<Costly> first(all.begin(),
                            all.begin() + static_cast<std::ptrdiff_t>(std::min(most, all.size())));
  for (Costly& each : first) {
    each.share /= std::max(total, 1.0);
    std::int64_t bytes = is_apart(*each.launch) ? each.launch->apart.shared_bytes : 0;
    for (const Costly& other : all) {
      const Apart& apart = other.launch->apart;
      if (!is_apart(*other.launch) || apart.shared_bytes <= bytes ||
          std::ranges::count(each.launch->calls, apart.call) == 0)
        continue;
      each.later = other.launch;
      bytes = apart.shared_bytes;
    }
  }
  return first;
}

}  // namespace sennit::report
