#include "comm/messages/mailbox.hpp"

#include <algorithm>
#include <cstring>

#include "comm/transport/backoff.hpp"
#include "comm/transport/tags.hpp"

namespace sennit::comm {
namespace {

using State = Incoming::State;

struct alignas(16) Heading {
  Payload payload;
  LoopStamp stamp;
};

constexpr std::int64_t contents_at = sizeof(Heading);
constexpr std::int64_t most_in_head = 32 << 10;
/// Larger bodies come one at a time: side by side, the one that is needed first would be last.
constexpr std::int64_t most_beside_another = 256 << 10;

bool is_large(const Incoming& message) { return message.payload.bytes() > most_beside_another; }

}  // namespace

bool Incoming::fits() const {
  return to && payload.type == to->layout->type && payload.parts == to->layout->parts &&
         payload.count <= to->layout->size();
}

void Mailbox::send(const Elements& from, std::int64_t first, std::int64_t count, int peer, int tag,
                   std::string name, LoopStamp stamp) {
  const Payload payload{from.layout->type, from.layout->parts, count};
  const std::int64_t bytes = payload.bytes();
  const std::int64_t start = first * payload.element_bytes();
  const bool has_body = bytes > most_in_head && peer != wiring_.rank;
  // All is copied first, so that a shortage of memory leaves no message half sent.
  std::vector<Bytes> body;
  for (std::int64_t at = 0; has_body && at < bytes; at += wiring_.mpi_message_bytes) {
    const std::int64_t length = std::min(bytes - at, wiring_.mpi_message_bytes);
    from.pack(body.emplace_back(length).data(), start + at, length);
  }
  const std::int64_t head_bytes = contents_at + (has_body ? 0 : bytes);
  Bytes head(head_bytes);
  const Heading heading{payload, stamp};
  std::memcpy(head.data(), &heading, contents_at);
  from.pack(head.data() + contents_at, start, head_bytes - contents_at);
  ++sent_[peer][tag];
  if (peer == wiring_.rank) {
    to_self_[tag].push_back(std::move(head));
    return;
  }
  std::size_t left = 1 + body.size();
  const auto hand_over = [&](Bytes& part, std::int64_t length, int with_tag) {
    const Transport::Request request = wiring_.channels.send(part.data(), length, peer, with_tag);
    wiring_.outbox.add(request, std::move(part), --left == 0 ? std::move(name) : std::string());
  };
  hand_over(head, head_bytes, tag);
  for (std::int64_t k = 0; k < std::ssize(body); ++k)
    hand_over(body[k], std::min(bytes - k * wiring_.mpi_message_bytes, wiring_.mpi_message_bytes),
              tags::body + tag);
}

void Mailbox::expect(Incoming& message, int peer, int tag) {
  message.peer = peer;
  message.tag = tag;
  message.requests.clear();
  if (peer != wiring_.rank) {
    constexpr std::int64_t room = contents_at + most_in_head;
    message.requests.push_back(
        wiring_.channels.receive(message.head.at_least(room), room, peer, tag));
  }
  incoming_.push_back(&message);
  message.state = State::Expected;
  message.is_awaited = false;
  message.number = ++expected_[peer][tag];
  if (!message.name.empty()) message.start = timeline::Clock::now();
}

bool Mailbox::has_arrived(Incoming& message) {
  while (!message.requests.empty()) {
    const Transport::Request request = message.requests.back();
    message.requests.pop_back();  // a test that throws ends it too
    if (wiring_.transport->test(request)) continue;
    message.requests.push_back(request);
    return false;
  }
  return true;
}

bool Mailbox::take_head(Incoming& message) {
  if (message.peer == wiring_.rank) {
    std::deque<Bytes>& queue = to_self_[message.tag];
    if (queue.empty()) return false;
    message.head = std::move(queue.front());
    queue.pop_front();
  } else if (!has_arrived(message)) {
    return false;
  }
  Heading heading;
  std::memcpy(&heading, message.head.data(), contents_at);
  message.payload = heading.payload;
  message.senders_stamp = heading.stamp;
  if (!loop_exits.hear({false, message.peer, message.tag}, message.number, message.stamp,
                       heading.stamp))
    fail("it and rank {} left a repeat_while on different passes", message.peer);
  message.state = State::Announced;
  return true;
}

bool Mailbox::may_take_body(std::size_t place) const {
  const Incoming& message = *incoming_[place];
  bool is_needed = false;
  bool is_crowded = false;
  for (std::size_t k = 0; k < incoming_.size(); ++k) {
    const Incoming& other = *incoming_[k];
    const bool in_line = other.peer == message.peer && other.tag == message.tag;
    if (in_line && k < place && (other.state == State::Expected || other.state == State::Announced))
      return false;
    is_needed |= in_line && k >= place && other.is_awaited;
    is_crowded |= other.state == State::Arriving && is_large(other);
  }
  return is_needed || !is_crowded || !is_large(message);
}

void Mailbox::take_body(Incoming& message) {
  const std::int64_t bytes = message.payload.bytes();
  const bool in_place = message.to && message.fits() && is_packed(*message.to->layout);
  std::byte* const to = in_place ? message.to->data : message.staged.at_least(bytes);
  for (std::int64_t at = 0; at < bytes; at += wiring_.mpi_message_bytes) {
    const std::int64_t length = std::min(bytes - at, wiring_.mpi_message_bytes);
    message.requests.push_back(
        wiring_.channels.receive(to + at, length, message.peer, tags::body + message.tag));
  }
  message.state = State::Arriving;
}

void Mailbox::deliver(Incoming& message, const std::byte* contents) {
  if (contents && message.to && message.fits())
    message.to->unpack(contents, 0, message.payload.bytes());
  message.head = {};
  message.staged = {};
  message.state = State::Done;
  if (!message.name.empty()) timeline::add_apart("transfer", message.name, message.start);
}

bool Mailbox::advance() {
  bool moved = false;
  std::optional<std::pair<int, int>> silent;  // heads come in order, so the next need not be tested
  for (std::size_t place = 0; place < incoming_.size(); ++place) {
    Incoming& message = *incoming_[place];
    const State before = message.state;
    const std::pair line(message.peer, message.tag);
    if (message.state == State::Expected && (silent == line || !take_head(message))) silent = line;
    if (message.state == State::Announced && message.to) {
      if (message.payload.bytes() <= most_in_head || message.peer == wiring_.rank) {
        deliver(message, message.head.data() + contents_at);
      } else if (may_take_body(place)) {
        take_body(message);
      }
    }
    if (message.state == State::Arriving && has_arrived(message))
      deliver(message, message.staged.data());
    moved |= message.state != before;
  }
  if (moved)
    std::erase_if(incoming_, [](const Incoming* message) { return message->state == State::Done; });
  return moved;
}

bool Mailbox::is_moving() const {
  return std::ranges::count(incoming_, State::Arriving, &Incoming::state) > 0;
}

bool Mailbox::awaits_word_from(int peer) const {
  return std::ranges::any_of(incoming_, [&](const Incoming* message) {
    return message->peer == peer && message->state == State::Expected;
  });
}

bool Mailbox::stop(std::chrono::milliseconds patience) {
  Backoff backoff;
  for (Incoming* message : std::exchange(incoming_, {})) {
    for (const Transport::Request request : message->requests) wiring_.transport->cancel(request);
    while (!has_arrived(*message)) {
      if (backoff.waited() > patience) return false;
      backoff.pause(true);
    }
    message->state = State::Done;
  }
  return true;
}

}  // namespace sennit::comm
