// A loop's reducers, between their typed accumulators and the untyped entry points.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <tuple>
#include <utility>

#include "sennit/detail/by_value.hpp"
#include "sennit/reducers.hpp"

namespace sennit::detail {

template <std::size_t>
using IndexFor = Index;

template <class Body, std::size_t... D, class... A>
void call_body(Body& body, const Ref* indices, std::index_sequence<D...> /*dimensions*/,
               A&&... accumulators) {
  static_assert(std::is_invocable_v<Body&, IndexFor<D>..., A&...>,
                "a loop body takes an Index for each dimension of its range, then a Val<T>& for "
                "each reducer; or else a std::int64_t for each, then a T& for each reducer");
  static_assert(!copies_accumulator<std::remove_cv_t<Body>, TypeList<IndexFor<D>...>, TypeList<>,
                                    TypeList<A...>>,
                "take the accumulator by reference: write Val<T>& or auto&");
  body(Index(Adopt{}, indices[D])..., accumulators...);
}

constexpr void tag_pair(std::span<Reduction> parts, std::size_t first, Pair pair) {
  if (pair != Pair::None) parts[first].pair = parts[first + 1].pair = pair;
}

template <class Sequence, class... R>
struct ReducerListOf;

template <std::size_t... K, class... R>
struct ReducerListOf<std::index_sequence<K...>, R...> {
  static constexpr std::size_t count = (Shape<AccumulatorOf<R>>::count + ... + 0);
  static_assert(count <= max_reductions,
                "a loop reduces at most 64 values; for more, use atomics or a nested reduction");
  static constexpr std::array<std::size_t, sizeof...(R)> first = [] {
    [[maybe_unused]] std::size_t next = 0;
    return std::array<std::size_t, sizeof...(R)>{
        std::exchange(next, next + Shape<AccumulatorOf<R>>::count)...};
  }();
  static constexpr std::array<Reduction, count> parts = [] {
    std::array<Reduction, count> all{};
    [[maybe_unused]] Reduction* next = all.data();
    (Shape<AccumulatorOf<R>>::describe(next, ReducerTraits<R>::combine), ...);
    (tag_pair(all, first[K], pair_of<R>), ...);
    return all;
  }();

  /// Calls `use` with their untyped form.
  template <class Use>
  static void untyped([[maybe_unused]] const std::tuple<R...>& reducers, const Use& use) {
    const auto init = [&]([[maybe_unused]] const Ref* into) {
      (init_one(std::get<K>(reducers), into + first[K]), ...);
    };
    const auto join = [&]([[maybe_unused]] const Ref* into, [[maybe_unused]] const Ref* from) {
      (join_one(std::get<K>(reducers), into + first[K], from + first[K]), ...);
    };
    use(Reducers{parts, init, join});
  }

  /// Calls `record(reducers, body)` with their untyped forms.
  template <int Rank, class Body, class Record>
  static void untyped(const std::tuple<R...>& reducers, Body& body, const Record& record) {
    untyped(reducers, [&](const Reducers& all) {
      record(all, [&](const Ref* indices, [[maybe_unused]] const Ref* accumulators) {
        call_body(body, indices, std::make_index_sequence<Rank>{},
                  adopt_at<AccumulatorOf<R>>(accumulators + first[K])...);
      });
    });
  }

  static std::tuple<ResultOf<AccumulatorOf<R>>...> results([[maybe_unused]] const Handle* next) {
    return {Shape<AccumulatorOf<R>>::result(next)...};
  }
  static std::tuple<AccumulatorOf<R>...> results([[maybe_unused]] const Ref* next) {
    return {Shape<AccumulatorOf<R>>::adopt(next)...};
  }

 private:
  template <class One>
  static void init_one([[maybe_unused]] const One& reducer, [[maybe_unused]] const Ref* into) {
    if constexpr (!BuiltIn<One>) {
      auto value = adopt_at<AccumulatorOf<One>>(into);
      value = reducer.init();
    }
  }

  template <class One>
  static void join_one([[maybe_unused]] const One& reducer, [[maybe_unused]] const Ref* into,
                       [[maybe_unused]] const Ref* from) {
    if constexpr (!BuiltIn<One>) {
      auto value = adopt_at<AccumulatorOf<One>>(into);
      reducer.join(value, adopt_at<AccumulatorOf<One>>(from));
    }
  }
};

template <class... R>
using ReducerList = ReducerListOf<std::index_sequence_for<R...>, R...>;

}  // namespace sennit::detail
