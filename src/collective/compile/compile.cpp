#include <algorithm>

#include "collective/compile/passes.hpp"
#include "collective/executor_limits.hpp"
#include "collective/limits.hpp"
#include "collective/plan_state.hpp"
#include "collective/verify/verify.hpp"

namespace sennit::collective {
namespace {

/// A chunk of packets takes the bytes of two, so plain scratch starts past twice their number.
void lay_out_scratch(const detail::ProgramState& program, std::vector<Statement>& statements,
                     Ir& plan) {
  const int packets = std::ranges::max(program.packets);
  const int plain = std::ranges::max(program.scratch);
  plan.scratch_chunks = plain == 0 ? packets : 2 * packets + plain;
  for (Statement& statement : statements) {
    for_each_ref(statement.op, [&](Ref& ref, int, bool) {
      if (ref.buffer == Buffer::Scratch && !ref.packets) ref.index += 2 * packets;
    });
  }
}

void fill_blocks(const std::vector<Statement>& statements, Ir& plan) {
  for (const auto& [rank, block, op] : statements) {
    std::vector<Block>& blocks = plan.ranks[rank].blocks;
    blocks.resize(std::max<std::size_t>(blocks.size(), block + 1));
    blocks[block].push_back(op);
  }
}

Ir lower(const detail::ProgramState& program, const Source& source) {
  const Options& options = program.options;
  Ir plan = program.plan;
  std::vector<Statement> statements = program.statements;
  lay_out_scratch(program, statements, plan);
  Dag dag;
  if (!options.sync_by_hand) {
    dag = find_dependences(plan, statements);
    place_blocks(dag, plan.size(), options.max_blocks, statements);
  }
  fill_blocks(statements, plan);
  plan.double_scratch = can_double_scratch(plan);
  if (!options.sync_by_hand) synchronise(dag, statements, plan);

  if (std::int64_t{plan.scratch_chunks} * options.instances > most::chunks)
    fail(source, "its scratch, over all instances, is over the limit of {} chunks", most::chunks);
  for (const Rank& rank : plan.ranks) {
    if (std::ssize(rank.blocks) * options.instances > most::blocks)
      fail(source, "its blocks, over all instances, are over the limit of {} a rank", most::blocks);
  }

  replicate(plan, options.instances, options.replication);
  return plan;
}

}  // namespace

Plan Program::compile() const {
  const detail::ProgramState& program = *state_;
  const Source source = program.source("Program", program.where);
  if (program.pipeline >= 0) fail(source, "compile is called inside a pipeline");
  Ir plan = lower(program, source);
  place_nops(plan);
  const Report written = verify(plan);
  if (!written.right()) {
    const std::string errors = Report{.errors = written.errors}.text();
    fail(source, "the program is wrong:\n{}", errors.substr(0, errors.size() - 1));
  }
  if (!program.options.optimise) return detail::PlanState::make(std::move(plan), written);

  remove_redundant_sync(plan);
  for (const Sums sums : {Sums::MayRegroupPackets, Sums::KeepOrder}) {
    Ir fused = plan;
    fuse(fused, sums);
    place_nops(fused);
    Report report = verify(fused);
    ensure(report.right(), "optimising made a plan wrong: " + report.text());
    const bool keeps_promises =
        report.fixed_tree >= written.fixed_tree &&
        report.has(Finding::Kind::SumOrder) <= written.has(Finding::Kind::SumOrder);
    if (keeps_promises) return detail::PlanState::make(std::move(fused), std::move(report));
  }
  internal_error("optimising changed the order of a plan's sums");
}

}  // namespace sennit::collective
