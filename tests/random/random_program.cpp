// Random sequences of loops, Scalar arithmetic and repetition, deferred or captured.
#include <memory>
#include <numeric>

#include "digest.hpp"
#include "random_body.hpp"

namespace {

template <class T, int Rank>
class RandomProgram {
 public:
  explicit RandomProgram(Dice& dice) : dice_(dice) {
    world_.is_plain = dice.one_in(2);
    const bool large = dice.one_in(6);  // enough for several threads
    for (std::int64_t& extent : size_) extent = dice.pick({1, 2, 3, 5});
    size_.back() = dice.pick({0, 1, 2, 7, 15, 16, 17, 33, 127, 128, 129, 300});
    if (large) size_.back() = dice.between(9000, 30000) / Rank / Rank / Rank;

    for (int k = 0; k < 4; ++k) world_.reals.push_back(filled(make<T>(k % 2 == 0)));
    if (dice.one_in(3)) add_overlapping_wraps();
    world_.integers.push_back(filled(make<std::int32_t>(true)));
    world_.flags.push_back(filled(make<bool>(false)));
    world_.permutation = View<std::int32_t>("permutation", size_.back());
    const auto order = world_.permutation.host();
    for (std::int32_t k = 0; k < order.size(); ++k) {
      order(k) = k;
      std::swap(order(k), order(dice.below(k + 1)));
    }
    const std::int64_t end = size_[0] - dice.below(3);
    ends_ = {end, Rank == 1 ? end - 1 : end};
    world_.tallies = View<std::int32_t>("tallies", 6);
    world_.waves = make<std::complex<T>>(false).view;
    fill(world_.waves, std::complex<T>(0.5, -1));
    world_.scalars.emplace_back(dice.real());
    for (int k = 0; k < 2; ++k) world_.variables.emplace_back("variable", dice.real());
  }

  Outcome run() {
    Outcome outcome;
    const int length = static_cast<int>(dice_.between(3, 9));
    if (dice_.one_in(3)) {
      deferred([&] { block(length, 2, true); });
    } else {
      const Graph graph = capture([&] { block(length, 2, false); });
      outcome.stats = graph.stats();
      graph.launch();
      world_.variables[0].set(dice_.real());
      graph.configure(random_config(dice_) +
                      " depth=6 bands=3 rows=" + std::to_string(dice_.between(1, 40)) +
                      " columns=" + std::to_string(dice_.between(1, 20)));
      graph.launch();
    }
    for (const auto& array : world_.reals) digest_.add(array.view);
    for (const auto& array : escaped_) digest_.add(array);
    digest_.add(world_.integers[0].view);
    digest_.add(world_.flags[0].view);
    digest_.add(world_.tallies);
    digest_.add(world_.waves);
    for (const auto& scalar : results_) digest_.add(scalar.get());
    for (const auto& variable : world_.variables) digest_.add(variable.get());
    outcome.digest = digest_.value();
    return outcome;
  }

 private:
  [[nodiscard]] std::array<std::int64_t, Rank> extents(bool padded) const {
    auto extents = size_;
    for (std::int64_t& extent : extents) extent += padded ? 2 : 0;
    extents.back() += padded ? size_.back() : 0;
    return extents;
  }

  template <class E>
  Array<E, Rank> make(bool padded) {
    const auto view = std::apply(
        [&](auto... n) {
          if (dice_.one_in(8)) return View<E, Rank>("array", ColumnMajor{}, n...);
          if (Rank <= 2 && dice_.one_in(8))
            return subview(View<E, Rank>("array", 2 * n + 1 ...), Strided(1, 2 * n + 1, 2)...);
          return View<E, Rank>("array", n...);
        },
        extents(padded));
    return {view, next_memory_++};
  }

  template <class E>
  Array<E, Rank> filled(const Array<E, Rank>& array) {
    E* data = array.view.host().data();
    for (std::int64_t k = 0; k < array.view.size(); ++k) {
      data[offset_of(array.view, k)] = static_cast<E>(
          std::is_floating_point_v<E> ? dice_.real() : static_cast<double>(dice_.below(3)));
    }
    return array;
  }

