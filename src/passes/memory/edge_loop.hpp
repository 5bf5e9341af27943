#pragma once

#include "ir/builder.hpp"
#include "passes/launch.hpp"

namespace sennit::passes {

/// A loop over the same `part` of each buffer, to stand for some of what `origin` did. The part's
/// place is in the views, so one kernel serves every edge of every size. `body(builder, indices)`
/// writes the rest of it.
KernelStep make_edge_loop(const KernelStep& origin, Source source, const ir::Layout& part,
                          std::initializer_list<int> buffers, const auto& body) {
  KernelStep loop{{.loops = {std::move(source)},
                   .calls = origin.calls,
                   .range = {.hi = part.extents, .rank = part.rank},
                   .order = origin.order}};
  loop.sites = {every_site};
  loop.kernel.rank = part.rank;
  for (const int buffer : buffers) {
    loop.views.push_back({buffer, part});
    loop.kernel.views.push_back(ir::param_for(part));
  }
  ir::Builder out(loop.kernel);
  std::vector<Id> indices(part.rank);
  for (int d = 0; d < part.rank; ++d) indices[d] = out.index(d);
  body(out, indices);
  return loop;
}

}  // namespace sennit::passes
