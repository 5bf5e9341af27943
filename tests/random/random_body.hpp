// A random loop body. It never races and never overruns: in the arrays that it writes, it touches
// only elements that the iteration owns.
#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <sennit/sennit.hpp>
#include <tuple>
#include <vector>

#include "dice.hpp"

using namespace sennit;

template <class T, int Rank>
struct Array {
  View<T, Rank> view;
  int memory;  // equal for arrays that may overlap
};

/// What a body may use.
template <class T, int Rank>
struct World {
  std::vector<Array<T, Rank>> reals;
  std::vector<Array<std::int32_t, Rank>> integers;
  std::vector<Array<bool, Rank>> flags;
  View<std::int32_t> permutation;     // of the last dimension's indices
  View<std::int32_t> tallies;         // changed only by atomics that commute
  View<std::complex<T>, Rank> waves;  // touched only at the iteration's own indices
  std::vector<Scalar<T>> scalars;
  std::vector<Variable<T>> variables;
  bool is_plain = false;  // it keeps to what fuses and pipelines most
};

template <int Rank>
struct Bounds {
  std::array<std::int64_t, Rank> lo;
  std::array<std::int64_t, Rank> hi;
};

template <class T, int Rank>
class RandomBody {
 public:
  using Point = std::array<Index, Rank>;

  RandomBody(Dice& dice, World<T, Rank>& world, const Bounds<Rank>& bounds, Point point)
      : dice_(dice), world_(world), bounds_(bounds), point_(std::move(point)) {}

  /// `reduce` adds this body to the loop's accumulators, if it has any.
  void run(const std::function<void(RandomBody&)>& reduce) {
    reduce_ = reduce;
    for (auto count = dice_.between(reduce ? 0 : 1, 2); count > 0; --count)
      own(world_.reals, real_targets_);
    if (dice_.one_in(5)) own(world_.integers, integer_targets_);
    if (dice_.one_in(8)) own(world_.flags, flag_targets_);
    if (dice_.one_in(2)) locals_.emplace_back(real(1));
    for (auto count = dice_.pick({0, 0, 1, 2}); count > 0; --count) statement(2);
    effect();
    if (reduce_) reduce_(*this);
  }

  Val<T> real(int depth) {
    if (depth == 0) return real_leaf();
    const Val<T> a = real(depth - 1);
    const Val<T> b = real(static_cast<int>(dice_.below(depth)));
    switch (dice_.below(world_.is_plain ? 12 : 13)) {
      case 12: return unusual(a, b);
      case 0: return a - b;
      case 1: return a * b;
      case 2: return a / (abs(b) + 1);
      case 3: return dice_.one_in(2) ? min(a, b) : max(a, b);
      case 4: return select(condition(depth - 1), a, b);
      case 5: return dice_.one_in(3) ? sin(a) + exp(-abs(b)) : sqrt(abs(a)) - b;
      case 6: return a * dice_.real() - b;
      case 7: return cast<T>(integer(depth - 1) % 7) + a;
      default: return a + b;
    }
  }

  Index integer(int depth) {
    if (depth == 0) return integer_leaf();
    const Index a = integer(depth - 1);
    const Index b = integer(0);
    switch (dice_.below(6)) {
      case 0: return a * b;
      case 1: return a / b;
      case 2: return a ^ (b << 2);
      case 3: return cast<std::int16_t>(real(0) * 100) + a;
      case 4: return a - b;
      default: return a + b;
    }
  }

  Val<bool> condition(int depth) {
    switch (dice_.below(depth > 0 ? 7 : 5)) {
      case 0: return integer(0) % 3 == 0;
      case 1: return point_.back() < dice_.between(0, bounds_.hi.back() + 1);
      case 2: return load(world_.flags, flag_targets_);
      case 3: return dice_.from(world_.variables)() > dice_.real();
      case 4: return real(0) > dice_.real() / 2;
      case 5: return and_then(condition(0), [&] { return real(depth) < 0; });
      default: return condition(0) | !condition(depth - 1);
    }
  }

