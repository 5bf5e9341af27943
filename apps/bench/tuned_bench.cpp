#include <algorithm>

#include "apps/bench/machine.hpp"
#include "apps/bench/workloads.hpp"
#include "apps/commands.hpp"
#include "benchmarks/cuda/suite.hpp"

namespace sennit::app {
namespace {

std::vector<bench::Row> gpu_rows(const BenchOptions& options) {
  const bool is_tiny = options.size == bench::gpu::tiny;
  std::vector<bench::Row> rows =
      bench::gpu::choose(rows_named(options.names, is_tiny ? std::nullopt : options.size),
                         !options.names.empty(), is_tiny)
          .rows;
  std::ranges::transform(rows, rows.begin(), bench::gpu::resident);
  return rows;
}

}  // namespace

int run_tuned_bench(const BenchOptions& options, bool json) {
  constexpr double noise = 1.05;
  const SystemInfo info = system_info();
  const bool on_gpu = !info.gpu.empty();
  const std::string caveat = bench::gpu::caveat_for(info.gpu);
  const std::vector<bench::Row> chosen =
      on_gpu ? gpu_rows(options) : rows_named(options.names, options.size);
  const bool has_random = options.random_seconds > 0;
  if (!json) {
    if (on_gpu) {
      fmt::print("{}\n", info.gpu);
    } else {
      print_machine();
    }
    if (!caveat.empty()) fmt::print("{}\n", caveat);
    fmt::print("{:<13}{:>7} {:>15} {:>15} {:>7} {:>6} {:>8}  {}\n", "workload", "size", "untuned",
               "tuned", "gain", "tried", "", "config");
  }
  Json rows = Json::array();
  int status = exit_success;
  for (const bench::Row& row : chosen) {
    const bench::TunedMeasurement times = bench::measure_tuned(
        row, {.budget_seconds = options.budget_seconds}, options.random_seconds);
    const bool meets =
        times.tuned.seconds <= noise * std::min(times.untuned.seconds, times.random.seconds);
    if (!times.same_result) status = exit_answer_is_no;
    rows.push_back({{"name", row.name},
                    {"size", row.size},
                    {"shape", row.shape},
                    {"untuned_seconds", times.untuned.seconds},
                    {"sennit_seconds", times.tuned.seconds},
                    {"gain", times.untuned.seconds / times.tuned.seconds},
                    {"config", times.report.config},
                    {"tried", times.report.tried},
                    {"tuning_seconds", times.report.seconds},
                    {"random_seconds", has_random ? Json(times.random.seconds) : Json()},
                    {"random_config", has_random ? Json(times.random_config) : Json()},
                    {"same_result", times.same_result},
                    {"meets_target", meets}});
    if (json) continue;
    const auto print = [&](const std::string& name, const bench::Timing& timing, int tried,
                           const char* verdict, const std::string& config) {
      fmt::print("{:<13}{:>7} {} {} {:6.2f}x {:>6} {:>8}  {}\n", name, row.shape,
                 describe(times.untuned), describe(timing), times.untuned.seconds / timing.seconds,
                 tried, verdict, config);
    };
    const char* verdict = meets ? "met" : "missed";
    print(row.name, times.tuned, times.report.tried, times.same_result ? verdict : "WRONG",
          times.report.config);
    if (has_random)
      print("  at random", times.random, times.random_trials, "", times.random_config);
    std::fflush(stdout);
  }
  if (json && on_gpu) {
    print_json(
        {{"gpu", info.gpu}, {"caveat", caveat.empty() ? Json() : Json(caveat)}, {"rows", rows}});
  } else if (json) {
    print_json(with_machine(rows));
  }
  return status;
}

}  // namespace sennit::app
