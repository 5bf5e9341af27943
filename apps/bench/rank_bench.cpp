#include "apps/bench/rank_bench.hpp"

#include <dlfcn.h>

#include <filesystem>
#include <sennit/info.hpp>

#include "apps/commands.hpp"
#include "apps/json.hpp"
#include "apps/reject.hpp"

namespace sennit::app {
namespace {

constexpr double target_on_allocated = 2;
constexpr double target_on_any_view = 1.6;
constexpr double target_share_hidden = 0.75;
constexpr double most_cost_of_overlap = 1.05;

const char* verdict_of(bool right, bool meets_target) {
  return !right ? "WRONG RESULT" : meets_target ? "met" : "missed";
}

void bench_all_reduce(const bench::RankSuite& suite, bool prints, Json& rows) {
  if (prints)
    fmt::print("{:>10} {:>12} {:>21} {:>21} {:>21}\n", "bytes", "MPI, us", "allocated", "any view",
               "allocated, no capture");
  for (std::int64_t bytes = 8; bytes <= 16 << 20; bytes *= 2) {
    const bench::CollectiveTimes times =
        suite.time_collective(collective::Collective::AllReduce, bytes, {});
    const auto gain = [&](const bench::Timing& timing) {
      return times.mpi.seconds / timing.seconds;
    };
    const bool meets =
        gain(times.allocated) >= target_on_allocated && gain(times.any_view) >= target_on_any_view;
    rows.push_back({{"name", "allreduce"},
                    {"size", times.count},
                    {"bytes", bytes},
                    {"loops_seconds", times.mpi.seconds},
                    {"hand_seconds", nullptr},
                    {"sennit_seconds", times.allocated.seconds},
                    {"any_view_seconds", times.any_view.seconds},
                    {"uncaptured_seconds", times.called.seconds},
                    {"loops_spread", times.mpi.spread},
                    {"sennit_spread", times.allocated.spread},
                    {"algorithm", times.algorithm},
                    {"same_result", times.wrong == 0},
                    {"meets_target", meets}});
    if (!prints) continue;
    const auto cell = [&](const bench::Timing& timing) {
      return fmt::format("{:12.2f} {:7.2f}x", timing.seconds * 1e6, gain(timing));
    };
    fmt::print("{:>10} {:12.2f} {} {} {}  {}\n", bytes, times.mpi.seconds * 1e6,
               cell(times.allocated), cell(times.any_view), cell(times.called),
               verdict_of(times.wrong == 0, meets));
    std::fflush(stdout);
  }
}

void bench_overlap(const bench::RankSuite& suite, bool prints, Json& rows) {
  // Through shared memory it is the cores that copy, and there is no time on a wire to hide.
  const bool has_wire = system_info().transport == "mpi";
  if (prints)
    fmt::print("{:<9} {:>14} {:>12} {:>12} {:>12} {:>8} {:>8}\n", "ms", "communication",
               "computation", "overlap off", "overlap on", "hidden", "on / off");
  for (const bench::OverlapTimes& times : suite.time_overlap()) {
    const bool hides = has_wire && times.has_something_to_hide;
    const double cost = times.overlapped.seconds / times.one_after_another.seconds;
    const bool meets =
        hides ? times.share_hidden() >= target_share_hidden : cost < most_cost_of_overlap;
    rows.push_back({{"name", "overlap-" + times.name},
                    {"size", Communicator::world().size()},
                    {"loops_seconds", times.one_after_another.seconds},
                    {"hand_seconds", nullptr},
                    {"sennit_seconds", times.overlapped.seconds},
                    {"communication_seconds", times.communication.seconds},
                    {"computation_seconds", times.computation.seconds},
                    {"hidden", hides ? Json(times.share_hidden()) : Json()},
                    {"loops_spread", times.one_after_another.spread},
                    {"sennit_spread", times.overlapped.spread},
                    {"same_result", times.same_result},
                    {"meets_target", meets}});
    if (!prints) continue;
    fmt::print("{:<9} {:14.3f} {:12.3f} {:12.3f} {:12.3f} {:>8} {:8.3f}  {}\n", times.name,
               times.communication.seconds * 1e3, times.computation.seconds * 1e3,
               times.one_after_another.seconds * 1e3, times.overlapped.seconds * 1e3,
               hides ? fmt::format("{:.0f}%", 100 * times.share_hidden()) : "-", cost,
               verdict_of(times.same_result, meets));
  }
}

}  // namespace

const bench::RankSuite& load_rank_suite(const std::string& command) {
  // By its whole path, since a sanitizer's dlopen ignores RUNPATH.
  const std::filesystem::path path = beside_library(bench::rank_suite_library);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  const auto* suite = static_cast<const bench::RankSuite*>(
      library ? dlsym(library, bench::rank_suite_symbol) : nullptr);
  if (!suite) reject("{} needs Sennit to be built with MPI: {}", command, dlerror());
  suite->start_mpi();
  if (Communicator::world().size() < 2)
    reject("this needs several ranks: run mpirun -n 2 sennit {}", command);
  return *suite;
}

bool needs_ranks(const std::string& workload) {
  return workload == "allreduce" || workload == "overlap";
}

int run_rank_bench(const std::vector<std::string>& names, bool json) {
  if (!std::ranges::all_of(names, needs_ranks))
    reject("allreduce and overlap run on several ranks, so name the others apart");
  const bench::RankSuite& suite = load_rank_suite("bench " + names[0]);
  const Communicator world = Communicator::world();
  const SystemInfo info = system_info();
  const bool prints = !json && world.rank() == 0;
  if (prints)
    fmt::print("{}, {} ranks of {} threads, transport {}\n", info.cpu, world.size(), info.threads,
               info.transport);
  Json rows = Json::array();
  for (const std::string& name : names)
    (name == "allreduce" ? bench_all_reduce : bench_overlap)(suite, prints, rows);
  if (json && world.rank() == 0)
    print_json({{"cpu", info.cpu},
                {"vector_bits", info.vector_bits},
                {"threads", info.threads},
                {"ranks", world.size()},
                {"transport", info.transport},
                {"rows", rows}});
  return std::ranges::all_of(rows, [](const Json& row) { return row["same_result"].get<bool>(); })
             ? exit_success
             : exit_answer_is_no;
}

}  // namespace sennit::app
