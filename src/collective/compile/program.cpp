#include "sennit/collective/program.hpp"

#include <algorithm>

#include "collective/compile/program_state.hpp"
#include "collective/limits.hpp"
#include "collective/names.hpp"
#include "support/rounding.hpp"

namespace sennit::collective {
namespace {

void check_between(const Source& source, const char* what, std::int64_t value, std::int64_t least,
                   std::int64_t most) {
  if (value < least || value > most)
    fail(source, "{} must be from {} to {}, not {}", what, least, most, value);
}

std::string describe(const Chunks& chunks) {
  return fmt::format(
      "{}[{}..{}) of rank {}{}", chunks.packets ? "packets" : name_of(chunks.buffer), chunks.index,
      chunks.index + chunks.size, chunks.rank,
      chunks.buffer == Buffer::Scratch ? "" : "; the option `chunks` says how many a buffer has");
}

Chunks take(detail::ProgramState& state, int rank, int size, bool packets, detail::Location where) {
  const Source source = state.source(packets ? "packets" : "scratch", where);
  state.check_rank(source, rank);
  int& taken = (packets ? state.packets : state.scratch)[rank];
  check_between(source, "the size", size, 1, most::chunks - taken);
  return {rank, Buffer::Scratch, std::exchange(taken, taken + size), size, packets};
}

}  // namespace

Chunks Chunks::slice(int lo, int hi) const {
  if (lo < 0 || hi <= lo || hi > size)
    fail("there are no chunks [{}, {}) in {}", lo, hi, describe(*this));
  return {rank, buffer, index + lo, hi - lo, packets};
}

Chunks Chunks::operator[](int k) const {
  if (k < 0 || k >= size) fail("there is no chunk {} in {}", k, describe(*this));
  return slice(k, k + 1);
}

Program::Program(detail::Label name, Collective collective, int ranks, const Options& options)
    : state_(std::make_shared<detail::ProgramState>(detail::ProgramState{options, name.where})) {
  Ir& plan = state_->plan;
  plan.name = name.text;
  const Source source = state_->source("Program", name.where);
  check_between(source, "the ranks", ranks, 1, most::ranks);
  check_between(source, "the root", options.root, 0, ranks - 1);
  check_between(source, "the instances", options.instances, 1, most::blocks);
  check_between(source, "max_blocks", options.max_blocks, 1, most::blocks);
  plan.collective = collective;
  plan.in_place = options.in_place;
  plan.root = options.root;
  plan.ranks.resize(ranks);
  const int shares = std::max(plan.input_shares(), plan.output_shares());
  check_between(source, "the chunks, over all shares and instances,",
                std::int64_t{options.chunks} * shares * options.instances, 1, most::chunks);
  plan.input_chunks = options.chunks * plan.input_shares();
  plan.output_chunks = options.chunks * plan.output_shares();
  if (options.output_chunks != 0) {
    if (collective != Collective::Custom)
      fail(source, "only a custom collective takes output_chunks");
    check_between(source, "output_chunks, over all instances,",
                  std::int64_t{options.output_chunks} * options.instances, 1, most::chunks);
    if (options.replication == Replication::Duplicated &&
        options.output_chunks % options.chunks != 0)
      fail(source, "to be duplicated, output_chunks must be a multiple of chunks");
    plan.output_chunks = options.output_chunks;
  }
  plan.hints = options.launch;
  check_between(source, "launch.threads", plan.hints.threads, 1, most::threads);
  check_between(source, "launch.alignment", plan.hints.alignment, 1, most::alignment);
  if (plan.hints.min_bytes > plan.hints.max_bytes)
    fail(source, "launch.min_bytes is over launch.max_bytes");
  state_->scratch.resize(ranks);
  state_->packets.resize(ranks);
}

Chunks Program::input(int rank, Location where) const {
  state_->check_rank(state_->source("input", where), rank);
  return {rank, Buffer::Input, 0, state_->plan.input_chunks};
}

Chunks Program::output(int rank, Location where) const {
  state_->check_rank(state_->source("output", where), rank);
  return {rank, Buffer::Output, 0, state_->plan.output_chunks};
}

Chunks Program::scratch(int rank, int size, Location where) {
  return take(*state_, rank, size, false, where);
}

Chunks Program::packets(int rank, int size, Location where) {
  return take(*state_, rank, size, true, where);
}

Semaphore Program::semaphore(int rank, int initial, Location where) {
  const Source source = state_->source("semaphore", where);
  state_->check_rank(source, rank);
  check_between(source, "its first value", initial, 0, most::tokens);
  if (!state_->options.sync_by_hand) fail(source, "it needs the option sync_by_hand");
  std::vector<int>& semaphores = state_->plan.ranks[rank].semaphores;
  semaphores.push_back(initial);
  return {rank, static_cast<int>(semaphores.size()) - 1};
}

Worker Program::on(int rank, Location where) {
  state_->check_rank(state_->source("on", where), rank);
  return {state_, rank, state_->options.sync_by_hand ? std::vector{0} : std::vector<int>()};
}

Worker Program::on(int rank, int block, Location where) { return group(rank, {block}, where); }

Worker Program::group(int rank, const std::vector<int>& blocks, Location where) {
  const Source source = state_->source(blocks.size() == 1 ? "on" : "group", where);
  state_->check_rank(source, rank);
  check_between(source, "the blocks in a group", std::ssize(blocks), 1, most::group);
  for (const int block : blocks) {
    check_between(source, "a block's number", block, 0, most::blocks - 1);
    if (std::ranges::count(blocks, block) > 1) fail(source, "block {} is listed twice", block);
  }
  return {state_, rank, blocks};
}

void Program::pipeline(std::int64_t unit_bytes, detail::FunctionRef<void()> body, Location where) {
  detail::OpenPipeline open(*this, unit_bytes, where);
  body();
  open.keep();
}

}  // namespace sennit::collective

namespace sennit::detail {

OpenPipeline::OpenPipeline(collective::Program& program, std::int64_t unit_bytes, Location where)
    : state_(program.state_), unit_bytes_(unit_bytes), first_(state_->statements.size()) {
  const Source source = state_->source("pipeline", where);
  const collective::Ir& plan = state_->plan;
  collective::check_between(source, "the unit", unit_bytes, 1, collective::most::unit_bytes);
  if (unit_bytes % plan.hints.alignment != 0)
    fail(source, "the unit must be a multiple of {} bytes", plan.hints.alignment);
  if (state_->pipeline >= 0) fail(source, "pipelines do not nest");
  state_->pipeline = static_cast<int>(plan.pipelines.size());
}

OpenPipeline::~OpenPipeline() {
  state_->pipeline = -1;
  while (!kept_ && state_->statements.size() > first_) state_->statements.pop_back();
}

void OpenPipeline::keep() {
  auto& added = state_->plan.pipelines.emplace_back(collective::Pipeline{unit_bytes_});
  for (std::size_t k = first_; k < state_->statements.size(); ++k) {
    const collective::Op& op = state_->statements[k].op;
    for (const collective::Move& move : op.moves)
      added.chunks =
          std::max(added.chunks, static_cast<int>(ceil_div(move.size, op.slice.members)));
  }
  kept_ = true;
}

}  // namespace sennit::detail
