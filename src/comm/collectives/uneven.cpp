#include "comm/collectives/uneven.hpp"

#include <algorithm>

#include "comm/transport/tags.hpp"
#include "support/text.hpp"

namespace sennit::comm {

Uneven::Uneven(Mailbox& mailbox, int ranks, const std::array<Elements, 4>& views)
    : out_(views[1]), counts_(views[3]), messages_(ranks) {
  std::vector<std::int64_t> counts(ranks);
  views[2].pack(reinterpret_cast<std::byte*>(counts.data()), 0, views[2].bytes());
  std::int64_t left = views[0].layout->size();
  for (int peer = 0; peer < ranks; left -= counts[peer++]) {
    if (counts[peer] < 0 || counts[peer] > left)
      fail("the count for rank {} is {}, and {} of the input's elements are left for it", peer,
           counts[peer], left);
  }
  for (std::int64_t peer = 0, first = 0; peer < ranks; first += counts[peer++])
    mailbox.send(views[0], first, counts[peer], static_cast<int>(peer), tags::uneven);
  for (int peer = 0; peer < ranks; ++peer) mailbox.expect(messages_[peer], peer, tags::uneven);
}

void Uneven::place() {
  const ir::Layout& out = *out_.layout;
  std::vector<std::int64_t> counts;
  counts.reserve(messages_.size());
  for (const Incoming& message : messages_) {
    counts.push_back(message.payload.count);
    total_bytes_ += message.payload.bytes();
  }
  if (total_bytes_ > out_.bytes())
    shortfall_ = fmt::format("{} came, but the output holds {}",
                             counted(total_bytes_ / ir::element_bytes(out), "element", "elements"),
                             out.size());
  counts_.unpack(reinterpret_cast<const std::byte*>(counts.data()), 0, counts_.bytes());
  std::byte* to = shortfall_.empty() && is_packed(out) ? out_.data : staged_.at_least(total_bytes_);
  parts_.reserve(messages_.size());
  for (Incoming& message : messages_) {
    parts_.push_back(row_of({out.type, out.parts, message.payload.count}));
    message.to = {std::exchange(to, to + message.payload.bytes()), &parts_.back()};
    message.is_awaited = true;
  }
}

int Uneven::awaited() const {
  const auto is_due = [&](const Incoming& message) {
    return parts_.empty() ? message.state == Incoming::State::Expected
                          : message.state != Incoming::State::Done;
  };
  return static_cast<int>(std::ranges::find_if(messages_, is_due) - messages_.begin());
}

bool Uneven::advance() {
  if (awaited() < std::ssize(messages_)) return false;
  if (parts_.empty()) {
    place();
    return false;
  }
  if (staged_.data() && shortfall_.empty()) out_.unpack(staged_.data(), 0, total_bytes_);
  return true;
}

}  // namespace sennit::comm
