#include "apps/workloads.hpp"

#include <algorithm>

#include "apps/reject.hpp"

namespace sennit::app {

using bench::Row;

std::vector<Row> rows_named(const std::vector<std::string>& names,
                            const std::optional<std::string>& size) {
  const std::array sets{std::pair("shapes", &bench::other_shapes()),
                        std::pair("collisions", &bench::colliding_rows())};
  for (const std::string& name : names) {
    const auto has_it = [&](const auto& set) {
      return name == set.first || std::ranges::count(*set.second, name, &Row::name) > 0;
    };
    if (std::ranges::any_of(sets, has_it)) continue;
    if (std::ranges::count(bench::rows(), name, &Row::name) > 0) continue;
    std::string known;
    for (const Row& row : bench::rows()) {
      if (!known.ends_with(" " + row.name)) known += " " + row.name;
    }
    reject(
        "no workload is called \"{}\"; there are:{}; shapes and collisions, or a row of those; and "
        "for bench under "
        "mpirun: allreduce overlap",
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
  return chosen;
}

std::string describe(const bench::Timing& timing) {
  if (timing.seconds == 0) return fmt::format("{:>15}", "-");
  const bool brief = timing.seconds < 1e-3;
  return fmt::format("{:7.2f} {} ±{:2.0f}%", timing.seconds * (brief ? 1e6 : 1e3),
                     brief ? "us" : "ms", 50 * timing.spread);
}

}  // namespace sennit::app
