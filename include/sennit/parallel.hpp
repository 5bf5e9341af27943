// The parallel loops. A body that takes an Index runs on the host, to be traced, and the loop
// itself is deferred. One that takes std::int64_t is ordinary C++.
#pragma once

#include <array>
#include <tuple>
#include <type_traits>

#include "sennit/detail/plain_loop.hpp"
#include "sennit/detail/record.hpp"
#include "sennit/detail/reducer_list.hpp"
#include "sennit/range.hpp"

namespace sennit {
namespace detail {

template <class... R, class Over, class Body>
auto reduce_traced(const Label& label, const Over& range, const std::tuple<R...>& reducers,
                   Body& body, decltype(record_loop)* record = record_loop) {
  using List = ReducerList<R...>;
  if constexpr (std::is_same_v<Over, InnerRange>) {
    static_assert(std::is_invocable_v<const Body&, Index, AccumulatorOf<R>&...>,
                  "a nested loop's body takes an Index and its accumulators, and is not mutable: "
                  "capture with [&], since [=] copies each Val and Local");
    std::array<Ref, List::count> results{};
    List::template untyped<1>(reducers, body, [&](const Reducers& parts, LoopBody loop) {
      trace_inner(operand(range.lo), operand(range.hi), parts, loop, results.data());
    });
    return List::results(results.data());
  } else {
    std::array<Handle, List::count> results;
    const auto use = [&](const Reducers& parts, LoopBody loop) {
      Iterations iterations = iterations_of(range);
      iterations.code = host_code_of(body);
      record(label, iterations, parts, loop, results.data());
    };
    List::template untyped<rank_of<Over>>(reducers, body, use);
    return List::results(results.data());
  }
}

/// A functor that takes both kinds of index is traced.
template <class Body, int Rank, class... R>
concept PlainBody = TakesPlain<Body, Rank, PlainAccumulatorOf<R>&...> &&
                    !TakesTraced<Body, Rank, AccumulatorOf<R>&...>;
template <class Body, class R>
concept PlainScanBody = TakesPlain<Body, 1, PlainAccumulatorOf<R>&, bool> &&
                        !TakesTraced<Body, 1, AccumulatorOf<R>&, bool>;

template <class... R, class Over, class Body>
auto reduce(const Label& label, const Over& range, const std::tuple<R...>& reducers, Body& body) {
  if constexpr (PlainBody<Body, rank_of<Over>, R...>) {
    return reduce_plain(label, range, reducers, body);
  } else {
    return reduce_traced(label, range, reducers, body);
  }
}

}  // namespace detail

/// A loop over this range takes your word that no iteration writes what another reads or writes,
/// and so runs in parallel with no test. If that is not so, its result is undefined.
template <detail::LoopRange Over>
  requires(!std::is_same_v<Over, detail::InnerRange>)
detail::Independent<Over> independent(const Over& range) {
  return {range};
}

/// Runs `body(i...)` for each point of `range`: a count, a Range, an MDRange or, in a body,
/// `inner(lo, hi)`. The result is that of a serial loop in row-major order.
template <detail::LoopRange Over, class Body>
void parallel_for(const detail::Label& label, const Over& range, Body&& body) {
  detail::reduce(label, range, std::tuple{}, body);
}

/// Runs `body(i..., accumulator)`, and combines the accumulators in an order that depends on the
/// range alone. The result is made of Scalars; for a nested loop, of Vals.
template <detail::LoopRange Over, detail::Reducer R, class Body>
auto parallel_reduce(const detail::Label& label, const Over& range, const R& reducer, Body&& body) {
  return std::get<0>(detail::reduce(label, range, std::tuple<R>(reducer), body));
}

/// Several reductions in one loop: an accumulator, and a result, for each.
template <detail::LoopRange Over, detail::Reducer... R, class Body>
auto parallel_reduce(const detail::Label& label, const Over& range,
                     const std::tuple<R...>& reducers, Body&& body) {
  return detail::reduce(label, range, reducers, body);
}

/// A nested loop needs no label.
template <class Body>
void parallel_for(const detail::InnerRange& range, Body&& body) {
  parallel_for("", range, body);
}

template <class Reducers, class Body>
auto parallel_reduce(const detail::InnerRange& range, const Reducers& reducers, Body&& body) {
  return parallel_reduce("", range, reducers, body);
}

/// Runs `body(i, partial, final)`, with `final` true. Before its update, `partial` is the result
/// over the earlier iterations; after it, over this one too. Returns the result over all.
template <detail::LoopRange Over, detail::Reducer R, class Body>
auto parallel_scan(const detail::Label& label, const Over& range, const R& reducer, Body&& body) {
  static_assert(detail::rank_of<Over> == 1 && !std::is_same_v<Over, detail::InnerRange>,
                "a scan takes a count or a Range; in a body, loop with serial(lo, hi)");
  static_assert(detail::BuiltIn<R>,
                "a scan takes Sum, Prod, Min, Max, or a bitwise or logical reducer");
  using Partial = detail::AccumulatorOf<R>;
  if constexpr (detail::PlainScanBody<Body, R>) {
    return std::get<0>(detail::reduce_plain<bool>(label, range, std::tuple<R>(reducer), body));
  } else {
    static_assert(std::is_invocable_v<Body&, Index, Partial&, bool>,
                  "a scan's body takes (Index i, Val<T>& partial, bool final), or (std::int64_t i, "
                  "T& partial, bool final)");
    const auto once = [&](const Index& i, Partial& partial) { body(Index(i), partial, true); };
    return std::get<0>(
        detail::reduce_traced(label, range, std::tuple<R>(reducer), once, detail::record_scan));
  }
}

}  // namespace sennit
