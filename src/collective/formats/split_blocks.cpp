#include <algorithm>

#include "collective/executor_limits.hpp"
#include "collective/formats/write.hpp"
#include "collective/limits.hpp"

namespace sennit::collective {
namespace {

class Splitter {
 public:
  Splitter(Ir& plan, int rank) : plan_(plan), rank_(rank), own_(plan.ranks[rank]) {
    for (const Block& block : own_.blocks) {
      for (const Op& op : block) {
        if (op.kind == OpKind::Barrier) barriers_ = std::max(barriers_, op.ids[0] + 1);
      }
    }
  }

  void run() {
    // Continuations go at the end, and are split in their turn.
    for (std::size_t k = 0;
         k < own_.blocks.size() && own_.semaphores.size() <= executor::semaphores; ++k) {
      const std::size_t cut = longest_prefix(own_.blocks[k]);
      if (cut < own_.blocks[k].size()) hand_over(k, cut);
    }
  }

 private:
  /// Where to cut the block. Its size, if it fits or if no cut would help.
  [[nodiscard]] std::size_t longest_prefix(const Block& block) const {
    const int hand_over_ops = barriers_ < executor::barriers ? 1 : 2;
    Tables tables;
    int length = 0;
    std::size_t cut = block.size();
    bool has_work = false;
    for (std::size_t first = 0, end = 0; first < block.size(); first = end) {
      end = end_of_step(block, first);
      length += static_cast<int>(end - first) + (block[first].pipeline >= 0 ? 1 : 0);
      for (std::size_t k = first; k < end; ++k) tables.add(plan_, rank_, block[k]);
      if (length > executor::ops || !tables.fit()) return cut;
      const OpKind kind = block[first].kind;
      has_work |=
          end > 2 || (kind != OpKind::Nop && kind != OpKind::Barrier && kind != OpKind::Acquire);
      if (has_work && length + hand_over_ops <= executor::ops) cut = end;
    }
    return block.size();
  }

  void hand_over(std::size_t k, std::size_t cut) {
    Block& first = own_.blocks[k];
    const auto rest = first.begin() + static_cast<std::ptrdiff_t>(cut);
    Block second(std::make_move_iterator(rest), std::make_move_iterator(first.end()));
    first.erase(rest, first.end());
    if (barriers_ < executor::barriers) {
      first.push_back({.kind = OpKind::Barrier, .ids = {barriers_++}, .arrivals = 2});
      second.insert(second.begin(), first.back());
    } else {
      const auto semaphore = static_cast<int>(own_.semaphores.size());
      own_.semaphores.push_back(0);
      first.insert(first.end(), {Op{}, sync_op(OpKind::Release, semaphore)});
      second.insert(second.begin(), {sync_op(OpKind::Acquire, semaphore), Op{}});
    }
    own_.blocks.push_back(std::move(second));
  }

  const Ir& plan_;
  int rank_;
  Rank& own_;
  int barriers_ = 0;
};

}  // namespace

void split_blocks(Ir& plan) {
  for (int rank = 0; rank < plan.size(); ++rank) Splitter(plan, rank).run();
}

}  // namespace sennit::collective
