// A pair is dropped only if the waiter already knows of every move and every start that the signal
// would tell it of. So no later event knows less of those, and all such pairs can go at once.
#include <algorithm>
#include <unordered_set>

#include "collective/compile/passes.hpp"
#include "collective/verify/order.hpp"

namespace sennit::collective {
namespace {

class Redundancy {
 public:
  Redundancy(const Events& events, const Order& order)
      : events_(events),
        order_(order),
        last_move_(events.events.size()),
        last_write_(events.events.size()) {
    for (const Thread& thread : events.threads) {
      int move = -1;
      int write = -1;
      for (const int id : thread.events) {
        const Event& event = events[id];
        if (event.kind == EventKind::Move) move = id;
        if (event.kind == EventKind::Move && !events.is_packet(event.targets[0])) write = id;
        last_move_[id] = move;
        last_write_[id] = write;
      }
    }
  }

  [[nodiscard]] bool is_news(int post, int take) const {
    const int before = events_.threads[events_[take].thread].events[events_[take].position - 1];
    const bool publishes = !events_[post].relaxed && !events_[take].relaxed;
    const auto is_new = [&](const Stamp& stamp) {
      const Thread& thread = events_.threads[stamp.thread];
      const int move = last_move_[thread.events[stamp.position]];
      const int write = last_write_[thread.events[stamp.position]];
      if (!order_.knows_started(before, thread.rank)) return true;
      return (move >= 0 && !order_.precedes(move, before)) ||
             (publishes && write >= 0 && !order_.publishes(write, before));
    };
    return is_new({events_[post].thread, events_[post].position}) ||
           std::ranges::any_of(order_.clock_of(post).stamps(), is_new);
  }

 private:
  const Events& events_;
  const Order& order_;
  std::vector<int> last_move_;  // by event: in its thread, up to itself
  std::vector<int> last_write_;
};

}  // namespace

void remove_redundant_sync(Ir& plan) {
  const Events events(plan, geometries_of(plan).front());
  const auto in_one_thread = [&](const std::vector<int>& list) {
    return list.empty() || events[list.front()].thread == events[list.back()].thread;
  };
  // Blocks that share a counter may need even a redundant signal, to take their turns in order.
  for (const Counter& counter : events.counters) {
    if (!in_one_thread(counter.posts) || !in_one_thread(counter.takes)) return;
  }
  Report unused;
  const Run run = run_once(events);
  const Order order(events, run, unused);
  const Redundancy redundancy(events, order);

  std::unordered_set<const Op*> redundant;
  const auto is_piped = [&](int event) { return events[event].round >= 0; };
  for (const Counter& counter : events.counters) {
    if (counter.initial > 0 || std::ranges::any_of(counter.posts, is_piped) ||
        std::ranges::any_of(counter.takes, is_piped))
      continue;
    for (std::size_t k = 0; k < counter.takes.size(); ++k) {
      if (redundancy.is_news(counter.posts[k], counter.takes[k])) continue;
      redundant.insert({events[counter.posts[k]].op, events[counter.takes[k]].op});
    }
  }
  for_each_block(plan, [&](int, Block& block) {
    std::erase_if(block, [&](const Op& op) { return redundant.contains(&op); });
  });
}

}  // namespace sennit::collective
