#pragma once

#include <map>
#include <tuple>

#include "collective/ir.hpp"

namespace sennit::collective {

/// Which channels and semaphores more than one block takes from.
class Rivalry {
 public:
  explicit Rivalry(const Ir& plan) {
    for_each_block(plan, [&](int rank, const Block& block) {
      for (const Op& op : block) {
        if (op.kind != OpKind::Wait && op.kind != OpKind::Acquire) continue;
        for (const int id : op.ids) {
          const Block*& taker = takers_.try_emplace({rank, op.kind, id}, &block).first->second;
          if (taker != &block) taker = nullptr;
        }
      }
    });
  }

  [[nodiscard]] bool is_contested(int rank, const Op& op) const {
    return std::ranges::any_of(op.ids, [&](int id) {
      const auto found = takers_.find({rank, op.kind, id});
      return found != takers_.end() && !found->second;
    });
  }

 private:
  std::map<std::tuple<int, OpKind, int>, const Block*> takers_;  // null for several
};

}  // namespace sennit::collective
