// The commands that make plan files.
#include "apps/commands.hpp"
#include "apps/json.hpp"
#include "apps/output_file.hpp"
#include "apps/plan/commands.hpp"

namespace sennit::app {
namespace {

using namespace collective;

void write(const Plan& plan, const std::string& text, bool fits, const PlanOptions& options) {
  write_whole(options.output, text);
  const Report report = Plan::parse(text).verify();
  if (report.verdict() != "ok" && fits) fmt::print(stderr, "{}", report.text());
  if (options.json) {
    print_json({{"name", plan.name()},
                {"collective", name_of(plan.collective())},
                {"ranks", plan.ranks()},
                {"output", options.output},
                {"verdict", report.verdict()},
                {"fits_executor", fits}});
  } else {
    fmt::print(stderr, "wrote {} ({})\n", options.output, heading_of(plan));
  }
}

/// Or else says why not.
std::optional<std::string> fitted(const Plan& plan, const char* advice) {
  try {
    return plan.to_json();
  } catch (const Error& error) {
    fmt::print(stderr, "sennit: {}; {}\n", error.what(), advice);
    return {};
  }
}

}  // namespace

int list_plans(const PlanOptions& options) {
  Json list = Json::array();
  for (const auto& [name, collective, summary] : algorithms()) {
    list.push_back({{"name", name}, {"collective", name_of(collective)}, {"summary", summary}});
    if (!options.json) fmt::print("{:<27} {}\n", name, summary);
  }
  if (options.json) print_json({{"algorithms", list}});
  return exit_success;
}

int build_plan(const PlanOptions& options) {
  check_can_write(options.output);
  const Plan plan = build(options.algorithm, options.ranks, options.algorithm_options);
  const std::optional<std::string> text = fitted(plan, "it is written as it is, for Sennit to run");
  write(plan, text ? *text : plan.to_json(Limits::Ignore), text.has_value(), options);
  return exit_success;
}

int convert_plan(const PlanOptions& options) {
  check_can_write(options.output);
  const Plan plan = Plan::load(options.file);
  if (is_refused(plan, "converted", options.json)) return exit_answer_is_no;
  const std::optional<std::string> text =
      fitted(plan, options.ignore_limits ? "it is written as it is"
                                         : "--ignore-limits writes it as it is");
  if (!text && !options.ignore_limits) {
    if (options.json) print_json({{"name", plan.name()}, {"fits_executor", false}});
    return exit_answer_is_no;
  }
  write(plan, text ? *text : plan.to_json(Limits::Ignore), text.has_value(), options);
  return exit_success;
}

}  // namespace sennit::app
