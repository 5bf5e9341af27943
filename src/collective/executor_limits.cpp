#include "collective/executor_limits.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "collective/limits.hpp"
#include "collective/names.hpp"

namespace sennit::collective {
namespace {

template <class T>
void add_once(std::vector<T>& list, const T& item) {
  if (std::ranges::find(list, item) == list.end()) list.push_back(item);
}

std::string excess_of(const Op& op) {
  std::size_t sources = 0;
  std::size_t targets = 0;
  for (const Move& move : op.moves) {
    sources += move.sources.size();
    targets += move.targets.size();
  }
  if (std::max(sources, targets) > executor::refs)
    return fmt::format("has {} operands in a list; MSCCL++ takes {}", std::max(sources, targets),
                       executor::refs);
  const std::size_t ids = std::max(op.ids.size(), channels_of(op).size());
  if (ids > executor::ids)
    return fmt::format("names {} channels or semaphores; MSCCL++ takes {}", ids, executor::ids);
  if (op.kind == OpKind::Barrier && op.ids[0] >= executor::barriers)
    return fmt::format("uses barrier {}; MSCCL++ has {}", op.ids[0], executor::barriers);
  return {};
}

/// What the executor would run wrongly, or not at all, however it were recast. Or null.
const char* obstacle_in(const Ir& plan, const Op& op, int rank) {
  if (op.kind != OpKind::Data) return nullptr;
  const std::string_view name = name_of(op, rank);
  if (name == "glre") return "the executor loads from a switch only to store to one";
  if (op.pipeline >= 0 && (writes_packets(op) || awaits_packets(op)))
    return "the executor would move all its packets in every round of the pipeline";
  for (const Move& move : op.moves) {
    if (name == "get" && move.sources[0].index != move.targets[0].index)
      return "the executor exchanges a get's two indices, so they must be equal; have the peer "
             "put, or name a local term of a sum first";
    if (op.pipeline >= 0 && move.size < plan.pipelines[op.pipeline].chunks * op.slice.members)
      return "the executor's pipelines cover whole chunks, so it would overrun this operand: each "
             "block's share of one must be as many chunks as the longest";
  }
  return nullptr;
}

}  // namespace

std::string first_obstacle(const Ir& plan) {
  if (plan.reduction != Reduction::Sum) return "the executor always sums, whatever reduce_op says";
  for (int rank = 0; rank < plan.size(); ++rank) {
    for (int block = 0; block < std::ssize(plan.ranks[rank].blocks); ++block) {
      for (const Op& op : plan.ranks[rank].blocks[block]) {
        if (const char* why = obstacle_in(plan, op, rank))
          return fmt::format("{}: {}", place_of(plan, rank, block, op), why);
      }
    }
  }
  return {};
}

void Tables::add(const Ir& plan, int rank, const Op& op) {
  for (const int channel : channels_of(op))
    add_once(channels[static_cast<int>(plan.channels[channel].via)], channel);
  for_each_ref(op, [&](const Ref& ref, int, bool) {
    const auto via = static_cast<int>(ref.via);
    if (ref.via == Via::Switch) return add_once(channels[via], ref.channel);
    if (ref.rank != rank) add_once(buffers[via], {ref.rank, ref.buffer, ref.via});
  });
}

bool Tables::fit() const {
  const auto fits = [](const auto& table) { return table.size() <= executor::table_entries; };
  return std::ranges::all_of(channels, fits) && std::ranges::all_of(buffers, fits);
}

int length_of(const Block& block) {
  auto length = static_cast<int>(block.size());
  for (std::size_t k = 0; k < block.size(); k = end_of_step(block, k))
    length += block[k].pipeline >= 0 ? 1 : 0;
  return length;
}

std::vector<std::string> excesses_of(const Ir& plan) {
  std::vector<std::string> found;
  for (int rank = 0; rank < plan.size() && found.empty(); ++rank) {
    const auto& [blocks, semaphores] = plan.ranks[rank];
    if (semaphores.size() > executor::semaphores) {
      found.push_back(fmt::format("rank {} needs more than the {} semaphores that MSCCL++ has",
                                  rank, executor::semaphores));
    }
    for (int block = 0; block < std::ssize(blocks); ++block) {
      if (length_of(blocks[block]) > executor::ops) {
        found.push_back(fmt::format("rank {} block {} has {} ops; MSCCL++ takes {}", rank, block,
                                    length_of(blocks[block]), executor::ops));
      }
      Tables tables;
      for (const Op& op : blocks[block]) {
        if (const std::string excess = excess_of(op); !excess.empty()) {
          found.push_back(fmt::format("{} {}", place_of(plan, rank, block, op), excess));
        } else if (tables.fit()) {
          tables.add(plan, rank, op);
        }
      }
      if (tables.fit()) continue;
      found.push_back(fmt::format(
          "rank {} block {} uses over {} channels or remote buffers of one kind, which is all that "
          "MSCCL++ takes",
          rank, block, executor::table_entries));
    }
  }
  return found;
}

}  // namespace sennit::collective
