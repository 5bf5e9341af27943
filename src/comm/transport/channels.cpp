#include "comm/transport/channels.hpp"

#include <cstring>

#include "comm/test_hooks.hpp"
#include "comm/transport/backoff.hpp"
#include "comm/transport/tags.hpp"

namespace sennit::comm {

Channels::Channels(Transport& transport, Transport::Comm comm, Transport::Comm first)
    : transport_(&transport), comms_{first} {
  const int pretended = detail::comm_hooks().greatest_tag;
  tags_each_ = std::min(pretended > 0 ? pretended : transport.greatest_tag(), tags::most - 1) + 1;
  while (std::ssize(comms_) * tags_each_ < tags::fewest)
    comms_.push_back(transport.duplicate(comm));
}

Transport::Request Channels::send(const void* data, std::int64_t bytes, int peer, int tag) const {
  return transport_->send(comms_[tag / tags_each_], data, static_cast<int>(bytes), peer,
                          tag % tags_each_);
}

Transport::Request Channels::receive(void* data, std::int64_t bytes, int peer, int tag) const {
  return transport_->receive(comms_[tag / tags_each_], data, static_cast<int>(bytes), peer,
                             tag % tags_each_);
}

int Channels::tag_of_collective(std::uint64_t fingerprint) const {
  const std::uint64_t choices = comms_.size() * tags_each_ - tags::first_of_collectives;
  return tags::first_of_collectives + static_cast<int>(fingerprint % choices);
}

void Channels::send_note(std::string_view contents, int peer, int tag, Outbox& outbox) const {
  Bytes bytes(std::ssize(contents));
  std::memcpy(bytes.data(), contents.data(), contents.size());
  const Transport::Request request = send(bytes.data(), std::ssize(contents), peer, tag);
  outbox.add(request, std::move(bytes));
}

std::optional<Channels::Note> Channels::take_note(int tag) const {
  const auto arrival =
      transport_ ? transport_->probe(comms_[tag / tags_each_], tag % tags_each_) : std::nullopt;
  if (!arrival) return {};
  Note note{arrival->source, std::string(arrival->bytes, ' ')};
  const Transport::Request request =
      receive(note.contents.data(), arrival->bytes, note.source, tag);
  for (Backoff backoff; !transport_->test(request);) backoff.pause(true);
  return note;
}

void Channels::free() {
  for (const Transport::Comm comm : comms_) transport_->free(comm);
}

}  // namespace sennit::comm
