#pragma once

#include <deque>
#include <string>

#include "comm/transport/bytes.hpp"
#include "comm/transport/transport.hpp"
#include "support/files/timeline.hpp"

namespace sennit::comm {

/// Requests that nobody waits for, with the memory that they use.
class Outbox {
 public:
  /// `transport` is null where there is never a request.
  explicit Outbox(Transport* transport) : transport_(transport) {}

  /// With a `name`, the timeline shows it.
  void add(Transport::Request request, Bytes memory, std::string name = {});
  void add_for_collective(Transport::Request request, Bytes memory);
  [[nodiscard]] bool holds_collective() const { return for_collectives_ > 0; }
  [[nodiscard]] bool empty() const { return pending_.empty(); }
  /// Whether any has ended.
  bool advance();
  /// For when no peer will receive any more.
  void forget_all();

 private:
  struct Pending {
    Transport::Request request;
    Bytes memory;
    std::string name;
    timeline::Clock::time_point start;
    bool is_for_collective = false;
  };

  bool has_ended(const Pending& pending);

  Transport* transport_;
  std::deque<Pending> pending_;
  int for_collectives_ = 0;
  std::size_t calls_since_sweep_ = 0;
};

}  // namespace sennit::comm
