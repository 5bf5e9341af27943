// A loop whose body takes std::int64_t, between its typed form and the untyped entry point.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

#include "sennit/detail/foreign.hpp"
#include "sennit/detail/plain_access.hpp"
#include "sennit/detail/reducer_list.hpp"
#include "sennit/range.hpp"
#ifdef __SENNIT__
#include "sennit/plain/launch.hpp"
#endif

namespace sennit::detail {

/// What all loops with one type of body, rank and reducers share. Accumulators travel as `parts`,
/// each in the low bytes of a word.
struct PlainCode {
  /// Calls the body for each point of `tile`, in row-major order.
  void (*run)(const void* body, const Box& tile, std::uint64_t* accumulators);
  std::span<const Reduction> parts;
  std::size_t body_bytes;
  bool may_hold_references;
  bool scans;
  bool has_own_reducer;
};

/// A loop as a graph keeps it. Equal loops have equal bytes, so that `repeat` can roll them up.
struct PlainStep {
  const PlainCode* code;
  Box box;
  bool is_independent;
  bool has_begin, has_end;  // in Scalars, which are the last things that the step declares
  Type begin_type, end_type;
};

/// What sennit-c++ adds, for the loop to be translated.
struct LiftedBody {
  void* site = nullptr;  // a plain::Site
  const Reducers* reducers = nullptr;
  const std::int64_t* offsets = nullptr;  // of each part, in the accumulators that the body takes
};

struct PlainLoop {
  const PlainCode& code;
  const void* body;
  const std::uint64_t* initial;  // accumulators
  Closure (*keep)(const PlainLoop&,
                  const PlainStep&) = nullptr;  // null if the body cannot be copied
  LiftedBody lifted{};
};

/// Fills one of `results` for each part.
SENNIT_API void record_plain(const Label& label, const Iterations& range, const PlainLoop& loop,
                             Handle* results);
SENNIT_API void run_plain_step(const PlainStep& step, const void* body,
                               const std::uint64_t* initial);

template <class T>
struct PlainAs : std::type_identity<Accumulated<T>> {};
template <class T, std::size_t N>
struct PlainAs<std::array<T, N>> : std::type_identity<std::array<Accumulated<T>, N>> {};

template <Combine How, class T>
T identity_of() {
  using Limits = std::numeric_limits<T>;
  if constexpr (How == Combine::Min) {
    return Limits::has_infinity ? Limits::infinity() : Limits::max();
  } else if constexpr (How == Combine::Max) {
    return Limits::has_infinity ? static_cast<T>(-Limits::infinity()) : Limits::min();
  } else {
    return static_cast<T>(How == Combine::And ? -1 : How == Combine::Prod ? 1 : 0);
  }
}

template <class X>
inline constexpr bool is_loc = false;
template <class T>
inline constexpr bool is_loc<Loc<T>> = true;

/// Calls `visit` on each number in an accumulator, in the order of its Shape.
template <class X, class Visit>
[[gnu::always_inline]] inline void for_each_part(X& x, Visit&& visit) {
  if constexpr (Element<X>) {
    visit(x);
  } else if constexpr (Complex<X>) {
    auto* parts = reinterpret_cast<typename X::value_type*>(std::addressof(x));
    visit(parts[0]);
    visit(parts[1]);
  } else if constexpr (is_loc<X>) {
    visit(x.val);
    visit(x.loc);
  } else if constexpr (requires { sizeof(std::tuple_size<X>); }) {
    std::apply([&](auto&... each) { (for_each_part(each, visit), ...); }, x);
  } else {
    static_assert(std::is_aggregate_v<X>,
                  "for a plain body, a reducer's value_type holds numbers, and not Vals");
    with_fields(x, [&](auto&... each) { (for_each_part(each, visit), ...); });
  }
}

/// A reducer's accumulator in a plain body.
template <class R>
struct PlainReducer {
  using Accumulator = typename R::value_type;
  static Accumulator init(const R& reducer) { return reducer.init(); }
};
template <BuiltIn R>
struct PlainReducer<R> {
  using Accumulator = typename PlainAs<typename R::value_type>::type;
  static Accumulator init(const R& /*reducer*/) {
    Accumulator value{};
    for_each_part(value, []<class T>(T& part) { part = identity_of<R::combine, T>(); });
    return value;
  }
};
template <Complex C>
struct PlainReducer<Prod<C>> {
  using Accumulator = C;
  static C init(const Prod<C>& /*reducer*/) { return C(1, 0); }
};
template <class T, Combine How>
struct PlainLocating {
  using Accumulator = Loc<T>;
  static Loc<T> init(const auto& /*reducer*/) {
    return {identity_of<How, T>(), std::numeric_limits<std::int64_t>::max()};
  }
};
template <class T>
struct PlainReducer<MinLoc<T>> : PlainLocating<T, Combine::Min> {};
template <class T>
struct PlainReducer<MaxLoc<T>> : PlainLocating<T, Combine::Max> {};

template <class R>
using PlainAccumulatorOf = typename PlainReducer<R>::Accumulator;

/// In braces it reaches a parameter of type T and no other, so a generic lambda is not compiled.
template <class T, std::size_t>
struct Only {
  template <std::same_as<T> U>
  operator U() const;
};

template <class I, class Body, class Dimensions, class... More>
inline constexpr bool is_indexed_by = false;
template <class I, class Body, std::size_t... D, class... More>
inline constexpr bool is_indexed_by<I, Body, std::index_sequence<D...>, More...> =
    requires(Body& body) { body({Only<I, D>{}}..., std::declval<More>()...); };

/// `More` are the arguments after the indices, as a plain body takes them.
template <class Body, int Rank, class... More>
concept TakesPlain = is_indexed_by<std::int64_t, Body, std::make_index_sequence<Rank>, More...>;
template <class Body, int Rank, class... More>
concept TakesTraced = is_indexed_by<Index, Body, std::make_index_sequence<Rank>, More...>;

template <class Body, bool Scans, class Dimensions, class... R>
struct PlainLoopOf;

template <class Body, bool Scans, std::size_t... D, class... R>
struct PlainLoopOf<Body, Scans, std::index_sequence<D...>, R...> {
  using List = ReducerList<R...>;
  using Accumulators = std::tuple<PlainAccumulatorOf<R>...>;
  using Words = std::array<std::uint64_t, List::count>;
  static constexpr std::size_t rank = sizeof...(D);

