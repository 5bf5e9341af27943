#include "passes/kernel/stores.hpp"

#include <algorithm>

#include "ir/transform/dead_code.hpp"

namespace sennit::passes {
namespace {

constexpr std::size_t max_parts = 16;

/// Different iterations do not race, so only the same one matters.
bool interfere(const std::vector<ir::Access>& a, const std::vector<ir::Access>& b) {
  return std::ranges::any_of(a, [&](const ir::Access& one) {
    return std::ranges::any_of(b, [&](const ir::Access& other) {
      return (one.write || other.write) && ir::meet_within_iteration(one, other);
    });
  });
}

}  // namespace

std::vector<KernelStep> split_stores(const KernelStep& launch) {
  std::vector<ir::Id> stores;
  for (ir::Id id = 0; id < launch.kernel.size(); ++id) {
    if (launch.kernel.body[id].kind == ir::Kind::Store) stores.push_back(id);
  }
  if (stores.size() < 2 || stores.size() > max_parts || !launch.results.empty()) return {};
  std::vector<KernelStep> parts;
  std::vector<ir::Access> earlier;
  for (const ir::Id kept : stores) {
    KernelStep& part = parts.emplace_back(launch);
    std::vector<bool> dropped(launch.kernel.body.size());
    for (const ir::Id store : stores) dropped[store] = store != kept;
    ir::remove_dead_code(part.kernel, dropped);
    part.drop_unused_arguments();
    part.strategy.cycles /= static_cast<double>(stores.size());
    const std::vector<ir::Access> accesses = part.analyse().accesses;
    if (interfere(earlier, accesses)) return {};
    earlier.insert(earlier.end(), accesses.begin(), accesses.end());
  }
  return parts;
}

}  // namespace sennit::passes
