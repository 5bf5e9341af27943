// Every block keeps the program's order, and every wait is for something earlier in it, so nothing
// can deadlock. Two blocks' signals are awaited in the order that they are sent, since an edge that
// would cross another is implied by it, and left out.
#include <algorithm>
#include <map>
#include <set>

#include "collective/compile/passes.hpp"
#include "collective/geometry.hpp"
#include "collective/limits.hpp"
#include "collective/names.hpp"
#include "collective/verify/clock.hpp"

namespace sennit::collective {
namespace {

constexpr int start = -1;  // a statement number for a block's start

class Synchroniser {
 public:
  Synchroniser(const std::vector<Statement>& statements, Ir& plan)
      : statements_(statements),
        plan_(plan),
        end_(static_cast<int>(statements.size())),
        known_after_(end_) {
    for (int rank = 0; rank < plan.size(); ++rank) {
      std::vector<Block>& blocks = plan.ranks[rank].blocks;
      blocks.assign(std::max<std::size_t>(blocks.size(), 1), {});
      first_block_.push_back(static_cast<int>(rank_of_.size()));
      rank_of_.resize(rank_of_.size() + blocks.size(), rank);
    }
    first_block_.push_back(static_cast<int>(rank_of_.size()));
    known_.resize(rank_of_.size());
    placed_.resize(rank_of_.size());
    for (int id = 0; id < end_; ++id) {
      run_of_.push_back(continues_run(id) ? run_of_.back() : id);
      last_of_run_[run_of_.back()] = id;
      const Statement& statement = statements[id];
      if (uses_port(statement.op)) by_port_.insert(std::minmax(statement.rank, target_of(id)));
      if (statement.op.pipeline >= 0)
        spans_.try_emplace(statement.op.pipeline, id, id).first->second.second = id;
    }
  }

  void run(const Dag& dag) {
    std::int64_t entries = 0;
    for (int id = 0; id < end_; ++id) {
      const int block = block_of(id);
      for (const int earlier : dag[id]) {
        if (!is_told_by_packets(earlier, id)) follow(earlier, block, id);
      }
      for (const int peer : peers_of(id, !plan_.double_scratch)) follow_start(peer, block, id);
      known_[block].raise({block, id});
      known_after_[id] = known_[block];
      entries += std::ssize(known_[block].stamps());
      if (entries > most::clock_entries) too_large("clock entries", most::clock_entries);
    }
    for (int id = end_ - 1; id >= 0; --id) {
      for (const int peer : peers_of(id, false)) {
        if (!returns_after(id, peer)) follow(id, partner(peer, block_of(id)), end_);
      }
    }
    // Packets are safe two launches on, if their sender cannot return before their reader starts.
    for (int id = 0; id < end_; ++id) {
      for (const int peer : peers_of(id, true)) follow_start(peer, block_of(id), end_);
    }
    emit();
  }

 private:
  /// The order of the ops that are placed around one statement.
  enum Phase : std::uint8_t {
    BeforePipeline,
    Before,
    Itself,
    OnItsPort,
    Flush,
    After,
    AfterPipeline
  };
  using Key = std::pair<int, int>;  // a statement, and a phase

  [[nodiscard]] int block_of(int id) const {
    return first_block_[statements_[id].rank] + statements_[id].block;
  }
  [[nodiscard]] int target_of(int id) const { return statements_[id].op.moves[0].targets[0].rank; }
  [[nodiscard]] int pipeline_of(int id) const {
    return id == start || id == end_ ? -1 : statements_[id].op.pipeline;
  }

  /// Moves of one kind that a block makes one after another synchronise as one, so that they fuse.
  [[nodiscard]] bool continues_run(int id) const {
    if (id == 0 || block_of(id) != block_of(id - 1) || pipeline_of(id) != pipeline_of(id - 1))
      return false;
    const auto& [rank, block, op] = statements_[id];
    const Op& previous = statements_[id - 1].op;
    return !uses_port(op) && !uses_port(previous) && name_of(op, rank) == name_of(previous, rank);
  }

  /// The block of `rank` that synchronises with another rank's `block`.
  [[nodiscard]] int partner(int rank, int block) const {
    const int count = first_block_[rank + 1] - first_block_[rank];
    return first_block_[rank] + (block - first_block_[rank_of_[block]]) % count;
  }

  [[nodiscard]] std::set<int> peers_of(int id, bool with_packets) const {
    std::set<int> peers;
    for_each_ref(statements_[id].op, [&](const Ref& ref, int, bool) {
      if (ref.packets && !with_packets) return;
      for (const int holder : plan_.holders(ref)) peers.insert(holder);
    });
    peers.erase(statements_[id].rank);
    return peers;
  }

  [[nodiscard]] bool is_told_by_packets(int earlier, int id) const {
    const Op& op = statements_[id].op;
    return awaits_packets(op) && !conflict(plan_, statements_[earlier].op, op);
  }

