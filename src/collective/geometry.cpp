#include "collective/geometry.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "collective/limits.hpp"
#include "support/error.hpp"
#include "support/rounding.hpp"

namespace sennit::collective {
namespace {

constexpr int most_uneven_sizes = 32;

/// Slices of different shapes may meet at one size, and miss at another.
bool has_mixed_slices(const Ir& plan) {
  std::set<std::pair<int, int>> shapes;
  for_each_op(plan, [&](int, const Op& op) {
    if (op.slice.members == 1) return;
    for (const Move& move : op.moves) shapes.emplace(move.size, op.slice.members);
  });
  return shapes.size() > 1 || (shapes.size() == 1 && shapes.begin()->first > 1);
}

/// The bytes in a cell, and the cells in the longest round.
std::pair<std::int64_t, std::int64_t> units_of(const Ir& plan) {
  std::int64_t common = 0;
  std::int64_t longest = 1;
  for (const Pipeline& pipeline : plan.pipelines) {
    common = std::gcd(common, pipeline.unit_bytes);
    longest = std::max(longest, pipeline.unit_bytes);
  }
  common = std::max<std::int64_t>(common, 1);
  return {common, longest / common};
}

/// The most rounds that a pipeline might run on what was given outside one, before it runs dry.
int credits_of(const Ir& plan) {
  using Key = std::tuple<int, bool, int>;  // the taker, whether it is a semaphore, and which
  std::map<Key, std::int64_t> given;
  std::set<Key> taken_in_rounds;
  for_each_op(plan, [&](int rank, const Op& op) {
    const bool piped = op.pipeline >= 0;
    const bool semaphores = is_semaphore_op(op);
    for (const int id : semaphores ? op.ids : channels_of(op)) {
      if (piped && (op.kind == OpKind::Acquire || op.kind == OpKind::Wait))
        taken_in_rounds.insert({rank, semaphores, id});
      if (!piped && op.kind == OpKind::Release) ++given[{rank, true, id}];
      if (!piped && (op.kind == OpKind::Signal || op.then_signal))
        ++given[{plan.channels[id].peer_of(rank), false, id}];
    }
  });
  std::int64_t credits = 0;
  for (const Key& key : taken_in_rounds) {
    const auto& [rank, is_semaphore, id] = key;
    credits = std::max(credits, given[key] + (is_semaphore ? plan.ranks[rank].semaphores[id] : 0));
  }
  return static_cast<int>(std::min<std::int64_t>(credits, most_rounds));
}

int checked(std::int64_t cells) {
  if (cells > most::cells) too_large("cells", most::cells);
  return static_cast<int>(cells);
}

}  // namespace

void too_large(const char* what, std::int64_t limit) {
  fail("the plan is too large to verify: it needs over {} {}", limit, what);
}

int even_cells(const Ir& plan) {
  std::int64_t cells = 1;
  for_each_op(plan, [&](int, const Op& op) { cells = checked(std::lcm(cells, op.slice.members)); });
  return static_cast<int>(cells);
}

std::pair<std::int64_t, std::int64_t> slice_of(std::int64_t cells, Slice slice) {
  const std::int64_t least = cells / slice.members;
  const std::int64_t longer = cells % slice.members;
  return {slice.member * least + std::min<std::int64_t>(slice.member, longer),
          least + (slice.member < longer ? 1 : 0)};
}

std::vector<Geometry> geometries_of(const Ir& plan) {
  const int even = even_cells(plan);
  const auto [cell_bytes, round_cells] = units_of(plan);
  std::set<int> sizes;
  if (has_mixed_slices(plan)) {
    for (int cells = 1; cells <= std::min(2 * even, most_uneven_sizes); ++cells)
      sizes.insert(cells);
  }
  if (!plan.pipelines.empty()) {
    sizes.insert(1);
    for (const int rounds : {1, 2, 3, std::min(credits_of(plan) + 2, most_rounds)})
      sizes.insert(checked(std::int64_t{checked(even * round_cells)} * rounds));
  }
  sizes.erase(even);

  const bool aliased = plan.in_place && plan.collective != Collective::Custom;
  std::vector<Geometry> all{{even, cell_bytes, 0, aliased}};
  for (const int cells : sizes) all.push_back({cells, cell_bytes, 0, aliased});
  if (aliased && plan.also_out_of_place) all.push_back({even, cell_bytes, 0, false});
  return all;
}

bool has_unchecked_rounds(const Ir& plan) { return credits_of(plan) + 2 > most_rounds; }

std::int64_t ring_bytes_of(const Ir& plan) {
  return executor::shared_scratch_bytes / (plan.double_scratch ? 2 : 1) / plan.scratch_chunks;
}

std::optional<Geometry> ring_geometry_of(const Ir& plan) {
  if (!plan.hints.reuse_resources || plan.pipelines.empty() || plan.scratch_chunks == 0) return {};
  Geometry geometry = geometries_of(plan).front();
  const std::int64_t ring_bytes = ring_bytes_of(plan);
  // A shorter ring of whole rounds wraps in the same way.
  const std::int64_t ring =
      std::min(ring_bytes / geometry.cell_bytes, round_up(most_rounds, units_of(plan).second));
  const int chunks =
      plan.collective == Collective::AllGather ? plan.output_chunks : plan.input_chunks;
  const bool reached = plan.hints.max_bytes / chunks > static_cast<std::uint64_t>(ring_bytes);
  if (!reached || ring == 0) return {};
  geometry.ring = static_cast<int>(ring);
  geometry.cells = checked(ring + 2 * units_of(plan).second);
  return geometry;
}

}  // namespace sennit::collective
