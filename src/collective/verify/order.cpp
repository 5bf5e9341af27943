// It starts from the order that one run showed, and drops every edge that another run might lack,
// until none is left to drop. What remains holds in all runs, by induction along any of them.
#include "collective/verify/order.hpp"

#include <map>

#include "collective/limits.hpp"
#include "collective/verify/checks.hpp"

namespace sennit::collective {
namespace {

/// The length of the prefix for which it holds.
template <class Holds>
int prefix(const std::vector<int>& events, Holds holds) {
  return static_cast<int>(std::ranges::partition_point(events, holds) - events.begin());
}

}  // namespace

Order::Order(const Events& events, const Run& run, Report& report)
    : events_(events), run_(run), causes_(events.events.size()), arrivals_(events.barriers) {
  match_as_run();
  do {
    propagate(ran_, false);
  } while (weaken_shared_counters());
  check_barriers(report);
  if (has_relaxed_) propagate(seen_, true);
}

bool Order::holds(const Clocks& clocks, int a, int b) const {
  const Event& first = events_[a];
  if (first.thread == events_[b].thread) return first.position <= events_[b].position;
  return first.position <= clocks.all[clocks.of[b]].position_of(first.thread);
}

bool Order::knows_started(int event, int rank) const {
  return events_.rank_of(event) == rank ||
         clock_of(event).knows_any(events_.first_thread[rank], events_.first_thread[rank + 1]);
}

int Order::previous(int id) const {
  const Event& event = events_[id];
  return event.position == 0 ? -1 : events_.threads[event.thread].events[event.position - 1];
}

Order::ByThread Order::by_thread(const std::vector<int>& events) const {
  std::map<int, std::vector<int>> lists;
  for (const int event : events) lists[events_[event].thread].push_back(event);
  ByThread all;
  for (auto& [thread, list] : lists) all.push_back(std::move(list));
  return all;
}

void Order::match_as_run() {
  std::vector<std::map<int, std::vector<int>>> posts(events_.counters.size());  // by thread
  std::vector<int> taken(events_.counters.size());
  std::vector<int> ticket(events_.threads.size());
  for (const int id : run_.sequence) {
    const Event& event = events_[id];
    std::vector<int>& causes = causes_[id];
    has_relaxed_ |= event.relaxed || event.kind == EventKind::Await;
    if (event.kind == EventKind::Post) posts[event.id][event.thread].push_back(id);
    if (event.kind == EventKind::Await) causes = {run_.packet_writer[id]};
    if (event.kind == EventKind::Take) {
      const Counter& counter = events_.counters[event.id];
      const int needed = ++taken[event.id] - counter.initial;
      for (const auto& [thread, list] : posts[event.id]) {
        if (needed > 0) causes.push_back(list[std::min<std::size_t>(needed, list.size()) - 1]);
      }
    }
    if (event.kind == EventKind::Arrive) {
      ticket[event.thread] = static_cast<int>(arrivals_[event.id].size());
      arrivals_[event.id].push_back(id);
    }
    if (event.kind == EventKind::Leave) {
      const int count = event.op->arrivals;
      const auto first =
          arrivals_[event.id].begin() + (ticket[event.thread] - ticket[event.thread] % count);
      causes.assign(first, first + count);
    }
  }
}

/// Blocks that share a port's channel share its queue, in the order that they are known to ask.
void Order::follow_port_queue(int id) {
  const Thread& own = events_.threads[events_[id].thread];
  causes_[id].clear();
  for (const Stamp& stamp : clock_of(events_[id].after).stamps()) {
    const Thread& asker = events_.threads[stamp.thread];
    if (!asker.is_block || asker.rank != own.rank || asker.block == own.block) continue;
    for (int t = stamp.thread + 1; t < std::ssize(events_.threads) && !events_.threads[t].is_block;
         ++t) {
      const Thread& queue = events_.threads[t];
      if (queue.port != own.port) continue;
      const int asked = prefix(
          queue.events, [&](int e) { return precedes(events_[e].after, events_[id].after); });
      if (asked > 0) causes_[id].push_back(queue.events[asked - 1]);
    }
  }
}

void Order::propagate(Clocks& clocks, bool published_only) {
  clocks.all.assign(1, {});
  clocks.of.assign(events_.events.size(), 0);
  std::vector<int> current(events_.threads.size());
  std::vector<int> last_take(events_.threads.size(), -1);  // that made the current clock
  std::int64_t entries = 0;
  for (const int id : run_.sequence) {
    const Event& event = events_[id];
    if (!published_only && events_.threads[event.thread].port >= 0) follow_port_queue(id);
    int& now = current[event.thread];
    const auto learn = [&](int cause) {
      // The takes of one op share a clock: nothing can have looked at it between them.
      int& maker = last_take[event.thread];
      const bool shares =
          maker == id ||
          (maker >= 0 && maker == previous(id) && event.kind == events_[maker].kind &&
           event.op == events_[maker].op && event.round == events_[maker].round);
      if (!shares) {
        entries += std::ssize(clocks.all[now].stamps());
        if (entries > most::clock_entries) too_large("clock entries", most::clock_entries);
        clocks.all.push_back(clocks.all[now]);
        now = static_cast<int>(clocks.all.size()) - 1;
      }
      maker = id;
      entries -= std::ssize(clocks.all[now].stamps());
      clocks.all[now].join(clocks.all[clocks.of[cause]]);
      clocks.all[now].raise({events_[cause].thread, events_[cause].position});
      entries += std::ssize(clocks.all[now].stamps());
    };
    if (events_.threads[event.thread].port >= 0) last_take[event.thread] = -1;
    if (event.after >= 0) learn(event.after);
    const bool publishes_nothing = event.relaxed || event.kind == EventKind::Await;
    for (const int cause : causes_[id]) {
      if (!published_only || !(publishes_nothing || events_[cause].relaxed)) learn(cause);
    }
    clocks.of[id] = now;
  }
}

/// For each thread, its last post without which `needed` cannot be reached.
std::vector<int> Order::certain_posts(const ByThread& posts, int take, int needed) const {
  const auto possible_without = [&](int post) {
    int count = 0;
    for (const std::vector<int>& list : posts)
      count +=
          prefix(list, [&](int other) { return !precedes(take, other) && !precedes(post, other); });
    return count;
  };
  std::vector<int> certain;
  for (const std::vector<int>& list : posts) {
    const int count = prefix(list, [&](int post) { return possible_without(post) < needed; });
    if (count > 0) certain.push_back(list[count - 1]);
  }
  return certain;
}

bool Order::weaken_shared_counters() {
  bool changed = false;
  std::int64_t work = 0;
  for (const Counter& counter : events_.counters) {
    const ByThread posts = by_thread(counter.posts);
    const ByThread takes = by_thread(counter.takes);
    if (posts.size() <= 1 && takes.size() <= 1) continue;
    work += std::ssize(counter.takes) * (std::ssize(posts) * std::ssize(posts) + std::ssize(takes));
    if (work > most::work) too_large("comparisons of shared signals", most::work);
    for (const int take : counter.takes) {
      int before = previous(take);  // the op's own clock would beg the question
      while (events_[before].op == events_[take].op && events_[before].round == events_[take].round)
        before = previous(before);
      int least = 0;
      int greatest = 0;
      for (const std::vector<int>& list : takes) {
        const bool own = events_[list[0]].thread == events_[take].thread;
        least += prefix(list, [&](int other) { return precedes(other, own ? take : before); });
        greatest +=
            prefix(list, [&](int other) { return other == take || !precedes(take, other); });
      }
      if (greatest > least) {
        demand_.resize(events_.events.size());
        demand_[take] = greatest;
      }
      std::vector<int> certain = certain_posts(posts, take, least - counter.initial);
      changed |= certain != causes_[take];
      causes_[take] = std::move(certain);
    }
  }
  return changed;
}

void Order::check_barriers(Report& report) const {
  for (const std::vector<int>& arrivals : arrivals_) {
    if (arrivals.empty()) continue;
    const int count = events_[arrivals[0]].op->arrivals;
    for (int k = 0; k < std::ssize(arrivals); ++k) {
      const int id = arrivals[k];
      const int last_round = k - k % count - count;
      const bool fixed = last_round < 0 || std::all_of(
                                               &arrivals[last_round], &arrivals[last_round + count],
                                               [&](int earlier) { return precedes(earlier, id); });
      if (fixed) continue;
      note(report, Kind::Race,
           "{} could meet other blocks than intended: more than {} use its barrier at once",
           events_.place(id), count);
    }
  }
}

}  // namespace sennit::collective
