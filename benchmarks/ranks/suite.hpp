// The benchmarks that run on several ranks, as the command sees them. Every call is collective.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <sennit/collective/plan.hpp>
#include <string>
#include <vector>

#include "benchmarks/suite.hpp"

namespace sennit::bench {

/// Of floats. Each time is the slowest rank's, for one call on input that has just been rewritten.
struct CollectiveTimes {
  std::int64_t count = 0;  // in the larger buffer
  std::string algorithm;
  Timing mpi;
  Timing allocated;  // a captured graph, on views from `allocate`
  Timing any_view;   // the same on ordinary views
  Timing called;     // on those from `allocate`, with no capture
  std::int64_t wrong = 0;
};

struct OverlapTimes {
  std::string name;
  bool has_something_to_hide = true;
  Timing communication;
  Timing computation;
  Timing one_after_another;
  Timing overlapped;
  bool same_result = false;

  /// Of the shorter of the two.
  [[nodiscard]] double share_hidden() const {
    return (communication.seconds + computation.seconds - overlapped.seconds) /
           std::min(communication.seconds, computation.seconds);
  }
};

struct RankSuite {
  /// As a program of MPI's would, so that MPI is timed with no locks.
  void (*start_mpi)();
  CollectiveTimes (*time_collective)(collective::Collective collective, std::int64_t bytes,
                                     const std::optional<collective::Plan>& plan);
  std::vector<OverlapTimes> (*time_overlap)();
};

inline constexpr const char* rank_suite_library = "libsennit_rank_bench.so";
inline constexpr const char* rank_suite_symbol = "sennit_rank_suite";

}  // namespace sennit::bench
