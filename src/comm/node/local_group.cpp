#include "comm/node/local_group.hpp"

#include <unistd.h>

#include <atomic>
#include <map>
#include <mutex>

#include "comm/local/local_transport.hpp"
#include "comm/transport/backoff.hpp"
#include "support/error.hpp"
#include "support/threads/interrupt.hpp"

namespace sennit::detail {
namespace {

using comm::Transport;
using Seconds = std::chrono::duration<double>;

/// Channel 0 is the group's own.
Transport::Comm comm_of(const LocalGroup::Envelope& envelope) {
  return Transport::Comm{static_cast<std::uint64_t>(envelope.channel) + 1};
}

}  // namespace

struct LocalGroup::State {
  struct Expected {
    int peer;
    std::int64_t room;
    bool must_fill;
  };

  State(std::string_view name, int own_rank, int ranks, double timeout)
      : transport(name, own_rank, ranks, timeout), rank(own_rank), size(ranks) {}

  /// Throws if a wait must end.
  void check_wait(Seconds waited, double timeout, const char* what) const {
    if (has_left) fail("rank {} has left the group", rank);
    if (timeout > 0 && waited.count() > timeout)
      fail("rank {} timed out after {} s in {}", rank, timeout, what);
    if (waited > std::chrono::milliseconds(20)) interrupt::throw_if_any();
  }

  /// Calls `is_over` under the lock.
  template <class IsOver>
  void wait(double timeout, const char* what, const IsOver& is_over) {
    for (comm::Backoff backoff;; backoff.pause(false)) {
      if (const std::lock_guard lock(mutex); is_over()) return;
      check_wait(backoff.waited(), timeout, what);
    }
  }

  void check_usable() const {
    if (has_left) fail("rank {} has left the group", rank);
    if (getpid() != process) fail("a forked child cannot use its parent's group");
  }

  void check_peer(int peer) const {
    check_usable();
    if (peer < 0 || peer >= size) fail("the peer is {}, but the ranks are 0 to {}", peer, size - 1);
  }

  NodeGroup& collectives_with(double timeout) {
    check_usable();
    ensure(collectives != nullptr, "collectives need shared memory");
    timeout_of_collective = timeout;
    return *collectives;
  }

  std::mutex mutex;  // for the next two
  comm::LocalTransport transport;
  std::map<std::uint64_t, Expected> expected;  // by request
  const int rank;
  const int size;
  const pid_t process = getpid();
  std::atomic<bool> has_left{false};
  std::unique_ptr<NodeGroup> collectives;
  double timeout_of_collective = 0;
};

std::uint64_t LocalGroup::node() { return comm::node_identity(); }

LocalGroup::LocalGroup(std::string_view name, int rank, int size, double timeout)
    : state_(std::make_unique<State>(name, rank, size, timeout)) {
  State& state = *state_;
  const auto all_gather = [&](void* all, int bytes_each) {
    const Transport::Request request = state.transport.all_gather({}, all, bytes_each);
    state.wait(timeout, "joining", [&] { return state.transport.test(request); });
  };
  const auto while_waiting = [&state](Seconds waited) {
    state.check_wait(waited, state.timeout_of_collective, "a collective");
  };
  const auto has_gone = [&state](int peer) {
    const std::lock_guard lock(state.mutex);
    return state.transport.has_gone(peer);
  };
  state.collectives = NodeGroup::make(rank, size, {all_gather, while_waiting, has_gone});
}

LocalGroup::~LocalGroup() = default;

bool LocalGroup::shares_memory() const { return state_->collectives != nullptr; }

void LocalGroup::run(const PlainCall& call, double timeout) {
  if (call.root < 0 || call.root >= state_->size)
    fail("the root is {}, but the ranks are 0 to {}", call.root, state_->size - 1);
  state_->collectives_with(timeout).run(call);
}

bool LocalGroup::all_say(bool yes, double timeout) {
  return state_->collectives_with(timeout).all_say(yes);
}

void LocalGroup::send(const void* data, std::int64_t bytes, Envelope to) {
  state_->check_peer(to.peer);
  const std::lock_guard lock(state_->mutex);
  if (state_->transport.has_gone(to.peer))
    fail("rank {} has ended, so rank {} cannot send to it", to.peer, state_->rank);
  state_->transport.push(comm_of(to), data, bytes, to.peer, to.tag);
}

void LocalGroup::await_room(int peer, std::int64_t bytes, double timeout) {
  constexpr std::int64_t most_backlog = std::int64_t{256} << 20;
  comm::LocalTransport& transport = state_->transport;
  state_->wait(timeout, "a send", [&] {
    if (transport.backlog_to(peer) <= most_backlog + bytes) return true;
    if (transport.has_gone(peer)) fail("rank {} has ended, with messages still to receive", peer);
    return false;
  });
}

std::uint64_t LocalGroup::expect(void* data, std::int64_t room, Envelope from, bool must_fill) {
  state_->check_peer(from.peer == comm::LocalTransport::any_rank ? 0 : from.peer);
  const std::lock_guard lock(state_->mutex);
  const auto request = static_cast<std::uint64_t>(
      state_->transport.expect(comm_of(from), data, room, from.peer, from.tag));
  state_->expected[request] = {from.peer, room, must_fill};
  state_->transport.announce_room(from.peer, room);
  return request;
}

std::optional<int> LocalGroup::finish(std::uint64_t request, std::optional<double> timeout) {
  State& state = *state_;
  std::optional<comm::LocalTransport::Received> received;
  const auto forget = [&] {
    const std::lock_guard lock(state.mutex);
    state.transport.cancel(Transport::Request{request});
    const State::Expected was = state.expected.at(request);
    state.expected.erase(request);
    state.transport.announce_room(was.peer, -was.room);
    return was;
  };
  try {
    state.wait(timeout.value_or(0), "a receive", [&] {
      received = state.transport.try_finish(Transport::Request{request});
      return received || !timeout;
    });
  } catch (...) {
    forget();
    throw;
  }
  if (!received) return {};
  const auto [peer, room, must_fill] = forget();
  if (received->bytes > room || (must_fill && received->bytes < room))
    fail("rank {} sent {} bytes, but rank {} has room for {}", received->source, received->bytes,
         state.rank, room);
  return received->source;
}

void LocalGroup::leave() {
  state_->has_left = true;
  state_->transport.leave();
}

}  // namespace sennit::detail
