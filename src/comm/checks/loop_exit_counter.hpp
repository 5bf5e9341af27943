// Ranks that exchange halos in a `repeat_while` must leave it together. Each end counts the loops
// that have ended on a line, and a message carries its sender's count: it must change when, and
// only when, the receiver's does. That is not so of a user's own messages, which may well be sent
// in a loop and received after it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "comm/transport/tags.hpp"

namespace sennit::comm {

struct Line {
  bool sends = false;
  int peer = 0;
  int tag = 0;

  auto operator<=>(const Line&) const = default;
};

struct LoopStamp {
  std::uint32_t loops_ended = 0;
  bool in_loop = false;  // the message is made on every pass of a loop
};

class LoopExitCounter {
 public:
  /// Both ends' counts at a message that was sent in a loop and received in one.
  struct InStep {
    std::uint32_t own;
    std::uint32_t theirs;
    std::int64_t number;
  };

  [[nodiscard]] LoopStamp now(const Line& line, bool in_loop) const {
    if (!tags::is_halo(line.tag)) return {};
    const auto found = lines_.find(line);
    return {found == lines_.end() ? 0 : found->second.loops_ended, in_loop};
  }

  std::uint32_t end_loop(const Line& line) { return ++lines_[line].loops_ended; }

  /// Called for each message in turn. False if one end has left a loop that the other has not.
  bool hear(const Line& line, std::int64_t number, LoopStamp own, LoopStamp theirs) {
    if (!tags::is_halo(line.tag) || (!own.in_loop && !lines_.contains(line))) return true;
    State& state = lines_[line];
    const auto& last = state.in_step;
    const bool own_goes_on = last && last->own == own.loops_ended;
    if (last && own_goes_on != (last->theirs == theirs.loops_ended)) return false;
    state.in_step.reset();
    if (own_goes_on || (own.in_loop && theirs.in_loop))
      state.in_step = {own.loops_ended, theirs.loops_ended, number};
    return true;
  }

  /// The last message, if it came from a loop into the one that this end is still in.
  [[nodiscard]] std::optional<InStep> last_in_step(const Line& line) const {
    const auto found = lines_.find(line);
    if (found == lines_.end()) return {};
    const auto& [loops_ended, last] = found->second;
    return last && last->own == loops_ended ? last : std::nullopt;
  }

 private:
  struct State {
    std::uint32_t loops_ended = 0;
    std::optional<InStep> in_step;
  };

  std::map<Line, State> lines_;
};

}  // namespace sennit::comm
