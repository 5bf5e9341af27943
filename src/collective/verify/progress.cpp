#include "collective/verify/progress.hpp"

#include <numeric>
#include <set>

#include "collective/limits.hpp"
#include "collective/verify/checks.hpp"
#include "support/text.hpp"

namespace sennit::collective {
namespace {

constexpr int slots_in_connection = 8;
constexpr int large_messages_in_connection = 2;

/// Runs what `allowed` lets it until nothing can, and returns the unfinished threads.
template <class Allowed, class Ran>
std::vector<int> advance(const Events& events, Machine& machine, std::int64_t& work,
                         Allowed allowed, Ran ran) {
  std::vector<int> active(events.threads.size());
  std::iota(active.begin(), active.end(), 0);
  for (bool moved = true; moved;) {
    moved = false;
    work += std::ssize(active);
    if (work > most::work) too_large("scheduling steps", most::work);
    std::erase_if(active, [&](int thread) {
      int event = machine.next(thread);
      for (; event >= 0 && allowed(event) && machine.try_begin(event);
           event = machine.next(thread)) {
        ran(event);
        machine.end(event);
        moved = true;
        ++work;
      }
      return event < 0;
    });
  }
  return active;
}

constexpr auto always = [](int) { return true; };
constexpr auto ignore = [](int) {};

}  // namespace

std::optional<Run> run_once(const Events& events, Report& report) {
  Machine machine(events);
  Run run{.packet_writer = std::vector(events.events.size(), -1)};
  std::int64_t work = 0;
  const std::vector<int> stuck = advance(events, machine, work, always, [&](int event) {
    run.sequence.push_back(event);
    if (events[event].kind == EventKind::Await)
      run.packet_writer[event] = machine.writer_of(events[event].id);
  });
  if (stuck.empty()) return run;
  note(report, {Kind::Deadlock, explain_deadlock(events, machine, stuck)});
  return {};
}

Run run_once(const Events& events) {
  Report unused;
  return run_once(events, unused).value_or(Run());
}

void check_contests(const Events& events, const Order& order, Report& report) {
  const std::vector<int>& demand = order.contested_demand();
  if (demand.empty()) return;
  std::int64_t work = 0;
  std::set<std::vector<int>> seen;
  std::vector<std::vector<int>> to_try{{}};  // each is a list of the takes that win, in turn
  while (!to_try.empty()) {
    const std::vector<int> winners = std::move(to_try.back());
    to_try.pop_back();
    Machine machine(events);
    work += events.cell_count() + 16 * std::ssize(events.threads);
    std::vector<int> stuck;
    for (std::size_t turn = 0; turn <= winners.size(); ++turn) {
      // A take that leaves enough for every rival is no contest.
      const auto allowed = [&](int event) {
        return demand[event] == 0 || demand[event] <= machine.supply(events[event].id);
      };
      if (turn > 0) {
        machine.try_begin(winners[turn - 1]);
        machine.end(winners[turn - 1]);
      }
      stuck = advance(events, machine, work, allowed, ignore);
    }
    std::vector<int> state;
    state.reserve(stuck.size());
    for (const int thread : stuck) state.push_back(machine.next(thread));
    if (stuck.empty() || !seen.insert(state).second) continue;
    std::erase_if(state, [&](int event) { return !machine.is_ready(event); });
    if (state.empty()) {
      return note(report, Kind::Deadlock, "if {} is served first: {}",
                  winners.empty() ? "another block" : events.place(winners.back()),
                  explain_deadlock(events, machine, stuck));
    }
    for (const int event : state) to_try.emplace_back(winners).push_back(event);
  }
}

void check_balance(const Events& events, Report& report) {
  for (int id = 0; id < std::ssize(events.counters); ++id) {
    const Counter& counter = events.counters[id];
    if (counter.posts.size() == counter.takes.size()) continue;
    const int last =
        (counter.posts.size() > counter.takes.size() ? counter.posts : counter.takes).back();
    note(report, Kind::Imbalance,
         "{} is given {} and taken {}, so the next launch would start out of step; see {}",
         events.describe_counter(id), counted(std::ssize(counter.posts), "time", "times"),
         counted(std::ssize(counter.takes), "time", "times"), events.place(last));
  }
}

void check_queues(const Events& events, Report& report) {
  for (const int room : {slots_in_connection, large_messages_in_connection}) {
    Machine machine(events, room);
    std::int64_t work = 0;
    const std::vector<int> stuck = advance(events, machine, work, always, ignore);
    if (stuck.empty()) continue;
    const bool certain = room == slots_in_connection;
    return note(report, certain ? Kind::Deadlock : Kind::LargeMessages,
                "MSCCL {} when only {} messages fit in a connection: {}",
                certain ? "hangs" : "may hang", room, explain_deadlock(events, machine, stuck));
  }
}

}  // namespace sennit::collective
