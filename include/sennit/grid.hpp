// A grid cut into one block for each rank, and the exchange of its halos. Link sennit::comm.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "sennit/comm.hpp"

namespace sennit {

/// One width for every dimension, as in `2`, or one for each, as in `{2, 1}`.
template <int Rank>
struct HaloWidths : std::array<int, Rank> {
  constexpr HaloWidths(int all) : std::array<int, Rank>() {  // NOLINT(google-explicit-constructor)
    this->fill(all);
  }
  template <std::integral... Each>
    requires(Rank > 1 && sizeof...(Each) == Rank)
  constexpr HaloWidths(Each... each) : std::array<int, Rank>{static_cast<int>(each)...} {}
};

template <int Rank>
struct GridOptions {
  /// The cells on each side of a block that mirror its neighbours'.
  HaloWidths<Rank> halo = 1;
  std::array<bool, Rank> periodic = {};
  /// Along each dimension. Where it is 0, Sennit chooses, to keep the halos small.
  std::array<int, Rank> ranks = {};
};

struct HaloOptions {
  /// A star-shaped stencil needs none, nor edges.
  bool corners = true;
  /// Of a view that has more dimensions than the grid: whether its components are its last ones,
  /// and not its first.
  bool components_last = false;
};

namespace detail {

inline constexpr int max_grid_rank = 3;

struct SENNIT_API Blocks {
  Blocks(const Communicator& among, std::span<const Bound> cells, std::span<const int> widths,
         std::span<const bool> wraps, std::span<const int> asked, Location where);

  struct Axis {
    std::int64_t cells = 1;
    int ranks = 1;
    bool periodic = false;
    int halo = 0;
    int place = 0;  // of this rank
    std::int64_t lo = 0;
    std::int64_t hi = 1;
  };

  [[nodiscard]] const Axis& axis(int dimension) const;
  [[nodiscard]] int neighbour(std::span<const int> steps) const;
  void exchange(std::span<const Handle> views, const HaloOptions& options, Location where) const;

  Communicator communicator;
  int rank;
  std::array<Axis, max_grid_rank> axes;
};

template <int Rank>
struct HaloField {
  template <class T, int ViewRank>
  HaloField(const View<T, ViewRank>& view)  // NOLINT(google-explicit-constructor)
      : handle(Inside::of(view)) {
    static_assert(!std::is_const_v<T>, "a halo is written");
    static_assert(Number<T>, "a halo holds numbers, and not structs");
    static_assert(ViewRank >= Rank, "a view with a halo has each dimension of its grid");
  }

  Handle handle;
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
  [[nodiscard]] std::int64_t offset(int dimension) const { return lo(dimension) - halo(dimension); }
  /// Of a view, with its halo.
  [[nodiscard]] std::int64_t view_extent(int dimension) const {
    return hi(dimension) + halo(dimension) - offset(dimension);
  }
  [[nodiscard]] int halo(int dimension) const { return inside_.axis(dimension).halo; }
  [[nodiscard]] int ranks(int dimension) const { return inside_.axis(dimension).ranks; }
  /// The rank so many blocks away, or `no_rank`.
  [[nodiscard]] int neighbour(const std::array<int, Rank>& steps) const {
    return inside_.neighbour(steps);
  }

  template <class T>
  [[nodiscard]] View<T, Rank> view(const detail::Label& label) const {
    return with_dimensions([&](auto... d) { return View<T, Rank>(label, view_extent(d)...); });
  }

  /// With a component as its first index.
  template <class T>
  [[nodiscard]] View<T, Rank + 1> view(const detail::Label& label, detail::Bound components) const {
    return with_dimensions(
        [&](auto... d) { return View<T, Rank + 1>(label, components.value, view_extent(d)...); });
  }

  /// The block, in a view's indices: a Range or an MDRange.
  [[nodiscard]] auto block() const {
    if constexpr (Rank == 1) {
      return Range(halo(0), view_extent(0) - halo(0));
    } else {
      return with_dimensions([&](auto... d) {
        return MDRange<Rank>({(lo(d) - offset(d))...}, {(view_extent(d) - halo(d))...});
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
template <class T, int Rank, int ViewRank>
void exchange_halo(const Grid<Rank>& grid, const View<T, ViewRank>& view,
                   const HaloOptions& options = {}, detail::Location where = detail::Location()) {
  const detail::Handle field = detail::HaloField<Rank>(view).handle;
  detail::Inside::of(grid).exchange({&field, 1}, options, where);
}

/// The same for several views, as in `{u, v, p}`. Those of one element type share a message to each
/// neighbour.
template <int Rank>
void exchange_halo(const Grid<Rank>& grid,
                   std::initializer_list<std::type_identity_t<detail::HaloField<Rank>>> views,
                   const HaloOptions& options = {}, detail::Location where = detail::Location()) {
  std::vector<detail::Handle> fields;
  for (const auto& view : views) fields.push_back(view.handle);
  detail::Inside::of(grid).exchange(fields, options, where);
}

}  // namespace sennit
