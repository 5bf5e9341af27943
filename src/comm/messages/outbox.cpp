#include "comm/messages/outbox.hpp"

namespace sennit::comm {

void Outbox::add(Transport::Request request, Bytes memory, std::string name) {
  const auto start = name.empty() ? timeline::Clock::time_point() : timeline::Clock::now();
  pending_.push_back({request, std::move(memory), std::move(name), start});
}

void Outbox::add_for_collective(Transport::Request request, Bytes memory) {
  Pending pending{.request = request, .memory = std::move(memory), .is_for_collective = true};
  ++for_collectives_;
  if (!has_ended(pending)) pending_.push_back(std::move(pending));
}

bool Outbox::has_ended(const Pending& pending) {
  try {
    if (!transport_->test(pending.request)) return false;
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): its receiver will find out
  }
  for_collectives_ -= pending.is_for_collective ? 1 : 0;
  if (!pending.name.empty()) timeline::add_apart("transfer", pending.name, pending.start);
  return true;
}

bool Outbox::advance() {
  const std::size_t before = pending_.size();
  while (!pending_.empty() && has_ended(pending_.front())) pending_.pop_front();
  // Testing one moves them all. The rest are swept as rarely as keeps each call cheap.
  if (pending_.size() > 1 && ++calls_since_sweep_ >= pending_.size()) {
    calls_since_sweep_ = 0;
    std::erase_if(pending_, [&](const Pending& pending) { return has_ended(pending); });
  }
  return pending_.size() < before;
}

void Outbox::forget_all() {
  for (Pending& pending : std::exchange(pending_, {})) {
    if (has_ended(pending)) continue;
    pending.memory.leak();
    transport_->forget(pending.request);
  }
}

}  // namespace sennit::comm
