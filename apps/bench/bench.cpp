#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "apps/bench/machine.hpp"
#include "apps/bench/rank_bench.hpp"
#include "apps/bench/workloads.hpp"
#include "apps/commands.hpp"
#include "benchmarks/cuda/suite.hpp"

namespace sennit::app {
namespace {

using bench::Measurement;
using bench::Row;

constexpr const char* legend = R"(
loops        one OpenMP loop for each loop of the source; "speed-up" is its time over Sennit's
by hand      fused and tuned by hand; "of hand" is Sennit's time over its time
target       the speed-up that Sennit aims for; "hand" means at most 1.15 times the time by hand
unfused      where shown, Sennit's time without fusion and pipelining, over its usual time
uncaptured   likewise, for the same calls outside a graph
A spread (±) of more than a few percent means that the machine was busy.
)";

void print_row(const Row& row, const Measurement& times) {
  const char* verdict = times.meets_target(row) ? "met" : "missed";
  std::string others;
  for (const auto& [name, timing] : times.other_ways)
    others += fmt::format("  {} {:.2f}x", name, timing.seconds / times.sennit.seconds);
  fmt::print("{:<14}{:>12} {} {} {} {:8.2f}x {:>8}  {:>6} {}{}\n", row.name, row.shape,
             describe(times.loops), describe(times.hand), describe(times.sennit),
             times.loops.seconds / times.sennit.seconds,
             row.has_version_by_hand
                 ? fmt::format("{:.2f}x", times.sennit.seconds / times.hand.seconds)
                 : "-",
             row.target > 0 ? fmt::format("{}x", row.target) : "hand",
             times.same_result ? verdict : "WRONG RESULT", others);
  std::fflush(stdout);
}

Json to_json(const Row& row, const Measurement& times) {
  Json json{{"name", row.name},
            {"size", row.size},
            {"shape", row.shape},
            {"loops_seconds", times.loops.seconds},
            {"hand_seconds", row.has_version_by_hand ? Json(times.hand.seconds) : Json()},
            {"sennit_seconds", times.sennit.seconds},
            {"loops_spread", times.loops.spread},
            {"hand_spread", row.has_version_by_hand ? Json(times.hand.spread) : Json()},
            {"sennit_spread", times.sennit.spread},
            {"same_result", times.same_result},
            {"meets_target", times.meets_target(row)}};
  for (const auto& [name, timing] : times.other_ways) json[name + "_seconds"] = timing.seconds;
  return json;
}

void print_row(std::FILE* table, const Row& row, const bench::gpu::Measurement& times) {
  const double sennit = times.sennit.seconds;
  const auto ratio = [](double over, double under) {
    return over > 0 && under > 0 ? fmt::format("{:.2f}x", over / under) : "-";
  };
  fmt::print(table, "{:<11}{:>9} {} {} {} {} {:>9} {:>9} {:>8}{}\n", row.name, row.shape,
             describe(times.loops), describe(times.graph), describe(times.hand),
             describe(times.sennit), ratio(times.loops.seconds, sennit),
             ratio(times.graph.seconds, sennit), ratio(sennit, times.hand.seconds),
             times.disagreeing.empty() ? "" : "  WRONG RESULT");
  if (times.copy.seconds > 0)
    fmt::print(table, "  {:.0f}% of the bandwidth of a copy\n", 100 * times.copy.seconds / sennit);
  std::fflush(table);
}

Json to_json(const Row& row, const bench::gpu::Measurement& times) {
  Json json{{"name", row.name}, {"size", row.size}, {"shape", row.shape}};
  for (const auto& [name, timing] : {std::pair<std::string, bench::Timing>("loops", times.loops),
                                     {"graph", times.graph},
                                     {"hand", times.hand},
                                     {"copy", times.copy},
                                     {"sennit", times.sennit}}) {
    json[name + "_seconds"] = timing.seconds > 0 ? Json(timing.seconds) : Json();
    json[name + "_spread"] = timing.seconds > 0 ? Json(timing.spread) : Json();
  }
  json["hand_version"] = times.hand_version.empty() ? Json() : Json(times.hand_version);
  json["same_result"] = times.disagreeing.empty();
  return json;
}

int run_gpu_bench(const BenchOptions& options, bool json) {
  const bool is_tiny = options.size == bench::gpu::tiny;
  const auto [chosen, left_out] =
      bench::gpu::choose(rows_named(options.names, is_tiny ? std::nullopt : options.size),
                         !options.names.empty(), is_tiny);
  const char* ordinal = std::getenv("SENNIT_GPU");  // Sennit has checked it
  const bench::gpu::Gpu gpu(ordinal && *ordinal ? std::stoi(ordinal) : 0);
  const std::string name = system_info().gpu;
  const std::string caveat = bench::gpu::caveat_for(name);
  // Even with --json, so that a run that is cut short leaves what it had measured.
  std::FILE* table = json ? stderr : stdout;
  fmt::print(table, "{}\n", name);
  if (!caveat.empty()) fmt::print(table, "{}\n", caveat);
  fmt::print(table, "{:<11}{:>9} {:>15} {:>15} {:>15} {:>15} {:>9} {:>9} {:>8}\n", "workload",
             "size", "loops", "graph", "by hand", "Sennit", "vs loops", "vs graph", "of hand");
  Json rows = Json::array();
  int status = exit_success;
  for (const Row& row : chosen) {
    const bench::gpu::Measurement times = bench::gpu::measure(gpu, row, options.rounds);
    rows.push_back(to_json(row, times));
    print_row(table, row, times);
    if (times.disagreeing.empty()) continue;
    fmt::print(stderr, "sennit: {} at {}: the result differs from that of: {}\n", row.name,
               row.shape, fmt::join(times.disagreeing, "; "));
    status = exit_answer_is_no;
  }
  if (!left_out.empty())
    fmt::print(table, "Left out, with no CUDA baseline: {}\n", fmt::join(left_out, " "));
  if (json) {
    print_json({{"gpu", name},
                {"caveat", caveat.empty() ? Json() : Json(caveat)},
                {"left_out", left_out},
                {"rows", rows}});
  }
  return status;
}

}  // namespace

int run_bench(const BenchOptions& options, bool json) {
  if (options.tuned) return run_tuned_bench(options, json);
  if (std::ranges::any_of(options.names, needs_ranks)) return run_rank_bench(options.names, json);
  if (!system_info().gpu.empty()) return run_gpu_bench(options, json);
  const std::vector<Row> chosen = rows_named(options.names, options.size);
  if (!json) {
    print_machine();
    fmt::print("{:<14}{:>12} {:>15} {:>15} {:>15} {:>9} {:>8}  {:>6}\n", "workload", "size",
               "loops", "by hand", "Sennit", "speed-up", "of hand", "target");
  }
  Json rows = Json::array();
  int status = exit_success;
  for (const Row& row : chosen) {
    const Measurement times = bench::measure(row, options.rounds);
    rows.push_back(to_json(row, times));
    if (!json) print_row(row, times);
    if (times.same_result) continue;
    fmt::print(stderr, "sennit: {} at {}: the results differ\n", row.name, row.shape);
    status = exit_answer_is_no;
  }
  if (json) {
    print_json(with_machine(rows));
  } else {
    fmt::print("{}", legend);
  }
  return status;
}

}  // namespace sennit::app
