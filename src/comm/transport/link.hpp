// How a collective's messages reach one peer: in order, and with no call that waits. Each carries
// its collective's fingerprint, and one with another's is never taken.
#pragma once

#include <memory>

#include "comm/transport/channels.hpp"

namespace sennit::comm {

class Link {
 public:
  virtual ~Link() = default;

  /// Room for the next message, or null if there is none yet.
  virtual std::byte* try_reserve(std::int64_t bytes) = 0;
  virtual void post(std::uint64_t fingerprint) = 0;
  /// The next message, or null. It stays until `release`.
  virtual std::byte* try_take(std::int64_t bytes, std::uint64_t fingerprint) = 0;
  virtual void release(bool has_edited = false) = 0;
  /// After a failure.
  virtual void stop() {}

  /// Whether a sender sees what its peer writes over a message before releasing it. An answer then
  /// needs no cache lines of its own, which halves the traffic between cores.
  [[nodiscard]] virtual bool shows_edits() const { return false; }
  /// If so: the count of messages posted, and whether the peer has released so many.
  [[nodiscard]] virtual std::uint32_t posted() const { return 0; }
  virtual bool has_released(std::uint32_t /*count*/) { return false; }
  /// Once the answer to that message has been read, its room is in this core's cache.
  virtual void reuse_room_of(std::uint32_t /*count*/) {}
};

/// An inbox lies in its owner's shared memory, zeroed at first, and holds several messages.
std::int64_t inbox_bytes(std::int64_t message_bytes);
std::unique_ptr<Link> make_shared_link(std::byte* own_inbox, std::byte* peers_inbox,
                                       std::int64_t message_bytes);

/// It only ever hands MPI memory of its own, so that a failure need not wait for the peer.
std::unique_ptr<Link> make_mpi_link(Transport& transport, const Channels& channels, int peer,
                                    Outbox& outbox);

}  // namespace sennit::comm
