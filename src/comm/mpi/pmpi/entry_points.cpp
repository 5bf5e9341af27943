// What preload.cpp forwards to: sennit_Bcast stands for MPI_Bcast, and so on.
#include <algorithm>
#include <climits>
#include <cstdio>
#include <optional>

#include "comm/mpi/pmpi/collectives.hpp"
#include "comm/mpi/pmpi/datatypes.hpp"
#include "comm/mpi/pmpi/process.hpp"
#include "sennit/error.hpp"
#include "support/process/drain_output.hpp"

namespace sennit::pmpi {
namespace {

using enum detail::CollectiveKind;

int raise(MPI_Comm comm, const char* cause, int code) {
  std::fprintf(stderr, "sennit mpi: %s\n", cause);
  drain_output();
  PMPI_Comm_call_errhandler(comm, code);
  return code;
}

/// `attempt(ranks, by_mpi)` gives an Outcome.
template <class Attempt, class ByMpi>
int dispatch(Call call, MPI_Comm comm, const Attempt& attempt, const ByMpi& by_mpi) {
  Process* const process = Process::get();
  Outcome outcome = comm == MPI_COMM_NULL ? Outcome::BadArgument : Outcome::Ending;
  std::optional<int> status;
  try {
    Communicator* const ranks = process && comm != MPI_COMM_NULL ? Communicator::of(comm) : nullptr;
    if (ranks) outcome = attempt(*ranks, [&] { status = by_mpi(); });
  } catch (const MpiError& error) {
    return error.code;
  } catch (const Error& error) {
    return raise(comm, error.what(), MPI_ERR_OTHER);
  } catch (const std::bad_alloc&) {
    return raise(comm, "out of memory", MPI_ERR_NO_MEM);
  }
  if (is_reporting) count(call, outcome);
  if (outcome != Outcome::Taken) return status ? *status : by_mpi();
  process->owes_progress.store(true, std::memory_order_relaxed);
  return MPI_SUCCESS;
}

int started(int status) {
  if (status != MPI_SUCCESS || Process::get()) return status;
  try {
    learn_named_types();
    Process::start();
    Communicator::start();
  } catch (const MpiError& error) {
    return error.code;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "sennit mpi: %s\n", error.what());
    drain_output();
    PMPI_Abort(MPI_COMM_WORLD, 2);
  }
  return MPI_SUCCESS;
}

/// MPI's own collective would have taken in the messages that were sent before it, and programs
/// probe for those once, though nothing promises that they have come.
template <class Probe>
int probe_after_progress(const Probe& probe) {
  constexpr int rounds = 16;
  Process* const process = Process::get();
  if (process && process->owes_progress.load(std::memory_order_relaxed)) {
    process->owes_progress = false;
    for (int round = 0; round < rounds; ++round) process->progress();
  }
  return probe();
}

/// A count too large for an MPI that has no form for it becomes one that it refuses.
int narrow(MPI_Count count) {
  return count == static_cast<int>(count) ? static_cast<int>(count) : -1;
}

template <class Count>
using ReduceAll = int(const void*, void*, Count, MPI_Datatype, MPI_Op, MPI_Comm);
template <class Count>
using ReduceToRoot = int(const void*, void*, Count, MPI_Datatype, MPI_Op, int, MPI_Comm);
template <class Count>
using ReduceUnevenly = int(const void*, void*, const Count*, MPI_Datatype, MPI_Op, MPI_Comm);
template <class Count>
using CopyFromRoot = int(void*, Count, MPI_Datatype, int, MPI_Comm);
template <class Count>
using CopyShares = int(const void*, Count, MPI_Datatype, void*, Count, MPI_Datatype, MPI_Comm);

/// The two forms of one of MPI's own calls.
template <template <class> class Signature>
struct Forms {
  Forms(const char* name, const char* large_name) noexcept
      : plain(own<Signature<int>>(name)), large(own<Signature<MPI_Count>>(large_name)) {}

  [[nodiscard]] bool needs_large(MPI_Count count) const { return count > INT_MAX && large; }

