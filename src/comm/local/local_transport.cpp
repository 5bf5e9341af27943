#include "comm/local/local_transport.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "comm/collectives/combine.hpp"
#include "ir/types.hpp"
#include "support/error.hpp"
#include "support/process/limits.hpp"
#include "support/rounding.hpp"

namespace sennit::comm {
namespace {

constexpr int most_local_ranks = 512;
constexpr int tag_of_exchanges = -1;
constexpr std::chrono::milliseconds between_roll_calls(10);

std::int64_t ring_bytes_for(int ranks) {
  constexpr unsigned for_each_rank = 1 << 20;
  return std::clamp<std::int64_t>(std::bit_floor(for_each_rank / ranks), 8 << 10, 256 << 10);
}

/// Checks the arguments too, since it is the first to use them.
std::int64_t bytes_of_rings(int rank, int ranks) {
  if (ranks < 1 || ranks > most_local_ranks)
    fail("the size must be from 1 to {}, not {}", most_local_ranks, ranks);
  if (rank < 0 || rank >= ranks) fail("the rank is {}, but the ranks are 0 to {}", rank, ranks - 1);
  return MessageQueue::memory_for(ring_bytes_for(ranks)) * ranks * ranks;
}

}  // namespace

LocalTransport::LocalTransport(std::string_view name, int rank, int size, double timeout_seconds)
    : rank_(rank),
      size_(size),
      rendezvous_(name, rank, size, bytes_of_rings(rank, size), timeout_seconds),
      rings_(Mapping::of_file(rendezvous_.file(), bytes_of_rings(rank, size))),
      is_gone_(size) {
  if (!rings_.data()) fail("cannot map shared memory: {}", last_system_error());
  note_ranks_on_node(rank, size);
  constexpr std::int64_t grain = 1 << 16;
  const std::int64_t ring_bytes = ring_bytes_for(size);
  const std::int64_t first = round_up(rings_.address().bytes, grain);
  const std::int64_t overflow_bytes =
      round_down(std::max<std::int64_t>(rendezvous_.file_bytes() - first, 0) / size / size, grain);
  const auto queue = [&](int from, int to) {
    const std::int64_t place = std::int64_t{from} * size + to;
    return MessageQueue(rings_.data() + place * MessageQueue::memory_for(ring_bytes), ring_bytes,
                        {rendezvous_.file(), first + place * overflow_bytes, overflow_bytes});
  };
  for (int peer = 0; peer < size; ++peer) {
    outgoing_.push_back(queue(rank, peer));
    incoming_.push_back(queue(peer, rank));
  }
}

bool LocalTransport::has_gone(int rank) {
  if (const auto now = std::chrono::steady_clock::now(); now > next_roll_call_) {
    next_roll_call_ = now + between_roll_calls;
    for (int peer = 0; peer < size_; ++peer)
      is_gone_[peer] = is_gone_[peer] || (peer != rank_ && !rendezvous_.is_present(peer));
  }
  return is_gone_[rank];
}

void LocalTransport::push(Comm comm, const void* data, std::int64_t bytes, int peer, int tag) {
  if (outgoing_[peer].backlog() == 0 || !has_gone(peer))
    outgoing_[peer].push({static_cast<int>(comm), tag, bytes}, data);
}

Transport::Request LocalTransport::expect(Comm comm, void* data, std::int64_t room, int peer,
                                          int tag) {
  const Request request{++requests_made_};
  Receive& receive = receives_[request] = {{static_cast<int>(comm), tag, room}, peer, data, {}};
  const auto found = std::ranges::find_if(unexpected_, [&](const Unexpected& message) {
    return receive.takes(message.source, message.header);
  });
  if (found == unexpected_.end()) return request;
  const std::int64_t bytes = found->header.bytes;
  if (bytes > 0 && bytes <= room) std::memcpy(data, found->contents.data(), bytes);
  receive.received = {found->source, bytes};
  unexpected_.erase(found);
  return request;
}

bool LocalTransport::take_one(int source) {
  MessageQueue& queue = incoming_[source];
  const std::optional<Header> header = queue.peek();
  if (!header) return false;
  for (auto& [request, receive] : receives_) {
    if (!receive.takes(source, *header)) continue;
    queue.pop(header->bytes <= receive.wanted.bytes ? receive.data : nullptr);
    receive.received = {source, header->bytes};
    return true;
  }
  Bytes contents(header->bytes);
  queue.pop(contents.data());
  unexpected_.push_back({source, *header, std::move(contents)});
  return true;
}

void LocalTransport::announce_room(int peer, std::int64_t bytes) {
  for (int source = 0; source < size_; ++source) {
    if (peer == source || peer == any_rank) incoming_[source].expect_more(bytes);
  }
}

bool LocalTransport::could_still_come(int peer) {
  if (peer != any_rank) return !has_gone(peer);
  for (int rank = 0; rank < size_; ++rank) {
    if (rank != rank_ && !has_gone(rank)) return true;
  }
  return size_ == 1;
}

std::optional<LocalTransport::Received> LocalTransport::try_finish(Request request) {
  const Receive& receive = receives_.at(request);
  const int peer = receive.peer;
  const auto look = [&] {
    const bool is_any = peer == any_rank;
    for (int source = is_any ? 0 : peer; source < (is_any ? size_ : peer + 1); ++source) {
      while (!receive.received && take_one(source)) {
      }
    }
    return receive.received.has_value();
  };
  // It may have sent the message just before it went.
  if (!look() && could_still_come(peer)) return {};
  look();
  const std::optional<Received> received = receive.received;
  receives_.erase(request);
  if (received) return received;
  fail("{} has ended, and never sent a message that rank {} waits for",
       peer == any_rank ? "every other rank" : fmt::format("rank {}", peer), rank_);
}

Transport::Request LocalTransport::send(Comm comm, const void* data, int bytes, int peer, int tag) {
  push(comm, data, bytes, peer, tag);
  return {};
}

Transport::Request LocalTransport::receive(Comm comm, void* data, int bytes, int peer, int tag) {
  return expect(comm, data, bytes, peer, tag);
}

std::optional<Transport::Arrival> LocalTransport::probe(Comm comm, std::optional<int> tag) {
  for (int source = 0; source < size_; ++source) {
    while (take_one(source)) {
    }
  }
  for (const auto& [source, header, contents] : unexpected_) {
    if (header.channel == static_cast<int>(comm) && (tag ? header.tag == *tag : header.tag >= 0))
      return Arrival{source, static_cast<int>(header.bytes), header.tag};
  }
  return {};
}

bool LocalTransport::test(Request request) {
  if (const auto found = receives_.find(request); found != receives_.end()) {
    const std::int64_t room = found->second.wanted.bytes;
    const std::optional<Received> received = try_finish(request);
    if (received && received->bytes > room)
      fail("rank {} sent {} bytes, where {} were expected", received->source, received->bytes,
           room);
    return received.has_value();
  }
  auto held = exchanges_.extract(request);
  if (!held) return true;
  auto& [parts, terms, finish] = held.mapped();
  try {
    std::erase_if(parts, [&](Request part) { return test(part); });
  } catch (const Error&) {
    for (const Request part : parts) cancel(part);
    throw;
  }
  if (!parts.empty()) {
    exchanges_.insert(std::move(held));
    return false;
  }
  if (finish) finish();
  return true;
}

Transport::Request LocalTransport::exchange(Comm comm, const void* in, std::int64_t stride,
                                            void* out, std::int64_t bytes) {
  for (int peer = 0; peer < size_; ++peer)
    push(comm, static_cast<const std::byte*>(in) + peer * stride, bytes, peer, tag_of_exchanges);
  const Request request{++requests_made_};
  for (int peer = 0; peer < size_; ++peer) {
    exchanges_[request].parts.push_back(
        expect(comm, static_cast<std::byte*>(out) + peer * bytes, bytes, peer, tag_of_exchanges));
  }
  return request;
}

Transport::Request LocalTransport::reduce(Comm comm, const void* in, std::int64_t stride, void* out,
                                          std::int64_t bytes, detail::Reduction how) {
  Bytes room(bytes * size_);
  std::byte* const terms = room.data();
  const Request request = exchange(comm, in, stride, terms, bytes);
  exchanges_[request].terms = std::move(room);
  exchanges_[request].finish = [=, ranks = size_] {
    for (int rank = 1; rank < ranks; ++rank)
      combine_function(how).run(terms, nullptr, terms, terms + rank * bytes, bytes);
    if (bytes > 0) std::memcpy(out, terms, bytes);
  };
  return request;
}

Transport::Request LocalTransport::all_reduce(Comm comm, void* data, int count,
                                              detail::Reduction how) {
  return reduce(comm, data, 0, data, std::int64_t{count} * ir::size_of(how.type), how);
}

Transport::Request LocalTransport::reduce_scatter(Comm comm, const void* in, void* out, int count,
                                                  detail::Reduction how) {
  const std::int64_t bytes = std::int64_t{count} * ir::size_of(how.type);
  return reduce(comm, in, bytes, out, bytes, how);
}

Transport::Request LocalTransport::all_gather(Comm comm, void* whole, int share_bytes) {
  const std::byte* const own = static_cast<std::byte*>(whole) + std::int64_t{rank_} * share_bytes;
  return exchange(comm, own, 0, whole, share_bytes);
}

Transport::Request LocalTransport::all_to_all(Comm comm, const void* in, void* out,
                                              int share_bytes) {
  return exchange(comm, in, share_bytes, out, share_bytes);
}

Transport::Request LocalTransport::broadcast(Comm comm, void* data, int bytes, int root) {
  if (rank_ != root) return expect(comm, data, bytes, root, tag_of_exchanges);
  for (int peer = 0; peer < size_; ++peer) {
    if (peer != root) push(comm, data, bytes, peer, tag_of_exchanges);
  }
  return {};
}

}  // namespace sennit::comm
