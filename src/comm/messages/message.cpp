#include "comm/messages/message.hpp"

#include <cstring>

#include "comm/session.hpp"
#include "comm/transport/tags.hpp"
#include "support/text.hpp"

namespace sennit::comm {

std::string Message::describe() const {
  const bool shows_tag = call_.tag != 0 && call_.tag < tags::users;
  return fmt::format("{}{} {} rank {}{}", call_.counted ? "up to " : "",
                     payload_of(call_.layout).describe(), call_.sends ? "to" : "from", call_.peer,
                     shows_tag ? fmt::format(", tag {}", call_.tag) : "");
}

std::shared_ptr<const graph::TransferFacts> Message::facts() const {
  using Kind = graph::TransferFacts::Kind;
  const CommunicatorState& group = *call_.group;
  const std::int64_t line =
      (group.identity * group.wiring.size + call_.peer) * tags::body + call_.tag;
  return std::make_shared<graph::TransferFacts>(graph::TransferFacts{
      .kind = call_.sends ? Kind::Send : Kind::Receive,
      .lane = 2 * line + (call_.sends ? 1 : 0),
      .cycles = group.cycles_on_wire(payload_of(call_.layout).bytes(), call_.peer),
      .what = describe()});
}

void Message::expect(std::optional<Elements> to) {
  incoming_.to = to;
  incoming_.stamp = call_.group->mailbox.loop_exits.now(line(), call_.in_loop);
  if (timeline::enabled()) incoming_.name = describe_call(call_.source, describe());
  call_.group->mailbox.expect(incoming_, call_.peer, call_.tag);
  is_in_flight_ = true;
}

void Message::start(std::span<std::byte* const> views, Starting /*how*/) {
  CommunicatorState& group = *call_.group;
  const Lock lock = group.enter(call_.source);
  Session::maybe_pause();
  const Elements data{views[0], &call_.layout};
  count_ = call_.counted ? views[1] : nullptr;
  if (call_.sends) {
    std::int64_t count = carries_data_ ? call_.layout.size() : 0;
    if (count_) std::memcpy(&count, count_, sizeof count);
    if (count < 0 || count > call_.layout.size())
      fail(call_.source, "the count is {}, but the view has {}", count,
           counted(call_.layout.size(), "element", "elements"));
    group.mailbox.send(data, 0, count, call_.peer, call_.tag,
                       timeline::enabled() ? describe_call(call_.source, describe()) : "",
                       group.mailbox.loop_exits.now(line(), call_.in_loop));
    group.wiring.outbox.advance();
  } else {
    expect(data);
  }
  Session::get().keep_moving();
}

void Message::wait_for(Lock& lock, Incoming::State state) {
  CommunicatorState& group = *call_.group;
  incoming_.is_awaited = true;
  if (call_.peer == group.wiring.rank &&
      (group.advance(), incoming_.state == Incoming::State::Expected))
    group.fail_all(
        fmt::format("rank {} waits for a message from itself that it has not sent", call_.peer));
  const auto is_over = [&] { return incoming_.state == state; };
  const auto describe_wait = [&] {
    return describe_call(call_.source,
                         fmt::format("{}, {} bytes", describe(), payload_of(call_.layout).bytes()));
  };
  group.wait(lock, call_.source, {is_over, describe_wait, 0, &incoming_});
}

void Message::start_when_announced(detail::FunctionRef<Elements(std::int64_t)> make) {
  Lock lock = call_.group->enter(call_.source);
  expect({});
  wait_for(lock, Incoming::State::Announced);
  lock.unlock();
  std::exception_ptr failure;
  Elements to{nullptr, &call_.layout};  // it is dropped if there is no place for it
  try {
    to = make(incoming_.payload.count);
    call_.layout = *std::exchange(to.layout, &call_.layout);
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  lock.lock();
  incoming_.to = to;
  if (!failure) return;
  wait_for(lock, Incoming::State::Done);
  std::rethrow_exception(failure);
}

void Message::wait() {
  if (call_.sends) return;
  Lock lock = call_.group->enter(call_.source);
  if (!std::exchange(is_in_flight_, false)) return;
  wait_for(lock, Incoming::State::Done);
  if (incoming_.senders_stamp.in_loop && !call_.in_loop)
    call_.group->listen();  // or notices would pile up
  if (!carries_data_) return;
  const Payload& came = incoming_.payload;
  if (count_) std::memcpy(count_, &came.count, sizeof came.count);
  if (call_.counted ? incoming_.fits() : came == payload_of(call_.layout)) return;
  throw Contained(fmt::format("{}: it receives {}, but the message holds {}",
                              call_.source.heading(), describe(), came.describe()));
}

}  // namespace sennit::comm
