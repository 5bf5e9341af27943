#include <algorithm>

#include "ir/boxes.hpp"
#include "passes/overlap/tiles.hpp"
#include "passes/passes.hpp"
#include "support/rounding.hpp"

namespace sennit::passes {
namespace {

constexpr std::int64_t most_chunks = 32;

/// Empty unless the kernel finishes the transfer's view from its start onwards.
std::vector<Split::Part> chunks_for(const Launch& kernel, const TransferStep& transfer,
                                    const Knobs& knobs) {
  const ir::ViewBinding& view = transfer.views[0];
  const ir::Interval bytes = ir::bytes_of(view.layout);
  const std::int64_t count =
      knobs.get(transfer.site, Knob::Instances)
          .value_or(std::min((bytes.hi - bytes.lo) / transfer.transfer->piece_bytes, most_chunks));
  const Tiler tiler(kernel);
  if (count < 2 || !tiler.conflicts(kernel.range, transfer)) return {};
  const std::int64_t rows = round_up(ceil_div(kernel.range.extent(0), count), grain_of(kernel, 0));
  std::vector<Split::Part> parts;
  for (ir::Box rest = kernel.range; rest.size() > 0;) {
    ir::Box chunk = rest;
    rest.lo[0] = chunk.hi[0] = std::min(rest.lo[0] + rows, rest.hi[0]);
    parts.push_back({{chunk}});
    if (rest.size() > 0) parts.back().ready_bytes = tiler.bytes_before(rest, view);
  }
  if (parts.size() < 2 || parts[parts.size() - 2].ready_bytes < transfer.transfer->piece_bytes)
    return {};
  return parts;
}

/// How many of the sends at the front of `later` can go before the kernel's `interior`.
std::size_t sends_of_rim(const Launch& kernel, std::span<const Step> later, ir::Box& interior) {
  const Tiler tiler(kernel);
  std::size_t count = 0;
  std::int64_t cycles = 0;
  for (; count < later.size(); ++count) {
    const auto* send = std::get_if<TransferStep>(&later[count]);
    if (!send || send->transfer->kind != graph::TransferFacts::Kind::Send) break;
    const auto is_result = [&](const ir::ViewBinding& view) {
      return std::ranges::count(kernel.results, view.buffer) > 0;
    };
    const auto rest = tiler.trimmed(interior, *send);
    if (!rest || std::ranges::any_of(send->views, is_result)) break;
    interior = *rest;
    cycles += send->transfer->cycles;
  }
  return cycles > 0 && is_worth_splitting(kernel, interior, cycles) ? count : 0;
}

/// Whether a kernel runs before the next wait.
bool is_hidden_anyway(std::span<const Step> later) {
  for (const Step& step : later) {
    const auto* launch = step_as<Launch>(step);
    if (!launch || launch->role == Role::Loop || launch->role == Role::Native) return true;
    if (const auto* transfer = launch->as<TransferStep>();
        transfer && transfer->phase != Phase::Start)
      break;
  }
  return false;
}

/// With a body of the right length, which is yet to be filled; or of none.
Split split_of(const Launch& kernel, std::span<const Step> later, const Knobs& knobs) {
  const auto* next = later.empty() ? nullptr : std::get_if<TransferStep>(&later.front());
  if (!next || next->phase != Phase::Start || why_not_tiled(kernel)) return {};
  if (next->transfer->piece_bytes > 0) {
    Split split{.kind = Split::Kind::Chunks, .parts = chunks_for(kernel, *next, knobs)};
    split.body.resize(split.parts.empty() ? 0 : 2);
    return split;
  }
  ir::Box interior = kernel.range;
  const std::size_t sends = is_hidden_anyway(later) ? 0 : sends_of_rim(kernel, later, interior);
  return {.kind = Split::Kind::RimFirst,
          .body = std::vector<Step>(sends == 0 ? 0 : 1 + sends),
          .parts = {{ir::rim_of(kernel.range, interior)}, {{interior}}}};
}

void split_within(std::vector<Step>& steps, const Knobs& knobs) {
  std::vector<Step> done;
  for (std::size_t k = 0; k < steps.size();) {
    if (auto* control = std::get_if<Control>(&steps[k])) split_within(control->body, knobs);
    const auto* kernel = step_as<Launch>(steps[k]);
    Split split;
    if (kernel && (kernel->role == Role::Loop || kernel->role == Role::Native))
      split = split_of(*kernel, std::span(steps).subspan(k + 1), knobs);
    for (Step& member : split.body) member = std::move(steps[k++]);
    done.push_back(split.body.empty() ? std::move(steps[k++]) : Step(std::move(split)));
  }
  steps = std::move(done);
}

}  // namespace

void split_producers(Costed& schedule) { split_within(schedule.steps, schedule.config.knobs); }

}  // namespace sennit::passes
