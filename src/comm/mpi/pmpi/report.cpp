#include "comm/mpi/pmpi/report.hpp"

#include <fmt/core.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <string>

#include "comm/node/node_group.hpp"

namespace sennit::pmpi {
namespace {

constexpr std::array call_names{
    "MPI_Allreduce", "MPI_Reduce",    "MPI_Reduce_scatter", "MPI_Reduce_scatter_block",
    "MPI_Bcast",     "MPI_Allgather", "MPI_Alltoall",       "MPI_Barrier"};
constexpr std::array reasons{
    "",
    "there is no data",
    "the communicator has one rank",
    "it is an intercommunicator",
    "the ranks are on several nodes",
    "the communicator has over 64 ranks",
    "the ranks cannot share memory",
    "the communicator is too little used to be given memory",
    "the operation is the program's own, or not one of Sennit's for that type",
    "the datatype is not one of Sennit's",
    "a buffer may be on a GPU",
    "a minimum or maximum meets NaN or -0, which each MPI treats in its own way",
    "MPI was timed against Sennit at this size, or proved faster",
    "the communicator is being freed",
    "an argument is wrong",
};
static_assert(reasons.size() == static_cast<std::size_t>(Outcome::BadArgument) + 1);

std::array<std::array<std::atomic<std::int64_t>, reasons.size()>, call_names.size()> counts;
std::array<std::atomic<bool>, detail::NodeGroup::most_ranks + 1> has_had_group_of;

}  // namespace

void count(Call call, Outcome outcome) {
  counts[static_cast<int>(call)][static_cast<int>(outcome)].fetch_add(1, std::memory_order_relaxed);
}

void note_group_of(int ranks) { has_had_group_of.at(ranks) = true; }

void print_report(int ranks, std::span<const collective::Plan> plans) {
  std::string text = fmt::format("sennit mpi: the collectives of rank 0, of {}\n", ranks);
  for (std::size_t call = 0; call < call_names.size(); ++call) {
    std::int64_t passed = 0;
    std::string why;
    for (std::size_t reason = 1; reason < reasons.size(); ++reason) {
      const std::int64_t calls = counts[call][reason];
      passed += calls;
      if (calls > 0) why += fmt::format("    {}: {}\n", calls, reasons[reason]);
    }
    if (const std::int64_t taken = counts[call][0]; taken + passed > 0)
      text += fmt::format("  {}: {} taken, {} passed on\n{}", call_names[call], taken, passed, why);
  }
  for (const collective::Plan& plan : plans) {
    const bool suited =
        plan.ranks() < std::ssize(has_had_group_of) && has_had_group_of[plan.ranks()];
    text += fmt::format("  the plan \"{}\", for {} ranks, suited {} communicator\n", plan.name(),
                        plan.ranks(), suited ? "a" : "no");
  }
  std::fputs(text.c_str(), stderr);
}

}  // namespace sennit::pmpi
