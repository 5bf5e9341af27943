// Random chains of stencils, with boundary loops, rotations, temporaries and reductions, cut into
// random tiles. Native kernels in the chains sleep at random.
#include <chrono>
#include <functional>
#include <thread>
#include <vector>

#include "dice.hpp"
#include "digest.hpp"

using namespace sennit;

namespace {

constexpr std::int64_t halo = 2;

template <class T, int Rank>
class RandomStencils {
  using Grid = View<T, Rank>;
  using Point = std::array<std::int64_t, Rank>;

 public:
  explicit RandomStencils(Dice& dice) : dice_(dice) {
    for (std::int64_t& extent : size_) extent = dice.between(6, Rank == 2 ? 40 : 12);
    size_[0] = Rank == 1 ? dice.between(40, 4000) : dice.between(12, Rank == 2 ? 90 : 50);
    if (Rank > 1 && dice.one_in(4)) size_.back() = dice.between(130, 300) / (Rank - 1);
    for (int k = 0; k < 3; ++k) {
      grids_.push_back(dice.one_in(6) ? shifted_grid() : make());
      for (T& value : grids_.back().host()) value = static_cast<T>(dice.real());
    }
  }

  Outcome run() {
    const Graph graph = capture(
        [&] {
          for (auto count = dice_.between(1, 2); count > 0; --count) {
            if (dice_.one_in(2)) {
              chain(dice_.between(2, 7));
            } else {
              repeat_captured(dice_.between(2, 7), [&] { chain(dice_.between(1, 3)); });
            }
          }
        },
        {.fuse = !dice_.one_in(5)});
    Outcome outcome;
    for (int launch = 0; launch < 3; ++launch) {
      graph.configure(tiling() + (launch > 0 ? random_config(dice_) : ""));
      outcome.stats.programmatic_edges += graph.stats().programmatic_edges;
      graph.launch();
      for (const Grid& grid : grids_) digest_.add(grid);
      for (const Scalar<T>& result : results_) digest_.add(result.get());
    }
    digest_.add(clock_.get());
    outcome.digest = digest_.value();
    return outcome;
  }

 private:
  [[nodiscard]] Grid make(std::int64_t more_rows = 0) const {
    Point extents = size_;
    extents[0] += more_rows;
    return std::apply([](auto... n) { return Grid("grid", n...); }, extents);
  }

  Grid shifted_grid() {
    const std::int64_t shift = dice_.between(1, 9);
    return make(shift).slice(shift, shift + size_[0]);
  }

  std::string tiling() {
    if (dice_.one_in(8)) return {};
    std::string config = "depth=" + std::to_string(dice_.between(2, 12));
    config += " rows=" + std::to_string(dice_.pick({1, 1, 2, 3, 7, 100}));
    if (!dice_.one_in(3)) config += " columns=" + std::to_string(dice_.pick({1, 5, 16, 128}));
    return config + " bands=" + std::to_string(dice_.between(1, 7));
  }

  template <class Body>
  static void loop(const Point& lo, const Point& hi, Body body) {
    [&]<std::size_t... D>(std::index_sequence<D...>) {
      parallel_for("loop", MDRange<Rank>({lo[D]...}, {hi[D]...}),
                   [&](detail::IndexFor<D>... i) { body(std::array<Index, Rank>{i...}); });
    }(std::make_index_sequence<Rank>{});
  }

  static Val<T>& at(const Grid& grid, const std::array<Index, Rank>& point) {
    return std::apply([&](const auto&... i) -> Val<T>& { return grid(i...); }, point);
  }

  /// A weighted sum of neighbours. Unless it is `inside` the halo, their indices are clamped.
  Val<T> neighbours(const Grid& from, const std::array<Index, Rank>& point, bool inside) {
    Val<T> sum = 0;
    const std::int64_t reach = dice_.pick({0, 1, 1, 2});
    for (int count = 0; count < 2; ++count) {
      auto neighbour = point;
      for (int d = 0; d < Rank; ++d) {
        neighbour[d] += dice_.between(-reach, reach);
        if (!inside) neighbour[d] = min(max(neighbour[d], 0), size_[d] - 1);
      }
      sum += (count == 0 ? 0.6 : -0.45) * at(from, neighbour);
    }
    return sum;
  }

  std::pair<Point, Point> interior() {
    const bool ragged = dice_.one_in(3);
    Point lo{};
    Point hi = size_;
    for (int d = 0; d < Rank; ++d) {
      lo[d] += halo + (ragged ? dice_.below(size_[d] / 5) : 0);
      hi[d] -= halo + (ragged ? dice_.below(size_[d] / 5) : 0);
    }
    return {lo, hi};
  }

