#include "sennit/grid.hpp"

#include <algorithm>
#include <limits>

#include "support/error.hpp"
#include "support/text.hpp"

namespace sennit::detail {
namespace {

using Axes = std::array<Blocks::Axis, max_grid_rank>;
using Steps = std::array<int, max_grid_rank>;

/// A face across the last dimension is not in one piece, and cuts every row short.
constexpr double cost_of_cutting_rows = 4;

/// The cells on the faces between blocks; infinite if a block would be thinner than the halo.
double cost_of(const Axes& axes, const Steps& ranks, int rank) {
  double cost = 0;
  for (int d = 0; d < rank; ++d) {
    const Blocks::Axis& axis = axes[d];
    if ((ranks[d] > 1 || axis.periodic) && axis.cells / ranks[d] < std::max(axis.halo, 1))
      return std::numeric_limits<double>::infinity();
    cost += (ranks[d] - 1) * std::max(axis.halo, 1) / static_cast<double>(axis.cells) *
            (d + 1 == rank ? cost_of_cutting_rows : 1);
  }
  return cost;
}

Steps choose_ranks(const Source& source, const Axes& axes, std::span<const int> asked, int size) {
  const auto rank = static_cast<int>(asked.size());
  const auto is_allowed = [&](const Steps& ranks) {
    for (int d = 0; d < max_grid_rank; ++d) {
      if (d < rank ? asked[d] != 0 && asked[d] != ranks[d] : ranks[d] != 1) return false;
    }
    return true;
  };
  std::optional<Steps> best;
  for (int first = size; first >= 1; --first) {
    for (int second = size / first; size % first == 0 && second >= 1; --second) {
      const Steps ranks{first, second, size / first / second};
      if (first * second * ranks[2] == size && is_allowed(ranks) &&
          (!best || cost_of(axes, ranks, rank) < cost_of(axes, *best, rank)))
        best = ranks;
    }
  }
  if (!best)
    fail(source,
         "the ranks asked for along the dimensions cannot multiply to the {} that there are", size);
  if (cost_of(axes, *best, rank) == std::numeric_limits<double>::infinity())
    fail(source, "on {}, a block would be empty, or thinner than the halo of {}",
         counted(size, "rank", "ranks"), std::ranges::max(axes, {}, &Blocks::Axis::halo).halo);
  return *best;
}

}  // namespace

Blocks::Blocks(const Communicator& among, std::span<const Bound> cells, std::span<const int> widths,
               std::span<const bool> wraps, std::span<const int> asked, Location where)
    : communicator(among), rank(static_cast<int>(cells.size())) {
  const Source source{"Grid", {}, where};
  for (int d = 0; d < rank; ++d) {
    if (widths[d] < 0) fail(source, "the halo cannot be {} cells wide", widths[d]);
    if (cells[d].value < 1) fail(source, "the extent of dimension {} is {}", d, cells[d].value);
    axes[d] = {.cells = cells[d].value, .periodic = wraps[d], .halo = widths[d]};
  }
  const Steps ranks = choose_ranks(source, axes, asked, among.size());
  for (int d = rank - 1, rest = among.rank(); d >= 0; rest /= ranks[d--]) {
    Axis& along = axes[d];
    const auto start_of = [&](std::int64_t place) {
      return along.cells / ranks[d] * place + std::min(place, along.cells % ranks[d]);
    };
    along.ranks = ranks[d];
    along.place = rest % ranks[d];
    along.lo = start_of(along.place);
    along.hi = start_of(along.place + 1);
  }
}

const Blocks::Axis& Blocks::axis(int dimension) const {
  if (dimension < 0 || dimension >= rank)
    fail("a Grid of rank {} has no dimension {}", rank, dimension);
  return axes[dimension];
}

int Blocks::neighbour(std::span<const int> steps) const {
  int found = 0;
  for (int d = 0; d < rank; ++d) {
    const Axis& along = axes[d];
    const std::int64_t place = std::int64_t{along.place} + steps[d];
    if (!along.periodic && (place < 0 || place >= along.ranks)) return no_rank;
    found =
        found * along.ranks + static_cast<int>((place % along.ranks + along.ranks) % along.ranks);
  }
  return found;
}

}  // namespace sennit::detail
