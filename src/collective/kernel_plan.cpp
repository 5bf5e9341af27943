#include "collective/kernel_plan.hpp"

#include <algorithm>

#include "collective/plan_state.hpp"
#include "collective/verify/progress.hpp"
#include "support/hash.hpp"

namespace sennit::collective {
namespace {

using Kind = KernelStep::Kind;

class Lowering {
 public:
  Lowering(const Events& events, int rank, int most_blocks)
      : events_(events),
        plan_(events.plan),
        rank_(rank),
        most_blocks_(most_blocks),
        steps_(plan_.size()),
        flags_(plan_.size()),
        posted_(events.counters.size()),
        taken_(events.counters.size()),
        arrived_(events.barriers),
        tickets_(events.threads.size()) {
    const int cells = events.geometry.cells;
    out_.name = plan_.name;
    out_.share_cells = plan_.input_chunks / plan_.input_shares() * cells;
    out_.plain_cells = (plan_.input_chunks + plan_.output_chunks + plan_.scratch_chunks) * cells;
    out_.packet_cells = events.cell_count() / plan_.size() - out_.plain_cells;
    out_.input_cell = place_of(events.first_cell({rank, Buffer::Input})).cell;
    out_.output_cell = place_of(events.first_cell({rank, Buffer::Output})).cell;
    out_.blocks.resize(
        std::clamp(static_cast<int>(plan_.ranks[rank].blocks.size()), 1, most_blocks));
  }

  KernelPlan run(const Run& run) && {
    // A port never waits, so its work can be done the moment that it is handed over.
    std::vector<int> handed_over(events_.events.size(), -1);
    for (const int id : run.sequence) {
      if (is_ports(id)) handed_over[events_[id].after] = id;
    }
    for (const int id : run.sequence) {
      if (is_ports(id)) continue;
      add(events_[id]);
      if (handed_over[id] >= 0) add(events_[handed_over[id]]);
    }
    for (const Rank& rank : plan_.ranks) all_steps_ += std::to_string(rank.blocks.size()) + ' ';
    out_.digest = hash_bytes(all_steps_).low;
    out_.most_steps = std::ranges::max(steps_);
    out_.most_flags = std::ranges::max(flags_);
    out_.flags = flags_[rank_];
    return std::move(out_);
  }

 private:
  [[nodiscard]] bool is_ports(int id) const {
    return events_.threads[events_[id].thread].port >= 0;
  }

  [[nodiscard]] Place place_of(int cell) const {
    const int on_rank = out_.plain_cells + out_.packet_cells;
    const bool packets = events_.is_packet(cell);
    return {cell / on_rank, cell % on_rank - (packets ? out_.plain_cells : 0), packets};
  }

  void add(const Event& event) {
    switch (event.kind) {
      case EventKind::Move: return move(event);
      case EventKind::Await:
        return emit(event, {.kind = Kind::Await, .sources = {place_of(event.id)}, .cells = 1});
      case EventKind::Post:
        return posted_[event.id].push_back(post(event, events_.counters[event.id].owner));
      case EventKind::Take:
        if (const int post = taken_[event.id]++ - events_.counters[event.id].initial; post >= 0)
          emit(event, {.kind = Kind::Wait, .flag = posted_[event.id].at(post)});
        return;
      case EventKind::Arrive:
        tickets_[event.thread] = static_cast<int>(arrived_[event.id].size());
        return arrived_[event.id].push_back(post(event, events_.threads[event.thread].rank));
      case EventKind::Leave: return leave(event);
      default: return;  // it orders only what one block does
    }
  }

  int post(const Event& event, int owner) {
    emit(event, {.kind = Kind::Post, .rank = owner, .flag = flags_[owner]});
    return flags_[owner]++;
  }

  void leave(const Event& event) {
    const int ticket = tickets_[event.thread], arrivals = event.op->arrivals;
    for (int k = ticket / arrivals * arrivals, end = k + arrivals; k < end; ++k) {
      if (k != ticket) emit(event, {.kind = Kind::Wait, .flag = arrived_[event.id].at(k)});
    }
  }

  [[nodiscard]] bool is_whole_switch(const std::vector<Ref>& refs,
                                     const std::vector<Place>& places) const {
    const auto is_alike = [&](const Place& place) {
      return !place.packets && place.cell == places[0].cell;
    };
    return refs.size() == 1 && refs[0].via == Via::Switch && plan_.size() > 1 &&
           std::ssize(places) == plan_.size() && std::ranges::all_of(places, is_alike);
  }

  void move(const Event& event) {
    KernelStep step{.cells = event.cells};
    for (const int cell : event.sources) step.sources.push_back(place_of(cell));
    for (const int cell : event.targets) step.targets.push_back(place_of(cell));
    step.loads_through_switch = is_whole_switch(event.op->moves[0].sources, step.sources);
    step.stores_through_switch = is_whole_switch(event.op->moves[0].targets, step.targets);
    out_.uses_switch |= step.loads_through_switch || step.stores_through_switch;
    emit(event, std::move(step));
  }

  void emit(const Event& event, KernelStep step) {
    const Thread& thread = events_.threads[event.thread];
    const auto note = [&](std::initializer_list<int> numbers) {
      append_bytes(all_steps_, numbers.begin(), numbers.size());
    };
    note({thread.rank, thread.block, static_cast<int>(step.kind), step.rank, step.flag, step.cells,
          static_cast<int>(step.sources.size()), step.loads_through_switch,
          step.stores_through_switch, out_.share_cells});
    for (const std::vector<Place>* places : {&step.sources, &step.targets}) {
      for (const auto& [rank, cell, packets] : *places) {
        note({rank, cell, packets});
        out_.only_packets_cross &= packets || rank == thread.rank;
      }
    }
    ++steps_[thread.rank];
    if (thread.rank != rank_) return;
    std::vector<KernelStep>& block = out_.blocks[thread.block % most_blocks_];
    if (step.kind == Kind::Await && !block.empty() && block.back().kind == Kind::Await) {
      const Place &last = block.back().sources[0], &next = step.sources[0];
      if (last.rank == next.rank && last.cell + block.back().cells == next.cell) {
        ++block.back().cells;
        return;
      }
    }
    block.push_back(std::move(step));
  }

  const Events& events_;
  const Ir& plan_;
  int rank_;
  int most_blocks_;
  KernelPlan out_;
  std::vector<int> steps_;                 // by rank
  std::vector<int> flags_;                 // by rank
  std::vector<std::vector<int>> posted_;   // flags, by counter
  std::vector<int> taken_;                 // by counter
  std::vector<std::vector<int>> arrived_;  // flags, by barrier
  std::vector<int> tickets_;               // by thread: its place among those
  std::string all_steps_;
};

}  // namespace

KernelPlan kernel_plan_of(const Plan& plan, int rank, int most_blocks) {
  const detail::PlanState& state = detail::PlanState::of(plan);
  state.require_right("run");
  const Events events(state.ir, geometries_of(state.ir).front());
  return Lowering(events, rank, most_blocks).run(run_once(events));
}

}  // namespace sennit::collective
