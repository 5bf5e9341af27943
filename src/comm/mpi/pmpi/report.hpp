// What became of each call, for SENNIT_EXPLAIN.
#pragma once

#include <cstdint>
#include <span>

#include "sennit/collective/plan.hpp"

namespace sennit::pmpi {

enum class Call : std::uint8_t {
  Allreduce,
  Reduce,
  ReduceScatter,
  ReduceScatterBlock,
  Bcast,
  Allgather,
  Alltoall,
  Barrier,
};

/// Each but the first is why MPI got the call. All ranks of a communicator reach the same.
enum class Outcome : std::uint8_t {
  Taken,
  NoData,
  OneRank,
  Intercommunicator,
  OtherNodes,
  TooManyRanks,
  NoSharedMemory,
  NewCommunicator,
  Operation,
  Datatype,
  DeviceMemory,
  Unordered,
  Slower,
  Ending,
  BadArgument,
};

inline bool is_reporting = false;

void count(Call call, Outcome outcome);
void note_group_of(int ranks);
void print_report(int ranks, std::span<const collective::Plan> plans);

}  // namespace sennit::pmpi
