#include <algorithm>

#include "collective/formats/write.hpp"
#include "collective/limits.hpp"

namespace sennit::collective {
namespace {

template <class T>
std::vector<T> take_front(std::vector<T>& list, std::size_t count) {
  const auto end = list.begin() + static_cast<std::ptrdiff_t>(std::min(count, list.size()));
  std::vector<T> front(list.begin(), end);
  list.erase(list.begin(), end);
  return front;
}

/// Appends moves that do what this one does, with short enough lists.
void split(Ir& plan, int& free_scratch, Move move, std::size_t most_targets,
           std::vector<Move>& out) {
  const Ref result = move.targets[0];
  Ref partial = result;
  const auto reads_result = [&](const Ref& ref) {
    return overlap(plan, ref, move.size, result, move.size);
  };
  if (move.sources.size() > executor::refs &&
      std::any_of(move.sources.begin() + executor::refs, move.sources.end(), reads_result)) {
    partial = {result.rank, Buffer::Scratch, free_scratch};
    free_scratch += move.size;
    plan.scratch_chunks = std::max(plan.scratch_chunks, free_scratch);
  }
  while (move.sources.size() > executor::refs) {
    out.push_back({take_front(move.sources, executor::refs), {partial}, move.size});
    move.sources.insert(move.sources.begin(), partial);
  }
  const bool forwards = move.sources.size() == 1;
  // Its remote operands must fit one block's table too.
  const std::size_t room = move.sources.back().rank == result.rank || forwards
                               ? most_targets
                               : executor::table_entries + 2 - move.sources.size();
  out.push_back({move.sources, take_front(move.targets, std::min(room, most_targets)), move.size});
  while (!move.targets.empty()) {
    out.push_back({forwards ? move.sources : std::vector{result},
                   take_front(move.targets, forwards ? most_targets : 1), move.size});
  }
}

/// Whether an op's list can take one more move.
bool can_join(const Op& op, const Move& move, std::size_t most) {
  const Move& first = op.moves[0];
  const auto is_pair = [&](const Move& m) {
    return m.sources.size() == 1 && m.targets.size() == 1 && (op.raw || !m.sources[0].packets);
  };
  // The executor takes the first source's buffer for them all.
  return is_pair(first) && is_pair(move) && op.moves.size() < most &&
         first.sources[0].buffer == move.sources[0].buffer;
}

}  // namespace

void split_ops(Ir& plan) {
  std::vector<int> free_scratch(plan.size(), plan.scratch_chunks * (uses_packets(plan) ? 2 : 1));
  for_each_block(plan, [&](int rank, Block& block) {
    Block cut;
    for (Op& op : block) {
      const std::size_t most = uses_port(op) ? executor::ids : executor::refs;
      std::vector<Move> moves;
      for (Move& move : std::exchange(op.moves, {}))
        split(plan, free_scratch[rank], std::move(move), most, moves);
      std::vector<int> ids = std::exchange(op.ids, {});
      while (!ids.empty()) cut.emplace_back(op).ids = take_front(ids, executor::ids);
      for (std::size_t k = 0; k < moves.size(); ++k) {
        if (k == 0 || !can_join(cut.back(), moves[k], most)) cut.push_back(op);
        cut.back().moves.push_back(moves[k]);
      }
      if (op.kind == OpKind::Nop) cut.push_back(op);
    }
    block = std::move(cut);
  });
}

}  // namespace sennit::collective
