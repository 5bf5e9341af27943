// Turns hangs into errors. A rank that has waited a while tells one other what for, and that one
// can see whether it will ever come. Being slow is never an error. Cycles of waits are for
// CycleSearch.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "comm/messages/mailbox.hpp"

namespace sennit::comm {

/// A collective, or a launch's check, that has begun and not ended.
struct Unfinished {
  std::int64_t number = 0;  // among a communicator's, from 1
  std::uint64_t fingerprint = 0;
  std::string text;
};

/// Where this rank is.
struct Stall {
  std::int64_t collectives_begun = 0;
  std::vector<Unfinished> unfinished;         // in order
  const Incoming* awaited_message = nullptr;  // of which nothing has come
  bool has_left = false;
  std::string text;
};

class HangDetector {
 public:
  HangDetector(Wiring& wiring, Mailbox& mailbox) : wiring_(wiring), mailbox_(mailbox) {}

  /// Takes in notices. Returns the failure that another rank has announced, if any.
  std::optional<std::string> listen();
  /// Tells of the stall, once. Returns why it will never end, if that is certain.
  std::optional<std::string> examine(const Stall& stall);
  void announce_failure(const std::string& cause);
  /// `loops_ended` is by tag: see LoopExitCounter.
  void tell_of_loop_end(int peer, Mailbox::Counts loops_ended, const std::string& text);
  /// Whether this rank has left a loop since it sent that many.
  [[nodiscard]] bool has_told_of_loop_end(int peer, int tag, std::int64_t messages) const;
  /// Whether the rank before this one is known to be stalled in it too.
  [[nodiscard]] bool is_behind_another_in(std::int64_t collective) const;

  struct LoopEnded {
    std::int64_t loops = 0;
    std::int64_t messages = 0;
    std::string text;
  };
  /// What the line's peer had done on that line when it last left a loop.
  [[nodiscard]] LoopEnded last_loop_end(const Line& line) const;

 private:
  struct Notice {
    enum class Kind : std::uint8_t { Failure, InCollective, AwaitingMessage, LeftLoop };

    Kind kind = Kind::Failure;
    std::int64_t number = 0;  // of that collective, or that message
    std::uint64_t fingerprint = 0;
    int tag = 0;
    Mailbox::Counts sent;  // to its reader
    std::string text;
    Mailbox::Counts loops_ended;
  };

  void tell(int peer, const Notice& notice);
  [[nodiscard]] std::optional<std::string> judge_collective(int peer, const Notice& theirs,
                                                            const Stall& stall) const;
  [[nodiscard]] std::optional<std::string> judge_message(int peer, const Notice& theirs,
                                                         const Stall& stall) const;
  [[nodiscard]] std::optional<std::string> judge_loop_end(int peer, const Notice& theirs,
                                                          const Stall& stall) const;

  Wiring& wiring_;
  Mailbox& mailbox_;
  std::map<std::pair<int, Notice::Kind>, Notice> heard_;  // the latest, by peer
  std::map<int, Mailbox::Counts> sent_by_loop_end_;       // by peer
  std::int64_t told_of_collective_ = 0;
  std::tuple<int, int, std::int64_t> told_of_message_;
};

}  // namespace sennit::comm
