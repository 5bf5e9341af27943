// How ranks check that they left a `repeat_while` on the same pass.
#include <cstring>
#include <set>

#include "comm/gpu/transfers.hpp"
#include "comm/session.hpp"

namespace sennit::comm {
namespace {

/// Follows a `repeat_while` that holds a halo exchange and no collective: see LoopExitCounter. It
/// tells the peers that it sent to, and waits until the peers that were in step have left the loop
/// too. Its one view holds the number of passes made.
class LoopEnd final : public graph::Transfer {
 public:
  LoopEnd(CommunicatorRef group, Source loop, std::set<Line> lines)
      : group_(std::move(group)), loop_(std::move(loop)), lines_(std::move(lines)) {}

  [[nodiscard]] std::shared_ptr<Transfer> clone() const override {
    return std::make_shared<LoopEnd>(group_, loop_, lines_);
  }
  [[nodiscard]] graph::RankGroup& rank_group() const override { return *group_; }
  [[nodiscard]] bool does_same_as(const Transfer& other) const override {
    const auto* end = dynamic_cast<const LoopEnd*>(&other);
    return end && group_ == end->group_ && lines_ == end->lines_;
  }

  void start(std::span<std::byte* const> views, Starting /*how*/) override {
    CommunicatorState& group = *group_;
    const Lock lock = group.enter(loop_);
    std::memcpy(&passes_, views[0], sizeof passes_);
    awaited_.clear();
    std::map<int, Mailbox::Counts> loops_ended;  // by peer
    for (const Line& line : lines_) {
      if (line.peer == group.wiring.rank) continue;
      const auto last = group.mailbox.loop_exits.last_in_step(line);
      if (last) awaited_.emplace_back(line, *last);
      const std::uint32_t count = group.mailbox.loop_exits.end_loop(line);
      if (line.sends) loops_ended[line.peer][line.tag] = count;
    }
    for (const auto& [peer, counts] : loops_ended)
      group.hang_detector.tell_of_loop_end(peer, counts, describe());
    group.listen();
  }

  void release(std::int64_t /*ready_bytes*/) override {}

  void wait() override {
    CommunicatorState& group = *group_;
    Lock lock = group.enter(loop_);
    const auto is_over = [&] {
      group.listen();
      std::erase_if(awaited_, [&](const auto& entry) {
        const auto& [line, last] = entry;
        const auto [loops, messages, text] = group.hang_detector.last_loop_end(line);
        if (loops == last.theirs + 1 && messages > last.number)
          group.fail_all(fmt::format(
              "the ranks left a loop on different passes: rank {} is at {}, but rank {} is at {}",
              group.wiring.rank, describe(), line.peer, text));
        return messages >= last.number;
      });
      return awaited_.empty();
    };
    const auto describe_wait = [&] {
      return fmt::format("{}, for rank {}", describe(), awaited_.front().first.peer);
    };
    std::vector<Need> needs;
    needs.reserve(awaited_.size());
    for (const auto& [line, last] : awaited_)
      needs.push_back({Need::Kind::LoopEnd, line.peer, line.tag, last.number});
    group.wait(lock, loop_, {.is_over = is_over, .describe = describe_wait, .loop_ends = needs});
  }

 private:
  [[nodiscard]] std::string describe() const { return describe_end(loop_, passes_); }

  CommunicatorRef group_;
  Source loop_;
  std::set<Line> lines_;
  std::int64_t passes_ = 0;
  std::vector<std::pair<Line, LoopExitCounter::InStep>> awaited_;
};

/// Wraps, for this backend, a transfer that moves none of the user's data.
graph::RankGroup::Made for_backend(bool is_on_gpu, const graph::RankGroup::Made& made) {
  return is_on_gpu ? gpu::staged(made, {}) : made;
}

}  // namespace

graph::RankGroup::Made CommunicatorState::agree_on_passes(const Source& loop) {
  const Lock lock(Session::get().mutex);
  const auto collective = std::make_shared<Collective>(
      shared_from_this(), Request{.source = loop, .spec = {.call = Spec::Call::Passes}});
  return for_backend(is_on_gpu, {collective, collective->facts()});
}

graph::RankGroup::Made CommunicatorState::follow_passes(
    const Source& loop, std::span<graph::Transfer* const> messages) {
  std::set<Line> lines;
  for (graph::Transfer* transfer : messages) {
    auto& message = *gpu::as<Message>(transfer);
    if (!tags::is_halo(message.call().tag)) continue;
    message.place_in_loop();
    lines.insert(message.line());
  }
  if (lines.empty()) return {};
  return for_backend(
      is_on_gpu,
      {std::make_shared<LoopEnd>(shared_from_this(), loop, std::move(lines)),
       std::make_shared<graph::TransferFacts>(graph::TransferFacts{
           .kind = graph::TransferFacts::Kind::LoopEnd, .what = "its passes, with its peers'"})});
}

}  // namespace sennit::comm
