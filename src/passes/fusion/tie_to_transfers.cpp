#include "passes/dependences.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

void tie_body(std::vector<Step>& steps, int& transfers, Schedule& schedule) {
  Dependences dependences;
  std::vector<std::vector<int>> after;
  std::vector<Ties> ties(steps.size());
  for (std::size_t k = 0; k < steps.size(); ++k) {
    if (auto* body = body_of(steps[k])) tie_body(*body, transfers, schedule);
    if (const auto* launch = std::get_if<TransferStep>(&steps[k]);
        launch && launch->transfer->cycles > 0) {
      const graph::TransferFacts& facts = *launch->transfer;
      const std::size_t bit = transfers++ % schedule.hideable.size();
      ties[k].needs = ties[k].feeds = std::uint64_t{1} << bit;
      const auto cycles = static_cast<double>(facts.cycles);
      // One that can merge had better wait for its neighbours' data than start early.
      schedule.hideable[bit] = {facts.kind == graph::TransferFacts::Kind::Send ? 0 : cycles,
                                facts.merges ? 0 : cycles};
    }
    after.push_back(dependences.add(steps[k]));
    for (const int earlier : after.back()) ties[k].needs |= ties[earlier].needs;
  }
  for (std::size_t k = steps.size(); k-- > 0;) {
    for (const int earlier : after[k]) ties[earlier].feeds |= ties[k].feeds;
    if (auto* launch = step_as<Launch>(steps[k])) launch->ties = ties[k];
  }
}

}  // namespace

void tie_to_transfers(Resolved& schedule) {
  int transfers = 0;
  tie_body(schedule.steps, transfers, schedule);
}

}  // namespace sennit::passes
