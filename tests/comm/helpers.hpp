// Every test here runs on all ranks of a job, of any size.
#pragma once

#include <sennit/collective.hpp>
#include <sennit/grid.hpp>

#include "../api/helpers.hpp"
#include "hooks.hpp"

/// With LOCAL_NAME, the ranks have no launcher.
inline Communicator world() {
  static const char* const name = std::getenv("LOCAL_NAME");
  if (!name) return Communicator::world();
  static const auto* const local =
      new Communicator(Communicator::connect(name, static_cast<int>(number_in("LOCAL_INDEX")),
                                             static_cast<int>(number_in("LOCAL_COUNT"))));
  return *local;
}
inline int me() { return world().rank(); }
inline int ranks() { return world().size(); }
inline int next_rank() { return (me() + 1) % ranks(); }
inline int previous_rank() { return (me() + ranks() - 1) % ranks(); }

inline bool is_one_node() {
  return system_info().transport == "auto" && number_in("RANKS_PER_NODE") == 0 &&
         number_in("APART") == 0;
}
/// Whether all messages cross what Sennit takes for a network.
inline bool is_networked() { return ranks() > 1 && system_info().transport == "mpi"; }

inline bool is_on_gpu() { return system_info().backend == "cuda" && !system_info().check; }
/// It sums in an order of its own.
inline bool uses_nccl() {
  if (!is_on_gpu()) return false;
  const View<float> x("x", 1);
  return capture([&] { all_reduce(world(), x); }).explain().find("NCCL's") != std::string::npos;
}

template <class T, class Value>
View<T> filled(const View<T>& view, const Value& value) {
  const auto host = view.host();
  for (std::int64_t k = 0; k < view.size(); ++k) host(k) = static_cast<T>(value(k));
  return view;
}

template <class T, class Value>
View<T> made(std::int64_t n, const Value& value) {
  return filled(View<T>("made", n), value);
}

/// How many elements are not what `value` gives.
template <class T, class Value>
std::int64_t wrong_in(const View<T>& view, const Value& value) {
  const auto host = view.host_read();
  std::int64_t wrong = 0;
  for (std::int64_t k = 0; k < view.size(); ++k)
    wrong += host(k) == static_cast<T>(value(k)) ? 0 : 1;
  return wrong;
}

/// Whole numbers, so that their sums are exact.
inline double tagged(int rank, std::int64_t k) { return static_cast<double>(k % 1009 * 8 + rank); }

inline double sum_of_tagged(std::int64_t k) {
  double sum = 0;
  for (int rank = 0; rank < ranks(); ++rank) sum += tagged(rank, k);
  return sum;
}

inline View<double> mine(std::int64_t n) {
  return made<double>(n, [](std::int64_t k) { return tagged(me(), k); });
}
