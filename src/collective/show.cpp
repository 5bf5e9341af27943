// A plan for people: its steps, its traffic, and a picture.
#include <fmt/format.h>

#include <cmath>
#include <map>
#include <set>

#include "collective/names.hpp"
#include "collective/plan_state.hpp"
#include "collective/verify/order.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace sennit::collective {
namespace {

std::string step_of(const Op& op, const Block& block) {
  const Origin& origin = op.origin;
  if (origin.inner >= 0) return fmt::format("{}.{}", origin.step, origin.inner);
  return std::to_string(origin.step >= 0 ? origin.step : &op - block.data());
}

/// The pairs of ops of which the second waits for the first. None if the plan deadlocks.
std::set<std::pair<std::string, std::string>> waits_of(const Ir& plan) {
  const Events events(plan, geometries_of(plan).front());
  Report unused;
  const std::optional<Run> run = run_once(events, unused);
  if (!run) return {};
  const Order order(events, *run, unused);
  const auto node = [&](int event) {
    const Thread& thread = events.threads[events[event].thread];
    return fmt::format("r{}b{}s{}", thread.rank, thread.block,
                       events[event].op - plan.ranks[thread.rank].blocks[thread.block].data());
  };
  std::set<std::pair<std::string, std::string>> waits;
  for (const int event : run->sequence) {
    for (const int cause : order.causes_of(event)) {
      if (events[cause].op != events[event].op) waits.emplace(node(cause), node(event));
    }
  }
  return waits;
}

}  // namespace

std::string Plan::steps() const {
  const Ir& plan = state_->ir;
  std::string text;
  for_each_block(plan, [&](int rank, const Block& block) {
    text += fmt::format("rank {} block {}\n", rank, &block - plan.ranks[rank].blocks.data());
    int pipeline = -1;
    for (const Op& op : block) {
      if (std::exchange(pipeline, op.pipeline) != op.pipeline && op.pipeline >= 0)
        text += fmt::format("       in rounds of {} bytes:\n", plan.pipelines[pipeline].unit_bytes);
      const std::string what = describe(plan, op, rank);
      text += fmt::format("{:>6} {}{:<{}}{}\n", step_of(op, block), pipeline >= 0 ? "  " : "",
                          name_of(op, rank), what.empty() ? 0 : 12, what);
    }
  });
  return text;
}

std::string Plan::dot() const {
  const Ir& plan = state_->ir;
  std::string text =
      fmt::format("digraph plan {{\n  label=\"{}\";\n  node [shape=box];\n", dot_text(plan.name));
  for (int rank = 0; rank < plan.size(); ++rank) {
    text += fmt::format("  subgraph cluster_{0} {{\n    label=\"rank {0}\";\n", rank);
    for (int b = 0; b < std::ssize(plan.ranks[rank].blocks); ++b) {
      const Block& block = plan.ranks[rank].blocks[b];
      std::string previous = fmt::format("r{}b{}", rank, b);
      text += fmt::format("    {} [label=\"block {}\", shape=plain];\n", previous, b);
      for (const Op& op : block) {
        if (op.kind == OpKind::Nop) continue;
        const std::string node = fmt::format("r{}b{}s{}", rank, b, &op - block.data());
        text += fmt::format("    {} [label=\"{} {}\", tooltip=\"{}\"{}];\n    {} -> {};\n", node,
                            step_of(op, block), name_of(op, rank), describe(plan, op, rank),
                            op.kind == OpKind::Data ? ", style=filled" : "", previous, node);
        previous = node;
      }
    }
    text += "  }\n";
  }
  for (const auto& [from, to] : waits_of(plan))
    text += fmt::format("  {} -> {} [style=dashed];\n", from, to);
  return text + "}\n";
}

std::vector<Link> Plan::links(std::int64_t input_bytes) const {
  constexpr std::int64_t most_bytes = 1LL << 40;
  if (input_bytes < 0 || input_bytes > most_bytes)
    fail("the input's bytes must be from 0 to {}, not {}", most_bytes, input_bytes);
  const Ir& plan = state_->ir;
  std::map<std::tuple<int, int, Via>, double> chunks;
  for_each_op(plan, [&](int rank, const Op& op) {
    for_each_ref(op, [&](const Ref& ref, int size, bool written) {
      const double moved = static_cast<double>(ref.packets ? 2 * size : size) / op.slice.members;
      if (ref.via != Via::Switch) {
        if (ref.rank != rank)
          chunks[{written ? rank : ref.rank, written ? ref.rank : rank, ref.via}] += moved;
        return;
      }
      chunks[{written ? rank : -1, written ? -1 : rank, ref.via}] += moved;
      for (const int member : plan.holders(ref))
        chunks[{written ? -1 : member, written ? member : -1, ref.via}] += moved;
    });
  });
  std::vector<Link> all;
  for (const auto& [ends, count] : chunks) {
    const auto [from, to, via] = ends;
    all.push_back({from, to, via,
                   std::llround(count * static_cast<double>(input_bytes) / plan.input_chunks)});
  }
  return all;
}

}  // namespace sennit::collective
