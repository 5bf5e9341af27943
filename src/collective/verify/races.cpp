#include <map>

#include "collective/verify/checks.hpp"

namespace sennit::collective {
namespace {

class RaceFinder {
 public:
  RaceFinder(const Events& events, const Order& order, Report& report)
      : events_(events), order_(order), report_(report), history_(events.cell_count()) {}

  void visit(int id) {
    check_operands(id);
    if (events_[id].kind == EventKind::Await) awaits_.emplace(events_[id].id, id);
    for_each_cell(events_[id], [&](int cell, bool written) {
      History& history = history_[cell];
      const bool packet = events_.is_packet(cell);
      if (const int writer = history.writer; writer >= 0 && writer != id) {
        const bool needs_only_order =
            packet && (written || !events_[id].op->raw || is_awaited(cell, id));
        if (!(needs_only_order ? order_.precedes(writer, id) : order_.publishes(writer, id)))
          report(writer, true, id, written, cell);
      }
      if (!written) {
        std::vector<int>& readers = history.readers;
        if (!readers.empty() && order_.precedes(readers.back(), id)) readers.pop_back();
        readers.push_back(id);
      } else if (!packet || history.writer < 0) {  // packets may be written again, but unchanged
        for (const int reader : history.readers) {
          if (!order_.precedes(reader, id)) report(reader, false, id, true, cell);
        }
        history = {id, {}};
      }
    });
  }

  /// A chunk of packets lies at twice its index, and is twice as long.
  void check_packets_against_plain_scratch() {
    const int cells = events_.plan.scratch_chunks * events_.geometry.cells;
    for (int rank = 0; rank < events_.plan.size() && uses_packets_; ++rank) {
      const int plain = events_.first_cell({rank, Buffer::Scratch});
      const int packets = events_.first_cell({rank, Buffer::Scratch, 0, true});
      for (int k = 0; k < cells; ++k) {
        const int a = history_[plain + k].writer;
        const int b = history_[packets + k / 2].writer;
        if (a < 0 || b < 0 || !wants(report_, Kind::Race)) continue;
        note(report_, Kind::Race, "{} writes {} and {} writes {}, which are the same bytes",
             events_.place(a), events_.describe_cell(plain + k), events_.place(b),
             events_.describe_cell(packets + k / 2));
      }
    }
  }

 private:
  struct History {
    int writer = -1;
    std::vector<int> readers;  // since the last write
  };

  /// A port forwards a packet without waiting for it, so its rank must have awaited the cell first.
  [[nodiscard]] bool is_awaited(int cell, int forward) const {
    const auto [first, last] = awaits_.equal_range(cell);
    return std::any_of(first, last,
                       [&](const auto& await) { return order_.precedes(await.second, forward); });
  }

  /// A move's elements go in no order, so it may overwrite an operand only in place.
  void check_operands(int id) {
    const Event& event = events_[id];
    if (event.cells < 2) return;
    std::vector<int> all = event.sources;
    all.insert(all.end(), event.targets.begin(), event.targets.end());
    std::ranges::sort(all);
    for (const int target : event.targets) {
      const auto [first, last] = std::ranges::equal_range(all, target);
      const bool shifted = (first != all.begin() && target - first[-1] < event.cells) ||
                           (last != all.end() && *last - target < event.cells);
      if (!shifted) continue;
      note(report_, Kind::Race,
           "{} writes from {} on, which partly overlaps another of its operands", events_.place(id),
           events_.describe_cell(target));
    }
  }

  void report(int first, bool first_writes, int second, bool second_writes, int cell) {
    if (std::pair(first, second) == last_ || !wants(report_, Kind::Race)) return;
    last_ = {first, second};
    const auto verb = [](bool writes) { return writes ? "writes" : "reads"; };
    const auto is_queued = [&](int put, int other) {
      return events_.threads[events_[put].thread].port >= 0 &&
             order_.precedes(events_[put].after, other);
    };
    const bool queued = is_queued(first, second) || is_queued(second, first);
    const char* why =
        order_.precedes(first, second)
            ? "only a relaxed signal or a packet orders them, and those publish no data"
        : queued ? "the port may not have done the put yet: flush it, or signal on its channel"
                 : "nothing orders them";
    note(report_, Kind::Race, "{} {} {}, and {} {} it; {}", events_.place(first),
         verb(first_writes), events_.describe_cell(cell), events_.place(second),
         verb(second_writes), why);
  }

  const Events& events_;
  const Order& order_;
  Report& report_;
  bool uses_packets_ = uses_packets(events_.plan);
  std::vector<History> history_;
  std::multimap<int, int> awaits_;  // by cell
  std::pair<int, int> last_{-1, -1};
};

}  // namespace

void check_races(const Events& events, const Run& run, const Order& order, Report& report) {
  RaceFinder finder(events, order, report);
  for (const int id : run.sequence) finder.visit(id);
  finder.check_packets_against_plain_scratch();
}

}  // namespace sennit::collective
