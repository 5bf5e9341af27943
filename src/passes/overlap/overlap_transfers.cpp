// A list scheduler over starts, waits and work. No wait moves ahead of a start that came before it,
// so a rank that blocks has started all that it would have in program order: if that order cannot
// deadlock, neither can this.
#include <algorithm>
#include <limits>

#include "ir/boxes.hpp"
#include "passes/dependences.hpp"
#include "passes/overlap/tiles.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

/// How far a step may move; keeps the pass linear. A three-dimensional halo is 78 items.
constexpr int window = 256;
/// A small all-reduce waits for so much work, if that feeds another which could join it.
constexpr double most_cycles_before_merging = 10000;
constexpr int nothing = std::numeric_limits<int>::max();

/// Compiled code that is not told its tile may use MPI itself, or rely on what has been received.
/// Code that is told its tile is a fence only if the backend lends it copies of its whole views.
bool is_fence(const Step& step, bool lends_copies) {
  if (const auto* body = body_of(step)) {
    return holds_transfer(step) || std::ranges::any_of(*body, [&](const Step& inner) {
             return is_fence(inner, lends_copies);
           });
  }
  const auto* callback = std::get_if<CallbackStep>(&step);
  return callback && !callback->foreign.is_ours && (callback->range.rank == 0 || lends_copies);
}

bool is_loop_end(const TransferStep& launch) {
  return launch.transfer->kind == graph::TransferFacts::Kind::LoopEnd;
}

struct Item {
  enum class Kind : std::uint8_t { Work, Fence, Start, Wait };

  Item(Step from, bool lends_copies) : step(std::move(from)), footprints(footprints_of(step)) {
    const auto* launch = std::get_if<TransferStep>(&step);
    if (!launch || is_loop_end(*launch)) {
      kind = launch || is_fence(step, lends_copies) ? Kind::Fence : Kind::Work;
      return;
    }
    kind = launch->phase == Phase::Wait ? Kind::Wait : Kind::Start;
    // This pass orders the transfers itself, so it ignores their tokens, but not a stream's.
    std::erase_if(footprints, [&](const Footprint& footprint) {
      return footprint.buffer == launch->views.back().buffer ||
             (footprint.write && std::ranges::count(launch->order, footprint) > 0);
    });
  }

  [[nodiscard]] bool is_transfer() const { return kind == Kind::Start || kind == Kind::Wait; }
  [[nodiscard]] const TransferStep& launch() const { return std::get<TransferStep>(step); }
  [[nodiscard]] bool merges() const { return kind == Kind::Start && launch().transfer->merges; }

  Step step;
  std::vector<Footprint> footprints;
  Kind kind;
  std::vector<int> after;
  bool is_followed = false;
  int feeds = nothing;  // the first start that follows it
  bool done = false;
};

/// Apart from the iterations' own accesses.
bool conflicts_as_a_whole(const Launch& work, const Item& transfer) {
  std::vector<Footprint> others = work.order;
  for (const int result : work.results) others.push_back(value_footprint(result, Type::Bool, true));
  if (work.end) others.push_back(value_footprint(work.end->buffer, work.end->type, false));
  return conflict(others, transfer.footprints);
}

bool work_conflicts(const Item& work, const Item& transfer) {
  if (work.kind == Item::Kind::Fence) return true;
  if (!conflict(work.footprints, transfer.footprints)) return false;
  const auto* launch = step_as<Launch>(work.step);
  return !launch || launch->renames() || conflicts_as_a_whole(*launch, transfer) ||
         Tiler(*launch).conflicts(launch->range, transfer.launch());
}

/// One of them is a transfer.
bool must_precede(const Item& earlier, const Item& later) {
  if (!earlier.is_transfer()) return work_conflicts(earlier, later);
  if (!later.is_transfer()) return work_conflicts(later, earlier);
  const TransferStep& first = earlier.launch();
  const TransferStep& second = later.launch();
  if (later.kind == Item::Kind::Wait) return earlier.kind == Item::Kind::Start;
  if (earlier.kind == Item::Kind::Start && first.transfer->lane == second.transfer->lane)
    return true;
  return first.calls == second.calls || transfers_conflict(first, second);
}

