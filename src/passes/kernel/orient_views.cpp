#include <algorithm>

#include "passes/passes.hpp"

namespace sennit::passes {

void orient_views(Resolved& /*schedule*/, KernelStep& launch) {
  for (std::size_t v = 0; launch.is_open() && v < launch.views.size(); ++v) {
    ir::Layout& layout = launch.views[v].layout;
    if (layout.rank < 2 || layout.strides[0] != 1 || layout.strides[layout.rank - 1] == 1) continue;
    std::reverse(layout.extents.begin(), layout.extents.begin() + layout.rank);
    std::reverse(layout.strides.begin(), layout.strides.begin() + layout.rank);
    launch.kernel.views[v].unit_stride = true;
    for (Instr& instr : launch.kernel.body) {
      if (ir::is_access(instr.kind) && instr.imm == v)
        std::ranges::reverse(instr.operands().last(layout.rank));
    }
  }
}

}  // namespace sennit::passes
