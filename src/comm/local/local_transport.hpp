// Stands in for MPI between processes of one node that no launcher has connected.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "comm/local/message_queue.hpp"
#include "comm/local/rendezvous.hpp"
#include "comm/transport/bytes.hpp"
#include "comm/transport/shared_memory.hpp"
#include "comm/transport/transport.hpp"

namespace sennit::comm {

/// One thread at a time may use it. A Comm is a channel, between all the ranks.
class LocalTransport final : public Transport {
 public:
  static constexpr int any_rank = -1;

  struct Received {
    int source;
    std::int64_t bytes;  // if it is more than there was room for, nothing was written
  };

  /// See Rendezvous.
  LocalTransport(std::string_view name, int rank, int size, double timeout_seconds);

  /// It has ended when it returns.
  void push(Comm comm, const void* data, std::int64_t bytes, int peer, int tag);
  /// `peer` may be `any_rank`.
  Request expect(Comm comm, void* data, std::int64_t room, int peer, int tag);
  /// Of what `expect` returned. Throws if the message can no longer come.
  std::optional<Received> try_finish(Request request);
  /// Tells a peer, or all, of room for more bytes; or for fewer, if they are negative.
  void announce_room(int peer, std::int64_t bytes);
  /// The bytes that wait for `peer`, beyond the room that it has announced.
  [[nodiscard]] std::int64_t backlog_to(int peer) const {
    return outgoing_[peer].backlog() - outgoing_[peer].bytes_expected();
  }
  /// From now on, the others take this rank for gone.
  void leave() const { rendezvous_.leave(); }

  [[nodiscard]] Threads threads() const override { return Threads::Any; }
  [[nodiscard]] bool is_main_thread() const override { return true; }
  [[nodiscard]] int greatest_tag() const override { return INT32_MAX; }
  bool has_gone(int rank) override;

  [[nodiscard]] Comm world() const override { return {}; }
  Comm duplicate(Comm /*comm*/) override { return Comm{++channels_made_}; }
  void free(Comm /*comm*/) override {}
  [[nodiscard]] int rank(Comm /*comm*/) const override { return rank_; }
  [[nodiscard]] int size(Comm /*comm*/) const override { return size_; }

  Request send(Comm comm, const void* data, int bytes, int peer, int tag) override;
  Request receive(Comm comm, void* data, int bytes, int peer, int tag) override;
  std::optional<Arrival> probe(Comm comm, std::optional<int> tag) override;
  bool test(Request request) override;
  void cancel(Request request) override { receives_.erase(request); }
  void forget(Request /*request*/) override {}

  Request barrier(Comm comm) override { return all_gather(comm, nullptr, 0); }
  Request all_reduce(Comm comm, void* data, int count, detail::Reduction how) override;
  Request reduce_scatter(Comm comm, const void* in, void* out, int count,
                         detail::Reduction how) override;
  Request all_gather(Comm comm, void* whole, int share_bytes) override;
  Request all_to_all(Comm comm, const void* in, void* out, int share_bytes) override;
  Request broadcast(Comm comm, void* data, int bytes, int root) override;

 private:
  using Header = MessageQueue::Header;

  struct Receive {
    Header wanted;  // its bytes are the room
    int peer;
    void* data;
    std::optional<Received> received;

    [[nodiscard]] bool takes(int source, const Header& header) const {
      return !received && (peer == source || peer == any_rank) &&
             header.channel == wanted.channel && header.tag == wanted.tag;
    }
  };
  struct Unexpected {
    int source;
    Header header;
    Bytes contents;
  };
  /// A collective.
  struct Exchange {
    std::vector<Request> parts;
    Bytes terms;
    std::function<void()> finish;
  };

  /// False if there was no message.
  bool take_one(int source);
  [[nodiscard]] bool could_still_come(int peer);
  /// Rank r gets `bytes` from `in + r * stride`, and `out` gets so many from each rank.
  Request exchange(Comm comm, const void* in, std::int64_t stride, void* out, std::int64_t bytes);
  Request reduce(Comm comm, const void* in, std::int64_t stride, void* out, std::int64_t bytes,
                 detail::Reduction how);

  int rank_;
  int size_;
  Rendezvous rendezvous_;
  Mapping rings_;
  std::vector<MessageQueue> outgoing_;  // by rank, as the next two are
  std::vector<MessageQueue> incoming_;
  std::vector<bool> is_gone_;
  std::chrono::steady_clock::time_point next_roll_call_;
  std::uint64_t channels_made_ = 0;
  std::uint64_t requests_made_ = 0;
  std::map<Request, Receive> receives_;  // in order
  std::map<Request, Exchange> exchanges_;
  std::deque<Unexpected> unexpected_;
};

}  // namespace sennit::comm
