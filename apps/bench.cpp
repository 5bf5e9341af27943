#include <algorithm>

#include "apps/commands.hpp"
#include "apps/machine.hpp"
#include "apps/rank_bench.hpp"
#include "apps/workloads.hpp"

namespace sennit::app {
namespace {

using bench::Measurement;
using bench::Row;

void print_row(const Row& row, const Measurement& times) {
  const char* verdict = times.meets_target(row) ? "met" : "missed";
  fmt::print(
      "{:<13}{:>7} {} {} {} {:8.2f}x {:>8}  {:>6} {}\n", row.name, row.shape, describe(times.loops),
      describe(times.hand), describe(times.sennit), times.loops.seconds / times.sennit.seconds,
      row.has_version_by_hand ? fmt::format("{:.2f}x", times.sennit.seconds / times.hand.seconds)
                              : "-",
      row.target > 0 ? fmt::format("{}x", row.target) : "hand",
      times.same_result ? verdict : "WRONG RESULT");
  std::fflush(stdout);
}

Json to_json(const Row& row, const Measurement& times) {
  return {{"name", row.name},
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
}

}  // namespace

int run_bench(const BenchOptions& options, bool json) {
  if (options.tuned) return run_tuned_bench(options, json);
  if (std::ranges::any_of(options.names, needs_ranks)) return run_rank_bench(options.names, json);
  const std::vector<Row> chosen = rows_named(options.names, options.size);
  if (!json) {
    print_machine();
    fmt::print("{:<13}{:>7} {:>15} {:>15} {:>15} {:>9} {:>8}  {:>6}\n", "workload", "size", "loops",
               "by hand", "Sennit", "speed-up", "of hand", "target");
  }
  Json rows = Json::array();
  int status = exit_success;
  for (const Row& row : chosen) {
    const Measurement times = bench::measure(row);
    rows.push_back(to_json(row, times));
    if (!json) print_row(row, times);
    if (times.same_result) continue;
    fmt::print(stderr, "sennit: {} at {}: the results differ\n", row.name, row.shape);
    status = exit_answer_is_no;
  }
  if (json) print_json(with_machine(rows));
  return status;
}

}  // namespace sennit::app
