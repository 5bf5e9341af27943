#include "collective/rounds.hpp"

#include <algorithm>
#include <map>

#include "collective/plan_state.hpp"
#include "collective/verify/progress.hpp"
#include "support/hash.hpp"

namespace sennit::collective {
namespace {

bool are_same_cells(const std::vector<Span>& a, const std::vector<Span>& b) {
  const auto key = [](const Span& span) {
    return std::tuple(span.at.buffer, span.at.share, span.at.cell, span.extent.first,
                      span.extent.cells);
  };
  return std::ranges::equal(a, b, {}, key, key);
}

class Leveller {
 public:
  Leveller(const Events& events, int rank)
      : events_(events), rank_(rank), history_(events.cell_count()) {
    const Ir& plan = events.plan;
    out_.name = plan.name;
    out_.in_place = plan.in_place;
    out_.cells = plan.input_chunks / plan.input_shares() * events.geometry.cells;
  }

  void add(int id) {
    const Event& event = events_[id];
    for (int first = 0, end = 0; first < event.cells; first = end) {
      for (end = first + 1; end < event.cells && continues(event, end);) ++end;
      add(event, events_.rank_of(id), first, end - first);
    }
  }

  Rounds finish() && {
    out_.digest = hash_bytes(all_sums_).low;
    for (const auto& [message, cells] : message_cells_)
      out_.most_cells_in_message = std::max(out_.most_cells_in_message, cells);
    for (Round& round : out_.rounds) {
      for (Contact& contact : round.contacts) {
        contact.edits_ours = are_same_cells(contact.offered, contact.delivered);
        contact.edits_its = are_same_cells(contact.read, contact.written);
      }
    }
    return std::move(out_);
  }

 private:
  /// Rounds count from 0, and -1 is before them all.
  struct History {
    int belongs = -1;  // see Extent::first
    int written = -1;
    bool written_by_owner = false;
    int read_by_owner = -1;
    int read_by_others = -1;
  };

  [[nodiscard]] Operand operand_at(int cell) const {
    const auto [ref, offset] = events_.locate(cell);
    const int chunk = ref.index + (ref.packets ? events_.plan.scratch_chunks : 0);
    const int index = chunk * events_.geometry.cells + offset;
    if (ref.buffer == Buffer::Scratch) return {ref.rank, ref.buffer, 0, index};
    return {ref.rank, ref.buffer, index / out_.cells, index % out_.cells};
  }

  [[nodiscard]] int belongs(int cell) const {
    return history_[cell].belongs >= 0 ? history_[cell].belongs : operand_at(cell).cell;
  }

  [[nodiscard]] bool is_original(int cell) const { return history_[cell].written < 0; }

  /// Whether cell `k` of the move lies right after the one before, in every operand.
  [[nodiscard]] bool continues(const Event& event, int k) const {
    const auto follows = [&](int first) { return operand_at(first + k).cell > 0; };
    const auto is_alike = [&](int first) {
      return is_original(first + k) == is_original(first + k - 1);
    };
    return belongs(event.sources[0] + k) == belongs(event.sources[0] + k - 1) + 1 &&
           std::ranges::all_of(event.sources, follows) &&
           std::ranges::all_of(event.sources, is_alike) &&
           std::ranges::all_of(event.targets, follows);
  }

  /// Only a rank's dealings with its own cells keep their order within a round.
  [[nodiscard]] int earliest_round(int cell, int mover, bool writes) const {
    const History& history = history_[cell];
    const bool owns = operand_at(cell).rank == mover;
    const int after_write = history.written + (owns && history.written_by_owner ? 0 : 1);
    if (!writes) return after_write;
    return std::max(
        {after_write, history.read_by_owner + (owns ? 0 : 1), history.read_by_others + 1});
  }

  void add(const Event& whole, int mover, int skipped, int cells) {
    Event event{.sources = whole.sources, .targets = whole.targets, .cells = cells};
    for (int& cell : event.sources) cell += skipped;
    for (int& cell : event.targets) cell += skipped;
    int round = 0;
    for_each_cell(event, [&](int cell, bool written) {
      round = std::max(round, earliest_round(cell, mover, written));
    });
    Sum sum{.extent = {belongs(event.sources[0]), cells}};
    for (const bool written : {false, true}) {
      for (const int first : written ? event.targets : event.sources) {
        for (int k = 0; k < cells; ++k)
          note(first + k, sum.extent.first + k, mover, round, written);
        Operand& operand = (written ? sum.targets : sum.sources).emplace_back(operand_at(first));
        operand.is_original = is_original(first);
        connect(operand, sum.extent, mover, round, written);
        append_bytes(all_sums_, std::array{mover, round, first, cells}.data(), 4);
      }
    }
    if (mover == rank_) at(round).sums.push_back(std::move(sum));
  }

  void note(int cell, int where_it_belongs, int mover, int round, bool written) {
    History& history = history_[cell];
    const Operand operand = operand_at(cell);
    if (!written) {
      out_.needs_even_cells |= belongs(cell) != where_it_belongs;
      int& read = operand.rank == mover ? history.read_by_owner : history.read_by_others;
      read = std::max(read, round);
      return;
    }
    history = {where_it_belongs, round, operand.rank == mover};
    out_.writes_input |= operand.buffer == Buffer::Input;
    if (operand.buffer == Buffer::Scratch) {
      out_.scratch_cells = std::max(out_.scratch_cells, operand.cell + 1);
    } else {
      out_.needs_even_cells |= operand.cell != where_it_belongs;
    }
  }

  void connect(Operand& operand, Extent extent, int mover, int round, bool written) {
    if (operand.rank == mover) return;
    out_.remote_buffers |= 1U << static_cast<int>(operand.buffer);
    message_cells_[{round, mover, operand.rank, written}] += extent.cells;
    if (mover != rank_ && operand.rank != rank_) return;
    const int peer = mover == rank_ ? operand.rank : mover;
    std::vector<Contact>& contacts = at(round).contacts;
    const auto index = std::ranges::find(contacts, peer, &Contact::peer) - contacts.begin();
    if (index == std::ssize(contacts)) contacts.push_back({peer});
    Contact& contact = contacts[index];
    if (mover == rank_) {
      operand.contact = static_cast<int>(index);
      (written ? contact.written : contact.read).push_back({operand, extent});
    } else {
      (written ? contact.delivered : contact.offered).push_back({operand, extent});
    }
  }

  Round& at(int round) {
    if (round >= std::ssize(out_.rounds)) out_.rounds.resize(round + 1);
    return out_.rounds[round];
  }

  const Events& events_;
  int rank_;
  Rounds out_;
  std::vector<History> history_;  // by cell
  std::map<std::tuple<int, int, int, bool>, int> message_cells_;
  std::string all_sums_;
};

}  // namespace

Rounds rounds_of(const Plan& plan, int rank) {
  const detail::PlanState& state = detail::PlanState::of(plan);
  state.require_right("run");
  const Events events(state.ir, geometries_of(state.ir).front());
  Leveller leveller(events, rank);
  for (const int event : run_once(events).sequence) leveller.add(event);
  return std::move(leveller).finish();
}

}  // namespace sennit::collective
