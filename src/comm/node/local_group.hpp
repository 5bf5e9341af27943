// Collectives and messages on plain memory, between processes of one node that meet by a name.
// The torch.distributed backend is built on it.
#pragma once

#include <optional>
#include <string_view>

#include "comm/node/node_group.hpp"

namespace sennit::detail {

/// One thread at a time may make collectives, while any others pass messages. Each timeout is in
/// seconds, and 0 means none.
class SENNIT_API LocalGroup {
 public:
  /// Messages with the same tag on different channels never meet.
  struct Envelope {
    int peer;  // for a receive, -1 is any
    int tag;
    int channel;
  };

  /// Equal for processes that could join one group.
  static std::uint64_t node();

  /// Waits for all ranks.
  LocalGroup(std::string_view name, int rank, int size, double timeout);
  ~LocalGroup();

  /// Collectives need it.
  [[nodiscard]] bool shares_memory() const;
  void run(const PlainCall& call, double timeout);
  /// A barrier too.
  bool all_say(bool yes, double timeout);

  /// Takes a copy, and never waits.
  void send(const void* data, std::int64_t bytes, Envelope to);
  /// Waits while `peer` has much to receive that it does not yet expect, and that was sent before
  /// the last `bytes`. So a sender cannot fill memory.
  void await_room(int peer, std::int64_t bytes, double timeout);
  /// `data` must stay until `finish` has returned a source or thrown.
  std::uint64_t expect(void* data, std::int64_t room, Envelope from, bool must_fill);
  /// The source. With no timeout, it looks once.
  std::optional<int> finish(std::uint64_t request, std::optional<double> timeout);

  /// Any wait of this rank's, or for this rank, now throws.
  void leave();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sennit::detail
