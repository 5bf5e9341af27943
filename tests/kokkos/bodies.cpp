// What a body may hold. Every loop here must be translated.
#include <algorithm>
#include <cmath>
#include <cstdint>

#include "cases.hpp"

namespace {

CASE(fused_chain) {
  const Doubles x = uneven(), y("y", n), z("z", n);
  Kokkos::parallel_for("first", n, KOKKOS_LAMBDA(int i) { y(i) = 2 * x(i); });
  Kokkos::fence();
  Kokkos::deep_copy(z, 3.0);
  Kokkos::parallel_for("second", n, KOKKOS_LAMBDA(int i) { z(i) += y(i); });
  double sum = 0;
  Kokkos::parallel_reduce("third", n, KOKKOS_LAMBDA(int i, double& s) { s += z(i); }, sum);
  std::printf("%g\n", sum);
}

CASE(body_branches) {
  const Doubles x = uneven(), y("y", n);
  Kokkos::parallel_for(
      n, KOKKOS_LAMBDA(int i) {
        if (i > 0 && (x(i - 1) > 3 || i % 7 == 0)) y(i) = 1;
        if (x(i) == 0) return;
        switch (static_cast<int>(x(i)) & 7) {
          case 0: y(i) += 5;  // falls through
          case 1: y(i) *= 2; break;
          case 4: return;
          default: y(i) -= x(i) < 0 ? x(0) : x(n - 1);
        }
        y(i) += 0.5;
      });
  show(y);
}

CASE(body_loops) {
  const Doubles x = uneven();
  const Ints y("y", n);
  Kokkos::parallel_for(
      n, KOKKOS_LAMBDA(int i) {
        int steps = 0;
        for (int k = i + 1; k != 1; k = k % 2 == 0 ? k / 2 : 3 * k + 1) ++steps;
        for (int j = i; j >= 0; j -= 13) steps += static_cast<int>(x(j));
        for (unsigned j = 0; j <= i % 20U; ++j) {
          for (int k = 0; k < i % 9; ++k) {
            if (x(j + k) > 45) goto done;
            if (x(k) < 0) continue;
            steps += k;
          }
        }
        steps += 1000;
      done:
        std::size_t last = i - 5;
        for (; last < static_cast<std::size_t>(i); ++last) steps += 3;
        y(i) = steps + static_cast<int>(last % 11);
      });
  show(y);
}

CASE(body_local_arrays) {
  const Doubles x = uneven(), y("y", n);
  const std::array<double, 5> weights{{1, 4, 6, 4, 1}};
  Kokkos::parallel_for(
      n - 8, KOKKOS_LAMBDA(int i) {
        std::array<double, 8> near{};
        std::array<int, 4> counts{};
        for (int k = 0; k < 8; ++k) near[k] = x(i + k);
        for (int k = 1; k < 8; ++k) {
          for (int j = k; j > 0 && near[j] < near[j - 1]; --j) std::swap(near[j], near[j - 1]);
        }
        for (const double value : near) ++counts[static_cast<int>(value) & 3];
        y(i) = near[4] + 100 * counts[i % 4] + weights[i % 5];
      });
  show(y);
}

struct Particle {
  double x;
  float mass;
  std::int16_t kind;
  bool is_alive;

