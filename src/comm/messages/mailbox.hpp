// Messages between two ranks. Each is a head, which says what it holds and carries it if it is
// short, and else a body that follows. A send hands MPI a copy of all of it at once, so it never
// waits, and moves whenever anything in the process calls MPI.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "comm/checks/loop_exit_counter.hpp"
#include "comm/spec.hpp"
#include "comm/transport/wiring.hpp"

namespace sennit::comm {

/// Stays in place from `expect` until it is done, or the mailbox is stopped.
struct Incoming {
  enum class State : std::uint8_t { Done, Expected, Announced, Arriving };

  int peer = 0;
  int tag = 0;
  /// The caller's: where it goes. While that is empty the message waits. One that does not fit, or
  /// is of another type, is dropped.
  std::optional<Elements> to;
  bool is_awaited = false;
  LoopStamp stamp;

  State state = State::Done;
  std::int64_t number = 0;  // among those from that peer with that tag, from 1
  Payload payload;          // once announced
  LoopStamp senders_stamp;  // likewise
  Bytes head;
  Bytes staged;
  std::vector<Transport::Request> requests;
  std::string name;  // for the timeline
  timeline::Clock::time_point start;

  [[nodiscard]] bool fits() const;
};

class Mailbox {
 public:
  /// By tag.
  using Counts = std::map<int, std::int64_t>;

  explicit Mailbox(Wiring& wiring) : wiring_(wiring) {}

  /// Of `from`'s elements, `count` from `first`. `name` is for the timeline.
  void send(const Elements& from, std::int64_t first, std::int64_t count, int peer, int tag,
            std::string name = {}, LoopStamp stamp = {});
  void expect(Incoming& message, int peer, int tag);
  bool advance();
  /// False if MPI is still writing to some receiver's memory after `patience`.
  bool stop(std::chrono::milliseconds patience);

  [[nodiscard]] bool is_idle() const { return incoming_.empty(); }
  [[nodiscard]] bool is_moving() const;
  [[nodiscard]] const Counts& sent_to(int peer) { return sent_[peer]; }
  /// How many messages have been sent on it, or expected.
  [[nodiscard]] std::int64_t begun_on(const Line& line) {
    return (line.sends ? sent_ : expected_)[line.peer][line.tag];
  }
  /// Whether one is expected from `peer`, of which nothing has come.
  [[nodiscard]] bool awaits_word_from(int peer) const;

  LoopExitCounter loop_exits;

 private:
  bool take_head(Incoming& message);
  [[nodiscard]] bool may_take_body(std::size_t place) const;
  void take_body(Incoming& message);
  bool has_arrived(Incoming& message);
  static void deliver(Incoming& message, const std::byte* contents);

  Wiring& wiring_;
  std::vector<Incoming*> incoming_;  // in order
  std::map<int, Counts> sent_;       // by peer
  std::map<int, Counts> expected_;
  std::map<int, std::deque<Bytes>> to_self_;  // by tag
};

}  // namespace sennit::comm
