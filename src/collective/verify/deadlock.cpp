
#include <algorithm>

#include "collective/verify/checks.hpp"

namespace sennit::collective {
namespace {

constexpr int most_lines = 12;

bool writes(const Event& event, int cell) {
  return std::ranges::any_of(
      event.targets, [&](int first) { return first <= cell && cell < first + event.cells; });
}

/// An event yet to run that would free this one, in another thread if there is one; or -1.
int rescuer_of(const Events& events, const Machine& machine, int id) {
  const Event& event = events[id];
  if (event.after >= 0 && !machine.is_done(event.after)) return event.after;
  int found = -1;
  const auto consider = [&](int other) {
    const bool better =
        found < 0 || (events[found].thread == event.thread && events[other].thread != event.thread);
    if (better && !machine.is_done(other)) found = other;
  };
  if (event.kind == EventKind::Take || event.kind == EventKind::Post) {
    const Counter& counter = events.counters[event.id];
    std::ranges::for_each(event.kind == EventKind::Take ? counter.posts : counter.takes, consider);
    return found;
  }
  for (int other = 0; other < std::ssize(events.events); ++other) {
    const Event& candidate = events[other];
    if (event.kind == EventKind::Await) {
      if (writes(candidate, event.id)) consider(other);
    } else if (candidate.kind == EventKind::Arrive && candidate.id == event.id) {
      const Event* at =
          machine.next(candidate.thread) < 0 ? nullptr : &events[machine.next(candidate.thread)];
      if (at != nullptr && (at->kind != EventKind::Leave || at->id != event.id)) consider(other);
    }
  }
  return found;
}

std::string what_it_wants(const Events& events, const Event& event) {
  switch (event.kind) {
    case EventKind::Take: return events.describe_counter(event.id);
    case EventKind::Post: return "room for " + events.describe_counter(event.id);
    case EventKind::Await: return events.describe_cell(event.id);
    default: return fmt::format("{} blocks at barrier {}", event.op->arrivals, event.op->ids[0]);
  }
}

/// Names a signal from the same peer that nobody takes, if there is one.
std::string stray_signal(const Events& events, const Event& wait) {
  if (wait.kind != EventKind::Take || events.counters[wait.id].channel < 0) return {};
  const auto sender = [&](const Counter& counter) {
    return events.plan.channels[counter.channel].peer_of(counter.owner);
  };
  const Counter& wanted = events.counters[wait.id];
  for (const Counter& other : events.counters) {
    if (other.channel < 0 || other.owner != wanted.owner || sender(other) != sender(wanted) ||
        other.posts.size() <= other.takes.size())
      continue;
    return fmt::format(
        "; {} uses another channel, of a different kind or number, on which nobody waits for it",
        events.place(other.posts.back()));
  }
  return {};
}

}  // namespace

std::string explain_deadlock(const Events& events, const Machine& machine,
                             const std::vector<int>& stuck) {
  std::vector<std::string> lines;
  std::vector<int> line_of(events.threads.size(), -1);
  int thread = stuck.front();
  while (line_of[thread] < 0) {
    line_of[thread] = static_cast<int>(lines.size());
    const int id = machine.next(thread);
    const int rescuer = rescuer_of(events, machine, id);
    if (rescuer < 0) {
      return fmt::format("{} waits for {}, which never comes{}", events.place(id),
                         what_it_wants(events, events[id]), stray_signal(events, events[id]));
    }
    if (rescuer != events[id].after) {  // a hand-over within a block is no wait of the author's
      lines.push_back(fmt::format("\n    {} waits for {}, due from {}", events.place(id),
                                  what_it_wants(events, events[id]), events.place(rescuer)));
    }
    thread = events[rescuer].thread;
  }
  std::string text = "a cycle of waits:";
  const auto length = std::ssize(lines) - line_of[thread];
  for (int k = 0; k < length && k < most_lines; ++k) text += lines[line_of[thread] + k];
  return length > most_lines ? fmt::format("{}\n    and {} more", text, length - most_lines) : text;
}

}  // namespace sennit::collective
