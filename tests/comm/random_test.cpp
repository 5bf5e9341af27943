// Random programs give the same bits overlapped as call by call. All ranks draw the same one.
#include <cstring>
#include <random>

#include "helpers.hpp"

namespace {

using Field = View<double, 2>;

class Program {
 public:
  explicit Program(std::uint64_t seed)
      : seed_(seed),
        grid_(world(), {60L * ranks() + seed % 3, seed % 2 == 0 ? 700 : 300L * ranks()},
              {.periodic = {seed % 3 > 0, seed % 5 < 2},
               .ranks = {0, seed % 2 == 0 ? 1 : ranks() / (ranks() == 4 ? 2 : 1)}}) {
    for (int k = 0; k < 3; ++k) {
      const Field field = fields_.emplace_back(grid_.view<double>("field"));
      parallel_for("start", grid_.block(), [&](Index i, Index j) {
        field(i, j) = cast<double>((i * 31 + j * 7 + me() + k) % 101) / 97;
      });
      rows_.push_back(k == 0 ? world().allocate<double>("row", length)
                             : View<double>("row", length));
      filled(rows_.back(), [&](std::int64_t i) { return 1 / tagged(me() + k + 1, i); });
    }
  }

  void record() {
    dice_.seed(seed_);
    trace_once([&] { steps(10, 0); });  // the bodies throw the dice
  }

  [[nodiscard]] std::vector<double> result() const {
    std::vector<double> all{scale_.get()};
    for (const Field& field : fields_)
      std::ranges::copy(field.host_read(), std::back_inserter(all));
    for (const auto& row : rows_) std::ranges::copy(row.host_read(), std::back_inserter(all));
    return all;
  }

 private:
  static constexpr std::int64_t length = 70001;

  int roll(int sides) { return static_cast<int>(dice_() % sides); }

  void steps(int count, int depth) {
    for (; count > 0; --count) {
      const int first = roll(3), second = (first + 1 + roll(2)) % 3,
                kind = roll(depth < 2 ? 13 : 11);
      if (kind < 6) on_fields(kind, fields_[first], fields_[second]);
      if (kind >= 6 && kind < 11) on_rows(kind - 6, rows_[first], rows_[second]);
      if (kind == 11) repeat_captured(2 + roll(2), [&] { steps(2 + roll(3), depth + 1); });
      if (kind != 12) continue;
      const Variable<bool> again("again", true);
      const Variable<int> passes("passes");
      repeat_while(again, [&] {
        steps(2, depth + 1);
        passes += 1;
        again.set(passes < 2);
        if (roll(2) == 0) all_reduce(world(), again, LogicalAnd{});
      });
    }
  }

  void on_fields(int kind, const Field& a, const Field& b) {
    const auto stencil = [&](Index i, Index j) {
      b(i, j) =
          (a(i - 1, j - 1) + a(i + 1, j) + a(i, j + 1) + a(i + 1, j + 1)) / 4.1 + scale_() / 9;
    };
    if (kind <= 2) exchange_halo(grid_, a);
    if (kind <= 3) parallel_for("stencil", grid_.block(), stencil);
    if (kind == 2 || kind == 5) {
      const auto [sum, most] =
          parallel_reduce("norms", grid_.block(), std::tuple{Sum<double>{}, Max<double>{}},
                          [&](Index i, Index j, auto& s, auto& m) {
                            s += b(i, j);
                            m = max(m, b(i, j));
                          });
      const Scalar<double> all = all_reduce(world(), sum);
      scale_.set(all_reduce(world(), most, Max<double>{}) / all);
    }
    if (kind == 3) exchange_halo(grid_, b, {.corners = roll(2) == 0});
    if (kind == 1 || kind == 4) rotate(a, b);
  }

  void on_rows(int kind, const View<double>& a, const View<double>& b) {
    const std::int64_t lo = roll(2) == 0 ? 0 : roll(200), hi = length - lo;
    if (kind == 0) {
      scale_.set(parallel_reduce("produce", length, Sum<double>{}, [&](Index i, auto& s) {
        b(i) = a(i) / 7.3;
        s += b(i) / length;
      }));
      all_reduce(world(), b.slice(lo, hi));
    } else if (kind == 1) {
      send(world(), a.slice(hi - 150, hi), next_rank());
      recv(world(), a.slice(0, 150), previous_rank());
      parallel_for("shift", Range(1, length), [&](Index i) { b(i) = sqrt(a(i - 1)); });
    } else if (kind == 2) {
      const View<double> temporary("temporary", length);
      send(world(), a, previous_rank());
      parallel_for("rewrite what was sent", length, [&](Index i) { a(i) = b(i) / 2; });
      recv(world(), temporary, next_rank());
      parallel_for("mix", length, [&](Index i) { b(i) = (b(i) + temporary(i)) / 2; });
    } else if (kind == 3) {
      recv_into_native(a, b);
    } else {
      if (roll(2) == 0)
        on_host({a}, {scale_}, [a, scale = scale_] { scale.set(a.host_read()(3)); });
      all_gather(world(), a.slice(lo, lo + 5000), b.slice(0, 5000L * ranks()));
      broadcast(world(), a.slice(0, 1 + roll(30000)), roll(ranks()));
    }
  }

