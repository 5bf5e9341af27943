// Random time steps of the kinds that simulations have: components as a first index, temporaries
// with unequal ranges, periodic edges, copies back, coarse grids, records of eight, and a clock.
#include <algorithm>
#include <array>
#include <vector>

#include "dice.hpp"
#include "digest.hpp"

using namespace sennit;

namespace {

using Real = Val<double>;
using Field = View<double, 3>;

class RandomSimulation {
 public:
  explicit RandomSimulation(Dice& dice) : dice_(dice) {
    for (int k = 0; k < 3; ++k) {
      fields_.push_back(make());
      for (double& value : fields_.back().host()) value = dice.real();
    }
  }

  Outcome run() {
    const Graph graph = capture([&] {
      const auto time_step = [&] {
        for (auto count = dice_.between(1, 4); count > 0; --count) phase();
      };
      if (dice_.one_in(4)) time_step();
      dice_.one_in(2) ? time_step() : repeat_captured(dice_.between(2, 6), time_step);
    });
    Outcome outcome;
    for (int launch = 0; launch < 3; ++launch) {
      graph.configure(launch == 0 ? "" : tiling() + (launch > 1 ? random_config(dice_) : ""));
      outcome.explained += graph.explain();
      graph.launch();
      for (const Field& field : fields_) digest_.add(field);
      digest_.add(last_total_.get());
    }
    digest_.add(clock_.get());
    digest_.add(history_);
    outcome.digest = digest_.value();
    return outcome;
  }

 private:
  /// Rows and columns, each from the first up to the second.
  struct Area {
    std::int64_t top, bottom, left, right;
  };

  std::string tiling() {
    return "depth=" + std::to_string(dice_.between(3, 30)) +
           " rows=" + std::to_string(dice_.pick({1, 1, 2, 5})) +
           " columns=" + std::to_string(dice_.pick({16, 9999, 9999, 9999})) +
           " bands=" + std::to_string(dice_.between(1, 4)) +
           " inline=" + std::to_string(dice_.below(2)) +
           " reshape=" + std::to_string(dice_.below(2)) + " rotate=1";
  }

  [[nodiscard]] Field make() const { return {"field", planes_, rows_, columns_}; }
  [[nodiscard]] Area inside(std::int64_t margin) const {
    return {margin, rows_ - margin, margin, columns_ - margin};
  }

  Area ragged(std::int64_t margin) {
    const auto more = [&] { return margin + (dice_.one_in(4) ? 1 : 0); };
    return {more(), rows_ - more(), more(), columns_ - more()};
  }

  /// `body(component, j, i)`, with the components as a dimension, unrolled, or in a serial loop.
  template <class Body>
  void loop(const Area& area, const Body& body) {
    const MDRange<2> cells({area.top, area.left}, {area.bottom, area.right});
    switch (dice_.below(6)) {
      case 0:
        for (std::int64_t v = 0; v < planes_; ++v)
          parallel_for("plane", cells, [&](Index j, Index i) { body(v, j, i); });
        return;
      case 1:
        return parallel_for("serial", cells, [&](Index j, Index i) {
          for (const Index v : serial(0, planes_)) body(v, j, i);
        });
      case 2:
        return parallel_for("unrolled", cells, [&](Index j, Index i) {
          for (std::int64_t v = 0; v < planes_; ++v) body(v, j, i);
        });
      default:
        parallel_for("all",
                     MDRange<3>({0, area.top, area.left}, {planes_, area.bottom, area.right}),
                     [&](Index v, Index j, Index i) { body(v, j, i); });
    }
  }

  void stencil(const Field& to, const Field& from, const Area& area, std::int64_t reach) {
    std::array<std::int64_t, 4> by{};
    for (std::int64_t& each : by) each = dice_.between(-reach, reach);
    const bool is_timed = dice_.one_in(4), adds = dice_.one_in(8);
    loop(area, [&](const Index& v, const Index& j, const Index& i) {
      Real sum = 0.6 * from(v, j + by[0], i + by[1]) - 0.45 * from(v, j + by[2], i + by[3]);
      if (is_timed) sum += clock_();
      to(v, j, i) = adds ? sum + to(v, j, i) / 2 : sum;
    });
  }

  void copy(const Field& to, const Field& from, const Area& area) {
    loop(area,
         [&](const Index& v, const Index& j, const Index& i) { to(v, j, i) = from(v, j, i); });
  }

