#include "backend/cuda/plan/gpu_accesses.hpp"

#include <algorithm>
#include <ranges>

namespace sennit::backend::cuda {

bool is_contiguous(const ir::Access& access, int rank) {
  return access.exact && access.step[rank - 1] == access.first.hi - access.first.lo;
}

std::vector<ir::Access> packed_accesses(const KernelStep& launch, const ir::Kernel& kernel,
                                        int items, const Schedule& schedule) {
  if (items == 1) return {};
  const ir::Nesting nesting(kernel.body);
  const std::vector<ir::Access> all = launch.analyse(kernel).accesses;
  const auto can_pack = [&](const ir::Access& access) {
    if (access.atomic || kernel.views[kernel.body[access.instr].imm].contended || !access.within ||
        nesting.parent[access.instr] != ir::none || !is_contiguous(access, kernel.rank) ||
        schedule.buffers[access.buffer].is_merged ||
        schedule.buffers[access.buffer].is_unaligned_on_gpu())
      return false;
    const std::int64_t alignment =
        std::min<std::int64_t>(widest_access_bytes, items * access.step[kernel.rank - 1]);
    const auto is_aligned = [&](std::int64_t bytes) { return bytes % alignment == 0; };
    const auto is_in_the_way = [&](const ir::Access& other) {
      const bool is_crossed =
          access.write ? other.instr > access.instr : other.write && other.instr < access.instr;
      return is_crossed && ir::meet_within_iteration(access, other);
    };
    return is_aligned(access.first.lo) &&
           std::all_of(access.step.begin(), access.step.begin() + kernel.rank - 1, is_aligned) &&
           std::ranges::none_of(all, is_in_the_way);
  };
  std::vector<ir::Access> packed;
  std::ranges::copy_if(all, std::back_inserter(packed), can_pack);
  return packed;
}

DelayedStores delayed_stores(const KernelStep& launch, const ir::Kernel& kernel, int items,
                             const Schedule& schedule) {
  if (launch.range.size() == 0 || kernel.has_checks() || !kernel.texts.empty() ||
      kernel.has(Kind::For) || kernel.has(Kind::Loop) || kernel.has(Kind::Atomic))
    return {};
  const ir::Nesting nesting(kernel.body);
  const std::vector<ir::Access> packed = packed_accesses(launch, kernel, items, schedule);
  const std::vector<ir::Access> all = launch.analyse(kernel).accesses;
  DelayedStores delayed{.is_all = true};
  std::vector<const ir::Access*> in_place;  // of the later ones
  std::size_t count = 0;
  for (const ir::Access& access : std::views::reverse(all)) {
    const auto is_in_the_way = [&](const ir::Access* later) {
      return ir::meet_within_iteration(access, *later);
    };
    count += access.write ? 1 : 0;
    if (std::ranges::count(packed, access.instr, &ir::Access::instr) > 0) continue;
    if (access.write && items == 1 && nesting.parent[access.instr] == ir::none &&
        !kernel.views[kernel.body[access.instr].imm].contended &&
        std::ranges::none_of(in_place, is_in_the_way)) {
      delayed.stores.push_back(access.instr);
    } else {
      in_place.push_back(&access);
      delayed.is_all &= !access.write;
    }
  }
  delayed.is_all &= count <= DelayedStores::most_waiting;
  return delayed;
}

}  // namespace sennit::backend::cuda
