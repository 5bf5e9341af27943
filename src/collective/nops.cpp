// On a GPU, a block's threads all take part in a move, but one thread makes each signal, wait or
// request to a port. Only a nop or a barrier holds them together.
#include <algorithm>

#include "collective/executor_limits.hpp"
#include "collective/names.hpp"

namespace sennit::collective {
namespace {

bool uses_all_threads(const Op& op) { return op.kind == OpKind::Data && !uses_port(op); }

bool waits(const Op& op) {
  return op.kind == OpKind::Wait || op.kind == OpKind::Acquire || op.kind == OpKind::Flush ||
         op.then_flush;
}

bool tells(const Op& op) {
  return op.kind == OpKind::Signal || op.kind == OpKind::Release || uses_port(op);
}

/// The threads that an op without data uses: the first so many.
std::size_t width_of(const Op& op) {
  return uses_port(op) ? channels_of(op).size() : op.ids.size();
}

/// Some channel of both is served by different threads.
bool cross_in_a_queue(const Op& earlier, const Op& later) {
  const std::vector<int> a = channels_of(earlier);
  const std::vector<int> b = channels_of(later);
  for (std::size_t k = 0; k < b.size(); ++k) {
    const auto at = std::ranges::find(a, b[k]);
    if (at != a.end() && at - a.begin() != static_cast<std::ptrdiff_t>(k)) return true;
  }
  return false;
}

bool uses_queue(const Ir& plan, const Op& op) {
  const auto is_port = [&](int channel) { return plan.channels[channel].via == Via::Port; };
  return uses_port(op) || (op.kind == OpKind::Signal && std::ranges::any_of(op.ids, is_port));
}

/// Where they overlap, the same threads take the same bytes.
bool are_cut_alike(const Ir& plan, const Op& a, const Op& b) {
  bool alike = a.slice == b.slice;
  for_each_ref(a, [&](const Ref& x, int x_size, bool) {
    for_each_ref(b, [&](const Ref& y, int y_size, bool) {
      alike = alike && (!overlap(plan, x, x_size, y, y_size) ||
                        (plan.aliased(x).index == plan.aliased(y).index && x_size == y_size));
    });
  });
  return alike;
}

class Rules {
 public:
  explicit Rules(const Ir& plan) : plan_(plan) {
    for_each_op(plan, [&](int rank, const Op& op) {
      for_each_ref(op, [&](const Ref& ref, int, bool) {
        packets_signal_ |= !ref.packets && (ref.rank != rank || ref.via == Via::Switch);
      });
    });
  }

  [[nodiscard]] bool must_part(const Op& earlier, const Op& later) const {
    if (uses_all_threads(earlier)) {
      if (tells(later)) return true;
      if (!uses_all_threads(later)) return false;
      if (packets_signal_ && (awaits_packets(earlier) || writes_packets(later))) return true;
      const bool same_threads = writes_packets(earlier) && earlier.moves[0].targets[0].packets &&
                                awaits_packets(later) && are_cut_alike(plan_, earlier, later);
      return !same_threads && conflict(plan_, earlier, later);
    }
    if (waits(earlier) && uses_all_threads(later)) return true;
    if ((waits(earlier) && tells(later)) ||
        (uses_queue(plan_, earlier) && later.kind == OpKind::Release))
      return width_of(earlier) > 1 || width_of(later) > 1;
    return uses_port(earlier) && later.kind != OpKind::Wait && cross_in_a_queue(earlier, later);
  }

 private:
  const Ir& plan_;
  /// Ranks reach each other's plain chunks too, in an order that may rest on a packet.
  bool packets_signal_ = false;
};

/// Calls `missing(k, certain)` for each op that needs a nop before it, then assumes that nop.
template <class Missing>
void find_gaps(const Rules& rules, const Block& block, Missing missing) {
  constexpr std::size_t most_pending = 256;  // bounds the search; a spare nop does no harm
  std::vector<const Op*> pending;            // since the threads last met
  std::vector<bool> parted(block.size());
  const auto visit = [&](std::size_t k) {
    const Op& op = block[k];
    const bool meets = op.kind == OpKind::Nop || op.kind == OpKind::Barrier ||
                       (uses_port(op) && awaits_packets(op));  // which has its own
    const auto needs = [&](const Op* earlier) { return rules.must_part(*earlier, op); };
    const bool certain = !meets && std::ranges::any_of(pending, needs);
    parted[k] = certain || (!meets && pending.size() == most_pending);
    if (parted[k]) missing(k, certain);
    if (meets || parted[k]) pending.clear();
    if (op.kind != OpKind::Nop && op.kind != OpKind::Barrier) pending.push_back(&op);
  };
  for (std::size_t first = 0, end = 0; first < block.size(); first = end) {
    end = end_of_step(block, first);
    for (std::size_t k = first; k < end; ++k) visit(k);
    if (block[first].pipeline < 0) continue;
    // A later round moves other bytes, so only its synchronisation can meet this one's.
    for (std::size_t k = first; k < end && !pending.empty(); ++k) {
      const Op& op = block[k];
      if (parted[k] || op.kind == OpKind::Nop || op.kind == OpKind::Barrier) break;
      if (std::ranges::none_of(pending, [&](const Op* earlier) {
            return !(uses_all_threads(*earlier) && uses_all_threads(op)) &&
                   rules.must_part(*earlier, op);
          }))
        continue;
      missing(k, true);
      break;
    }
  }
}

void place_nops(const Rules& rules, Block& block) {
  std::erase_if(block, [](const Op& op) { return op.kind == OpKind::Nop; });
  std::vector<bool> needed(block.size());
  find_gaps(rules, block, [&](std::size_t k, bool) { needed[k] = true; });
  Block fenced;
  for (std::size_t k = 0; k < block.size(); ++k) {
    if (needed[k]) fenced.push_back({.pipeline = block[k].pipeline, .origin = block[k].origin});
    fenced.push_back(std::move(block[k]));
  }
  block = std::move(fenced);
}

}  // namespace

void place_nops(Ir& plan) {
  const Rules rules(plan);
  for_each_block(plan, [&](int, Block& block) { place_nops(rules, block); });
}

std::string first_missing_nop(const Ir& plan) {
  const Rules rules(plan);
  std::string place;
  for_each_block(plan, [&](int rank, const Block& block) {
    const auto number = static_cast<int>(&block - plan.ranks[rank].blocks.data());
    find_gaps(rules, block, [&](std::size_t k, bool certain) {
      if (certain && place.empty()) place = place_of(plan, rank, number, block[k]);
    });
  });
  return place;
}

}  // namespace sennit::collective