  [[nodiscard]] bool returns_after(int id, int rank) const {
    return std::any_of(&known_[first_block_[rank]], known_.data() + first_block_[rank + 1],
                       [&](const Clock& clock) { return clock.position_of(block_of(id)) >= id; });
  }

  int channel_between(int a, int b) {
    const Via via =
        by_port_.contains(std::minmax(rank_of_[a], rank_of_[b])) ? Via::Port : Via::Memory;
    return channels_.find(plan_, via, rank_of_[a], rank_of_[b], std::minmax(a, b));
  }

  void follow_start(int rank, int block, int id) {
    if (known_[block].knows_any(first_block_[rank], first_block_[rank + 1])) return;
    const int other = partner(rank, block);
    connect(other, start, block, id);
    known_[block].raise({other, start});
  }

  void follow(int earlier, int block, int id) {
    const int other = block_of(earlier);
    if (known_[block].position_of(other) >= earlier) return;
    connect(other, earlier, block, id);
    known_[block].join(known_after_[earlier]);
  }

  void connect(int from_block, int from, int to_block, int to) {
    const int rank = rank_of_[to_block];
    Op tell{.kind = OpKind::Signal};
    Op wait{.kind = OpKind::Wait};
    if (rank_of_[from_block] == rank) {
      std::vector<int>& semaphores = plan_.ranks[rank].semaphores;
      const auto [at, is_new] = semaphores_.try_emplace({from_block, to_block}, semaphores.size());
      if (is_new) semaphores.push_back(0);
      tell = sync_op(OpKind::Release, at->second);
      wait = sync_op(OpKind::Acquire, at->second);
    } else {
      tell.ids = wait.ids = {channel_between(from_block, to_block)};
      tell.relaxed = wait.relaxed = from == start && plan_.channels[tell.ids[0]].via == Via::Memory;
    }
    tell.origin = wait.origin = statements_[to == end_ ? std::max(from, 0) : to].op.origin;

    Key after{from == start ? start : last_of_run_[run_of_[from]], After};
    Key before{to == end_ ? end_ : run_of_[to], Before};
    if (pipeline_of(from) == pipeline_of(to)) {
      tell.pipeline = wait.pipeline = pipeline_of(from);
    } else {  // once, and not in each round
      if (pipeline_of(from) >= 0) after = {spans_.at(pipeline_of(from)).second, AfterPipeline};
      if (pipeline_of(to) >= 0) before = {spans_.at(pipeline_of(to)).first, BeforePipeline};
    }
    // A signal behind a put on the same channel need not wait for the flush.
    const bool rides = from != start && uses_port(statements_[from].op) && target_of(from) == rank;
    if (rides && port_of_.try_emplace(from, tell.ids[0]).second && after.second == After)
      after.second = OnItsPort;
    placed_[from_block].emplace(after, std::move(tell));
    placed_[to_block].emplace(before, std::move(wait));
  }

  void emit() {
    for (int id = 0; id < end_; ++id) {
      const int block = block_of(id);
      Op op = statements_[id].op;
      if (uses_port(op)) {
        const int channel = port_of_.contains(id)
                                ? port_of_[id]
                                : channel_between(block, partner(target_of(id), block));
        op.moves[0].targets[0].channel = channel;
        Op flush = sync_op(OpKind::Flush, channel, op.origin);
        flush.pipeline = op.pipeline;
        if (!writes_packets(op) || !plan_.double_scratch)
          placed_[block].emplace(Key{id, Flush}, std::move(flush));
      }
      placed_[block].emplace(Key{id, Itself}, std::move(op));
    }
    for (int block = 0; block < std::ssize(placed_); ++block) {
      const int rank = rank_of_[block];
      for (auto& [key, op] : placed_[block])
        plan_.ranks[rank].blocks[block - first_block_[rank]].push_back(std::move(op));
    }
  }

  const std::vector<Statement>& statements_;
  Ir& plan_;
  int end_;  // a statement number for a block's end
  // Blocks are numbered across the ranks. A clock holds the last statement known done in each.
  std::vector<int> first_block_;
  std::vector<int> rank_of_;
  std::vector<Clock> known_;        // by block
  std::vector<Clock> known_after_;  // by statement
  std::vector<std::multimap<Key, Op>> placed_;
  std::vector<int> run_of_;  // by statement: its run's first
  std::map<int, int> last_of_run_;
  std::map<int, std::pair<int, int>> spans_;  // each pipeline's first and last statements
  std::set<std::pair<int, int>> by_port_;     // ranks that may share no memory
  std::map<int, int> port_of_;                // by statement
  std::map<std::pair<int, int>, int> semaphores_;
  ChannelBook channels_;
};

}  // namespace

void synchronise(const Dag& dag, const std::vector<Statement>& statements, Ir& plan) {
  Synchroniser(statements, plan).run(dag);
}

}  // namespace sennit::collective
