#include <map>

#include "collective/verify/checks.hpp"

namespace sennit::collective {
namespace {

class Handshakes {
 public:
  Handshakes(const Events& events, const Order& order, Report& report)
      : events_(events),
        order_(order),
        report_(report),
        returned_(events.plan.size()),
        ends_(events.plan.size()) {
    for (const Thread& thread : events.threads) {
      if (!thread.is_block) continue;
      ends_[thread.rank].push_back(thread.events.back());
      const Event& last = events[thread.events.back()];
      returned_[thread.rank].join(order.clock_of(thread.events.back()));
      returned_[thread.rank].raise({last.thread, last.position});
    }
  }

  void check() {
    std::map<int, std::vector<Access>> scratch;
    for (int id = 0; id < std::ssize(events_.events); ++id) {
      for_each_cell(events_[id], [&](int cell, bool written) {
        const Ref ref = events_.locate(cell).ref;
        if (ref.buffer != Buffer::Scratch) return check_user_access({id, written}, cell, ref);
        scratch[cell].push_back({id, written});
      });
    }
    for (const auto& [cell, accesses] : scratch) {
      if (report_.has(Kind::Relaunch)) break;
      check_relaunch(cell, accesses);
    }
  }

 private:
  struct Access {
    int event;
    bool written;

    [[nodiscard]] const char* verb() const { return written ? "writes" : "reads"; }
  };

  [[nodiscard]] bool precedes_return(int id, int rank) const {
    return events_[id].position <= returned_[rank].position_of(events_[id].thread);
  }

  [[nodiscard]] bool is_seen_by(int id, int rank) const {
    return std::ranges::any_of(ends_[rank], [&](int end) { return order_.publishes(id, end); });
  }

  [[nodiscard]] bool returns_after_start(int rank, int starter) const {
    return returned_[rank].knows_any(events_.first_thread[starter],
                                     events_.first_thread[starter + 1]);
  }

  void warn_once(bool& warned, Kind kind, Access access, int cell, const char* what) {
    if (std::exchange(warned, true)) return;
    note(report_, kind, "{} {} {}{}", events_.place(access.event), access.verb(),
         events_.describe_cell(cell), what);
  }

  void check_user_access(Access access, int cell, const Ref& ref) {
    const int id = access.event;
    if (access.written && ref.buffer == Buffer::Input && !events_.geometry.aliased &&
        !events_.plan.in_place) {
      warn_once(overwritten_, Kind::InputOverwritten, access, cell,
                ", though the plan is not in place");
    }
    if (!order_.knows_started(id, ref.rank)) {
      warn_once(opening_, Kind::Handshake, access, cell,
                " before that rank is known to have started: there is no opening handshake");
    }
    if (precedes_return(id, ref.rank)) {
      // Upstream's own plans close a store through a switch with a relaxed signal.
      const bool multicast = events_[id].op->moves[0].targets[0].via == Via::Switch;
      if (access.written && !multicast && ref.rank != events_.rank_of(id) &&
          !is_seen_by(id, ref.rank)) {
        warn_once(closing_, Kind::Handshake, access, cell,
                  ", and only a relaxed signal or a packet tells that rank, which may return "
                  "without seeing it");
      }
      return;
    }
    if (ref.rank == events_.rank_of(id)) {
      warn_once(unflushed_, Kind::Unflushed, access, cell,
                " through a port, and the rank may return first: flush the channel");
    } else {
      warn_once(closing_, Kind::Handshake, access, cell,
                ", and that rank may return first: there is no closing handshake");
    }
  }

  /// `later` runs in the next launch that uses the same copy of scratch. It is safe if it waits for
  /// some rank to start which could not have done so before `earlier` was over.
  [[nodiscard]] bool is_safe(int earlier, int later) const {
    const int ranks = events_.plan.size();
    const auto known = [&](int rank) {
      if (order_.knows_started(later, rank)) return true;
      return events_.plan.double_scratch && returns_after_start(events_.rank_of(later), rank);
    };
    const auto shields = [&](int rank) { return precedes_return(earlier, rank) && known(rank); };
    if (shields(events_.rank_of(later)) || shields(events_.rank_of(earlier))) return true;
    for (int rank = 0; rank < ranks; ++rank) {
      if (shields(rank)) return true;
    }
    return false;
  }

  /// The cell's first write comes before its other accesses, so it alone need wait.
  void check_relaunch(int cell, const std::vector<Access>& accesses) {
    int first = -1;
    for (const Access& access : accesses) {
      if (access.written && (first < 0 || order_.precedes(access.event, first)))
        first = access.event;
    }
    for (const Access& access : accesses) {
      if (first < 0 || is_safe(access.event, first)) continue;
      return note(
          report_, Kind::Relaunch,
          "in a later launch, {} may overwrite {} while {} of this one {} it; put a barrier "
          "between launches",
          events_.place(first), events_.describe_cell(cell), events_.place(access.event),
          access.verb());
    }
  }

  const Events& events_;
  const Order& order_;
  Report& report_;
  std::vector<Clock> returned_;         // by rank: what has run once all its blocks have
  std::vector<std::vector<int>> ends_;  // by rank: each block's last event
  bool opening_ = false;
  bool closing_ = false;
  bool unflushed_ = false;
  bool overwritten_ = false;
};

}  // namespace

void check_handshakes(const Events& events, const Order& order, Report& report) {
  Handshakes(events, order, report).check();
}

}  // namespace sennit::collective
