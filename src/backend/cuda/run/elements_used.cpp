#include "backend/cuda/run/residency.hpp"

#include <algorithm>

namespace sennit::backend::cuda {
namespace {

void add_once(std::vector<ir::Layout>& list, const ir::Layout& layout) {
  if (layout.size() > 0 && std::ranges::count(list, layout) == 0) list.push_back(layout);
}

ir::Layout elements_of(const ir::Access& access, const ir::Box& range, const ir::Layout& view) {
  const std::int64_t size = ir::size_of(view.type);
  constexpr std::int64_t beyond_any_view = std::int64_t{1} << 40;
  if (access.exact && range.size() < beyond_any_view) {
    ir::Layout lattice{.offset = access.first.lo, .rank = range.rank, .type = view.type};
    for (int d = 0; d < range.rank; ++d) {
      lattice.extents[d] = access.step[d] == 0 ? 1 : range.extent(d);
      lattice.strides[d] = std::abs(access.step[d]) / size;
      lattice.offset += std::min<std::int64_t>(access.step[d], 0) * (lattice.extents[d] - 1);
    }
    // An access that its condition keeps in bounds may have a lattice that is not.
    if (ir::bytes_of(lattice) == access.hull && (access.certain || ir::is_contiguous(view)))
      return lattice;
  }
  if (!ir::is_contiguous(view)) return view;
  const ir::Interval bytes = access.hull.within(ir::bytes_of(view));
  return {.offset = bytes.lo,
          .extents = {std::max<std::int64_t>(bytes.hi - bytes.lo, 0)},
          .strides = {1},
          .rank = 1,
          .type = ir::Type::U8};
}

}  // namespace

bool ElementsUsed::is_sparse() const {
  constexpr std::int64_t page_bytes = 4096;
  return std::ranges::any_of(views, [](const ir::Layout& view) {
    std::vector<std::pair<std::int64_t, std::int64_t>> by_pitch(view.rank);
    for (int d = 0; d < view.rank; ++d)
      by_pitch[d] = {view.strides[d] * ir::element_bytes(view), view.extents[d]};
    std::ranges::sort(by_pitch);
    std::int64_t span = ir::element_bytes(view);
    for (const auto& [pitch, count] : by_pitch) {
      if (count > 1 && pitch - span >= page_bytes) return true;
      span += pitch * (count - 1);
    }
    return false;
  });
}

std::vector<ElementsUsed> elements_used(const Schedule& schedule) {
  std::vector<ElementsUsed> used(schedule.buffers.size());
  passes::for_each_launch(schedule.steps, [&](const Launch& launch) {
    for (const auto& [buffer, layout] : launch.views) add_once(used[buffer].views, layout);
  });
  passes::for_each_launch<passes::ForeignStep>(
      schedule.steps, [&](const passes::ForeignStep& launch) {
        for (std::size_t v = 0; v < launch.views.size(); ++v) {
          if (launch.foreign.uses[v].write)
            add_once(used[launch.views[v].buffer].written, launch.views[v].layout);
        }
      });
  passes::for_each_launch<KernelStep>(schedule.steps, [&](const KernelStep& launch) {
    for (const ir::Access& access : launch.analyse().accesses) {
      const ir::Layout& view = launch.views[launch.kernel.body[access.instr].imm].layout;
      if (access.write)
        add_once(used[access.buffer].written, elements_of(access, launch.range, view));
    }
  });
  return used;
}

}  // namespace sennit::backend::cuda