  KOKKOS_INLINE_FUNCTION double weight() const { return is_alive ? mass * x : kind; }
};

CASE(body_structs) {
  const Kokkos::View<Particle*> from("from", n), to("to", n);
  const Kokkos::View<Kokkos::complex<float>*> waves("waves", n);
  const Doubles y("y", n);
  Kokkos::parallel_for(
      n, KOKKOS_LAMBDA(int i) {
        from(i) = {i * 0.5, static_cast<float>(i % 9), static_cast<std::int16_t>(-i), i % 3 == 0};
        waves(i) = Kokkos::complex<float>(static_cast<float>(i % 5), 2) *
                   Kokkos::complex<float>(1, static_cast<float>(i % 4));
      });
  Kokkos::parallel_for(n, KOKKOS_LAMBDA(int i) { to(i) = from(n - 1 - i); });
  Kokkos::parallel_for(
      n, KOKKOS_LAMBDA(int i) {
        Particle& own = to(i);
        own.mass += 1;
        y(i) = own.weight() + waves(i).imag();
      });
  show(y);
}

CASE(body_pointers) {
  const Doubles x = uneven(), y("y", n), z("z", n);
  const double* middle = x.data() + 500;
  Kokkos::parallel_for(
      Kokkos::RangePolicy<Kokkos::IndexType<int>>(-400, 400), KOKKOS_LAMBDA(int i) {
        double* out = middle[i] > 0 ? &y(i + 400) : &z(i + 401);
        for (const double* p = middle + i; p != middle + i + (i & 3); ++p) *out += *p;
        *out += std::max(middle[-i], 0.0) + std::min(x(i + 400), x(i + 401));
      });
  show(y);
  show(z);
}

CASE(body_integers) {
  const Kokkos::View<std::uint32_t*> y("y", n);
  Kokkos::parallel_for(
      n, KOKKOS_LAMBDA(unsigned i) {
        const std::uint64_t hash = (i - 7U) * 0x9e3779b97f4a7c15U;
        const auto small = static_cast<std::int8_t>(i);
        const auto low = static_cast<std::uint32_t>(hash >> 29 | hash << 35);
        y(i) = low / 7 + (i - 500) % 13 + small / 3 + (i * 0x1000001U >> 7) +
               (i - 9 < 100 ? 5 : 0) + std::abs(static_cast<int>(i) - 600) % 17 +
               static_cast<std::uint8_t>(i * 3);
      });
  show(y);
}

CASE(body_maths) {
  const Doubles x = uneven(), y("y", n);
  Kokkos::parallel_for(
      n, KOKKOS_LAMBDA(int i) {
        const double v = x(i) / 10;
        const double root = std::sqrt(v);
        const double all = std::sin(v) + std::exp(v) + std::pow(std::fabs(v), 1.5) + std::cbrt(v) +
                           std::fmax(root, 0.25) + std::fmod(v, 0.75) + std::atan2(v, 2.0) +
                           std::cos(static_cast<float>(i % 2)) * 0 + (std::isnan(root) ? 7 : 0);
        y(i) = std::floor(all * 1024 + 0.3);
      });
  show(y);
}

struct Tagged {
  struct Fill {};
  struct Sum {};
  Doubles x;

  KOKKOS_INLINE_FUNCTION void operator()(Fill /*tag*/, int i) const { x(i) = i % 11; }
  KOKKOS_INLINE_FUNCTION void operator()(const Sum& /*tag*/, const int& i, double& sum) const {
    sum += x(i);
  }
};

CASE(body_tags) {
  const Tagged functor{Doubles("x", n)};
  double sum = 0;
  Kokkos::parallel_for(Kokkos::RangePolicy<Tagged::Fill>(3, n), functor);
  Kokkos::parallel_reduce(Kokkos::RangePolicy<Tagged::Sum>(0, n - 5), functor, sum);
  std::printf("%g\n", sum);
}

template <class Layout, Kokkos::Iterate Order>
void sweep_grid() {
  using Range = Kokkos::MDRangePolicy<Kokkos::Rank<3, Order, Order>>;
  const Kokkos::View<double***, Layout> u("u", 9, 20, 35), v("v", 9, 20, 35);
  Kokkos::parallel_for(
      Range({0, 0, 0}, {9, 20, 35}),
      KOKKOS_LAMBDA(int i, int j, int k) { u(i, j, k) = (i * 7 + j * 3 + k * k) % 23; });
  Kokkos::parallel_for(
      Range({1, 1, 1}, {8, 19, 34}), KOKKOS_LAMBDA(int i, int j, int k) {
        v(i, j, k) = u(i - 1, j, k) + u(i, j + 1, k) - Kokkos::subview(u, i, j, Kokkos::ALL)(k - 1);
      });
  Kokkos::deep_copy(Kokkos::subview(v, 2, Kokkos::ALL, 3), Kokkos::subview(u, 1, Kokkos::ALL, 5));
  show(v);
}

CASE(body_grids) {
  sweep_grid<Kokkos::LayoutRight, Kokkos::Iterate::Right>();
  sweep_grid<Kokkos::LayoutLeft, Kokkos::Iterate::Left>();
}

CASE(body_atomics) {
  const Doubles x = uneven(), sums("sums", 16);
  const Ints counts("counts", 16);
  Kokkos::parallel_for(
      n, KOKKOS_LAMBDA(int i) {
        const int bin = static_cast<int>(x(i)) & 15;
        Kokkos::atomic_add(&sums(bin), x(i));
        Kokkos::atomic_add(&counts(bin), 1);
      });
  show(sums);
  show(counts);
}

struct Summary {
  struct Value {
    double sum, least;
    int count;
  };
  using value_type = Value;
  Doubles x;