  void add_overlapping_wraps() {
    const auto count =
        std::accumulate(size_.begin(), size_.end(), std::int64_t{1}, std::multiplies<>());
    const auto memory = std::make_shared<std::vector<T>>(count + 3);
    for (const std::int64_t offset : {dice_.below(2), dice_.below(3)}) {
      const auto wrap = [&](auto... n) {
        return View<T, Rank>::wrap(memory->data() + offset, n..., memory);
      };
      world_.reals.push_back(filled<T>({std::apply(wrap, size_), -1}));
    }
  }

  template <std::size_t... D>
  void loop(std::index_sequence<D...> /*dimensions*/) {
    if (dice_.one_in(6)) interior_ = !interior_;
    Bounds<Rank> bounds{{}, size_};
    bounds.lo.back() += interior_ ? 1 : 0;
    bounds.hi.back() -= interior_ && size_.back() > 0 ? 1 : 0;
    if (!world_.is_plain && dice_.one_in(8)) counted_ = !counted_;
    const Scalar<int>& end = ends_[interior_ ? 1 : 0];
    const MDRange<Rank> range({bounds.lo[D]...},
                              {(D == 0 && counted_ ? detail::Limit(end) : bounds.hi[D])...});
    using Body = RandomBody<T, Rank>;
    const auto body = [&](const typename Body::Point& point,
                          const std::function<void(Body&)>& reduce) {
      Body(dice_, world_, bounds, point).run(reduce);
    };
    if (!world_.is_plain && dice_.one_in(5)) {
      unusual_loop(range, body, std::index_sequence<D...>{});
    } else if (!dice_.one_in(3)) {
      parallel_for("for", range, [&](detail::IndexFor<D>... i) { body({i...}, nullptr); });
    } else if (dice_.one_in(2)) {
      keep(parallel_reduce("sum", range, Sum<T>{}, [&](detail::IndexFor<D>... i, Val<T>& sum) {
        body({i...}, [&](Body& from) { sum += from.real(0) * from.real(1); });
      }));
    } else {
      const auto [least, greatest, product, all] = parallel_reduce(
          "several", range, std::tuple{Min<T>{}, Max<T>{}, Prod<std::int32_t>{}, Min<bool>{}},
          [&](detail::IndexFor<D>... i, Val<T>& low, Val<T>& high, Val<std::int32_t>& odd,
              Val<bool>& each) {
            body({i...}, [&](Body& from) {
              const Val<T> value = from.real(1);
              low = min(low, value);
              if_(value > high, [&] { high = value; });
              odd *= from.integer(0) | 1;
              each = each & (value < 40);
            });
          });
      for (const Scalar<T>& result : {least, greatest, cast<T>(product), cast<T>(all)})
        keep(result);
    }
  }

  /// The greatest value, and how often it occurs.
  struct Ties {
    struct value_type {
      Val<T> top;
      Val<int> count;
    };
    value_type init() const { return {-100, 0}; }
    void join(value_type& into, const value_type& from) const {
      if_(
          from.top > into.top, [&] { into = from; },
          [&] { into.count += select(from.top == into.top, from.count, 0); });
    }
  };

  template <class Run, std::size_t... D>
  void unusual_loop(const MDRange<Rank>& range, const Run& body,
                    std::index_sequence<D...> /*dimensions*/) {
    using Body = RandomBody<T, Rank>;
    if constexpr (Rank == 1) {
      if (dice_.one_in(2)) return scan<T>(range, body);
      if (dice_.one_in(2)) return scan<std::int32_t>(range, body);
    }
    const auto [least, bins, ties, bits] = parallel_reduce(
        "unusual", range,
        std::tuple{MinLoc<T>{}, Sum<std::array<T, 3>>{}, Ties{}, BitXor<std::int64_t>{}},
        [&](detail::IndexFor<D>... i, auto& m, auto& sums, auto& tie, auto& mixed) {
          body({i...}, [&](Body& from) {
            const Val<T> value = round(from.real(0));
            m = min(m, {value, (i + ...)});
            sums(abs(from.integer(0) % 3)) += from.real(0);
            Ties().join(tie, {value, 1});
            mixed ^= from.integer(0);
          });
        });
    for (const Scalar<T>& result : {cast<T>(least.loc % 1000), bins[0] + bins[2],
                                    cast<T>(std::get<1>(ties)), cast<T>(bits % 1000)})
      keep(result);
  }

