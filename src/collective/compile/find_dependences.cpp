#include <algorithm>
#include <map>

#include "collective/compile/passes.hpp"
#include "collective/geometry.hpp"
#include "collective/limits.hpp"
#include "support/error.hpp"

namespace sennit::collective {
namespace {

/// Drops duplicates, and sorts the statements latest first.
void keep_each_once(std::vector<int>& statements) {
  std::ranges::sort(statements, std::greater());
  statements.erase(std::ranges::unique(statements).begin(), statements.end());
}

[[noreturn]] void reject(const Ir& plan, const Op& op, const char* why) {
  fail({"Program", plan.name, op.origin.source}, "{}", why);
}

struct History {
  std::vector<int> writers;
  std::vector<int> readers;  // since the last write
};

/// How a group's slices meet depends on the size, unless the moves have the very same shape. So a
/// chunk has a history for each member only while it keeps being cut in one way.
class ChunkHistory {
 public:
  History& part(int first, int size, Slice slice) {
    const std::tuple shape(first, size, slice.members);
    if (std::exchange(shape_, shape) != shape && (parts_.size() != 1 || slice.members > 1)) {
      History all;
      for (const History& part : parts_) {
        all.writers.insert(all.writers.end(), part.writers.begin(), part.writers.end());
        all.readers.insert(all.readers.end(), part.readers.begin(), part.readers.end());
      }
      keep_each_once(all.writers);
      keep_each_once(all.readers);
      parts_.assign(slice.members, all);
    }
    return parts_[slice.member];
  }

  /// Whether the op's pipeline, if any, reaches this chunk's bytes in the same rounds every time.
  bool keeps_step(const Op& op, int first, int size, bool written) {
    const std::tuple cut(first, op.slice.members, op.slice.members > 1 ? size : 0);
    if (std::exchange(pipeline_, op.pipeline) != op.pipeline) {
      cut_ = cut;
      is_written_ = is_mixed_ = false;
    }
    is_written_ |= written;
    is_mixed_ |= cut != cut_;
    return op.pipeline < 0 || !is_written_ || !is_mixed_;
  }

 private:
  int pipeline_ = -1;
  std::tuple<int, int, int> cut_;  // by that pipeline
  bool is_written_ = false;
  bool is_mixed_ = false;
  std::tuple<int, int, int> shape_;
  std::vector<History> parts_;
};

}  // namespace

Dag find_dependences(const Ir& plan, const std::vector<Statement>& statements) {
  Dag dag(statements.size());
  std::map<std::tuple<int, Buffer, bool, int>, ChunkHistory> chunks;
  std::int64_t work = 0;
  for (int id = 0; id < std::ssize(statements); ++id) {
    const Op& op = statements[id].op;
    std::vector<int>& before = dag[id];
    for_each_ref(op, [&](Ref ref, int size, bool written) {
      for (const int holder : plan.holders(ref)) {
        ref.rank = holder;
        const Ref first = plan.aliased(ref);
        work += size;
        if (work > most::cells) too_large("chunk accesses", most::cells);
        for (int index = first.index; index < first.index + size; ++index) {
          ChunkHistory& chunk = chunks[{holder, first.buffer, first.packets, index}];
          if (!chunk.keeps_step(op, first.index, size, written))
            reject(plan, op,
                   "in a pipeline, each round takes the next bytes of every operand, so operands "
                   "that overlap one that is written must start at the same chunk, and be shared "
                   "out alike");
          History& history = chunk.part(first.index, size, op.slice);
          if (first.packets && !written && history.writers.empty())
            reject(plan, op,
                   "it reads packets that no earlier move writes; a program means its moves in the "
                   "order written, so write every rank's puts first");
          before.insert(before.end(), history.writers.begin(), history.writers.end());
          if (written) before.insert(before.end(), history.readers.begin(), history.readers.end());
          if (written) history = {{id}, {}};
          if (!written) history.readers.push_back(id);
        }
      }
    });
    keep_each_once(before);
    // The members of a group work side by side, each on its own bytes.
    std::erase_if(before, [&](int other) { return other >= id - op.slice.member; });
  }
  return dag;
}

}  // namespace sennit::collective