  Signature<int>* plain;
  Signature<MPI_Count>* large;
};

const Forms<ReduceAll> own_allreduce("PMPI_Allreduce", "PMPI_Allreduce_c");
const Forms<ReduceAll> own_reduce_scatter_block("PMPI_Reduce_scatter_block",
                                                "PMPI_Reduce_scatter_block_c");
const Forms<ReduceToRoot> own_reduce("PMPI_Reduce", "PMPI_Reduce_c");
const Forms<ReduceUnevenly> own_reduce_scatter("PMPI_Reduce_scatter", "PMPI_Reduce_scatter_c");
const Forms<CopyFromRoot> own_bcast("PMPI_Bcast", "PMPI_Bcast_c");
const Forms<CopyShares> own_allgather("PMPI_Allgather", "PMPI_Allgather_c");
const Forms<CopyShares> own_alltoall("PMPI_Alltoall", "PMPI_Alltoall_c");
auto* const own_free = own<decltype(PMPI_Comm_free)>("PMPI_Comm_free");
auto* const own_disconnect = own<decltype(PMPI_Comm_disconnect)>("PMPI_Comm_disconnect");
auto* const own_barrier = own<decltype(PMPI_Barrier)>("PMPI_Barrier");
auto* const own_matching_probe = own<decltype(PMPI_Improbe)>("PMPI_Improbe");

/// `root` is there for MPI_Reduce alone.
template <template <class> class Signature, class... Root>
int reduce_evenly(Call name, const Forms<Signature>& mpi, const Reducing& call, MPI_Comm comm,
                  Root... root) {
  const auto attempt = [&](Communicator& ranks, auto /*by_mpi*/) { return reduce(ranks, call); };
  return dispatch(name, comm, attempt, [&] {
    return mpi.needs_large(call.count)
               ? mpi.large(call.in, call.out, call.count, call.datatype, call.op, root..., comm)
               : mpi.plain(call.in, call.out, narrow(call.count), call.datatype, call.op, root...,
                           comm);
  });
}

template <class Count, class ByMpi>
int reduce_unevenly(const Reducing& call, const Count* counts, MPI_Comm comm, const ByMpi& by_mpi) {
  const auto attempt = [&](Communicator& ranks, auto /*by_mpi*/) {
    std::array<MPI_Count, detail::NodeGroup::most_ranks> wide;
    if (ranks.is_inter()) return Outcome::Intercommunicator;
    if (ranks.size > std::ssize(wide)) return Outcome::TooManyRanks;
    if (!counts) return Outcome::BadArgument;
    std::copy_n(counts, ranks.size, wide.begin());
    return reduce_scatter(ranks, call, std::span(wide).first(ranks.size));
  };
  return dispatch(Call::ReduceScatter, comm, attempt, by_mpi);
}

template <class ByMpi>
int copy_by(Call name, const Copying& call, MPI_Comm comm, const ByMpi& by_mpi) {
  const auto attempt = [&](Communicator& ranks, auto timed) { return copy(ranks, call, timed); };
  return dispatch(name, comm, attempt, by_mpi);
}

int copy_shares(Call name, const Forms<CopyShares>& mpi, const Copying& call, MPI_Comm comm) {
  return copy_by(name, call, comm, [&] {
    const auto& [kind, in, out, root] = call;
    return mpi.needs_large(std::max(in.count, out.count))
               ? mpi.large(in.data, in.count, in.datatype, out.data, out.count, out.datatype, comm)
               : mpi.plain(in.data, narrow(in.count), in.datatype, out.data, narrow(out.count),
                           out.datatype, comm);
  });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

int sennit_Init(int* count, char*** arguments) {
  return started(own<decltype(PMPI_Init)>("PMPI_Init")(count, arguments));
}

int sennit_Init_thread(int* count, char*** arguments, int wanted, int* provided) {
  return started(
      own<decltype(PMPI_Init_thread)>("PMPI_Init_thread")(count, arguments, wanted, provided));
}

int sennit_Comm_free(MPI_Comm* comm) { return Communicator::free_by(own_free, comm); }

int sennit_Comm_disconnect(MPI_Comm* comm) { return Communicator::free_by(own_disconnect, comm); }

int sennit_Iprobe(int source, int tag, MPI_Comm comm, int* found, MPI_Status* status) {
  return probe_after_progress([&] { return own_probe(source, tag, comm, found, status); });
}

int sennit_Improbe(int source, int tag, MPI_Comm comm, int* found, MPI_Message* message,
                   MPI_Status* status) {
  return probe_after_progress(
      [&] { return own_matching_probe(source, tag, comm, found, message, status); });
}

int sennit_Barrier(MPI_Comm comm) {
  const auto attempt = [](Communicator& ranks, auto /*by_mpi*/) {
    const Outcome outcome = ranks.admit(0, false);
    if (outcome == Outcome::Taken) ranks.group->collectives->barrier();
    return outcome;
  };
  return dispatch(Call::Barrier, comm, attempt, [&] { return own_barrier(comm); });
}

int sennit_Allreduce_c(const void* in, void* out, MPI_Count count, MPI_Datatype type, MPI_Op op,
                       MPI_Comm comm) {
  return reduce_evenly(Call::Allreduce, own_allreduce, {AllReduce, in, out, count, type, op}, comm);
}

int sennit_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                     MPI_Comm comm) {
  return sennit_Allreduce_c(in, out, count, type, op, comm);
}

int sennit_Reduce_c(const void* in, void* out, MPI_Count count, MPI_Datatype type, MPI_Op op,
                    int root, MPI_Comm comm) {
  return reduce_evenly(Call::Reduce, own_reduce, {Reduce, in, out, count, type, op, root}, comm,
                       root);
}

int sennit_Reduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, int root,
                  MPI_Comm comm) {
  return sennit_Reduce_c(in, out, count, type, op, root, comm);
}

