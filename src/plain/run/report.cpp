#include "plain/run/report.hpp"

#include <map>

#include "report/explain.hpp"
#include "support/process/fork.hpp"
#include "support/text.hpp"

namespace sennit::plain::report {
namespace {

constexpr std::size_t most_graphs_shown = 8;

struct Tally {
  std::int64_t calls = 0;
  double seconds = 0;
};

struct Ran : Tally {
  std::shared_ptr<const passes::Schedule> schedule;
};

struct Totals {
  detail::Mutex mutex;
  std::vector<Ran> graphs;
  std::map<std::string, Tally> native;  // by place and reason
  std::int64_t translated = 0;
  double seconds_compiling = 0;
};

std::atomic<bool> has_any{false};

Totals& totals() {
  static auto* const all = new Totals;
  has_any = true;
  return *all;
}

[[gnu::destructor]] void print() {
  if (!has_any) return;
  Totals& all = totals();
  const std::lock_guard lock(all.mutex);
  Tally native;
  double translated = 0;
  for (const auto& [line, tally] : all.native)
    native = {native.calls + tally.calls, native.seconds + tally.seconds};
  for (const Ran& graph : all.graphs) translated += graph.seconds;
  const auto share = [&](double seconds) {
    return 100 * seconds / std::max(translated + native.seconds, 1e-12);
  };
  std::string text = fmt::format(
      "sennit: {} of {} calls of loops were translated, with {:.1f}% of the loops' time. "
      "Scheduling and compiling took {:.2f} s\n",
      all.translated, all.translated + native.calls, share(translated), all.seconds_compiling);
  for (const auto& [line, tally] : all.native)
    text += fmt::format("  {} ({}, {:.1f}%)\n", line, counted(tally.calls, "call", "calls"),
                        share(tally.seconds));
  std::ranges::stable_sort(all.graphs, std::greater(), &Tally::seconds);
  for (const Ran& graph :
       std::span(all.graphs).first(std::min(most_graphs_shown, all.graphs.size()))) {
    text += fmt::format("\nThese loops ran together {}, with {:.1f}% of the loops' time:\n{}",
                        counted(graph.calls, "time", "times"), share(graph.seconds),
                        sennit::report::explain(*graph.schedule));
  }
  std::fputs(text.c_str(), stderr);
}

}  // namespace

int add_graph(std::shared_ptr<const passes::Schedule> schedule) {
  const std::lock_guard lock(totals().mutex);
  totals().graphs.push_back({{}, std::move(schedule)});
  return static_cast<int>(totals().graphs.size()) - 1;
}

void note_run(int graph, double seconds, double seconds_compiling) {
  const std::lock_guard lock(totals().mutex);
  ++totals().graphs[graph].calls;
  totals().graphs[graph].seconds += seconds;
  totals().seconds_compiling += seconds_compiling;
}

void note_translated() {
  const std::lock_guard lock(totals().mutex);
  ++totals().translated;
}

void note_native(const Source& source, const std::string& reason, double seconds) {
  const std::lock_guard lock(totals().mutex);
  Tally& tally =
      totals().native[fmt::format("{}: left to Kokkos, since {}", source.heading(), reason)];
  ++tally.calls;
  tally.seconds += seconds;
}

}  // namespace sennit::plain::report
