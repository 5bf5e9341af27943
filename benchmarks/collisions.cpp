// Loops whose iterations might collide. Each is written plainly, and by hand: that is, still in
// Sennit, but with an atomic or with `independent`.
#include "benchmarks/baselines/collisions.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "benchmarks/suite.hpp"
#include "benchmarks/workload.hpp"

namespace sennit::bench {
namespace collisions {
namespace {

constexpr Count iterations = 1 << 20;
constexpr double most_over_independent = 1.15, most_over_atomic = 1.5;

struct Data {
  View<std::int32_t> at;
  View<double> x, y;
};

enum class Indices : std::uint8_t { RowStarts, Permutation, Pinned, Random };

struct Case {
  const char* name;
  const char* shape;
  Indices indices;
  Count elements;  // of y
  double most_over_hand;
  void (*record)(const Data&, bool by_hand);
  void (*loops)(const Arrays&);
};

class Colliding final : public Workload {
 public:
  explicit Colliding(const Case& given) : case_(given), y_("y", given.elements) {
    x_.scramble(1);
    std::iota(at_.data, at_.data + iterations, 0);
    std::shuffle(at_.data, at_.data + iterations, std::mt19937(1));
    for (Count i = 0; i < iterations; ++i) {
      const double share = Array<double>::noise(2, i) - 0.5;
      if (given.indices == Indices::RowStarts)
        at_.data[i] = static_cast<std::int32_t>(i * row_length);
      if (given.indices == Indices::Random)
        at_.data[i] = static_cast<std::int32_t>(share * static_cast<double>(given.elements));
    }
    // Sennit cannot see a write to pinned memory, and so hashes that on every run.
    Data data{at_.view, x_.view, y_.view};
    if (given.indices != Indices::Pinned) {
      data.at = View<std::int32_t>("at", iterations);
      deep_copy(data.at, at_.view);
    }
    graph_ = capture([&] { given.record(data, false); });
    by_hand_ = capture([&] { given.record(data, true); });
  }

  void reset() override { fill(y_.view, 0); }
  void run_loops() override { case_.loops({iterations, at_.data, x_.data, y_.data}); }
  void run_by_hand(bool /*threaded*/) override { by_hand_.launch(); }
  [[nodiscard]] std::vector<double> result(bool /*from_sennit*/) const override {
    const bool has_any_order = std::string_view(case_.name) == "append";
    return {has_any_order ? std::accumulate(y_.data, y_.data + y_.size, 0.0) : y_.checksum()};
  }

 private:
  Case case_;
  Array<std::int32_t> at_{"at", iterations};
  Array<double> x_{"x", iterations}, y_;
  Graph by_hand_;
};

template <class Body>
void each(Count count, bool is_independent, const Body& body) {
  is_independent ? parallel_for("loop", independent(count), body)
                 : parallel_for("loop", count, body);
}

void add_to(Val<double>& element, const Val<double>& value, bool is_atomic) {
  if (is_atomic) return atomic_add(element, value);
  element += value;
}

void record_rows(const Data& a, bool by_hand) {
  each(iterations / row_length, by_hand, [&](Index i) {
    for (const Index k : serial(a.at(i), a.at(i + 1))) a.y(k) = 0.5 * a.y(k) + a.x(i);
  });
}

void record_pack(const Data& a, bool by_hand) {
  const auto body = [&](Index i, Val<int>& place, bool /*final*/) {
    if_(a.x(i) > 1, [&] { a.y(place) = a.x(i), place += 1; });
  };
  by_hand ? parallel_scan("pack", independent(iterations), Sum<int>{}, body)
          : parallel_scan("pack", iterations, Sum<int>{}, body);
}

void record_append(const Data& a, bool by_hand) {
  const Variable<int> count("count");
  each(iterations, by_hand,
       [&](Index i) { if_(a.x(i) > 1, [&] { a.y(atomic_fetch_add(count, 1)) = a.x(i); }); });
}

void record_permute(const Data& a, bool by_hand) {
  each(iterations, by_hand, [&](Index i) { a.y(a.at(i)) = a.x(i); });
}

void record_permute_add(const Data& a, bool by_hand) {
  each(iterations, by_hand, [&](Index i) { a.y(a.at(i)) += a.x(i); });
}

void record_deposit(const Data& a, bool by_hand) {
  parallel_for("deposit", iterations, [&](Index i) { add_to(a.y(a.at(i)), a.x(i), by_hand); });
}

void record_deposit_heavy(const Data& a, bool by_hand) {
  parallel_for("deposit", iterations,
               [&](Index i) { add_to(a.y(a.at(i)), exp(-a.x(i)) * sin(a.x(i)), by_hand); });
}

void record_maximum(const Data& a, bool by_hand) {
  parallel_for("maximum", iterations, [&](Index i) {
    if (by_hand) return atomic_max(a.y(a.at(i)), a.x(i));
    a.y(a.at(i)) = max(a.y(a.at(i)), a.x(i));
  });
}

void record_total(const Data& a, bool by_hand) {
  parallel_for("total", iterations, [&](Index i) { add_to(a.y(0), a.x(i), by_hand); });
}

void record_add_rows(const Data& a, bool by_hand) {
  parallel_for("add rows", MDRange<2>({0, 0}, {iterations / columns, columns}),
               [&](Index i, Index j) { add_to(a.y(j), a.x(i * columns + j), by_hand); });
}

}  // namespace
}  // namespace collisions

const std::vector<Row>& colliding_rows() {
  using namespace collisions;
  using enum Indices;
  constexpr Count n = iterations;
  static constexpr std::array<Case, 16> cases{{
      {"update-rows", "2^20", RowStarts, n, most_over_independent, record_rows, update_rows},
      {"pack", "2^20", Random, n, most_over_independent, record_pack, pack},
      {"append", "2^20", Random, n, most_over_independent, record_append, pack},
      {"permute", "2^20", Permutation, n, most_over_independent, record_permute, permute},
      {"permute", "pinned", Pinned, n, most_over_independent, record_permute, permute},
      {"permute-add", "2^20", Permutation, n, most_over_independent, record_permute_add,
       permute_add},
      {"permute-add", "pinned", Pinned, n, most_over_independent, record_permute_add, permute_add},
      {"deposit", "2^8", Random, 1 << 8, most_over_atomic, record_deposit, deposit},
      {"deposit", "2^17", Random, 1 << 17, most_over_atomic, record_deposit, deposit},
      {"deposit", "2^20", Random, n, most_over_atomic, record_deposit, deposit},
      {"deposit", "2^24", Random, 1 << 24, most_over_atomic, record_deposit, deposit},
      {"deposit-heavy", "2^8", Random, 1 << 8, most_over_atomic, record_deposit_heavy,
       deposit_heavy},
      {"deposit-heavy", "2^20", Random, n, most_over_atomic, record_deposit_heavy, deposit_heavy},
      {"maximum", "2^8", Random, 1 << 8, most_over_atomic, record_maximum, maximum},
      {"total", "1", Random, 1, most_over_atomic, record_total, total},
      {"add-rows", "64", Random, columns, most_over_atomic, record_add_rows, add_rows},
  }};
  static const std::vector<Row> all = [] {
    std::vector<Row> rows;
    rows.reserve(cases.size());
    for (const Case& one : cases)
      rows.push_back({.name = one.name,
                      .shape = one.shape,
                      .size = n,
                      .target = 0,
                      .make = [&one] { return std::make_unique<Colliding>(one); },
                      .most_over_sennit_by_hand = one.most_over_hand});
    return rows;
  }();
  return all;
}

}  // namespace sennit::bench
