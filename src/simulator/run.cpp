#include <algorithm>

#include "collective/plan_state.hpp"
#include "simulator/simulator.hpp"
#include "support/error.hpp"
#include "support/rounding.hpp"
#include "support/settings.hpp"

namespace sennit::collective {
namespace {

/// One of those that it was verified at: a pipeline's rounds are as near their real size as any.
Geometry geometry_for(const Ir& plan, std::int64_t input_size, std::optional<std::uint64_t> seed) {
  std::vector<Geometry> all = geometries_of(plan);
  if (seed) return all[*seed % all.size()];
  const std::int64_t chunk_bytes = input_size * std::int64_t{sizeof(double)} / plan.input_chunks;
  Geometry best = all.front();
  for (const Geometry& geometry : all) {
    const bool wants_more = !plan.pipelines.empty() && best.cells * best.cell_bytes < chunk_bytes;
    if (wants_more && geometry.cells > best.cells) best = geometry;
  }
  return best;
}

}  // namespace

std::int64_t Plan::input_size(std::int64_t count) const {
  constexpr std::int64_t most_count = 1LL << 40;
  if (count < 0 || count > most_count)
    fail("the count must be from 0 to {}, not {}", most_count, count);
  return collective() == Collective::Custom ? round_up(count, state_->ir.input_chunks)
                                            : count * state_->ir.input_shares();
}

RankData Plan::run(const RankData& inputs, std::optional<std::uint64_t> seed) const {
  const Ir& plan = state_->ir;
  state_->require_right("run");
  if (std::ssize(inputs) != ranks())
    fail("\"{}\" has {} ranks, but there are {} inputs", name(), ranks(), inputs.size());
  const std::int64_t size = std::ssize(inputs[0]);
  for (const std::vector<double>& input : inputs) {
    if (std::ssize(input) != size)
      fail("the inputs have {} and {} elements; they must be equal", size, input.size());
  }
  if (size % shares_in_input(plan) != 0)
    fail("an input of {} elements cannot be shared evenly among {} {}", size, shares_in_input(plan),
         collective() == Collective::Custom ? "chunks" : "ranks");

  Simulator simulator(plan, geometry_for(plan, size, seed), inputs);
  if (seed) {
    ensure(simulator.run_in_random_order(*seed), "a verified plan hung");
  } else {
    simulator.run_on_threads(settings().threads);
  }
  return simulator.outputs();
}

}  // namespace sennit::collective
