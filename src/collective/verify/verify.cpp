#include "collective/verify/verify.hpp"

#include <map>

#include "collective/executor_limits.hpp"
#include "collective/names.hpp"
#include "collective/verify/checks.hpp"
#include "support/text.hpp"

namespace sennit::collective {
namespace {

void check_barrier_sizes(const Ir& plan, Report& report) {
  for (int rank = 0; rank < plan.size(); ++rank) {
    std::map<int, int> sizes;
    for (int block = 0; block < std::ssize(plan.ranks[rank].blocks); ++block) {
      for (const Op& op : plan.ranks[rank].blocks[block]) {
        if (op.kind != OpKind::Barrier) continue;
        const int size = sizes.try_emplace(op.ids[0], op.arrivals).first->second;
        if (size == op.arrivals) continue;
        note(report, Kind::Structure,
             "{} waits for {} blocks at barrier {}, and another step for {}",
             place_of(plan, rank, block, op), op.arrivals, op.ids[0], size);
      }
    }
  }
}

/// Each check needs those before it to hold.
void check_at(const Ir& plan, const Geometry& geometry, bool with_warnings, Report& report) {
  const Events events(plan, geometry);
  const std::optional<Run> run = run_once(events, report);
  if (!run) return;
  const Order order(events, *run, report);
  if (report.right()) check_races(events, *run, order, report);
  const bool has_one_outcome = report.right();
  check_balance(events, report);
  if (!has_one_outcome) return;
  check_contests(events, order, report);
  Values values(events, *run, report);
  check_postcondition(events, values, report);
  if (!report.right() || !with_warnings) return;
  check_handshakes(events, order, report);
  if (plan.from_xml) check_queues(events, report);
}

/// Turns the first error at a geometry that the plan need not be right at into a warning.
void warn_if_wrong_at(const Ir& plan, const Geometry& geometry, Kind kind, const std::string& when,
                      Report& report) {
  Report there{.root = report.root, .senders = report.senders};
  check_at(plan, geometry, false, there);
  if (!there.right()) note(report, kind, "{}: {}", when, there.errors[0].message);
}

void check_custom(const Ir& plan, Report& report) {
  note(report, Kind::NoPostcondition, "\"{}\" promises no result, so the output was not checked",
       plan.custom_name);
  if (!plan.in_place) return;
  Geometry aliased = geometries_of(plan).front();
  aliased.aliased = true;
  warn_if_wrong_at(plan, aliased, Kind::Suspect, "if input and output are one buffer", report);
}

}  // namespace

Report verify(const Ir& plan) {
  Report report{.fixed_tree = plan.collective != Collective::Custom};
  for (const Finding& finding : plan.findings) note(report, finding);
  check_barrier_sizes(plan, report);
  const std::vector<Geometry> geometries = geometries_of(plan);
  for (const Geometry& geometry : geometries) {
    if (!report.right()) break;
    Report before = report;
    check_at(plan, geometry, true, report);
    // Other sizes would repeat each warning in other words.
    std::erase_if(report.warnings, [&](const Finding& warning) {
      return before.has(warning.kind) &&
             std::ranges::count(before.warnings, warning.message, &Finding::message) == 0;
    });
    if (report.right() || &geometry == &geometries.front()) continue;
    for (Finding& error : report.errors) {
      error.message +=
          geometry.aliased == geometries.front().aliased
              ? fmt::format(" (when a chunk is {} long)", counted(geometry.cells, "unit", "units"))
              : " (out of place)";
    }
  }
  report.fixed_tree &= report.right();
  if (!report.right()) return report;

  if (plan.collective == Collective::Custom) check_custom(plan, report);
  if (const std::optional<Geometry> ring = ring_geometry_of(plan)) {
    const std::string when =
        fmt::format("MSCCL++ reuses scratch as a ring once a chunk is over {} bytes, and then",
                    ring_bytes_of(plan));
    warn_if_wrong_at(plan, *ring, Kind::LargeMessages, when, report);
  }
  if (has_unchecked_rounds(plan)) {
    note(report, Kind::Suspect,
         "a pipeline has credit for more than the {} rounds that were checked, and may hang when "
         "that runs out",
         most_rounds);
  }
  if (plan.from_xml) return report;
  if (const std::string obstacle = first_obstacle(plan); !obstacle.empty())
    note(report, {Kind::Limit, obstacle});
  for (const std::string& excess : excesses_of(plan)) note(report, {Kind::Limit, excess});
  if (const std::string place = first_missing_nop(plan); !place.empty())
    note(report, Kind::MissingNop, "on a GPU, a block's threads may reach {} too early", place);
  return report;
}

}  // namespace sennit::collective
