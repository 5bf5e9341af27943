#include "sennit/collective/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace sennit::collective {

std::string_view name_of(Finding::Kind kind) {
  constexpr std::array names{
      "structure",         "deadlock",      "imbalance", "race",      "unset-read",
      "wrong-value",       "handshake",     "limit",     "stale",     "suspect",
      "no-postcondition",  "sum-order",     "relaunch",  "unflushed", "missing-nop",
      "input-overwritten", "large-messages"};
  return names.at(static_cast<int>(kind));
}

bool Report::has(Finding::Kind kind) const {
  const auto is_it = [&](const Finding& finding) { return finding.kind == kind; };
  return std::ranges::any_of(errors, is_it) || std::ranges::any_of(warnings, is_it);
}

std::string_view Report::verdict() const {
  if (!right()) return "wrong";
  if (has(Finding::Kind::Suspect)) return "suspect";
  if (has(Finding::Kind::Handshake)) return "hazard";
  if (has(Finding::Kind::Limit)) return "over-limit";
  if (has(Finding::Kind::Stale)) return "stale";
  return has(Finding::Kind::NoPostcondition) ? "unchecked" : "ok";
}

std::string Report::text() const {
  std::string text;
  for (const Finding& error : errors)
    text += fmt::format("error [{}]: {}\n", name_of(error.kind), error.message);
  for (const Finding& warning : warnings)
    text += fmt::format("warning [{}]: {}\n", name_of(warning.kind), warning.message);
  return text;
}

}  // namespace sennit::collective
