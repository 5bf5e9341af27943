#include "apps/commands.hpp"
#include "apps/json.hpp"
#include "apps/plan/commands.hpp"

namespace sennit::app {
namespace {

using namespace collective;

std::string end_of(int rank) { return rank < 0 ? "switch" : fmt::format("rank {}", rank); }

Json json_of(const Plan& plan, const std::vector<Link>& links, std::int64_t bytes) {
  Json ranks = Json::array();
  for (int rank = 0; rank < plan.ranks(); ++rank) {
    Json& blocks = ranks.emplace_back(Json::array());
    for (int block = 0; block < plan.blocks(rank); ++block)
      blocks.push_back(plan.instructions(rank, block));
  }
  Json traffic = Json::array();
  for (const Link& link : links)
    traffic.push_back(
        {{"from", link.from}, {"to", link.to}, {"via", name_of(link.via)}, {"bytes", link.bytes}});
  return {{"name", plan.name()},   {"collective", name_of(plan.collective())},
          {"ranks", plan.ranks()}, {"instructions", ranks},
          {"input_bytes", bytes},  {"links", traffic},
          {"dot", plan.dot()}};
}

}  // namespace

int show_plan(const PlanOptions& options) {
  const Plan plan = Plan::load(options.file);
  const std::vector<Link> links = plan.links(options.bytes);
  if (options.json) {
    print_json(json_of(plan, links, options.bytes));
  } else if (options.dot) {
    fmt::print("{}", plan.dot());
  } else {
    fmt::print("{}\n\n{}\nbytes per link, for an input of {} bytes:\n", heading_of(plan),
               plan.steps(), options.bytes);
    for (const Link& link : links)
      fmt::print("  {:<9} -> {:<9} {:<6} {:>12}\n", end_of(link.from), end_of(link.to),
                 name_of(link.via), link.bytes);
    fmt::print("\ndigraph links {{  // --dot draws every step instead\n");
    for (const Link& link : links)
      fmt::print("  \"{}\" -> \"{}\" [label=\"{}\"];\n", end_of(link.from), end_of(link.to),
                 link.bytes);
    fmt::print("}}\n");
  }
  return exit_success;
}

}  // namespace sennit::app
