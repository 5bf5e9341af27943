#include "simulator/simulator.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <random>

#include "collective/plan_state.hpp"
#include "support/error.hpp"
#include "support/extreme.hpp"
#include "support/rounding.hpp"
#include "support/settings.hpp"
#include "support/text.hpp"
#include "support/threads/thread_pool.hpp"

namespace sennit::collective {
namespace {

/// A custom plan may move any chunk anywhere, so each of its chunks is a share.
int shares_in_input(const Ir& plan) {
  return plan.collective == Collective::Custom ? plan.input_chunks : plan.input_shares();
}

/// Of the geometries that were verified, the one whose rounds are nearest their real size.
Geometry geometry_for(const Ir& plan, std::int64_t input_size, std::optional<std::uint64_t> seed) {
  std::vector<Geometry> all = geometries_of(plan);
  if (seed) return all[*seed % all.size()];
  const std::int64_t chunk_bytes = input_size * std::int64_t{sizeof(double)} / plan.input_chunks;
  Geometry best = all.front();
  for (const Geometry& geometry : all) {
    const bool wants_more = !plan.pipelines.empty() && best.cells * best.cell_bytes < chunk_bytes;
    if (wants_more && geometry.cells > best.cells) best = geometry;
  }
  return best;
}

std::int64_t cells_in_share(const Events& events) {
  return events.plan.input_chunks / shares_in_input(events.plan) *
         std::int64_t{events.geometry.cells};
}

}  // namespace

Simulator::Simulator(const Ir& plan, const Geometry& geometry, const RankData& inputs)
    : events_(plan, geometry),
      machine_(events_),
      count_(std::ssize(inputs[0]) / shares_in_input(plan)),
      cell_length_(ceil_div(count_, cells_in_share(events_))) {
  const double bytes = static_cast<double>(cell_length_) * events_.cell_count() * sizeof(double);
  if (bytes > 0.5 * static_cast<double>(sysconf(_SC_PHYS_PAGES)) *
                  static_cast<double>(sysconf(_SC_PAGESIZE)))
    fail("the ranks' buffers would take {:.1f} GiB, which is over half the memory",
         bytes / (1 << 30));
  memory_.assign(cell_length_ * events_.cell_count(), std::numeric_limits<double>::quiet_NaN());
  for (int rank = 0; rank < plan.size(); ++rank) {
    for (int share = 0; share < shares_in_input(plan); ++share) {
      std::copy_n(inputs[rank].begin() + share * count_, count_,
                  memory_.begin() + start_of(rank, Buffer::Input, share));
    }
  }
}

std::int64_t Simulator::start_of(int rank, Buffer buffer, int share) const {
  return (events_.first_cell({rank, buffer}) + share * cells_in_share(events_)) * cell_length_;
}

RankData Simulator::outputs() const {
  const Ir& plan = events_.plan;
  const int shares = plan.output_chunks / (plan.input_chunks / shares_in_input(plan));
  RankData all(plan.size());
  for (int rank = 0; rank < plan.size(); ++rank) {
    for (int share = 0; share < shares; ++share) {
      const auto first = memory_.begin() + start_of(rank, Buffer::Output, share);
      all[rank].insert(all[rank].end(), first, first + count_);
    }
  }
  return all;
}

/// A plan may write packets again, unchanged, while others read them.
bool Simulator::is_there_already(int first_cell, int cells) const {
  for (int cell = first_cell; cell < first_cell + cells; ++cell) {
    if (machine_.writer_of(cell) < 0) return false;
  }
  return true;
}

void Simulator::move(const Event& event) {
  constexpr std::int64_t strip = 512;
  std::array<double, strip> sum;  // apart, since a target may also be a later source
  const auto fold = [&](const double* term, std::int64_t length, auto operation) {
    std::transform(sum.begin(), sum.begin() + length, term, sum.begin(), operation);
  };
  for (std::int64_t at = 0; at < event.cells * cell_length_; at += strip) {
    const std::int64_t length = std::min(strip, event.cells * cell_length_ - at);
    const auto data = [&](int cell) { return &memory_[cell * cell_length_ + at]; };
    std::copy_n(data(event.sources[0]), length, sum.begin());
    for (std::size_t k = 1; k < event.sources.size(); ++k) {
      const double* term = data(event.sources[k]);
      switch (events_.plan.reduction) {
        case Reduction::Sum: fold(term, length, std::plus()); break;
        case Reduction::Min:
          fold(term, length, [](double a, double b) { return extreme_of<true>(a, b); });
          break;
        case Reduction::Max:
          fold(term, length, [](double a, double b) { return extreme_of<false>(a, b); });
          break;
      }
    }
    for (const int target : event.targets) {
      if (!is_there_already(target, event.cells)) std::copy_n(sum.begin(), length, data(target));
    }
  }
}

bool Simulator::try_step(int thread) {
  const int event = machine_.next(thread);
  if (event < 0 || !machine_.try_begin(event)) return false;
  move(events_[event]);
  machine_.end(event);
  return true;
}

bool Simulator::run_in_random_order(std::uint64_t seed) {
  std::mt19937_64 dice(seed);
  // Threads of very different speeds find what evenly matched ones would not.
  std::vector<int> active(events_.threads.size());
  std::iota(active.begin(), active.end(), 0);
  std::ranges::shuffle(active, dice);
  const std::uint64_t reshuffle_one_in = std::uint64_t{1} << (dice() % 10);
  while (!active.empty()) {
    const auto ran = std::ranges::find_if(active, [&](int thread) { return try_step(thread); });
    if (ran == active.end()) return false;
    if (machine_.next(*ran) < 0) {
      active.erase(ran);
    } else if (dice() % reshuffle_one_in == 0) {
      std::swap(*ran, active[dice() % active.size()]);
    }
  }
  return true;
}

void Simulator::run_on_threads(int threads) {
  const auto count = static_cast<int>(events_.threads.size());
  std::vector<std::atomic<bool>> claimed(count);
  std::atomic<int> unfinished = count;
  // Any worker may step any block, so the run ends even if the pool has only one to give.
  ThreadPool::shared().run(threads, threads, [&](int worker) {
    for (int k = worker * (count / threads), idle = 0; unfinished > 0; k = (k + 1) % count) {
      bool moved = false;
      if (machine_.next(k) >= 0 && !claimed[k].exchange(true)) {
        while (try_step(k)) moved = true;
        if (moved && machine_.next(k) < 0) --unfinished;
        claimed[k] = false;
      }
      idle = moved ? 0 : idle + 1;
      if (idle < count) continue;
      std::this_thread::yield();
      idle = 0;
    }
  });
}

std::int64_t Plan::input_size(std::int64_t count) const {
  constexpr std::int64_t most_count = 1LL << 40;
  if (count < 0 || count > most_count)
    fail("the count must be from 0 to {}, not {}", most_count, count);
  return collective() == Collective::Custom ? round_up(count, state_->ir.input_chunks)
                                            : count * state_->ir.input_shares();
}

RankData Plan::run(const RankData& inputs, std::optional<std::uint64_t> seed) const {
  const Ir& plan = state_->ir;
  state_->require_right("run");
  if (std::ssize(inputs) != ranks())
    fail("\"{}\" has {}, but is given {}", name(), counted(ranks(), "rank", "ranks"),
         counted(std::ssize(inputs), "input", "inputs"));
  const std::int64_t size = std::ssize(inputs[0]);
  for (const std::vector<double>& input : inputs) {
    if (std::ssize(input) != size)
      fail("the inputs have {} and {} elements; they must be equal", size, input.size());
  }
  if (size % shares_in_input(plan) != 0)
    fail("an input of {} elements cannot be shared evenly among {} {}", size, shares_in_input(plan),
         collective() == Collective::Custom ? "chunks" : "ranks");

  Simulator simulator(plan, geometry_for(plan, size, seed), inputs);
  if (seed) {
    ensure(simulator.run_in_random_order(*seed), "a verified plan hung");
  } else {
    simulator.run_on_threads(settings().threads);
  }
  return simulator.outputs();
}

}  // namespace sennit::collective
