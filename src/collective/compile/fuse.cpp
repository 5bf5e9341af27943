// Two rules keep fusion safe without looking at any other block. A move may run earlier, past
// signals, if it cannot block. It may run later, past waits, if nobody can be waiting for it.
#include <algorithm>
#include <optional>

#include "collective/compile/passes.hpp"
#include "collective/names.hpp"
#include "collective/rivalry.hpp"

namespace sennit::collective {
namespace {

constexpr int farthest_partner = 512;

bool shares_any(const std::vector<int>& a, const std::vector<int>& b) {
  return std::ranges::find_first_of(a, b) != a.end();
}

class Fuser {
 public:
  Fuser(const Ir& plan, const Rivalry& rivalry, int rank, Sums sums)
      : plan_(plan), rivalry_(rivalry), rank_(rank), sums_(sums) {}

  /// Reductions take in more terms, and the moves that pass their results on.
  [[nodiscard]] Block fuse_chains(Block block) const {
    Block done;
    for (Op& op : block) {
      if (op.kind != OpKind::Nop && !absorb(done, op)) done.push_back(std::move(op));
    }
    return done;
  }

  /// Neighbours of one kind become one op with lists.
  [[nodiscard]] Block fuse_neighbours(Block block) const {
    Block done;
    for (Op& op : block) {
      done.push_back(std::move(op));
      while (done.size() > 1 && join(done[done.size() - 2], done.back())) done.pop_back();
    }
    return done;
  }

 private:
  bool absorb(Block& done, const Op& op) const {
    if (op.moves.size() != 1 || op.raw || op.then_signal) return false;
    bool past_wait = false;
    bool past_signal = false;
    bool past_move = false;
    for (auto at = done.rbegin(); at != done.rend() && at - done.rbegin() < farthest_partner;
         ++at) {
      Op& earlier = *at;
      if (earlier.pipeline != op.pipeline || earlier.kind == OpKind::Barrier) return false;
      if (earlier.kind != OpKind::Data) {
        (earlier.kind == OpKind::Signal || earlier.kind == OpKind::Release ? past_signal
                                                                           : past_wait) = true;
        continue;
      }
      if (const std::optional<Move> both = chained(earlier, op)) {
        const bool blocks =
            both->sources.size() > earlier.moves[0].sources.size() && awaits_packets(op);
        // A packet also tells its reader that the moves before it are over.
        const bool can_rise =
            !past_wait && !(blocks && past_signal) && !(past_move && writes_packets(op));
        const bool can_sink =
            !past_signal && !past_move && !writes_packets(earlier) && !uses_port(earlier);
        if (!can_rise && !can_sink) return false;
        earlier.moves = {*both};
        if (!can_rise) std::rotate(at.base() - 1, at.base(), done.end());
        return true;
      }
      if (uses_port(earlier) || conflict(plan_, earlier, op)) return false;
      past_move = true;
      past_wait |= awaits_packets(earlier);
      past_signal |= writes_packets(earlier);
    }
    return false;
  }

  /// The one move that does both, if there is an instruction for it.
  [[nodiscard]] std::optional<Move> chained(const Op& first, const Op& second) const {
    if (first.moves.size() != 1 || first.slice != second.slice || first.raw || first.then_signal)
      return {};
    Move both = first.moves[0];
    const Move& next = second.moves[0];
    if (both.size != next.size) return {};
    const auto meets = [&](const Ref& a, const Ref& b) {
      return overlap(plan_, a, both.size, b, both.size);
    };
    const Ref result = both.targets[0];
    const bool takes_result =
        std::ranges::count(both.targets, next.sources[0]) > 0 && next.sources[0].rank == rank_;

    if (next.sources.size() > 1) {
      const bool continues = takes_result && both.sources.size() > 1 && both.targets.size() == 1 &&
                             next.targets[0] == result;
      if (!continues || (next.sources[1].packets && sums_ == Sums::KeepOrder)) return {};
      for (std::size_t k = 1; k < next.sources.size(); ++k) {
        if (meets(next.sources[k], result)) return {};
        both.sources.push_back(next.sources[k]);
      }
      both.targets = next.targets;
    } else if (both.sources[0].via == Via::Switch) {
      Ref own_part{rank_, next.targets[0].buffer, next.targets[0].index};
      const bool stands_in =
          plan_.resolved(own_part) == result || is_named_only_twice(result, both.size);
      if (!takes_result || result.via == Via::Switch || !stands_in) return {};
      both.targets = next.targets;
    } else {
      if (!takes_result && !(next.sources == both.sources && next.sources[0].packets)) return {};
      both.targets.insert(both.targets.end(), next.targets.begin(), next.targets.end());
      std::ranges::stable_partition(both.targets,
                                    [&](const Ref& ref) { return ref.rank == rank_; });
    }
    // Operands of one instruction may coincide, but not overlap in part.
    std::vector<Ref> all = both.sources;
    all.insert(all.end(), both.targets.begin(), both.targets.end());
    const auto clash = [&](const Ref& a, const Ref& b) {
      return a.index != b.index && meets(a, b);
    };
    for (const Ref& added : next.targets) {
      if (std::ranges::any_of(all, [&](const Ref& other) { return clash(added, other); }))
        return {};
    }
    if (shape_of(both, rank_) == nullptr) return {};
    const std::vector<int> ports = channels_of(second);
    return shares_any(channels_of(first), ports) ? std::optional<Move>() : both;
  }

