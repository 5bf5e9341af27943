// NCCL's calls as steps of a CUDA graph. A send there waits for its receive, so the ranks must have
// both in steps of the same number: then no cycle of waits can form. Each offers each of its peers
// a digest of what the two would swap, and any refusal is passed on to all that it concerns.
#include <algorithm>

#include "backend/cuda/driver/device_memory.hpp"
#include "comm/gpu/connection.hpp"
#include "comm/gpu/transfers.hpp"
#include "comm/transport/tags.hpp"

namespace sennit::comm {
namespace gpu {
namespace {

class NcclCapture final : public graph::Capture {
 public:
  NcclCapture(CommunicatorRef group, Source loop)
      : group_(std::move(group)), loop_(std::move(loop)) {}

  /// False if it cannot be captured.
  bool add(const Step& step) {
    Captured& captured = steps_.emplace_back(Captured{step.kind});
    if (step.kind == Step::Kind::Collective) {
      captured.collective = capture_collective(*step.transfers[0]);
      if (!captured.collective) return false;
      collectives_ =
          mix(collectives_, meetings_++, as<const Collective>(step.transfers[0])->digest());
      return true;
    }
    for (const graph::Transfer* transfer : step.transfers) {
      const ir::Layout* layout = layout_on_gpu(*transfer);
      const auto* message = as<const Message>(transfer);
      if (!layout || message->call().in_loop) return false;  // see LoopStamp
      captured.parts.push_back(
          &parts_.try_emplace(transfer, Part{message->line(), *layout}).first->second);
    }
    return step.kind == Step::Kind::Copy || add_exchange(captured.parts);
  }

  std::int64_t count_try() override {
    const Lock lock = group_->enter(loop_);
    return connection_.tries_to_capture[loop_.name()]++;
  }

  Vote vote(std::int64_t passes, Vote own) override {
    close_exchanges();
    const int self = group_->wiring.rank;
    std::map<int, std::uint64_t> offers = digests(passes);
    if (!are_own_messages_received()) own = Vote::Refuse;
    offers.erase(self);
    const std::set<int> agreed =
        connection_.exchange.offers().settle(loop_, offers, [](int /*peer*/) { return false; });
    const Vote verdict = spread(agreed.size() == offers.size() ? own : Vote::Refuse, agreed);
    const Lock lock = group_->enter(loop_);
    for (const int peer : agreed) ++connection_.votes_with[peer];
    if (verdict != Vote::Refuse) holds_nccl_ = connection_.held_by_graphs;
    return verdict;
  }

  void enqueue(std::size_t step, std::span<std::byte* const> views, void* stream) override {
    Captured& captured = steps_[step];
    const auto on = static_cast<api::Stream>(stream);
    Lock lock = group_->enter(loop_);
    if (captured.kind == Step::Kind::Exchange) return exchange(lock, captured.parts, views, on);
    if (captured.kind == Step::Kind::Copy) {
      Part& part = *captured.parts[0];
      const DeviceView view{reinterpret_cast<Address>(views[0]), &part.layout};
      if (view.bytes() > 0) pack(view, part.packed(), {0, view.bytes()}, on);
      return;
    }
    // Its runs follow one another, so they share. Other addresses may need other sizes.
    std::size_t used = 0;
    captured.collective(lock, views, on, [&](std::int64_t bytes) {
      return captured.scratch.try_emplace({used++, bytes}, bytes).first->second.address();
    });
  }

  void launch(detail::FunctionRef<void()> enqueue_graph) override {
    connection_.launch_graph(loop_, enqueue_graph);
  }

 private:
  struct Part {
    [[nodiscard]] std::int64_t bytes() const { return payload_of(layout).bytes(); }
    Address packed() {
      if (copy.address() == 0) copy = cuda::DeviceMemory(bytes());
      return copy.address();
    }

    Line line;
    ir::Layout layout;
    cuda::DeviceMemory copy;
  };

  struct Captured {
    Step::Kind kind;
    std::vector<Part*> parts;
    CapturedCollective collective;
    std::map<std::pair<std::size_t, std::int64_t>, cuda::DeviceMemory> scratch;
  };

  bool add_exchange(std::span<Part* const> parts) {
    const int self = group_->wiring.rank;
    std::map<Line, std::int64_t> numbers;
    std::uint64_t unmatched = 0;
    for (const Part* part : parts) {
      const auto& [sends, peer, tag] = part->line;
      const std::uint64_t digest = mix(meetings_, sends ? self : peer, tag, numbers[part->line]++,
                                       part->layout.type, part->layout.parts, part->layout.size());
      messages_[peer] += digest;
      lines_.insert(part->line);
      if (peer == self) unmatched += sends ? digest : -digest;
    }
    ++meetings_;
    return unmatched == 0;
  }

