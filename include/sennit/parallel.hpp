// The parallel loops. A body runs once, on the host, to be traced; the loop itself is deferred.
#pragma once

#include <array>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include "sennit/detail/by_value.hpp"
#include "sennit/detail/record.hpp"
#include "sennit/range.hpp"
#include "sennit/reducers.hpp"
#include "sennit/scalar.hpp"
#include "sennit/val.hpp"

namespace sennit {
namespace detail {

template <std::size_t>
using IndexFor = Index;

template <class Body, std::size_t... D, class... T>
void call_body(Body& body, const Ref* indices, std::index_sequence<D...> /*dimensions*/,
               Val<T>&&... accumulators) {
  static_assert(std::is_invocable_v<Body&, IndexFor<D>..., Val<T>&...>,
                "a loop body takes an Index for each dimension of its range, then a Val<T>& for "
                "each reducer");
  static_assert(!copies_accumulator<std::remove_cv_t<Body>, TypeList<IndexFor<D>...>, TypeList<>,
                                    TypeList<Val<T>...>>,
                "take the accumulator by reference: write Val<T>& or auto&");
  body(Index(Adopt{}, indices[D])..., accumulators...);
}

template <class... R, class Over, class Body, std::size_t... K>
std::tuple<Scalar<typename R::value_type>...> reduce(const Label& label, const Over& range,
                                                     Body& body,
                                                     std::index_sequence<K...> /*reducers*/) {
  static_assert(sizeof...(R) <= max_reductions, "a loop takes at most 64 reducers");
  static constexpr std::array<Reduction, sizeof...(R)> reductions{R::reduction...};
  std::array<Handle, sizeof...(R)> results;
  record_loop(
      label, box_of(range), reductions,
      [&](const Ref* indices, [[maybe_unused]] const Ref* accumulators) {
        call_body(body, indices, std::make_index_sequence<rank_of<Over>>{},
                  Val<typename R::value_type>(Adopt{}, accumulators[K])...);
      },
      results.data());
  return {Scalar<typename R::value_type>(Adopt{}, results[K])...};
}

}  // namespace detail

/// Runs `body(i...)` for each point of `range`: a count, a Range or an MDRange. Iterations may run
/// in any order, so they must not race.
template <detail::LoopRange Over, class Body>
void parallel_for(const detail::Label& label, const Over& range, Body&& body) {
  detail::reduce<>(label, range, body, std::index_sequence<>{});
}

/// Runs `body(i..., accumulator)`, and combines the accumulators in an order that depends on the
/// range alone.
template <detail::LoopRange Over, detail::Reducer R, class Body>
Scalar<typename R::value_type> parallel_reduce(const detail::Label& label, const Over& range,
                                               R /*reducer*/, Body&& body) {
  return std::get<0>(detail::reduce<R>(label, range, body, std::index_sequence<0>{}));
}

/// Several reductions in one loop: an accumulator, and a result, for each.
template <detail::LoopRange Over, detail::Reducer... R, class Body>
std::tuple<Scalar<typename R::value_type>...> parallel_reduce(const detail::Label& label,
                                                              const Over& range,
                                                              const std::tuple<R...>& /*reducers*/,
                                                              Body&& body) {
  return detail::reduce<R...>(label, range, body, std::index_sequence_for<R...>{});
}

}  // namespace sennit