  void wrap(const Field& a) {
    const std::int64_t halo = dice_.between(1, 2);
    if (!dice_.one_in(4)) {
      loop({0, rows_, 0, halo}, [&](const Index& v, const Index& j, const Index& g) {
        a(v, j, g) = a(v, j, g + (columns_ - 2 * halo));
        a(v, j, g + (columns_ - halo)) = a(v, j, g + halo);
      });
    }
    if (!dice_.one_in(4)) {
      loop({0, halo, 0, columns_}, [&](const Index& v, const Index& g, const Index& i) {
        a(v, g, i) = a(v, g + (rows_ - 2 * halo), i);
        a(v, g + (rows_ - halo), i) = a(v, g + halo, i);
      });
    }
  }

  void on_torus(const Field& to, const Field& from) {
    const std::int64_t by = dice_.between(1, 2);
    const bool selects = dice_.one_in(2);
    loop(inside(0), [&](const Index& v, const Index& j, const Index& i) {
      const Index before =
          selects ? select(j < by, j - by + rows_, j - by) : (j + rows_ - by) % rows_;
      to(v, j, i) = 0.5 * (from(v, before, i) - from(v, (j + 1) % rows_, (i + 1) % columns_));
    });
  }

  void through_temporaries(const Field& to, const Field& from) {
    Field last = from;
    for (auto count = dice_.between(1, 3); count > 0; --count) {
      const Field next = make();
      const std::int64_t margin = count == 1 ? dice_.between(0, 2) : dice_.between(0, 1);
      stencil(next, last, ragged(margin), std::min<std::int64_t>(margin, 1));
      if (dice_.one_in(4)) wrap(next);
      if (dice_.one_in(8)) stencil(next, from, ragged(3), 1);
      last = next;
    }
    stencil(to, last, ragged(3), dice_.below(2));
  }

  void smooth(const Field& a, const Field& spare) {
    const Field next = dice_.one_in(2) ? spare : make();
    const Area area = dice_.one_in(4) ? inside(0) : ragged(1);
    const bool saves_first = dice_.one_in(4);
    for (auto sweeps = dice_.between(1, 3); sweeps > 0; --sweeps) {
      if (saves_first) {
        copy(next, a, inside(0));
        stencil(a, next, ragged(1), 1);
      } else {
        area.top == 0 ? on_torus(next, a) : stencil(next, a, dice_.one_in(8) ? ragged(1) : area, 1);
        copy(a, next, area);
      }
      if (dice_.one_in(4)) wrap(a);
    }
  }

  /// As NumPy's `a[1:-1] = f(a)` is recorded: through a new temporary each time.
  void update_in_place(const Field& a, const Field& other) {
    const std::int64_t margin = dice_.below(3);
    const auto part_of = [&](const Field& field) -> Field {
      return subview(field, All{}, Range(margin, rows_ - margin), Range(margin, columns_ - margin));
    };
    const Area all{0, rows_ - 2 * margin, 0, columns_ - 2 * margin};
    for (auto sweeps = dice_.between(1, 6); sweeps > 0; --sweeps) {
      const Field next("next", planes_, all.bottom, all.right);
      if (dice_.one_in(4)) {  // it is first a copy of the old values
        deep_copy(next, part_of(a));
        loop(all, [&](const Index& v, const Index& j, const Index& i) {
          a(v, j + margin, i + margin) = next(v, all.bottom - 1 - j, i) / 2;
        });
      }
      loop(all, [&](const Index& v, const Index& j, const Index& i) {
        next(v, j, i) =
            0.6 * a(v, (j + 2 * margin + 1) % rows_, i) - 0.45 * a(v, j, i + 2 * margin);
      });
      if (dice_.one_in(10)) deep_copy(part_of(other), next);
      deep_copy(part_of(a), next);
      if (dice_.one_in(5)) wrap(a);
      if (dice_.one_in(8)) note_total(a);
      if (dice_.one_in(8)) dice_.one_in(2) ? copy(other, a, inside(0)) : copy(a, other, inside(0));
    }
  }