  KOKKOS_INLINE_FUNCTION void operator()(int i, Value& value) const {
    value.sum += x(i);
    value.least = std::min(value.least, x(i));
    if (x(i) > 0) ++value.count;
  }
  KOKKOS_INLINE_FUNCTION void init(Value& value) const { value = {0, -7, 0}; }
  template <class Into, class From>
  KOKKOS_INLINE_FUNCTION static void combine(Into& into, const From& from) {
    into.sum = into.sum + from.sum;
    into.least = from.least < into.least ? from.least : into.least;
    into.count = into.count + from.count;
  }
#if KOKKOS_VERSION < 30700
  void join(volatile Value& into, const volatile Value& from) const { combine(into, from); }
#else
  void join(Value& into, const Value& from) const { combine(into, from); }
#endif
};

CASE(body_reducers) {
  const Doubles x = uneven();
  Summary::Value summary{};
  Kokkos::parallel_reduce(n, Summary{x}, summary);
  using Both = Kokkos::MinMaxLoc<double, int>;
  Both::value_type both;
  Kokkos::parallel_reduce(
      n,
      KOKKOS_LAMBDA(int i, Both::value_type& m) {
        const double v = x(i) * n + (i < 500 ? 0 : 1) + i * 1e-3;
        if (v < m.min_val) m.min_val = v, m.min_loc = i;
        if (v > m.max_val) m.max_val = v, m.max_loc = i;
      },
      Both(both));
  int all = 0;
  Kokkos::parallel_reduce(
      n, KOKKOS_LAMBDA(int i, int& a) { a = a && x(i) < 50; }, Kokkos::LAnd<int>(all));
  double most = 0, sum = 0, none = 0;
  Kokkos::parallel_reduce(
      n,
      KOKKOS_LAMBDA(int i, double& m, double& s) {
        m = m > x(i) ? m : x(i);
        s += x(i);
      },
      Kokkos::Max<double>(most), sum);
  Kokkos::parallel_reduce(
      n,
      KOKKOS_LAMBDA(int i, double& m) {
        if (x(i) > 99 && x(i) < m) m = x(i);
      },
      Kokkos::Min<double>(none));
  const Kokkos::View<std::int64_t> total("total");
  Kokkos::parallel_reduce(
      n,
      KOKKOS_LAMBDA(int i, std::int64_t& s) {
        for (int k = 0; k < i; ++k) s += k;
      },
      total);
  Kokkos::fence();
  std::printf("%g %g %d, %d %d, %d %g %g %g %ld\n", summary.sum, summary.least, summary.count,
              both.min_loc, both.max_loc, all, most, sum, none, total());
}

struct ColumnSums {
  using value_type = double[];  // NOLINT(modernize-avoid-c-arrays): Kokkos's spelling
  using size_type = int;
  int value_count;
  Doubles x;