 private:
  enum class Pattern : std::uint8_t { Shifted, Reversed, Paired, Permuted };

  /// A one-to-one map from iterations to elements, or to pairs of them.
  template <class E>
  struct Place {
    Array<E, Rank> array;
    Pattern pattern;
    std::array<std::int64_t, Rank> shift;
  };

  template <class E>
  Place<E> place_in(const Array<E, Rank>& array) {
    Place<E> place{array, Pattern::Shifted, {}};
    if (dice_.one_in(5))
      place.pattern = dice_.pick({Pattern::Reversed, Pattern::Paired, Pattern::Permuted});
    if (place.pattern == Pattern::Paired && 2 * bounds_.hi.back() > array.view.extent(Rank - 1)) {
      place.pattern = Pattern::Shifted;
    }
    for (int d = 0; d < Rank; ++d) {
      const std::int64_t room =
          std::clamp<std::int64_t>(array.view.extent(d) - bounds_.hi[d], 0, 2);
      if (dice_.one_in(4 * Rank)) place.shift[d] = dice_.between(-bounds_.lo[d], room);
    }
    return place;
  }

  template <class E>
  void own(std::vector<Array<E, Rank>>& arrays, std::vector<Place<E>>& targets) {
    const auto& array = dice_.one_in(3) ? arrays.back() : dice_.from(arrays);
    if (!owner_of(array, targets)) targets.push_back(place_in(array));
  }

  template <class E>
  static const Place<E>* owner_of(const Array<E, Rank>& array,
                                  const std::vector<Place<E>>& targets) {
    for (const Place<E>& target : targets) {
      if (target.array.memory == array.memory) return &target;
    }
    return nullptr;
  }

  template <class E>
  static Val<E>& at(const View<E, Rank>& view, const Point& point) {
    return std::apply([&](const auto&... index) -> Val<E>& { return view(index...); }, point);
  }

  template <class E>
  std::pair<View<E, Rank>, Point> locate(const Place<E>& place) {
    View<E, Rank> view = place.array.view;
    Point point = point_;
    for (int d = 0; d < Rank; ++d) {
      if (place.shift[d] != 0) point[d] += place.shift[d];
    }
    const Index& i = point_.back();
    if (place.pattern == Pattern::Reversed) point.back() = view.extent(Rank - 1) - 1 - i;
    if (place.pattern == Pattern::Permuted) point.back() = world_.permutation(i);
    if (place.pattern == Pattern::Paired) {
      point.back() = 2 * i + (pair_counter_ ? *pair_counter_ : Index(dice_.below(2)));
    }
    const std::int64_t first = std::min(bounds_.lo[0] + place.shift[0], view.extent(0));
    if ((Rank > 1 || place.pattern == Pattern::Shifted) && dice_.one_in(3)) {
      view = view.slice(first, view.extent(0));  // the same element under another name
      point[0] -= first;
    }
    return {view, point};
  }

  /// Calls `use` on the element, sometimes through whichever half of its view holds it.
  template <class E, class Use>
  void visit(const Place<E>& place, Use use) {
    auto [view, point] = locate(place);
    if (!dice_.one_in(6)) return use(at(view, point));
    const std::int64_t half = view.extent(0) / 2;
    Point upper = point;
    upper[0] -= half;
    const auto low = view.slice(0, half), high = view.slice(half, view.extent(0));
    const Point& lower = point;
    if_(lower[0] < half, [&] { use(at(low, lower)); }, [&] { use(at(high, upper)); });
  }

  template <class E>
  Val<E>& element(const Place<E>& place) {
    const auto [view, point] = locate(place);
    return at(view, point);
  }

