// The benchmark suite on a GPU, as `sennit bench` sees it.
#pragma once

#include "benchmarks/cuda/driver.hpp"
#include "benchmarks/suite.hpp"

namespace sennit::bench::gpu {

inline constexpr const char* tiny = "tiny";

struct Choice {
  std::vector<Row> rows;
  std::vector<std::string> left_out;  // workloads that have no CUDA baseline
};

/// If `is_tiny`, each workload has one row with that shape, which is checked and timed once.
/// Throws rather than leave out every row, or one that `was_named`.
Choice choose(const std::vector<Row>& wanted, bool was_named, bool is_tiny);

/// What a reader of the times must know; empty on real hardware.
std::string caveat_for(std::string gpu_name);

/// The same row, with arrays that stay on the GPU between runs of Sennit's.
Row resident(Row row);

/// A simulation has no `loops` and no `hand`: those are zero.
struct Measurement {
  Timing loops;
  Timing graph;
  Timing hand;
  std::string hand_version;  // the fastest
  Timing sennit;
  Timing copy;                           // for triad: a copy that moves as many bytes
  std::vector<std::string> disagreeing;  // the versions whose results are not Sennit's
};

/// The row is one that was chosen. With the default config, whatever has been stored.
Measurement measure(const Gpu& gpu, const Row& row, int rounds);

}  // namespace sennit::bench::gpu