int sennit_Reduce_scatter_block_c(const void* in, void* out, MPI_Count count, MPI_Datatype type,
                                  MPI_Op op, MPI_Comm comm) {
  return reduce_evenly(Call::ReduceScatterBlock, own_reduce_scatter_block,
                       {ReduceScatter, in, out, count, type, op}, comm);
}

int sennit_Reduce_scatter_block(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                                MPI_Comm comm) {
  return sennit_Reduce_scatter_block_c(in, out, count, type, op, comm);
}

int sennit_Reduce_scatter_c(const void* in, void* out, const MPI_Count* counts, MPI_Datatype type,
                            MPI_Op op, MPI_Comm comm) {
  return reduce_unevenly({ReduceScatter, in, out, 0, type, op}, counts, comm, [&] {
    if (own_reduce_scatter.large) return own_reduce_scatter.large(in, out, counts, type, op, comm);
    int ranks = 0;
    if (counts && comm != MPI_COMM_NULL) PMPI_Comm_size(comm, &ranks);
    std::vector<int> narrowed(ranks);
    std::transform(counts, counts + ranks, narrowed.begin(), narrow);
    return own_reduce_scatter.plain(in, out, narrowed.data(), type, op, comm);
  });
}

int sennit_Reduce_scatter(const void* in, void* out, const int* counts, MPI_Datatype type,
                          MPI_Op op, MPI_Comm comm) {
  return reduce_unevenly({ReduceScatter, in, out, 0, type, op}, counts, comm,
                         [&] { return own_reduce_scatter.plain(in, out, counts, type, op, comm); });
}

int sennit_Bcast_c(void* data, MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm) {
  const Copying call{Broadcast, {MPI_IN_PLACE, count, type}, {data, count, type}, root};
  return copy_by(Call::Bcast, call, comm, [&] {
    return own_bcast.needs_large(count) ? own_bcast.large(data, count, type, root, comm)
                                        : own_bcast.plain(data, narrow(count), type, root, comm);
  });
}

int sennit_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  return sennit_Bcast_c(data, count, type, root, comm);
}

int sennit_Allgather_c(void* in, MPI_Count in_count, MPI_Datatype in_type, void* out,
                       MPI_Count out_count, MPI_Datatype out_type, MPI_Comm comm) {
  return copy_shares(Call::Allgather, own_allgather,
                     {AllGather, {in, in_count, in_type}, {out, out_count, out_type}}, comm);
}

int sennit_Allgather(void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
                     MPI_Datatype out_type, MPI_Comm comm) {
  return sennit_Allgather_c(in, in_count, in_type, out, out_count, out_type, comm);
}

int sennit_Alltoall_c(void* in, MPI_Count in_count, MPI_Datatype in_type, void* out,
                      MPI_Count out_count, MPI_Datatype out_type, MPI_Comm comm) {
  return copy_shares(Call::Alltoall, own_alltoall,
                     {AllToAll, {in, in_count, in_type}, {out, out_count, out_type}}, comm);
}

int sennit_Alltoall(void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
                    MPI_Datatype out_type, MPI_Comm comm) {
  return sennit_Alltoall_c(in, in_count, in_type, out, out_count, out_type, comm);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

}  // namespace sennit::pmpi