  template <class E>
  Val<E> load(std::vector<Array<E, Rank>>& arrays, const std::vector<Place<E>>& targets) {
    const auto& array = dice_.one_in(3) ? arrays.back() : dice_.from(arrays);
    if (const Place<E>* owner = owner_of(array, targets)) {
      Val<E> value;
      visit(*owner, [&](Val<E>& element) { value = element; });
      return value;
    }
    const std::int64_t extent = array.view.extent(Rank - 1);
    if (extent == 0 || !dice_.one_in(6)) return element(place_in(array));
    Point point = point_;
    if (Rank > 1 && dice_.one_in(3)) {
      point[0] = integer(0) % 3;  // rubbish in the lanes that are off
      Val<E> in_row = 1;
      if_((point[0] >= 0) & (point[0] < array.view.extent(0)),
          [&] { in_row = at(array.view, point); });
      return in_row;
    }
    if (dice_.one_in(3)) {
      point.back() += 1;
      Val<E> next = 1;
      if_(point.back() < extent, [&] { next = at(array.view, point); });
      return next;
    }
    if (dice_.one_in(3)) {
      const std::int64_t period = std::min(extent, dice_.between(64, 300));
      point.back() = (point.back() + dice_.below(period)) % period;  // rows are cut where it wraps
      return at(array.view, point);
    }
    point.back() = dice_.one_in(3) ? Index(dice_.below(extent)) : abs(integer(0) % extent);
    return at(array.view, point);
  }

  Val<T> unusual(const Val<T>& a, const Val<T>& b) {
    switch (dice_.below(8)) {
      case 0:
        return dice_.one_in(3) ? a + Random(dice_.below(9), integer(0)).template normal<T>() : a;
      case 1:
      case 2: return (Val<std::complex<T>>(a, b) * at(world_.waves, point_)).real();
      case 3:
      case 4: return through_local(a, b);
      default: return nested(a);
    }
  }

  Val<T> through_local(const Val<T>& a, const Val<T>& b) {
    Local<T, 5> local{a, b};
    const auto place = [&] {
      return dice_.one_in(3) ? Index(dice_.below(5)) : abs(integer(0) % 5);
    };
    local(place()) += real(0);
    if_(condition(0), [&] { local(place()) = b; });
    return local(place()) - local(1);
  }

  Val<T> nested(const Val<T>& a) {
    const Index lo = integer(0) % 1000, count = abs(integer(0) % 21);
    const auto pass = [&](const Index& k, auto update) {
      counters_.push_back(k);
      if (dice_.one_in(3)) return_if(condition(0));
      update(real(dice_.one_in(5) ? 1 : 0) + cast<T>(k));
      counters_.pop_back();
    };
    if (dice_.one_in(4)) {
      const auto best = parallel_reduce(inner(lo, lo + count), MaxLoc<T>{}, [&](Index k, auto& m) {
        pass(k, [&](const Val<T>& x) { m = max(m, {x, k}); });
      });
      return cast<T>(best.loc % 9) + a;
    }
    Local<T, 20> shared;
    if (dice_.one_in(2))
      parallel_for(inner(0, count),
                   [&](Index k) { pass(k, [&](const Val<T>& x) { shared(k) = x; }); });
    return parallel_reduce(inner(lo, lo + count), Sum<T>{}, [&](Index k, auto& sum) {
      pass(k, [&](const Val<T>& x) { sum += x * a + shared(count - 1 - (k - lo)); });
    });
  }

  void unusual_effect() {
    if (dice_.one_in(2)) {
      auto& wave = at(world_.waves, point_);
      wave =
          dice_.one_in(2) ? conj(wave) * tame(0) / 50 : Val<std::complex<T>>(wave.imag(), tame(0));
    } else if (!integer_targets_.empty() && dice_.one_in(2)) {
      auto& own = element(integer_targets_[0]);
      const Val<int> old =
          dice_.one_in(2) ? atomic_fetch_add(own, 3) : atomic_compare_exchange(own, 1, 7);
      own += old;
    } else if (const Index bin = abs(integer(0) % 6); tally_is_sum_) {
      atomic_add(world_.tallies(bin), integer(0));
    } else {
      atomic_max(world_.tallies(bin), integer(0));
    }
  }