  /// Scratch that only carries a switch's sum from its load to its store.
  [[nodiscard]] bool is_named_only_twice(const Ref& scratch, int size) const {
    if (scratch.buffer != Buffer::Scratch) return false;
    int uses = 0;
    for_each_op(plan_, [&](int, const Op& op) {
      if (op.slice.member > 0) return;
      for_each_ref(op, [&](const Ref& ref, int chunks, bool) {
        uses += overlap(plan_, ref, chunks, scratch, size) ? 1 : 0;
      });
    });
    return uses == 2;
  }

  bool join(Op& first, const Op& second) const {
    if (first.pipeline != second.pipeline) return false;
    if (first.kind == OpKind::Data && second.kind != OpKind::Data)
      return join_to_put(first, second);
    if (first.kind != second.kind || first.kind == OpKind::Barrier ||
        first.relaxed != second.relaxed)
      return false;
    // Their order may be what keeps rivals from a deadlock.
    if (rivalry_.is_contested(rank_, first) || rivalry_.is_contested(rank_, second)) return false;
    const std::vector<int> channels = channels_of(first);
    const std::vector<int> more = channels_of(second);
    if (shares_any(first.ids, second.ids) || shares_any(channels, more) ||
        channels.empty() != more.empty())
      return false;
    if (!channels.empty() && plan_.channels[channels[0]].via != plan_.channels[more[0]].via)
      return false;
    if (first.kind == OpKind::Data && !can_be_one_list(first, second)) return false;
    first.ids.insert(first.ids.end(), second.ids.begin(), second.ids.end());
    first.moves.insert(first.moves.end(), second.moves.begin(), second.moves.end());
    return true;
  }

  bool join_to_put(Op& put, const Op& next) const {
    if (!uses_port(put) || writes_packets(put) || put.then_flush || channels_of(put) != next.ids)
      return false;
    if (next.kind != (put.then_signal ? OpKind::Flush : OpKind::Signal)) return false;
    (put.then_signal ? put.then_flush : put.then_signal) = true;
    return true;
  }

  [[nodiscard]] bool can_be_one_list(const Op& first, const Op& second) const {
    const std::string_view name = name_of(first, rank_);
    const bool has_lists = name == "get" || name == "put" || name == "ppkt" || first.then_signal;
    const Move& a = first.moves[0];
    const Move& b = second.moves[0];
    return has_lists && name == name_of(second, rank_) && first.slice == second.slice &&
           a.size == b.size && a.sources[0].buffer == b.sources[0].buffer &&
           !conflict(plan_, first, second);
  }

  const Ir& plan_;
  const Rivalry& rivalry_;
  int rank_;
  Sums sums_;
};

}  // namespace

void fuse(Ir& plan, Sums sums) {
  const Ir original = plan;
  const Rivalry rivalry(original);
  for_each_block(plan, [&](int rank, Block& block) {
    const Fuser fuser(original, rivalry, rank, sums);
    block = fuser.fuse_neighbours(fuser.fuse_chains(std::move(block)));
  });
}

}  // namespace sennit::collective
