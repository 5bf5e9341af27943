#include "apps/workloads.hpp"

#include <algorithm>

#include "apps/reject.hpp"

namespace sennit::app {

using bench::Row;

std::vector<Row> rows_named(const std::vector<std::string>& names,
                            const std::optional<std::string>& size) {
  for (const std::string& name : names) {
    if (std::ranges::count(bench::rows(), name, &Row::name) > 0) continue;
    std::string known;
    for (const Row& row : bench::rows()) {
      if (!known.ends_with(" " + row.name)) known += " " + row.name;
    }
    reject(
        "no workload is called \"{}\"; there are:{}; and for bench under mpirun: allreduce overlap",
        name, known);
  }
  std::vector<Row> chosen;
  std::string sizes;
  for (const Row& row : bench::rows()) {
    const auto is_named = [&](const std::string& name) {
      return row.name == name || (name == "stream" && row.name == "triad");
    };
    if (!names.empty() && std::ranges::none_of(names, is_named)) continue;
    sizes += " " + row.shape;
    if (size.value_or(row.shape) == row.shape) chosen.push_back(row);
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