  Val<T> real_leaf() {
    switch (dice_.below(9)) {
      case 0: return dice_.real();
      case 1:
        return dice_.one_in(2) ? dice_.from(world_.scalars)() : dice_.from(world_.variables)();
      case 2:
      case 3:
        if (!locals_.empty()) return dice_.from(locals_);
        [[fallthrough]];
      default: return load(world_.reals, real_targets_);
    }
  }

  Index integer_leaf() {
    switch (dice_.below(5)) {
      case 0: return dice_.between(-3, 9);
      case 1: return load(world_.integers, integer_targets_);
      case 2:
      case 3:
        if (!counters_.empty()) return dice_.from(counters_);
        [[fallthrough]];
      default: return dice_.from(point_);
    }
  }

  /// Bounded, so that infinities and NaNs do not swallow every difference.
  Val<T> tame(int depth) { return clamp(real(depth), -50, 50); }

  void effect() {
    if (!world_.is_plain && dice_.one_in(8)) unusual_effect();
    if (!integer_targets_.empty() && dice_.one_in(2)) element(integer_targets_[0]) = integer(1);
    if (!flag_targets_.empty() && dice_.one_in(2)) element(flag_targets_[0]) = condition(1);
    if (real_targets_.empty()) {
      reduce_(*this);
    } else {
      const Val<T> value = tame(static_cast<int>(dice_.between(0, 2)));
      visit(dice_.from(real_targets_), [&](Val<T>& element) { element = value; });
    }
  }

  void scope(int depth) {
    const std::size_t locals = locals_.size();
    if (dice_.one_in(3)) locals_.emplace_back(real(0));
    for (auto count = dice_.below(3); count > 0; --count) statement(depth);
    if (locals > 0 && dice_.one_in(2)) {
      locals_[dice_.below(static_cast<std::int64_t>(locals))] = tame(1);
    } else {
      effect();
    }
    while (locals_.size() > locals) locals_.pop_back();
  }

  void loop_scope(const Index& counter, int depth) {
    counters_.push_back(counter);
    scope(depth);
    counters_.pop_back();
  }

  void serial_loop(int depth) {
    if (!pair_counter_ && dice_.one_in(3)) {
      for (const Index k : serial(0, 2)) {
        pair_counter_ = std::addressof(k);
        loop_scope(k, depth);
        pair_counter_ = nullptr;
      }
      return;
    }
    const Index lo = integer(0) % 1000;
    const Index start = dice_.one_in(2) ? lo : point_.back();
    for (const Index k : serial(start, start + integer(0) % 4)) loop_scope(k, depth);
  }

  void statement(int depth) {
    const auto inner = [&] { scope(depth - 1); };
    switch (dice_.below(depth > 0 ? 9 : 4)) {
      case 0: effect(); break;
      case 1:
        if (!locals_.empty())
          dice_.from(locals_) = dice_.one_in(2) ? tame(1) : Val<T>(dice_.real());
        break;
      case 2:
      case 3:
        if (counters_.empty() || dice_.one_in(4)) {
          return_if(condition(0) & condition(0));
        } else if (dice_.one_in(2)) {
          break_if(condition(0));
        } else {
          continue_if(condition(0));
        }
        break;
      case 4: if_(condition(1), inner); break;
      case 5: if_(condition(1), inner, inner); break;
      case 6: {
        Index left = integer(0) % 4;
        while_([&] { return left > 0; }, [&] { loop_scope(--left, depth - 1); });
        break;
      }
      default: serial_loop(depth - 1);
    }
  }

  Dice& dice_;
  World<T, Rank>& world_;
  Bounds<Rank> bounds_;
  Point point_;
  std::function<void(RandomBody&)> reduce_;
  std::vector<Place<T>> real_targets_;
  std::vector<Place<std::int32_t>> integer_targets_;
  std::vector<Place<bool>> flag_targets_;
  std::deque<Val<T>> locals_;
  std::deque<Index> counters_;
  const Index* pair_counter_ = nullptr;
  bool tally_is_sum_ = dice_.one_in(2);
};