class Scheduler {
 public:
  Scheduler(std::vector<Step> steps, bool lends_copies) {
    for (Step& step : steps) {
      auto* launch = std::get_if<TransferStep>(&step);
      const bool is_whole = launch && launch->phase == Phase::Whole && !is_loop_end(*launch);
      if (is_whole) launch->phase = Phase::Start;
      if (is_whole && launch->transfer->kind != graph::TransferFacts::Kind::Send) {
        items_.emplace_back(*launch, lends_copies);
        launch->phase = Phase::Wait;
      }
      items_.emplace_back(std::move(step), lends_copies);
    }
    link();
  }

  /// Moves the waits that nothing follows to the start of the next pass, and returns copies of
  /// them.
  std::vector<Step> carry_waits(const Control& control) {
    std::vector<Footprint> tested;
    if (control.condition) tested = {value_footprint(*control.condition, Type::Bool, false)};
    const auto kept = std::ranges::stable_partition(items_, [&](const Item& item) {
      return item.kind == Item::Kind::Wait && !item.is_followed &&
             !conflict(item.footprints, tested);
    });
    std::vector<Step> carried;
    for (auto item = items_.begin(); item != kept.begin(); ++item) carried.push_back(item->step);
    if (!carried.empty()) link();
    return carried;
  }

  std::vector<Step> run() && {
    while (first_ < std::ssize(items_)) {
      if (const int next = choose(); next != nothing) {
        emit(next);
      } else {
        unblock();
      }
      while (first_ < std::ssize(items_) && items_[first_].done) ++first_;
    }
    return std::move(done_);
  }

 private:
  void link() {
    Dependences dependences;
    std::vector<int> works;
    for (int k = 0; k < std::ssize(items_); ++k) {
      Item& item = items_[k];
      item.after.clear();
      item.feeds = nothing;
      if (!item.is_transfer()) {
        for (const int work : dependences.add(item.step)) item.after.push_back(works[work]);
        works.push_back(k);
      }
      for (int earlier = std::max(k - window, 0); earlier < k; ++earlier) {
        if ((item.is_transfer() || items_[earlier].is_transfer()) &&
            must_precede(items_[earlier], item))
          item.after.push_back(earlier);
      }
      item.is_followed = k + window < std::ssize(items_);
      for (const int earlier : item.after) items_[earlier].is_followed = true;
    }
    for (int k = static_cast<int>(items_.size()); k-- > 0;) {
      const int feeds = items_[k].kind == Item::Kind::Start ? k : items_[k].feeds;
      for (const int earlier : items_[k].after)
        items_[earlier].feeds = std::min(items_[earlier].feeds, feeds);
    }
  }

  [[nodiscard]] int end() const {
    return std::min(first_ + window, static_cast<int>(items_.size()));
  }

  [[nodiscard]] bool is_ready(int k) const {
    return !items_[k].done &&
           std::ranges::all_of(items_[k].after, [&](int earlier) { return items_[earlier].done; });
  }

  [[nodiscard]] bool is_quick_way_to_merge(const Item& work) const {
    const auto* launch = step_as<Launch>(work.step);
    return work.feeds != nothing && items_[work.feeds].merges() && launch && launch->is_open() &&
           launch->strategy.cycles <= most_cycles_before_merging;
  }

  /// A start, or else the work that leads to the first start. `nothing` if only waits are ready.
  [[nodiscard]] int choose() const {
    int start = nothing;
    int work = nothing;
    for (int k = first_; k < end(); ++k) {
      const Item& item = items_[k];
      if (item.kind == Item::Kind::Wait || !is_ready(k)) continue;
      if (item.kind == Item::Kind::Start) {
        if (!item.merges()) return k;
        start = std::min(start, k);
      } else if (work == nothing || item.feeds < items_[work].feeds) {
        work = k;
      }
    }
    return start == nothing || (work != nothing && is_quick_way_to_merge(items_[work])) ? work
                                                                                        : start;
  }

