// Carries Sennit's tagged messages over MPI. MPI promises only 32,768 tags, so where it has too
// few, Sennit's tags are spread over several copies of the communicator.
#pragma once

#include <string>
#include <vector>

#include "comm/messages/outbox.hpp"

namespace sennit::comm {

class Channels {
 public:
  /// For one rank, with no MPI.
  Channels() = default;
  /// Waits for all ranks of `comm`, of which `first` is a copy.
  Channels(Transport& transport, Transport::Comm comm, Transport::Comm first);

  Transport::Request send(const void* data, std::int64_t bytes, int peer, int tag) const;
  Transport::Request receive(void* data, std::int64_t bytes, int peer, int tag) const;
  [[nodiscard]] int tag_of_collective(std::uint64_t fingerprint) const;

  /// A short message that its receiver does not expect, and looks for now and then.
  struct Note {
    int source;
    std::string contents;
  };
  void send_note(std::string_view contents, int peer, int tag, Outbox& outbox) const;
  [[nodiscard]] std::optional<Note> take_note(int tag) const;

  /// Frees the copies, `first` too.
  void free();

 private:
  Transport* transport_ = nullptr;
  std::vector<Transport::Comm> comms_;
  int tags_each_ = 0;
};

}  // namespace sennit::comm