  /// The partial results go to a view that only later loops know of.
  template <class E, class Run>
  void scan(const MDRange<1>& range, const Run& body) {
    const Array<T, 1> out = make<T>(false);
    const auto over = [&](auto reducer, auto update) {
      const bool inclusive = dice_.one_in(2);
      keep(parallel_scan("scan", range, reducer, [&](Index i, Val<E>& partial, bool) {
        if (!inclusive) out.view(i) = partial;
        body({i}, [&](RandomBody<T, 1>& from) { update(partial, cast<E>(from.real(1) * 9)); });
        if (inclusive) out.view(i) = partial;
      }));
    };
    if (dice_.one_in(4)) {
      over(Max<E>{}, [](Val<E>& partial, const Val<E>& x) { partial = max(partial, x); });
    } else {
      over(Sum<E>{}, [](Val<E>& partial, const Val<E>& x) { partial += x; });
    }
    world_.reals.push_back(out);
  }

  void sort() {
    const View<T, Rank> values = dice_.from(world_.reals).view;
    const View<std::int8_t> keys("keys", values.extent(0));
    parallel_for("keys", keys.size(), [=](Index i) { keys(i) = i * i * 37; });
    sort_by_key(keys, values);
  }

  void keep(const Scalar<T>& result) {
    if (dice_.one_in(4)) return;
    results_.push_back(result);
    if (dice_.one_in(2)) world_.scalars.push_back(clamp(result, -3, 3));
  }

  void control(int depth) {
    const auto inner = [&] { block(static_cast<int>(dice_.between(1, 3)), depth - 1, false); };
    switch (dice_.below(4)) {
      case 0: repeat_captured(dice_.below(4), inner); break;
      case 1: run_if(dice_.from(world_.variables) > dice_.real() / 2, inner); break;
      case 2: {
        const Variable<bool> running("running", dice_.from(world_.scalars) < 1);
        const auto pass = [&] {
          inner();
          running.set(dice_.from(world_.variables) < 1);
        };
        keep(repeat_while(running, pass, 3));
        break;
      }
      default: {
        const Graph child = capture(inner);
        for (auto count = dice_.between(1, 2); count > 0; --count) child.launch();
      }
    }
  }

  /// What a block makes is gone at its end, unless it escapes.
  void block(int length, int depth, bool may_look) {
    const std::size_t arrays = world_.reals.size();
    const std::size_t scalars = world_.scalars.size();
    for (int k = 0; k < length; ++k) {
      const auto kind = dice_.below(14);
      if (kind < 4) world_.reals.push_back(make<T>(dice_.one_in(4)));
      if (kind == 0 && dice_.one_in(2)) escaped_.push_back(world_.reals.back().view);
      if (kind == 4)
        dice_.from(world_.variables).set(dice_.from(world_.scalars) / 2 + dice_.real());
      if (kind == 5) world_.scalars.emplace_back(dice_.from(world_.variables));
      if (kind == 6 && may_look) digest_.add(dice_.from(world_.reals).view);
      if (kind == 7 && dice_.one_in(4)) sort();
      if (kind > 11 && depth > 0) control(depth);
      loop(std::make_index_sequence<Rank>{});
    }
    world_.reals.resize(arrays);
    world_.scalars.resize(scalars);
  }

  Dice& dice_;
  std::array<std::int64_t, Rank> size_;
  World<T, Rank> world_;
  std::vector<View<T, Rank>> escaped_;
  std::vector<Scalar<T>> results_;
  Digest digest_;
  int next_memory_ = 0;
  bool interior_ = false;
  bool counted_ = false;
  std::array<Scalar<int>, 2> ends_;  // for the whole, and for the interior
};

}  // namespace

Outcome run_random_program(unsigned seed) {
  Dice dice(seed);
  switch (seed % 8) {
    case 0: return RandomProgram<double, 2>(dice).run();
    case 1: return RandomProgram<float, 4>(dice).run();
    case 2:
    case 3: return RandomProgram<float, 1>(dice).run();
    default: return RandomProgram<double, 1>(dice).run();
  }
}
