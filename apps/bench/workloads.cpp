#include "apps/bench/workloads.hpp"

#include <algorithm>

#include "apps/reject.hpp"
#include "benchmarks/baselines/builders_cpu.hpp"

namespace sennit::app {

using bench::Row;

std::vector<Row> rows_named(const std::vector<std::string>& names,
                            const std::optional<std::string>& size) {
  const std::array sets{std::pair("shapes", &bench::other_shapes()),
                        std::pair("collisions", &bench::colliding_rows()),
                        std::pair("apps", &bench::simulation_rows())};
  for (const std::string& name : names) {
    const auto has_it = [&](const auto& set) {
      return name == set.first || std::ranges::count(*set.second, name, &Row::name) > 0;
    };
    if (std::ranges::any_of(sets, has_it)) continue;
    if (is_workload(name)) continue;
    std::string known;
    for (const Row& row : bench::rows()) {
      if (!known.ends_with(" " + row.name)) known += " " + row.name;
    }
    reject(
        "no workload is called \"{}\"; there are:{}; shapes, collisions and apps, or a row of "
        "those; and for bench under mpirun: allreduce overlap",
        name, known);
  }
  std::vector<Row> chosen;
  std::string sizes;
  const auto is_named = [&](std::string_view name) { return std::ranges::count(names, name) > 0; };
  const auto choose = [&](const Row& row) {
    sizes += " " + row.shape;
    if (size.value_or(row.shape) == row.shape) chosen.push_back(row);
  };
  for (const Row& row : bench::rows()) {
    if (names.empty() || is_named(row.name) || (row.name == "triad" && is_named("stream")))
      choose(row);
  }
  for (const auto& [set, rows] : sets) {
    for (const Row& row : *rows) {
      if (is_named(set) || is_named(row.name)) choose(row);
    }
  }
  if (chosen.empty()) reject("--size {}: expected one of:{}", size.value_or(""), sizes);
  if (const char* extension = bench::lacking_extension()) {
    reject(
        "the built-in workloads were compiled for a CPU with {}, which this one lacks. To run "
        "them, "
        "build Sennit on this machine. Nothing else depends on the CPU",
        extension);
  }
  return chosen;
}

bool is_workload(const std::string& name) {
  return std::ranges::count(bench::rows(), name, &Row::name) > 0;
}

void tune_workload(const TuneCommand& command, const OnTuned& report) {
  const std::vector<bench::Row> chosen = rows_named({command.what}, command.size);
  TuneOptions options = command.options;
  if (chosen.size() > 1 && !options.log.empty())
    reject("--log is for one search, so give --size too");
  std::optional<double> left = options.budget_seconds;
  for (std::size_t k = 0; k < chosen.size(); ++k) {
    if (left)
      options.budget_seconds = std::max(*left, 0.0) / static_cast<double>(chosen.size() - k);
    const TuneReport found = bench::tune(chosen[k], options);
    if (left) *left -= found.seconds;
    report(chosen[k].name, chosen[k].shape, found);
  }
}

std::string describe(const bench::Timing& timing) {
  if (timing.seconds == 0) return fmt::format("{:>15}", "-");
  const bool brief = timing.seconds < 1e-3;
  return fmt::format("{:7.2f} {} ±{:2.0f}%", timing.seconds * (brief ? 1e6 : 1e3),
                     brief ? "us" : "ms", 50 * timing.spread);
}

}  // namespace sennit::app