  void copy_among_fields() {
    const Area area = dice_.one_in(2) ? inside(0) : inside(1);
    for (auto count = dice_.between(2, 6); count > 0; --count) {
      const std::int64_t to = dice_.below(3), from = (to + dice_.between(1, 2)) % 3;
      if (dice_.one_in(6)) {
        rotate(fields_[to], fields_[from]);
      } else if (dice_.one_in(6)) {
        loop({0, 1, 0, columns_}, [&](const Index& v, const Index& j, const Index& i) {
          fields_[to](v, j, i) = fields_[from](v, rows_ - 2, i);
        });
      } else if (dice_.one_in(3)) {
        stencil(fields_[to], fields_[from], inside(1), 1);
      } else {
        copy(fields_[to], fields_[from], dice_.one_in(6) ? inside(0) : area);
      }
    }
  }

  void on_coarse_grid(const Field& to, const Field& from) {
    const Field fine = make(), coarse("coarse", planes_, rows_ / 2, columns_ / 2);
    stencil(fine, from, inside(1), 1);
    const Area cells{1, rows_ / 2 - 1, 1, columns_ / 2 - 1};
    loop(cells, [&](const Index& v, const Index& j, const Index& i) {
      coarse(v, j, i) = 0.5 * fine(v, 2 * j - 1, 2 * i) + 0.25 * fine(v, 2 * j + 1, 2 * i + 1);
    });
    const Field refined = make();
    loop(cells, [&](const Index& v, const Index& j, const Index& i) {
      for (const int k : {0, 1, 2, 3})
        refined(v, 2 * j + k / 2, 2 * i + k % 2) =
            coarse(v, j + k / 2, i) - coarse(v, j, i + k % 2) / 2;
    });
    stencil(to, refined, ragged(2), 1);
  }

  void by_records(const Field& to, const Field& from) {
    const int width = dice_.pick({6, 8, 8, 16}), stored = dice_.one_in(4) ? width - 1 : width;
    const std::int64_t count = rows_ * columns_;
    const View<double> records("records", width * count);
    parallel_for("spread", count, [&](Index e) {
      const Real value = from(0, e / columns_, e % columns_);
      for (int k = 0; k < stored; ++k) records(width * e + k) = value * (k + 1) / 64;
    });
    parallel_for("gather", count - 1, [&](Index e) {
      Real sum = 0;
      for (int k = 0; k < width; ++k) sum += records(width * (e + k % 2) + k);
      to(0, e / columns_, e % columns_) = sum;
    });
  }

  void note_total(const Field& a) {
    const Scalar<double> total =
        parallel_reduce("total", MDRange<2>({1, 1}, {rows_ - 1, columns_ - 1}), Sum<double>{},
                        [&](Index j, Index i, Real& sum) { sum += a(0, j, i); });
    if (dice_.one_in(2)) {
      parallel_for("note", 1, [&](Index) { history_(notes_() % history_.extent(0)) = total(); });
      notes_ += 1;
    } else if (dice_.one_in(3)) {
      clock_ += total / 1e6;
    } else {
      last_total_.set(total);
    }
  }

  void phase() {
    const Field from = fields_[current_];
    const Field to = fields_[(current_ + 1) % 3];
    if (dice_.one_in(6)) return copy_among_fields();
    if (dice_.one_in(6)) return update_in_place(from, to);
    const std::int64_t kind = dice_.below(12);
    if (kind < 3) return smooth(from, to);
    if (kind < 6) through_temporaries(dice_.one_in(3) ? from : to, from);
    if (kind == 6) on_torus(to, from);
    if (kind == 7) on_coarse_grid(to, from);
    if (kind == 8) by_records(to, from);
    if (kind > 8) {
      stencil(to, from, ragged(2), dice_.below(3));
      stencil(fields_[(current_ + 2) % 3], to, ragged(2), 0);
    }
    current_ = (current_ + 1) % 3;
    if (dice_.one_in(3)) wrap(to);
    if (dice_.one_in(4)) clock_ += 0.125;
    if (dice_.one_in(5)) note_total(to);
    if (dice_.one_in(10)) rotate(from, to);
  }

  Dice& dice_;
  std::int64_t planes_ = dice_.pick({1, 1, 2, 3});
  std::int64_t rows_ = dice_.between(48, 90);
  std::int64_t columns_ = dice_.between(70, 110) / planes_;
  std::vector<Field> fields_;
  std::int64_t current_ = 0;
  Variable<double> clock_{"clock"}, last_total_{"last total"};
  Variable<std::int64_t> notes_{"notes"};
  View<double> history_{"history", 64};
  Digest digest_;
};

}  // namespace

Outcome run_random_simulation(unsigned seed) {
  Dice dice(seed);
  return RandomSimulation(dice).run();
}