  static void recv_into_native(const View<double>& a, const View<double>& b) {
    send(world(), a.slice(1, 2), previous_rank());
    recv(world(), a.slice(length - 1, length), next_rank());
    launch_native("native", length - 1, {a}, {b},
                  [=](Tile tile) {
                    const auto in = a.host_read();
                    const auto out = b.host();
                    for (std::int64_t i = tile.begin(); i < tile.end(); ++i)
                      out.data()[i] = in.data()[i + 1];
                  },
                  {.reach = 1});
  }

  std::uint64_t seed_;
  std::mt19937_64 dice_;
  Grid<2> grid_;
  std::vector<Field> fields_;
  std::vector<View<double>> rows_;
  Variable<double> scale_{"scale", 0.5};
};

TEST(Random, OverlapChangesNoBit) {
  const long first = number_in("FIRST_SEED", 1);
  for (long seed = first; seed < first + number_in("SEEDS", 4); ++seed) {
    std::vector<std::vector<double>> results;
    for (const bool overlap : {false, true}) {
      Program program(seed);
      const Graph graph = capture([&] { program.record(); },
                                  {.fuse = overlap, .pipeline = overlap, .overlap = overlap});
      for (int launch = 0; launch < 2; ++launch) graph.launch();
      results.push_back(program.result());
      if (overlap && me() == 0 && number_in("EXPLAIN") != 0) std::puts(graph.explain().c_str());
    }
    Program eager(seed);
    eager.record();
    deferred([&] { eager.record(); });
    results.push_back(eager.result());
    EXPECT_TRUE(std::ranges::all_of(results[0], [](double value) { return std::isfinite(value); }))
        << seed;
    for (const std::vector<double>& result : results)
      EXPECT_EQ(std::memcmp(result.data(), results[0].data(), result.size() * sizeof(double)), 0)
          << "seed " << seed;
  }
}

/// Each rank does its part of one sequence, so as written it cannot deadlock. Every rank also works
/// out what all should hold.
class Traffic {
 public:
  explicit Traffic(std::uint64_t seed) : dice_(seed), values_(ranks()) {
    for (int k = 0; k < views; ++k) {
      for (int rank = 0; rank < ranks(); ++rank) values_[rank][k] = rank * views + k;
      const View<int> room("room", 2 * length_);
      own_[k] = roll(2) == 0 ? room.slice(0, length_) : subview(room, Strided(0, 2 * length_, 2));
      filled(own_[k], [&](std::int64_t) { return values_[me()][k]; });
    }
  }

  void record() {
    for (int round = 0; round < 12; ++round) {
      for (int count = roll(3L * ranks()); count > 0; --count) post();
      if (roll(4) == 0) take_greatest(roll(views));
      const int left = round == 11 || roll(3) > 0 ? 0 : roll(3);
      while (std::ssize(posted_) > left) deliver();
    }
  }

  [[nodiscard]] std::int64_t wrong() const {
    std::int64_t count = 0;
    for (int k = 0; k < views; ++k)
      count += wrong_in(own_[k], [&](std::int64_t) { return values_[me()][k]; });
    return count;
  }

 private:
  static constexpr int views = 6;

  struct Posted {
    std::array<int, 3> line;  // from, to, and the tag
    int value;
  };

  int roll(std::int64_t sides) { return static_cast<int>(dice_() % sides); }

  void post() {
    const int from = roll(ranks()), to = roll(ranks()), tag = roll(2), k = roll(views);
    if (from == me()) send(world(), own_[k], to, tag);
    posted_.push_back({{from, to, tag}, values_[from][k]});
  }

  void deliver() {
    const auto line = posted_[roll(std::ssize(posted_))].line;
    const auto first = std::ranges::find(posted_, line, &Posted::line);
    const auto [from, to, tag] = line;
    const int k = roll(views);
    const bool counts = roll(12) == 0;
    if (to == me() && counts) static_cast<void>(recv_up_to(world(), own_[k], from, tag));
    if (to == me() && !counts) recv(world(), own_[k], from, tag);
    values_[to][k] = first->value;
    posted_.erase(first);
  }

  void take_greatest(int k) {
    all_reduce(world(), own_[k], Max<int>{});
    const int most = std::ranges::max(values_, {}, [&](const auto& held) { return held[k]; })[k];
    for (auto& held : values_) held[k] = most;
  }

  std::mt19937_64 dice_;
  std::int64_t length_ = roll(2) == 0 ? 3 : 9000;
  std::vector<std::array<int, views>> values_;  // by rank
  std::array<View<int>, views> own_;
  std::vector<Posted> posted_;
};

TEST(Random, MessagesInAnyOrderThatCannotDeadlock) {
  const long first = number_in("FIRST_SEED", 1);
  for (long seed = first; seed < first + 3 * number_in("SEEDS", 4); ++seed) {
    Traffic traffic(seed);
    deferred([&] { traffic.record(); });
    capture([&] { traffic.record(); }).launch();
    EXPECT_EQ(traffic.wrong(), 0) << "seed " << seed;
  }
}

}  // namespace
