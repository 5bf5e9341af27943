// A grid cut into one block for each rank, and the exchange of its halos. Link sennit::comm.
#pragma once

#include <array>
#include <cstdint>

#include "sennit/comm.hpp"

namespace sennit {

template <int Rank>
struct GridOptions {
  /// The cells on every side of a block that mirror its neighbours'.
  int halo = 1;
  std::array<bool, Rank> periodic = {};
  /// Along each dimension. Where it is 0, Sennit chooses, to keep the halos small.
  std::array<int, Rank> ranks = {};
};

struct HaloOptions {
  /// A star-shaped stencil needs none, nor edges.
  bool corners = true;
};

namespace detail {

inline constexpr int max_grid_rank = 3;

struct SENNIT_API Blocks {
  Blocks(const Communicator& among, std::span<const Bound> cells, int width,
         std::span<const bool> wraps, std::span<const int> asked, Location where);

  struct Axis {
    std::int64_t cells = 1;
    int ranks = 1;
    bool periodic = false;
    int place = 0;  // of this rank
    std::int64_t lo = 0;
    std::int64_t hi = 1;
  };

  [[nodiscard]] const Axis& axis(int dimension) const;
  [[nodiscard]] int neighbour(std::span<const int> steps) const;
  void exchange(const Handle& view, const HaloOptions& options, Location where) const;

  Communicator communicator;
  int rank;
  int halo;
  std::array<Axis, max_grid_rank> axes;
};

}  // namespace detail

/// Ranks are laid out row by row. A rank's views hold its block with the halo round it, so their
/// index i is the grid's `i + offset(d)`.
template <int Rank>
class Grid {
  static_assert(Rank >= 1 && Rank <= detail::max_grid_rank, "a Grid has 1 to 3 dimensions");

 public:
  Grid(const Communicator& ranks, const std::array<detail::Bound, Rank>& extents,
       const GridOptions<Rank>& options = {}, detail::Location where = detail::Location())
      : inside_(ranks, extents, options.halo, options.periodic, options.ranks, where) {}

  /// This rank's block, in the grid's indices.
  [[nodiscard]] std::int64_t lo(int dimension) const { return inside_.axis(dimension).lo; }
  [[nodiscard]] std::int64_t hi(int dimension) const { return inside_.axis(dimension).hi; }
  [[nodiscard]] std::int64_t offset(int dimension) const { return lo(dimension) - inside_.halo; }
  /// Of a view, with its halo.
  [[nodiscard]] std::int64_t view_extent(int dimension) const {
    return hi(dimension) + inside_.halo - offset(dimension);
  }
  [[nodiscard]] int ranks(int dimension) const { return inside_.axis(dimension).ranks; }
  /// The rank so many blocks away, or `no_rank`.
  [[nodiscard]] int neighbour(const std::array<int, Rank>& steps) const {
    return inside_.neighbour(steps);
  }

  template <class T>
  [[nodiscard]] View<T, Rank> view(const detail::Label& label) const {
    return with_dimensions([&](auto... d) { return View<T, Rank>(label, view_extent(d)...); });
  }

  /// The block, in a view's indices: a Range or an MDRange.
  [[nodiscard]] auto block() const {
    const std::int64_t halo = inside_.halo;
    if constexpr (Rank == 1) {
      return Range(halo, view_extent(0) - halo);
    } else {
      return with_dimensions([&](auto... d) {
        return MDRange<Rank>({(lo(d) - offset(d))...}, {(view_extent(d) - halo)...});
      });
    }
  }

 private:
  friend detail::Inside;

  template <class Make>
  static auto with_dimensions(const Make& make) {
    return [&]<int... D>(std::integer_sequence<int, D...>) {
      return make(D...);
    }(std::make_integer_sequence<int, Rank>());
  }

  detail::Blocks inside_;
};

/// Fills the halo of `view` from the neighbours' blocks. Beyond an edge that is not periodic, it is
/// left as it is.
template <class T, int Rank>
void exchange_halo(const Grid<Rank>& grid, const View<T, Rank>& view,
                   const HaloOptions& options = {}, detail::Location where = detail::Location()) {
  static_assert(!std::is_const_v<T>, "a halo is written");
  detail::Inside::of(grid).exchange(detail::Inside::of(view), options, where);
}

}  // namespace sennit
