#include <algorithm>
#include <map>

#include "collective/compile/passes.hpp"
#include "collective/disjoint_sets.hpp"

namespace sennit::collective {

void place_blocks(const Dag& dag, int ranks, int max_blocks, std::vector<Statement>& statements) {
  const auto count = static_cast<int>(statements.size());
  DisjointSets chains(count);
  std::vector<int> named(ranks);  // the compiler's blocks come after those that are named
  for (int id = 0; id < count; ++id) {
    for (const int earlier : dag[id]) chains.unite(id, earlier);
    named[statements[id].rank] = std::max(named[statements[id].rank], statements[id].block + 1);
  }
  std::vector<std::map<int, int>> blocks(ranks);  // by chain
  for (int id = 0; id < count; ++id) {
    Statement& statement = statements[id];
    if (statement.block >= 0) continue;
    std::map<int, int>& known = blocks[statement.rank];
    const int next = named[statement.rank] + static_cast<int>(known.size()) % max_blocks;
    statement.block = known.try_emplace(chains.find(id), next).first->second;
  }
}

}  // namespace sennit::collective
