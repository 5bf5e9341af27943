#include "comm/checks/loop_end.hpp"

#include <cstring>

#include "comm/session.hpp"

namespace sennit::comm {

std::string LoopEnd::describe() const { return describe_end(loop_, passes_); }

void LoopEnd::start(std::span<std::byte* const> views, Starting /*how*/) {
  CommunicatorState& group = *group_;
  const Lock lock = group.enter(loop_);
  std::memcpy(&passes_, views[0], sizeof passes_);
  awaited_.clear();
  std::map<int, Mailbox::Counts> loops_ended;  // by peer
  for (const Line& line : lines_) {
    if (line.peer == group.wiring.rank) continue;
    const auto last = group.mailbox.laps.last_in_step(line);
    if (last) awaited_.emplace_back(line, *last);
    const std::uint32_t count = group.mailbox.laps.end_loop(line);
    if (line.sends) loops_ended[line.peer][line.tag] = count;
  }
  for (const auto& [peer, counts] : loops_ended)
    group.watch.tell_of_loop_end(peer, counts, describe());
  group.listen();
}

void LoopEnd::wait() {
  CommunicatorState& group = *group_;
  Lock lock = group.enter(loop_);
  const auto is_over = [&] {
    group.listen();
    std::erase_if(awaited_, [&](const auto& entry) {
      const auto& [line, last] = entry;
      const auto [loops, messages, text] = group.watch.last_loop_end(line);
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

}  // namespace sennit::comm
