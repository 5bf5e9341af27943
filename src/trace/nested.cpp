// A nested reduction is an inner loop over local arrays of partial results, and then their tree: so
// no backend has more to know than those.
#include "ir/reduction.hpp"
#include "trace/tracer.hpp"

namespace sennit::trace {

void Tracer::note_nested(std::span<const ir::Reduction> parts, std::span<const Ref> arrays,
                         Ref lane) {
  Accumulators& nested = trace_.nested.emplace_back();
  nested.parts.assign(parts.begin(), parts.end());
  for (const Ref array : arrays) nested.variables.push_back(static_cast<ir::Id>(array.id));
  nested.loop = trace_.raw.body[lane.id].args[0];
  nested.end = trace_.raw.size() - 1;
}

}  // namespace sennit::trace

namespace sennit::detail {

using trace::operand_of;
using trace::Tracer;

void trace_inner(Operand lo, Operand hi, const Reducers& reducers, LoopBody body, Ref* results) {
  Tracer& tracer = Tracer::active();
  const std::span<const Reduction> parts = reducers.parts;
  std::vector<Ref> arrays;
  for (const Reduction part : parts) arrays.push_back(tracer.array(part.type, inner_lanes));
  const auto partial = [&](Operand lane) {
    std::vector<Ref> elements;
    elements.reserve(arrays.size());
    for (const Ref array : arrays) elements.push_back(*tracer.array_element(array, lane));
    return elements;
  };
  const auto partial_at = [&](int lane) { return partial(operand_of(lane, Type::I64)); };

  for (int lane = 0; lane < inner_lanes; ++lane) {
    const std::vector<Ref> into = partial_at(lane);
    reducers.init(into.data());
    for (std::size_t r = 0; r < parts.size(); ++r) {
      const ir::Bits identity = parts[r].combine == Combine::Custom ? 0 : ir::identity_of(parts[r]);
      if (identity != 0) tracer.assign(into[r], operand_of(identity, parts[r].type));
    }
  }
  Ref its_lane{};
  tracer.inner_loop(lo, hi, [&](Ref counter, Ref lane) {
    its_lane = lane;
    body(&counter, partial(operand_of(lane, Type::I64)).data());
  });
  if (!parts.empty()) tracer.note_nested(parts, arrays, its_lane);

  std::vector<std::vector<Ref>> totals;
  for (int lane = 0; lane < inner_lanes; ++lane) {
    std::vector<Ref>& copies = totals.emplace_back(partial_at(lane));
    for (std::size_t r = 0; r < parts.size(); ++r)
      copies[r] = trace_apply(Op::Cast, parts[r].type, {operand_of(copies[r], parts[r].type)});
  }
  for (int half = inner_lanes / 2; half > 0; half /= 2) {
    for (int lane = 0; lane < half; ++lane) {
      std::vector<Ref>& into = totals[lane];
      reducers.join(into.data(), totals[lane + half].data());
      for (std::size_t r = 0; r < parts.size(); ++r) {
        const Type type = parts[r].type;
        if (parts[r].combine != Combine::Custom)
          into[r] =
              trace_apply(ir::op_of(parts[r]), type,
                          {operand_of(into[r], type), operand_of(totals[lane + half][r], type)});
      }
    }
  }
  std::ranges::copy(totals[0], results);
}

}  // namespace sennit::detail