  Step take(int k) {
    items_[k].done = true;
    return items_[k].is_transfer() ? items_[k].step : std::move(items_[k].step);
  }

  void emit(int k) {
    auto* last = done_.empty() ? nullptr : std::get_if<TransferStep>(&done_.back());
    if (items_[k].merges() && last && last->phase == Phase::Start && last->transfer->merges)
      last->joins_next = last->transfer->lane == items_[k].launch().transfer->lane;
    if (items_[k].kind == Item::Kind::Wait && last && last->phase == Phase::Start &&
        last->calls == items_[k].launch().calls && last->transfer->piece_bytes == 0) {
      last->phase = Phase::Whole;
      items_[k].done = true;
      return;
    }
    done_.push_back(take(k));
  }

  /// Waits for what the first item that is not itself a wait needs.
  void unblock() {
    int blocked = first_;
    while (blocked < end() && (items_[blocked].done || items_[blocked].kind == Item::Kind::Wait))
      ++blocked;
    if (blocked == end()) {
      emit(first_);
      return;
    }
    std::vector<int> waits = items_[blocked].after;
    std::erase_if(waits, [&](int k) { return items_[k].done; });
    const auto* kernel = step_as<Launch>(items_[blocked].step);
    const bool can_split = kernel && items_[blocked].kind == Item::Kind::Work &&
                           (kernel->role == Role::Loop || kernel->role == Role::Native) &&
                           !why_not_tiled(*kernel);
    if (!can_split || !split(blocked, waits)) emit(waits.front());
  }

  /// False, with the wait to do first at the front of `waits`, if it must wait before it starts.
  bool split(int k, std::vector<int>& waits) {
    const Launch& kernel = *step_as<Launch>(items_[k].step);
    const Tiler tiler(kernel);
    const auto size_of = [&](int wait) { return items_[wait].launch().views[0].layout.size(); };
    std::vector<int> largest_first = waits;  // a grid's faces take its corners with them
    std::ranges::stable_sort(largest_first, std::greater(), size_of);
    ir::Box interior = kernel.range;
    std::int64_t cycles = 0;
    for (const int wait : largest_first) {
      const auto rest = tiler.trimmed(interior, items_[wait].launch());
      if (!rest || conflicts_as_a_whole(kernel, items_[wait])) {
        waits = {wait};
        return false;
      }
      interior = *rest;
      cycles += items_[wait].launch().transfer->cycles;
    }
    if (!is_worth_splitting(kernel, interior, cycles)) return false;
    Split parts{.parts = {{{interior}}, {ir::rim_of(kernel.range, interior)}}};
    for (const int wait : waits) parts.body.push_back(take(wait));
    parts.body.push_back(take(k));
    done_.emplace_back(std::move(parts));
    return true;
  }

  std::vector<Item> items_;
  std::vector<Step> done_;
  int first_ = 0;  // that is not done
};

/// `control`, which may be null, holds `steps`. Returns the waits that must follow it.
std::vector<Step> overlap(std::vector<Step>& steps, const Control* control, bool lends_copies) {
  std::vector<Step> flat;
  for (Step& step : steps) {
    auto* inner = holds_transfer(step) ? std::get_if<Control>(&step) : nullptr;
    std::vector<Step> waits =
        inner ? overlap(inner->body, inner, lends_copies) : std::vector<Step>();
    flat.push_back(std::move(step));
    std::ranges::move(waits, std::back_inserter(flat));
  }
  Scheduler scheduler(std::move(flat), lends_copies);
  std::vector<Step> carried;
  if (control && control->limit.value_or(2) > 1) carried = scheduler.carry_waits(*control);
  steps = std::move(scheduler).run();
  return carried;
}

}  // namespace

void overlap_transfers(Costed& schedule) {
  schedule.before_overlap = schedule.steps;
  overlap(schedule.steps, nullptr, schedule.config.has_own_memory);
}

}  // namespace sennit::passes
