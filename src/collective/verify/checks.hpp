// The verifier's checks, and how they add findings to a report.
#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "collective/machine.hpp"
#include "collective/verify/order.hpp"
#include "collective/verify/values.hpp"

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

/// Follows who waits for whom among the stuck threads, to a cycle or to what nobody will give.
std::string explain_deadlock(const Events& events, const Machine& machine,
                             const std::vector<int>& stuck);

/// Any two accesses to a cell, of which one writes, are ordered; and what is read is published.
void check_races(const Events& events, const Run& run, const Order& order, Report& report);

/// Every output cell holds what the collective promises. It infers the report's root and senders
/// if they are not known yet, and clears `fixed_tree` if a sum is in another order.
void check_postcondition(const Events& events, Values& values, Report& report);

/// Warns of what can go wrong at a launch's edges: touching a rank's buffers before it starts or
/// after it returns, and one launch's use of scratch meeting the next's.
void check_handshakes(const Events& events, const Order& order, Report& report);

/// Tries every way in which competing blocks could take their turns.
void check_contests(const Events& events, const Order& order, Report& report);

/// Each counter ends as it began.
void check_balance(const Events& events, Report& report);

/// MSCCL's connections hold only eight messages, or two large ones.
void check_queues(const Events& events, Report& report);

}  // namespace sennit::collective
