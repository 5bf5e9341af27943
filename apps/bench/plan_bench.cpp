// The table of nccl-tests, with MPI's own collective beside it.
#include <filesystem>

#include "apps/bench/rank_bench.hpp"
#include "apps/commands.hpp"
#include "apps/json.hpp"
#include "apps/plan/commands.hpp"
#include "apps/ranks.hpp"
#include "apps/reject.hpp"

namespace sennit::app {
namespace {

using namespace collective;

constexpr std::array timed{Collective::AllReduce, Collective::AllGather, Collective::ReduceScatter,
                           Collective::AllToAll, Collective::Broadcast};
/// MPI counts in ints.
constexpr std::int64_t most_bytes = std::int64_t{1} << 32;

struct Subject {
  Collective collective = Collective::AllReduce;
  std::optional<Plan> plan;
};

Subject subject_named(const std::string& name, int ranks) {
  if (name.empty()) return {};
  for (const Collective collective : timed) {
    if (name == name_of(collective)) return {collective};
  }
  const Plan plan = std::filesystem::exists(name) ? Plan::load(name) : build(name, ranks);
  if (std::ranges::count(timed, plan.collective()) == 0)
    reject(
        "{} cannot be timed: only allreduce, allgather, reducescatter, alltoall and broadcast can",
        name_of(plan.collective()));
  if (plan.ranks() != ranks)
    reject("{} is for {} ranks, but there are {}", name, plan.ranks(), ranks);
  return {plan.collective(), plan};
}

/// What crosses the busiest link, for each byte of the message.
double bus_factor(Collective collective, int ranks) {
  if (collective == Collective::Broadcast) return 1;
  return (collective == Collective::AllReduce ? 2.0 : 1.0) * (ranks - 1) / ranks;
}

}  // namespace

int bench_plan(const PlanOptions& options) {
  const bench::RankSuite& suite = load_rank_suite("plan bench");
  const Communicator world = Communicator::world();
  Subject subject;
  together(world, [&] {
    if (options.min_bytes < 1 || options.min_bytes > options.max_bytes ||
        options.max_bytes > most_bytes)
      reject("--min-bytes and --max-bytes must be in order, from 1 to {}", most_bytes);
    subject = subject_named(options.algorithm, world.size());
  });
  if (subject.plan && (world.rank() == 0 ? is_refused(*subject.plan, "timed", options.json)
                                         : !subject.plan->verify().right()))
    return exit_answer_is_no;
  const bool prints = world.rank() == 0 && !options.json;
  if (prints) {
    fmt::print("# {} of float on {} ranks\n#{:>21} {:^37} {:^29}\n", name_of(subject.collective),
               world.size(), "", "Sennit", "MPI");
    fmt::print("#{:>10} {:>10} {:>11} {:>8} {:>8} {:>7} {:>11} {:>8} {:>8}  {}\n", "size (B)",
               "count", "time (us)", "algbw", "busbw", "#wrong", "time (us)", "algbw", "busbw",
               "algorithm (bandwidths are in GB/s)");
  }
  const double factor = bus_factor(subject.collective, world.size());
  Json rows = Json::array();
  std::int64_t wrong = 0;
  for (std::int64_t asked = options.min_bytes; asked <= options.max_bytes; asked *= 2) {
    const bench::CollectiveTimes times =
        suite.time_collective(subject.collective, asked, subject.plan);
    const std::int64_t bytes = times.count * std::int64_t{sizeof(float)};
    if (!rows.empty() && rows.back()["size"] == bytes) continue;  // too small to share out
    const double ours = static_cast<double>(bytes) / times.allocated.seconds / 1e9;
    const double mpis = static_cast<double>(bytes) / times.mpi.seconds / 1e9;
    wrong += times.wrong;
    rows.push_back({{"size", bytes},
                    {"count", times.count},
                    {"seconds", times.allocated.seconds},
                    {"algbw", ours},
                    {"busbw", ours * factor},
                    {"wrong", times.wrong},
                    {"mpi_seconds", times.mpi.seconds},
                    {"mpi_algbw", mpis},
                    {"mpi_busbw", mpis * factor},
                    {"algorithm", times.algorithm}});
    if (!prints) continue;
    fmt::print("{:>11} {:>10} {:11.2f} {:8.2f} {:8.2f} {:>7} {:11.2f} {:8.2f} {:8.2f}  {}\n", bytes,
               times.count, times.allocated.seconds * 1e6, ours, ours * factor, times.wrong,
               times.mpi.seconds * 1e6, mpis, mpis * factor,
               times.algorithm.substr(0, times.algorithm.find_first_of(",:")));
    std::fflush(stdout);
  }
  if (options.json && world.rank() == 0)
    print_json(
        {{"collective", name_of(subject.collective)}, {"ranks", world.size()}, {"rows", rows}});
  return wrong == 0 ? exit_success : exit_answer_is_no;
}

}  // namespace sennit::app