  KOKKOS_INLINE_FUNCTION void operator()(int i, value_type sums) const {
    for (int k = 0; k < value_count; ++k)
      sums[k] += x(i + k) * x(k) + static_cast<double>(std::lround(x(i) / 4));
  }
};

CASE(body_array_reduction) {
  const Doubles x = uneven();
  for (const int count : {3, 12, 1}) {
    const Kokkos::View<double*, Kokkos::HostSpace> sums("sums", count);
    Kokkos::parallel_reduce(n - count, ColumnSums{count, x}, sums);
    Kokkos::fence();
    show(sums);
  }
}

CASE(body_scans) {
  const Doubles x = uneven(), packed("packed", n);
  int count = 0;
  Kokkos::parallel_scan(
      n,
      KOKKOS_LAMBDA(int i, int& place, bool is_final) {
        if (x(i) <= 0) return;
        if (is_final) packed(place) = x(i);
        ++place;
      },
      count);
  Kokkos::parallel_scan(
      count, KOKKOS_LAMBDA(int i, double& sum, bool is_final) {
        sum += packed(i);
        if (is_final) packed(i) = sum;
      });
  std::printf("%d\n", count);
  show(packed);
}

CASE(body_teams) {
  using Teams = Kokkos::TeamPolicy<>;
  using Scratch = Kokkos::View<double*, Kokkos::DefaultExecutionSpace::scratch_memory_space,
                               Kokkos::MemoryUnmanaged>;
  const int width = 75;
  const Doubles x = uneven(), y("y", 100);
  const Matrix a("a", 100, width);
  double total = 0;
  Kokkos::parallel_reduce(
      Teams(100, 1).set_scratch_size(
          0, Kokkos::PerTeam(2 * static_cast<int>(Scratch::shmem_size(width)))),
      KOKKOS_LAMBDA(const Teams::member_type& team, double& all) {
        const int row = team.league_rank();
        const Scratch first(team.team_scratch(0), width), second(team.team_scratch(0), width);
        Kokkos::parallel_for(Kokkos::TeamThreadRange(team, width), [&](int j) {
          first(j) = x(row + j);
          second(width - 1 - j) = j;
        });
        team.team_barrier();
        double sum = 0;
        Kokkos::parallel_reduce(
            Kokkos::ThreadVectorRange(team, width),
            [&](int j, double& s) {
              a(row, j) = first(j) * second(j);
              s += a(row, j);
            },
            sum);
        Kokkos::single(Kokkos::PerTeam(team), [&] {
          y(row) = sum;
          all += sum;
        });
      },
      total);
  std::printf("%g\n", total);
  show(y);
  show(a);
}

CASE(body_rows) {
  const Matrix a("a", 30, 50 + static_cast<int>(has_one_thread()));
  const int width = static_cast<int>(a.extent(1));
  Kokkos::parallel_for(
      30, KOKKOS_LAMBDA(int i) {
        for (int j = 0; j < width; ++j) a(i, j) = i * j;
      });
  show(a);
}

CASE(body_with_checks) {
  const Doubles x = uneven(), y("y", n);
  Kokkos::parallel_for(
      n, KOKKOS_LAMBDA(int i) {
        y(i) = x(i) + 1;
        if (x(i) > 1000) Kokkos::abort("too large");
      });
  show(y);
}

CASE(body_that_collides) {
  const Doubles x = uneven(), sums("sums", 16);
  const Ints y("y", n);
  if (!has_one_thread()) return;
  Kokkos::parallel_for(n - 1, KOKKOS_LAMBDA(int i) { x(i + 1) += x(i); });
  Kokkos::parallel_for(n, KOKKOS_LAMBDA(int i) { sums(static_cast<int>(x(i)) & 15) += 0.1 * i; });
  Kokkos::parallel_for(n, KOKKOS_LAMBDA(int i) { y(i) = y(5) + i; });
  show(x);
  show(sums);
  show(y);
}

}  // namespace
