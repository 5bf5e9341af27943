#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "sennit/collective/report.hpp"

namespace sennit::collective {

using Kind = Finding::Kind;

/// One fault tends to show on every rank, so a report keeps only the first of each kind.
inline bool wants(const Report& report, Kind kind) {
  const bool is_error = kind <= Kind::WrongValue;
  const auto& list = is_error ? report.errors : report.warnings;
  return std::ranges::count(list, kind, &Finding::kind) < (is_error ? 3 : 2);
}

inline void note(Report& report, Finding finding) {
  auto& list = finding.kind <= Kind::WrongValue ? report.errors : report.warnings;
  const bool is_new = std::ranges::find(list, finding.message, &Finding::message) == list.end();
  if (is_new && wants(report, finding.kind)) list.push_back(std::move(finding));
}

template <class... Args>
void note(Report& report, Kind kind, fmt::format_string<Args...> format, Args&&... args) {
  note(report, {kind, fmt::format(format, std::forward<Args>(args)...)});
}

}  // namespace sennit::collective
