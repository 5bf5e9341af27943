#include <fmt/format.h>

#include "apps/commands.hpp"
#include "apps/json.hpp"
#include "apps/plan/commands.hpp"

namespace sennit::app {
namespace {

using namespace collective;

Json json_of(const std::vector<Finding>& findings) {
  Json list = Json::array();
  for (const auto& [kind, message] : findings)
    list.push_back({{"kind", name_of(kind)}, {"message", message}});
  return list;
}

Json json_of(const Plan& plan, const Report& report) {
  Json object{{"name", plan.name()},
              {"collective", name_of(plan.collective())},
              {"ranks", plan.ranks()},
              {"in_place", plan.in_place()},
              {"correct", report.right()},
              {"verdict", report.verdict()},
              {"fixed_tree", report.fixed_tree},
              {"errors", json_of(report.errors)},
              {"warnings", json_of(report.warnings)}};
  if (report.root >= 0) object["root"] = report.root;
  if (!report.senders.empty()) object["senders"] = report.senders;
  return object;
}

bool sums(Collective collective) {
  using enum Collective;
  return collective == AllReduce || collective == ReduceScatter || collective == Reduce;
}

}  // namespace

std::string heading_of(const Plan& plan) {
  return fmt::format("{}: {} on {} rank{}, {}", plan.name(), name_of(plan.collective()),
                     plan.ranks(), plan.ranks() == 1 ? "" : "s",
                     plan.in_place() ? "in place" : "out of place");
}

bool is_refused(const Plan& plan, const char* done, bool json) {
  const Report report = plan.verify();
  if (report.right()) return false;
  fmt::print(stderr, "{}sennit: the plan is wrong, so it is not {}\n", report.text(), done);
  if (json) print_json(json_of(plan, report));
  return true;
}

int verify_plan(const PlanOptions& options) {
  const Plan plan = Plan::load(options.file);
  const Report report = plan.verify();
  if (options.json) {
    print_json(json_of(plan, report));
  } else {
    fmt::print(stderr, "{}", report.text());
    fmt::print("{}\nverdict: {}\n", heading_of(plan), report.verdict());
    if (report.right() && sums(plan.collective()))
      fmt::print("sums in the fixed tree: {}\n", report.fixed_tree ? "yes" : "no");
    if (report.right() && report.root >= 0) fmt::print("root: {}\n", report.root);
    if (report.right() && !report.senders.empty())
      fmt::print("the ranks receive from: {}\n", fmt::join(report.senders, " "));
  }
  const bool passes = options.strict ? report.verdict() == "ok" : report.right();
  return passes ? exit_success : exit_answer_is_no;
}

}  // namespace sennit::app
