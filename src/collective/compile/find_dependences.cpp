#include <algorithm>
#include <map>

#include "collective/compile/passes.hpp"
#include "collective/geometry.hpp"
#include "collective/limits.hpp"

namespace sennit::collective {
namespace {

/// And sorts them, latest first.
void keep_each_once(std::vector<int>& statements) {
  std::ranges::sort(statements, std::greater());
  statements.erase(std::ranges::unique(statements).begin(), statements.end());
}

struct History {
  std::vector<int> writers;
  std::vector<int> readers;  // since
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

 private:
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
        const Ref first = plan.resolved(ref);
        work += size;
        if (work > most::cells) too_large("chunk accesses", most::cells);
        for (int index = first.index; index < first.index + size; ++index) {
          History& history = chunks[{holder, first.buffer, first.packets, index}].part(
              first.index, size, op.slice);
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