  [[gnu::always_inline]] static void load(Accumulators& all, const std::uint64_t* next) {
    for_each_part(all, [&](auto& part) { __builtin_memcpy(&part, next++, sizeof part); });
  }
  [[gnu::always_inline]] static void store(Accumulators& all, std::uint64_t* next) {
    for_each_part(all, [&](auto& part) { __builtin_memcpy(next++, &part, sizeof part); });
  }

  template <std::size_t... K>
  [[gnu::always_inline, gnu::flatten]] static void call(const Body& body,
                                                        [[maybe_unused]] Accumulators& all,
                                                        std::index_sequence<K...> /*reducers*/,
                                                        Same<std::int64_t, D>... indices) {
    if constexpr (Scans) {
      body(std::int64_t{indices}..., std::get<K>(all)..., true);
    } else {
      body(std::int64_t{indices}..., std::get<K>(all)...);
    }
  }

  template <class... I>
  [[gnu::always_inline]] static void sweep(const Body& body, const Box& tile, Accumulators& all,
                                           I... outer) {
    if constexpr (constexpr std::size_t d = sizeof...(I); d == rank) {
      call(body, all, std::index_sequence_for<R...>{}, outer...);
    } else {
      for (std::int64_t i = tile.lo[d], end = tile.hi[d]; i < end; ++i)
        sweep(body, tile, all, outer..., i);
    }
  }

  [[gnu::flatten]] static void run(const void* body, const Box& tile, std::uint64_t* words) {
    if (!in_plain_body()) __builtin_unreachable();  // so that the body's tests of it fold away
    Accumulators all;
    load(all, words);
    sweep(*static_cast<const Body*>(body), tile, all);
    store(all, words);
  }

  static void iteration(const void* body, const std::int64_t* indices, void* accumulators) {
    call(*static_cast<const Body*>(body), *static_cast<Accumulators*>(accumulators),
         std::index_sequence_for<R...>{}, indices[D]...);
  }

  // A lambda that captures by reference does not have standard layout.
  static constexpr PlainCode code{run,          List::parts,
                                  sizeof(Body), !std::is_standard_layout_v<Body>,
                                  Scans,        ((!BuiltIn<R> && pair_of<R> == Pair::None) || ...)};

  struct Kept {
    void operator()(const Box& /*tile*/) const {
      run_plain_step(step, std::addressof(body), initial.data());
    }
    Body body;
    PlainStep step;
    Words initial;
  };

  static Closure keep(const PlainLoop& loop, const PlainStep& step) {
    Kept kept{*static_cast<const Body*>(loop.body), step, {}};
    for (std::size_t r = 0; r < kept.initial.size(); ++r) kept.initial[r] = loop.initial[r];
    return Closure(std::in_place, std::move(kept));
  }

  static auto record(const Label& label, const Iterations& range, const std::tuple<R...>& reducers,
                     const Body& body) {
    auto all = std::apply(
        [](const R&... each) { return Accumulators(PlainReducer<R>::init(each)...); }, reducers);
    Words initial{};
    store(all, initial.data());
    std::array<Handle, List::count> results;
    PlainLoop loop{code, std::addressof(body), initial.data()};
    if constexpr (std::is_copy_constructible_v<Body>) loop.keep = keep;
#ifdef __SENNIT__
    if constexpr (!code.has_own_reducer) {
      std::array<std::int64_t, List::count> offsets{};
      for_each_part(all, [&, next = offsets.data()](auto& part) mutable {
        *next++ = reinterpret_cast<std::byte*>(&part) - reinterpret_cast<std::byte*>(&all);
      });
      List::untyped(reducers, [&](const Reducers& traced) {
        loop.lifted = {plain::sennit_site_of(iteration), &traced, offsets.data()};
        record_plain(label, range, loop, results.data());
      });
      return List::results(results.data());
    }
#endif
    record_plain(label, range, loop, results.data());
    return List::results(results.data());
  }
};

/// `Final` is `bool` for a scan, and otherwise empty.
template <class... Final, class... R, class Over, class Body>
auto reduce_plain(const Label& label, const Over& range, const std::tuple<R...>& reducers,
                  const Body& body) {
  using Dimensions = std::make_index_sequence<rank_of<Over>>;
  static_assert(!std::is_same_v<Over, InnerRange>,
                "a nested loop's body takes an Index; in a plain body, write a for loop");
  static_assert(TakesPlain<const Body, rank_of<Over>, PlainAccumulatorOf<R>&..., Final...>,
                "a plain body is not mutable: capture with [&] what it changes");
  []<std::size_t... D>(std::index_sequence<D...>) {
    static_assert(!copies_accumulator<Body, TypeList<Same<std::int64_t, D>...>, TypeList<>,
                                      TypeList<PlainAccumulatorOf<R>...>, Final...>,
                  "take the accumulator by reference: write T& or auto&");
  }(Dimensions{});
  using Loop = PlainLoopOf<std::decay_t<Body>, sizeof...(Final) == 1, Dimensions, R...>;
  return Loop::record(label, iterations_of(range), reducers, body);
}

}  // namespace sennit::detail
