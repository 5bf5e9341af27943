// Each runs a call of the program's, or says why MPI should. The choice rests only on what MPI
// requires to be alike on all ranks, or on a vote. They throw MpiError, or Error if ranks disagree.
#pragma once

#include <span>

#include "comm/mpi/pmpi/communicators.hpp"
#include "sennit/detail/function_ref.hpp"

namespace sennit::pmpi {

/// An all-reduce, a reduce, or a reduce-scatter of equal shares.
struct Reducing {
  detail::CollectiveKind kind;
  const void* in;
  void* out;
  MPI_Count count;
  MPI_Datatype datatype;
  MPI_Op op;
  int root = 0;
};

Outcome reduce(Communicator& ranks, const Reducing& call);
/// The call's own count is not used.
Outcome reduce_scatter(Communicator& ranks, const Reducing& call,
                       std::span<const MPI_Count> counts);

/// One share.
struct Buffer {
  void* data;
  MPI_Count count;
  MPI_Datatype datatype;
};

/// A broadcast, whose `in` is MPI_IN_PLACE; an all-gather; or an all-to-all.
struct Copying {
  detail::CollectiveKind kind;
  Buffer in;
  Buffer out;
  int root = 0;
};

/// It may call `by_mpi` itself, to time it.
Outcome copy(Communicator& ranks, const Copying& call, detail::FunctionRef<void()> by_mpi);

}  // namespace sennit::pmpi
