#pragma once

#include <mutex>
#include <optional>

#include "collective/ir.hpp"
#include "support/process/fork.hpp"

namespace sennit::detail {

struct PlanState {
  explicit PlanState(collective::Ir plan, std::optional<collective::Report> report = {})
      : ir(std::move(plan)), report_(std::move(report)) {}

  static const PlanState& of(const collective::Plan& plan) { return *plan.state_; }
  static collective::Plan make(collective::Ir plan, std::optional<collective::Report> report = {}) {
    return collective::Plan(std::make_shared<PlanState>(std::move(plan), std::move(report)));
  }

  /// Verifies it, once.
  const collective::Report& report() const;
  /// Throws, saying that it cannot be `done`, if it is wrong.
  void require_right(const char* done) const;

  const collective::Ir ir;

 private:
  mutable detail::Mutex mutex_;
  mutable std::optional<collective::Report> report_;
};

}  // namespace sennit::detail
