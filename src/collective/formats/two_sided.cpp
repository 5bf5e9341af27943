#include "collective/formats/two_sided.hpp"

#include <map>
#include <tuple>

#include "collective/limits.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace sennit::collective {
namespace {

struct Slot {
  int index;
  int size;
  int step;  // that first named it
};

struct Connection {
  int sender = -1;  // blocks
  int receiver = -1;
  int channel = -1;
  std::vector<Slot> slots;  // a message each
};

class Lowering {
 public:
  Lowering(const std::vector<std::vector<TwoSidedBlock>>& ranks, Ir& plan)
      : ranks_(ranks), plan_(plan), free_scratch_(plan.size(), plan.scratch_chunks) {}

  void run() {
    for (const bool sending : {true, false}) {
      for (int rank = 0; rank < plan_.size(); ++rank) {
        for (int block = 0; block < std::ssize(ranks_[rank]); ++block)
          connect(rank, block, sending);
      }
    }
    for (int rank = 0; rank < plan_.size(); ++rank) {
      link_dependencies(rank);
      for (int block = 0; block < std::ssize(ranks_[rank]); ++block)
        plan_.ranks[rank].blocks.push_back(lower(rank, block));
    }
  }

 private:
  using Step = std::pair<int, int>;  // a block, and a step of it

  template <class... Args>
  void fault(fmt::format_string<Args...> format, Args&&... args) {
    plan_.findings.push_back(
        {Finding::Kind::Structure, fmt::format(format, std::forward<Args>(args)...)});
  }

  Connection& connection_of(int rank, const TwoSidedBlock& block, bool sending) {
    const auto [from, to] =
        sending ? std::pair(rank, block.send_to) : std::pair(block.receive_from, rank);
    Connection& connection = connections_[{from, to, block.channel}];
    if (connection.channel < 0) {
      connection.channel = static_cast<int>(plan_.channels.size());
      plan_.channels.push_back({Via::Memory, from, to, true});
    }
    return connection;
  }

  void connect(int rank, int number, bool sending) {
    const TwoSidedBlock& block = ranks_[rank][number];
    std::size_t message = 0;
    for (int s = 0; s < std::ssize(block.steps); ++s) {
      const TwoSidedStep& step = block.steps[s];
      if (!(sending ? step.sends : step.receives)) continue;
      Connection& connection = connection_of(rank, block, sending);
      int& owner = sending ? connection.sender : connection.receiver;
      if (owner >= 0 && owner != number) {
        fault("rank {} blocks {} and {} both {} rank {} on channel {}, so their messages mix", rank,
              owner, number, sending ? "send to" : "receive from",
              sending ? block.send_to : block.receive_from, block.channel);
      }
      owner = number;
      if (message == connection.slots.size()) {
        int& free = free_scratch_[sending ? block.send_to : rank];
        connection.slots.push_back({free, step.size, s});
        free += step.size;
        if (free > most::chunks)
          fail("a rank's scratch and messages are over the limit of {} chunks", most::chunks);
        plan_.scratch_chunks = std::max(plan_.scratch_chunks, free);
      }
      Slot& slot = connection.slots[message++];
      if (!sending && slot.size != step.size) {
        fault("rank {} block {} step {} receives {}, but rank {} block {} step {} sends {}", rank,
              number, s, counted(step.size, "chunk", "chunks"), block.receive_from,
              connection.sender, slot.step, slot.size);
      }
    }
  }

  /// One semaphore for each pair of blocks: both go through their steps in order.
  void link_dependencies(int rank) {
    const std::vector<TwoSidedBlock>& blocks = ranks_[rank];
    std::vector<int>& semaphores = plan_.ranks[rank].semaphores;
    acquires_.clear();
    releases_.clear();
    for (int block = 0; block < std::ssize(blocks); ++block) {
      std::map<int, std::pair<int, int>> links;  // by block: a semaphore, and the last step awaited
      for (int s = 0; s < std::ssize(blocks[block].steps); ++s) {
        const TwoSidedStep& step = blocks[block].steps[s];
        if (step.after_block < 0) continue;
        const auto known = links.find(step.after_block);
        if (known != links.end() && known->second.second >= step.after_step) continue;
        const std::vector<TwoSidedStep>& others = blocks[step.after_block].steps;
        int published = step.after_step;
        while (published < std::ssize(others) && !others[published].publishes) ++published;
        if (published >= std::ssize(others)) {
          fault(
              R"(rank {} block {} step {} waits for ever: block {} has no hasdep="1" from step {} on)",
              rank, block, s, step.after_block, step.after_step);
          break;
        }
        const auto [link, is_new] = links.try_emplace(step.after_block, semaphores.size(), 0);
        if (is_new) semaphores.push_back(0);
        link->second.second = published;
        acquires_[{block, s}] = link->second.first;
        releases_[{step.after_block, published}].push_back(link->second.first);
      }
    }
  }

  Block lower(int rank, int number) {
    const TwoSidedBlock& block = ranks_[rank][number];
    Block ops;
    std::size_t sent = 0;
    std::size_t received = 0;
    for (int s = 0; s < std::ssize(block.steps); ++s) {
      const TwoSidedStep& step = block.steps[s];
      const Origin origin{s};
      if (const auto at = acquires_.find({number, s}); at != acquires_.end())
        ops.push_back(sync_op(OpKind::Acquire, at->second, origin));
      Move move{step.terms, {}, step.size};
      if (step.target) move.targets = {*step.target};
      if (step.receives) {
        const Connection& connection = connection_of(rank, block, false);
        // Its scratch is free again, now that this rank has begun another launch.
        if (received == 0 && connection.sender >= 0)
          ops.insert(ops.begin(), {.kind = OpKind::Signal,
                                   .ids = {connection.channel},
                                   .relaxed = true,
                                   .origin = {0}});
        ops.push_back(sync_op(OpKind::Wait, connection.channel, origin));
        const Ref slot{rank, Buffer::Scratch, connection.slots[received++].index};
        move.sources.insert(move.sources.begin(), slot);
        if (!step.target) move.targets = {slot};
      }
      if (!move.targets.empty()) ops.push_back(data_op(move, origin));
      if (step.sends) {
        const Connection& connection = connection_of(rank, block, true);
        if (sent == 0 && connection.receiver >= 0)
          ops.push_back({.kind = OpKind::Wait,
                         .ids = {connection.channel},
                         .relaxed = true,
                         .origin = origin});
        const Ref slot{block.send_to, Buffer::Scratch, connection.slots[sent++].index};
        const Ref value = move.targets.empty() ? move.sources[0] : move.targets[0];
        ops.push_back(data_op({{value}, {slot}, step.size}, origin));
        ops.push_back(sync_op(OpKind::Signal, connection.channel, origin));
      }
      if (const auto at = releases_.find({number, s}); at != releases_.end()) {
        for (const int semaphore : at->second)
          ops.push_back(sync_op(OpKind::Release, semaphore, origin));
      }
    }
    return ops;
  }

  const std::vector<std::vector<TwoSidedBlock>>& ranks_;
  Ir& plan_;
  std::vector<int> free_scratch_;                                // by rank
  std::map<std::tuple<int, int, int>, Connection> connections_;  // by sender, receiver and channel
  std::map<Step, int> acquires_;
  std::map<Step, std::vector<int>> releases_;
};

}  // namespace

void lower_two_sided(const std::vector<std::vector<TwoSidedBlock>>& ranks, Ir& plan) {
  Lowering(ranks, plan).run();
}

}  // namespace sennit::collective