  void sweep(const Grid& to, const Grid& from) {
    const bool inside = !dice_.one_in(6);
    const bool adds = dice_.one_in(4);
    const auto [lo, hi] = inside ? interior() : std::pair(Point{}, size_);
    loop(lo, hi, [&](const auto& point) {
      at(to, point) = neighbours(from, point, inside) + (adds ? at(to, point) / 2 : Val<T>(1));
    });
  }

  /// Sets both faces across one dimension, from just inside or from the far side.
  void boundary(const Grid& grid) {
    const auto d = static_cast<int>(dice_.below(Rank));
    const bool periodic = dice_.one_in(5);
    Point hi = size_;
    hi[d] = 1;
    loop({}, hi, [&](const auto& point) {
      const auto face = [&](std::int64_t index) -> Val<T>& {
        auto moved = point;
        moved[d] = index;
        return at(grid, moved);
      };
      face(halo - 1) = face(periodic ? size_[d] - halo - 1 : halo);
      face(size_[d] - halo) = face(periodic ? halo : size_[d] - halo - 1);
    });
  }

  void through_temporary(const Grid& to, const Grid& from) {
    const Grid flux = make();
    const auto [lo, hi] = dice_.one_in(4) ? interior() : std::pair(Point{}, size_);
    loop(lo, hi,
         [&](const auto& point) { at(flux, point) = at(from, point) * at(from, point) / 8; });
    sweep(to, flux);
  }

  void reduce(const Grid& from) {
    const auto [lo, hi] = interior();
    [&]<std::size_t... D>(std::index_sequence<D...>, const Point& first, const Point& end) {
      results_.push_back(parallel_reduce(
          "sum", MDRange<Rank>({first[D]...}, {end[D]...}), Sum<T>{},
          [&](detail::IndexFor<D>... i, Val<T>& sum) { sum += neighbours(from, {i...}, true); }));
    }(std::make_index_sequence<Rank>{}, lo, hi);
  }

  void native_sweep(const Grid& to, const Grid& from) {
    const std::int64_t row = from.size() / size_[0];
    const std::int64_t sleepy = dice_.between(5, 40) * (Rank == 1 ? 20 : 1);
    launch_native("rows", Range(1, size_[0] - 1), {from}, {to},
                  [=](Tile tile) {
                    if (tile.begin() % sleepy == 1)
                      std::this_thread::sleep_for(std::chrono::microseconds(200));
                    const T* in = from.host_read().data();
                    T* out = to.host().data();
                    for (std::int64_t k = tile.begin() * row; k < tile.end() * row; ++k)
                      out[k] = (in[k - row] - in[k + row]) / 2;
                  },
                  {.reach = 1});
  }

  /// In place: every other row, from the two beside it.
  void native_half_sweep(const Grid& grid) {
    const std::int64_t row = grid.size() / size_[0];
    const std::int64_t parity = dice_.below(2);
    launch_native("half", Range(1, size_[0] - 1), {}, {grid},
                  [=](Tile tile) {
                    T* data = grid.host().data();
                    for (std::int64_t k = tile.begin() * row; k < tile.end() * row; ++k) {
                      if (k / row % 2 == parity) data[k] = (data[k - row] + data[k + row]) / 2;
                    }
                  },
                  {.reach = 1});
  }

  void chain(std::int64_t length) {
    for (; length > 0; --length) {
      const Grid from = grids_[current_];
      current_ = (current_ + dice_.between(1, 2)) % 3;
      const Grid to = grids_[current_];
      switch (dice_.below(7)) {
        case 0: through_temporary(to, from); break;
        case 1: native_sweep(to, from); break;
        default: sweep(to, from);
      }
      while (dice_.one_in(3)) boundary(to);
      while (dice_.one_in(8)) native_half_sweep(to);
      if (dice_.one_in(8)) clock_ += 1;
      if (dice_.one_in(5)) rotate(from, to);
      if (dice_.one_in(12)) rotate(grids_);
      if (dice_.one_in(length == 1 ? 4 : 12)) reduce(to);
    }
  }

  Dice& dice_;
  Point size_;
  std::vector<Grid> grids_;
  std::int64_t current_ = 0;
  std::vector<Scalar<T>> results_;
  Variable<int> clock_{"clock"};
  Digest digest_;
};

}  // namespace

Outcome run_random_stencils(unsigned seed) {
  Dice dice(seed);
  switch (seed % 4) {
    case 0: return RandomStencils<double, 1>(dice).run();
    case 1: return RandomStencils<float, 3>(dice).run();
    default: return RandomStencils<double, 2>(dice).run();
  }
}
