#include "backend/cuda/plan/narrow_indices.hpp"

#include <algorithm>

#include "ir/analysis/loop_facts.hpp"

namespace sennit::backend::cuda {

std::vector<bool> find_narrow(const KernelStep& launch, const ir::Kernel& kernel) {
  using ir::Op;
  std::vector<bool> narrow(kernel.body.size());
  if (launch.range.size() == 0) return narrow;
  const ir::LoopFacts facts(kernel, launch.range, launch.views, launch.known, launch.sizes);
  const auto fits = [&](Id id) {
    return ir::range_of_type(ir::Type::I32).holds(facts.range_of(id));
  };
  constexpr std::array arithmetic{Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Mod};
  for (Id id = 0; id < kernel.size(); ++id) {
    const Instr& instr = kernel.body[id];
    const bool is_arithmetic =
        instr.kind == Kind::Apply && std::ranges::count(arithmetic, instr.op) > 0;
    narrow[id] = (is_arithmetic || instr.kind == Kind::Index) && instr.type == ir::Type::I64 &&
                 fits(id) && std::ranges::all_of(instr.operands(), fits);
  }
  return narrow;
}

bool has_narrow_offsets(const ir::Layout& layout) {
  const ir::Interval bytes = ir::bytes_of(layout);
  return (bytes.hi - bytes.lo) / ir::size_of(layout.type) <=
         std::numeric_limits<std::int32_t>::max();
}

}  // namespace sennit::backend::cuda
