#include "comm/transport/wiring.hpp"

#include <algorithm>
#include <bit>

#include "comm/test_hooks.hpp"
#include "comm/transport/backoff.hpp"
#include "support/settings.hpp"

namespace sennit::comm {
namespace {

/// Over all of a rank's peers. Each message should stay in a core's own cache.
constexpr std::int64_t bytes_for_messages = 1 << 20;
constexpr std::int64_t least_message_bytes = 8 << 10;
constexpr std::int64_t most_message_bytes = 128 << 10;

}  // namespace

Wiring::Wiring(Transport& messages, Transport::Comm comm)
    : transport(&messages),
      data(messages.duplicate(comm)),
      checks(messages.duplicate(comm)),
      channels(messages, comm, data),
      rank(messages.rank(comm)),
      size(messages.size(comm)),
      outbox(&messages),
      all_gather_([this](void* all, int bytes_each) {
        const Transport::Request request = transport->all_gather(checks, all, bytes_each);
        for (Backoff backoff; !transport->test(request);) backoff.pause(true);
      }) {
  find_nodes();
}

Wiring::Wiring(int own_rank, int ranks, AllGather all_gather)
    : rank(own_rank), size(ranks), outbox(nullptr), all_gather_(std::move(all_gather)) {
  find_nodes();
  all_gather_ = nullptr;
}

void Wiring::find_nodes() {
  is_one_node_ = size == 1;
  const detail::CommHooks& hooks = detail::comm_hooks();
  if (hooks.message_bytes > 0) mpi_message_bytes = hooks.message_bytes;
  const std::uint64_t node =
      node_identity() + (hooks.ranks_per_node > 0 ? rank / hooks.ranks_per_node : 0);
  const std::vector<std::uint64_t> nodes = gather(settings().shared_memory ? node : 0);
  if (size > 1 && std::ranges::count(nodes, 0) == 0) share_memory(nodes);
}

void Wiring::share_memory(const std::vector<std::uint64_t>& nodes) {
  std::map<std::uint64_t, std::int64_t> sizes;
  std::int64_t largest = 0;
  for (const std::uint64_t node : nodes) largest = std::max(largest, ++sizes[node]);
  if (largest == 1) return;
  const auto message_bytes = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(
      std::clamp(bytes_for_messages / largest, least_message_bytes, most_message_bytes))));
  const auto offset_of = [&](int sender) {
    const auto place = std::count(nodes.begin(), nodes.begin() + sender, nodes[rank]);
    return board_bytes + std::int64_t{sizeof(Progress)} +
           place * (inbox_bytes(message_bytes) + SwappingLink::side_bytes(message_bytes));
  };

  std::vector<Mapping> inboxes(size);
  inboxes[rank] = Mapping::offer(offset_of(size));
  const std::vector<Mapping::Address> addresses = gather(inboxes[rank].address());
  int failures = 0;
  for (int peer = 0; peer < size; ++peer) {
    if (nodes[peer] != nodes[rank]) continue;
    if (peer != rank) inboxes[peer] = Mapping::of_peer(addresses[peer]);
    failures += inboxes[peer].data() ? 0 : 1;
  }
  if (std::ranges::max(gather(failures)) > 0) return;  // MPI still reaches them
  inboxes[rank].withdraw_offer();

  inboxes_ = std::move(inboxes);
  shared_.resize(size);
  swapping_.resize(size);
  for (int peer = 0; peer < size; ++peer) {
    if (peer == rank || !inboxes_[peer].data()) continue;
    std::byte* const own = inboxes_[rank].data() + offset_of(peer);
    std::byte* const peers = inboxes_[peer].data() + offset_of(rank);
    shared_[peer] = make_shared_link(own, peers, message_bytes);
    swapping_[peer] = std::make_unique<SwappingLink>(own + inbox_bytes(message_bytes),
                                                     peers + inbox_bytes(message_bytes));
  }
  shared_message_bytes = message_bytes;
  is_one_node_ = sizes.size() == 1;
}

Link& Wiring::mpi_link(int peer) {
  std::unique_ptr<Link>& link = over_mpi_[peer];
  if (!link) link = make_mpi_link(*transport, channels, peer, outbox);
  return *link;
}

Wiring::Place Wiring::array_at(const std::byte* address) const {
  const auto found = arrays.lower_bound(address);
  auto array = found == arrays.end() ? nullptr : found->second.lock();
  if (!array || address - found->first >= array->by_rank[rank].address().bytes) return {};
  return {std::move(array), address - found->first};
}

void Wiring::stop_links() {
  for (const auto& [peer, link] : over_mpi_) link->stop();
}

}  // namespace sennit::comm
