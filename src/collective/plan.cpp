#include "sennit/collective/plan.hpp"

#include "collective/executor_limits.hpp"
#include "collective/formats/read.hpp"
#include "collective/formats/write.hpp"
#include "collective/names.hpp"
#include "collective/plan_state.hpp"
#include "collective/verify/verify.hpp"
#include "support/error.hpp"

namespace sennit::detail {

const collective::Report& PlanState::report() const {
  const std::lock_guard lock(mutex_);
  if (!report_) report_ = collective::verify(ir);
  return *report_;
}

void PlanState::require_right(const char* done) const {
  if (report().right()) return;
  const collective::Finding& error = report().errors[0];
  fail("\"{}\" is wrong, so it is not {}: {}: {}", ir.name, done, name_of(error.kind),
       error.message);
}

}  // namespace sennit::detail

namespace sennit::collective {

Plan Plan::load(const std::string& path) { return detail::PlanState::make(read_plan_file(path)); }

Plan Plan::parse(std::string_view text) { return detail::PlanState::make(read_plan(text)); }

const std::string& Plan::name() const { return state_->ir.name; }
Collective Plan::collective() const { return state_->ir.collective; }
int Plan::ranks() const { return state_->ir.size(); }
bool Plan::in_place() const { return state_->ir.in_place; }
std::string_view Plan::reduction() const { return name_of(state_->ir.reduction); }
Report Plan::verify() const { return state_->report(); }

int Plan::blocks(int rank) const {
  if (rank < 0 || rank >= ranks()) fail("\"{}\" has no rank {}", name(), rank);
  return static_cast<int>(state_->ir.ranks[rank].blocks.size());
}

std::vector<std::string> Plan::instructions(int rank, int block) const {
  if (block < 0 || block >= blocks(rank))
    fail("rank {} of \"{}\" has no block {}", rank, name(), block);
  std::vector<std::string> names;
  for (const Op& op : state_->ir.ranks[rank].blocks[block]) names.emplace_back(name_of(op, rank));
  return names;
}

std::string Plan::to_json(Limits limits) const {
  state_->require_right("written");
  if (limits == Limits::Keep) return write_json(fit_to_executor(state_->ir));
  Ir plan = state_->ir;
  place_nops(plan);
  return write_json(plan);
}

}  // namespace sennit::collective
