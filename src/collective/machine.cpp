#include "collective/machine.hpp"

#include "support/rounding.hpp"

namespace sennit::collective {

Machine::Machine(const Events& events, int queue_depth)
    : events_(events),
      queue_depth_(queue_depth),
      positions_(events.threads.size()),
      posted_(events.counters.size()),
      taken_(events.counters.size()),
      arrived_(events.barriers),
      writers_(events.cell_count()),
      opens_at_(events.threads.size()) {}

int Machine::next(int thread) const {
  const std::vector<int>& list = events_.threads[thread].events;
  const int position = positions_[thread];
  return position < std::ssize(list) ? list[position] : -1;
}

bool Machine::is_done(int event) const {
  return positions_[events_[event].thread] > events_[event].position;
}

int Machine::supply(int counter) const {
  return events_.counters[counter].initial + posted_[counter];
}

bool Machine::is_ready(int id) const {
  const Event& event = events_[id];
  if (event.after >= 0 && !is_done(event.after)) return false;
  switch (event.kind) {
    case EventKind::Take: return taken_[event.id] < supply(event.id);
    case EventKind::Await: return writer_of(event.id) >= 0;
    case EventKind::Leave: return arrived_[event.id] >= opens_at_[event.thread];
    case EventKind::Post: {
      const int channel = events_.counters[event.id].channel;
      const bool bounded = queue_depth_ > 0 && channel >= 0 && events_.plan.channels[channel].queue;
      return !bounded || posted_[event.id] - taken_[event.id] < queue_depth_;
    }
    default: return true;
  }
}

bool Machine::try_begin(int id) {
  if (!is_ready(id)) return false;
  const Event& event = events_[id];
  if (event.kind != EventKind::Take) return true;
  int taken = taken_[event.id];
  while (taken < supply(event.id)) {
    if (taken_[event.id].compare_exchange_weak(taken, taken + 1)) return true;
  }
  return false;
}

void Machine::end(int id) {
  const Event& event = events_[id];
  if (event.kind == EventKind::Post) ++posted_[event.id];
  if (event.kind == EventKind::Arrive)
    opens_at_[event.thread] = static_cast<int>(round_up(++arrived_[event.id], event.op->arrivals));
  for (const int first : event.targets) {
    for (int k = 0; k < event.cells && events_.is_packet(first); ++k) {
      int nobody = 0;
      writers_[first + k].compare_exchange_strong(nobody, id + 1);
    }
  }
  ++positions_[event.thread];
}

}  // namespace sennit::collective
