// What a Program has recorded.
#pragma once

#include <map>
#include <tuple>

#include "collective/ir.hpp"
#include "support/error.hpp"

namespace sennit::collective {

/// An op, in the one order of the whole program.
struct Statement {
  int rank = 0;
  int block = -1;  // the compiler's to choose
  Op op;
};

/// The channel of that kind and number between two ranks, which is made when first asked for.
class ChannelBook {
 public:
  int find(Ir& plan, Via via, int a, int b, std::pair<int, int> number) {
    const auto [low, high] = std::minmax(a, b);
    const auto [at, is_new] = known_.try_emplace({via, low, high, number}, plan.channels.size());
    if (is_new) plan.channels.push_back({via, low, high});
    return at->second;
  }

 private:
  std::map<std::tuple<Via, int, int, std::pair<int, int>>, int> known_;
};

}  // namespace sennit::collective

namespace sennit::detail {

struct ProgramState {
  collective::Options options;
  Location where;
  collective::Ir plan;  // with no ops yet. Packets and plain scratch each count from 0
  std::vector<collective::Statement> statements;
  std::vector<int> scratch;  // taken, by rank
  std::vector<int> packets;
  collective::ChannelBook channels;
  std::map<std::pair<int, std::vector<int>>, int> barriers;  // by rank and blocks
  int pipeline = -1;

  [[nodiscard]] Source source(const char* call, Location at) const { return {call, plan.name, at}; }

  void check_rank(const Source& source, int rank) const {
    if (rank < 0 || rank >= plan.size())
      fail(source, "there is no rank {}; the program has {}", rank, plan.size());
  }
};

}  // namespace sennit::detail
