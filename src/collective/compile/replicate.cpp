// With n instances each chunk becomes n smaller ones, and each instance takes one of those.
#include <algorithm>
#include <set>

#include "collective/compile/passes.hpp"

namespace sennit::collective {
namespace {

class Replicator {
 public:
  Replicator(const Ir& plan, int instances, Replication replication)
      : plan_(plan),
        instances_(instances),
        duplicated_(replication == Replication::Duplicated),
        share_(plan.input_chunks / plan.input_shares()),
        whole_runs_(can_keep_runs_whole()) {
    for_each_op(plan, [&](int, const Op& op) {
      for_each_ref(op, [&](const Ref& ref, int size, bool) {
        if (ref.packets) packets_ = std::max(packets_, ref.index + size);
      });
    });
  }

  [[nodiscard]] Block copy(const Block& block, int instance) const {
    Block ops;
    for (Op op : block) {
      for (int& id : op.ids) id = id * instances_ + instance;
      if (op.moves.empty()) ops.push_back(op);
      for (const Move& move : std::exchange(op.moves, {})) {
        const int size = whole_runs_ ? move.size : 1;
        for (int offset = 0; offset < move.size; offset += size) {
          Op& part = ops.emplace_back(op);
          part.moves = {{move.sources, move.targets, size}};
          for_each_ref(part, [&](Ref& ref, int, bool) {
            ref.index = index_of(ref, offset, size, instance);
            if (ref.channel >= 0) ref.channel = ref.channel * instances_ + instance;
          });
        }
      }
    }
    return ops;
  }

  [[nodiscard]] bool keeps_runs_whole() const { return whole_runs_; }

 private:
  /// An instance's part of a run is itself a run only if the run keeps within one rank's share;
  /// and, interleaved, if no other run overlaps it in part. If not, every move goes chunk by chunk.
  [[nodiscard]] bool can_keep_runs_whole() const {
    std::set<std::tuple<int, int, int>> runs;
    bool within_shares = true;
    for_each_op(plan_, [&](int, const Op& op) {
      for_each_ref(op, [&](const Ref& ref, int size, bool) {
        const bool scratch = ref.buffer == Buffer::Scratch;
        const int index = scratch ? ref.index : ref.index % share_;
        within_shares &= scratch || index + size <= share_;
        runs.emplace(!scratch ? 0 : ref.packets ? 1 : 2, index, index + size);
      });
    });
    const auto overlap = [](const auto& a, const auto& b) {
      return std::get<0>(a) == std::get<0>(b) && std::get<1>(b) < std::get<2>(a);
    };
    return within_shares &&
           (duplicated_ || std::ranges::adjacent_find(runs, overlap) == runs.end());
  }

  [[nodiscard]] int index_of(const Ref& ref, int offset, int size, int instance) const {
    const int index = ref.index + offset;
    if (!duplicated_) return index * instances_ + instance * size;
    // The part that is duplicated: a rank's share, the packets, or the plain scratch past them.
    int first = index - index % share_;
    int length = share_;
    if (ref.buffer == Buffer::Scratch) {
      first = ref.packets ? 0 : 2 * packets_;
      length = ref.packets ? packets_ : plan_.scratch_chunks - first;
    }
    return first * instances_ + instance * length + index - first;
  }

  const Ir& plan_;
  int instances_;
  bool duplicated_;
  int share_;
  bool whole_runs_;
  int packets_ = 0;
};

template <class T>
std::vector<T> each_repeated(const std::vector<T>& items, int times) {
  std::vector<T> repeated;
  for (const T& item : items) repeated.insert(repeated.end(), times, item);
  return repeated;
}

}  // namespace

void replicate(Ir& plan, int instances, Replication replication) {
  if (instances == 1) return;
  const Replicator replicator(plan, instances, replication);
  for (Rank& rank : plan.ranks) {
    std::vector<Block> blocks;
    for (const Block& block : rank.blocks) {
      for (int instance = 0; instance < instances; ++instance)
        blocks.push_back(replicator.copy(block, instance));
    }
    rank = {std::move(blocks), each_repeated(rank.semaphores, instances)};
  }
  for (Pipeline& pipeline : plan.pipelines) {
    if (!replicator.keeps_runs_whole()) pipeline.chunks = 1;
  }
  plan.channels = each_repeated(plan.channels, instances);
  plan.switches = each_repeated(plan.switches, instances);
  for (int* chunks : {&plan.input_chunks, &plan.output_chunks, &plan.scratch_chunks})
    *chunks *= instances;
}

}  // namespace sennit::collective