  /// By peer. The counts of messages differ if an earlier one is still to be received.
  std::map<int, std::uint64_t> digests(std::int64_t passes) {
    const Lock lock = group_->enter(loop_);
    const int self = group_->wiring.rank, ranks = group_->wiring.size;
    std::map<int, std::uint64_t> all = messages_;
    for (const Line& line : lines_)
      all[line.peer] +=
          mix(line.sends ? self : line.peer, line.tag, group_->mailbox.begun_on(line));
    const bool has_collectives = collectives_ != 0;
    if (has_collectives) {  // a ring joins all ranks
      all.try_emplace((self + 1) % ranks);
      all.try_emplace((self + ranks - 1) % ranks);
    }
    for (auto& [peer, digest] : all) {
      digest = mix(digest, connection_.identity, passes, connection_.votes_with[peer], collectives_,
                   has_collectives ? group_->collectives_begun : 0);
    }
    return all;
  }

  bool are_own_messages_received() {
    const Lock lock = group_->enter(loop_);
    return std::ranges::all_of(lines_, [&](const Line& line) {
      return line.peer != group_->wiring.rank ||
             group_->mailbox.begun_on(line) ==
                 group_->mailbox.begun_on({!line.sends, line.peer, line.tag});
    });
  }

  /// No path between two ranks is longer than this has rounds.
  [[nodiscard]] Vote spread(Vote least, const std::set<int>& peers) const {
    for (int round = 1; round < group_->wiring.size; ++round) {
      const auto swap = [&](bool sends, int peer, Vote vote) {
        Message message({group_, loop_, sends, false, peer, tags::verdict, {.type = Type::U8}});
        message.start_and_wait(std::array{reinterpret_cast<std::byte*>(&vote)});
        return vote;
      };
      for (const int peer : peers) swap(true, peer, least);
      for (const int peer : peers) least = std::min(least, swap(false, peer, least));
    }
    return least;
  }

  void exchange(Lock& lock, std::span<Part* const> parts, std::span<std::byte* const> views,
                api::Stream on) {
    std::multimap<Line, Passage> by_line;  // NCCL knows no tags, and pairs messages in order
    std::vector<std::pair<Address, DeviceView>> strided;
    for (auto next = views.begin(); Part * part : parts) {
      const DeviceView view{part->line.sends ? 0 : reinterpret_cast<Address>(*next++),
                            &part->layout};
      if (part->bytes() == 0) continue;
      const bool is_direct = !part->line.sends && is_packed(part->layout);
      const Address address = is_direct ? view.first : part->packed();
      by_line.emplace(part->line,
                      Passage{part->line.sends, part->line.peer, address, part->bytes()});
      if (!is_direct && !part->line.sends) strided.emplace_back(address, view);
    }
    std::vector<Passage> passages;
    passages.reserve(by_line.size());
    for (const auto& [line, passage] : by_line) passages.push_back(passage);
    connection_.pass(lock, loop_, passages, on);
    for (const auto& [from, to] : strided) unpack(from, to, {0, to.bytes()}, on);
  }

  CommunicatorRef group_;
  Connection& connection_ = *group_->gpu;
  Source loop_;
  std::map<const graph::Transfer*, Part> parts_;  // only its keys' addresses are used
  std::vector<Captured> steps_;
  std::int64_t meetings_ = 0;  // the steps that need other ranks
  std::uint64_t collectives_ = 0;
  std::map<int, std::uint64_t> messages_;  // by peer
  std::set<Line> lines_;
  std::shared_ptr<const bool> holds_nccl_;
};

}  // namespace
}  // namespace gpu

/// A timeout is for each transfer, and the host cannot see where a graph has got to.
std::unique_ptr<graph::Capture> CommunicatorState::capture(
    const Source& loop, std::span<const graph::Capture::Step> steps) {
  if (!gpu || timeout_seconds > 0) return nullptr;
  auto captured = std::make_unique<gpu::NcclCapture>(shared_from_this(), loop);
  for (const graph::Capture::Step& step : steps) {
    const auto is_ours = [&](const graph::Transfer* each) { return &each->rank_group() == this; };
    if (!std::ranges::all_of(step.transfers, is_ours) || !captured->add(step)) return nullptr;
  }
  return captured;
}

}  // namespace sennit::comm
