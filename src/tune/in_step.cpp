// Every rank must make the same calls here, so each decision rests on values that all have
// exchanged.
#include <algorithm>
#include <deque>

#include "passes/sites.hpp"
#include "support/process/limits.hpp"
#include "support/threads/polling.hpp"
#include "tune/stages.hpp"

namespace sennit::tune {
namespace {

using graph::Way;
using passes::Knob;

constexpr double cycles_per_second = 3e9;
constexpr double seconds_for_a_sample = 0.001;
constexpr int least_laps = 3;
constexpr int most_laps = 9;

bool is_collective(const graph::Loop& loop) {
  return loop.transfer && loop.transfer->is_collective();
}

/// Collectives that are alike.
struct Subject {
  const graph::Loop* loop;
  std::vector<int> sites;
};

struct Producer {
  double seconds = 0;
  int chunks = 1;
};

Producer producer_of(int site, const std::vector<passes::Step>& steps) {
  for (const passes::Step& step : steps) {
    const auto* split = std::get_if<passes::Split>(&step);
    if (split && split->kind == passes::Split::Kind::Chunks &&
        std::get<passes::TransferStep>(split->transfers()[0]).site == site) {
      const passes::Strategy& strategy = split->kernel().strategy;
      return {strategy.cycles / strategy.threads / cycles_per_second,
              static_cast<int>(split->parts.size())};
    }
    const auto* body = body_of(step);
    if (const Producer found = body ? producer_of(site, *body) : Producer(); found.seconds > 0)
      return found;
  }
  return {};
}

class TimedCollective {
 public:
  TimedCollective(const graph::Loop& loop, const graph::Transfer& original, Producer producer)
      : transfer_(original.clone()), producer_(producer) {
    for (const ir::ViewBinding& view : loop.views) {
      const ir::Interval bytes = ir::bytes_of(view.layout);
      const bool fits = 2 * (bytes.hi - bytes.lo) < available_memory_bytes();
      views_.push_back(fits ? memory_.emplace_back().allocate(bytes.hi - bytes.lo) : nullptr);
      bytes_ = std::max(bytes_, bytes.hi - bytes.lo);
    }
  }

  [[nodiscard]] bool has_memory() const { return std::ranges::count(views_, nullptr) == 0; }

  double sample(Way way, int runs) {
    transfer_->prefer(way, true);
    from_all(&transfer_->rank_group(), true);
    const Clock::time_point start = Clock::now();
    for (int k = 0; k < runs; ++k) run(way.instances > 0 ? way.instances : producer_.chunks);
    return seconds_since(start) / runs;
  }

 private:
  void run(int chunks) {
    if (producer_.seconds == 0) return transfer_->start_and_wait(views_);
    transfer_->start(views_, {.ready_bytes = 0});
    for (int chunk = 1; chunk <= chunks; ++chunk) {
      for (const auto start = Clock::now(); seconds_since(start) < producer_.seconds / chunks;)
        polling::poll();
      transfer_->release(chunk < chunks ? bytes_ / chunks * chunk : graph::Transfer::everything);
    }
    transfer_->wait();
  }

  std::shared_ptr<graph::Transfer> transfer_;
  Producer producer_;
  std::deque<Allocation> memory_;
  std::vector<std::byte*> views_;
  std::int64_t bytes_ = 0;
};

passes::Knobs knobs_for(Way way, const std::vector<int>& sites) {
  passes::Knobs knobs;
  for (const int site : sites) {
    if (way.algorithm != Way::Algorithm::Usual)
      knobs.values[{site, Knob::Algorithm}] = static_cast<int>(way.algorithm);
    if (way.instances > 0) knobs.values[{site, Knob::Instances}] = way.instances;
  }
  return knobs;
}

std::vector<Way> ways_of(const graph::Loop& loop, const Tunable& tuned) {
  std::vector<std::byte*> views(loop.views.size());
  std::ranges::transform(loop.views, views.begin(), [&](const ir::ViewBinding& view) {
    return tuned.storages[view.buffer]->address();
  });
  return tuned.program.transfers[loop.foreign.callback]->ways(views);
}

/// The first of `ways` is the usual one. Empty if that won, but some were not timed.
std::optional<Way> race(TimedCollective& timed, graph::RankGroup& rank_group, std::vector<Way> ways,
                        const Subject& subject, double seconds, Journal& journal,
                        const TuneOptions& options) {
  const std::size_t all_ways = ways.size();
  timed.sample({}, 1);
  const double usual = std::ranges::max(from_all(&rank_group, timed.sample({}, 1)));
  const int runs = static_cast<int>(std::clamp<double>(seconds_for_a_sample / usual, 1, 100));
  const double samples_in_budget = seconds / (usual * runs);
  ways.resize(static_cast<std::size_t>(
      std::clamp(samples_in_budget / (least_laps + 1), 1.0, static_cast<double>(ways.size()))));
  const auto rounds = static_cast<int>(std::clamp<double>(
      samples_in_budget / static_cast<double>(ways.size()) - 1, least_laps, most_laps));
  std::vector<std::vector<double>> samples(ways.size());
  for (int round = 0; ways.size() > 1 && round <= rounds; ++round) {
    for (std::size_t k = 0; k < ways.size(); ++k) {
      if (std::ranges::max(
              from_all(&rank_group, int{options.should_stop && options.should_stop()})) > 0)
        return {};
      if (round == 0 && k > 0) journal.started(knobs_for(ways[k], subject.sites).text());
      const double taken = std::ranges::max(from_all(&rank_group, timed.sample(ways[k], runs)));
      if (round > 0) samples[k].push_back(taken);  // the first builds its plan
    }
  }
  if (ways.size() == 1) return {};
  const std::vector<Standing> standings = standings_of(samples);
  for (std::size_t k = 1; k < ways.size(); ++k, ++journal.report.tried) {
    journal.retimed(knobs_for(ways[k], subject.sites).text(),
                    standings[k].seconds / standings[0].seconds, standings[k].seconds);
  }
  const Verdict verdict = judge(&rank_group, standings);
  if (verdict.winner > 0) {
    journal.note(fmt::format("{} of {}: {:.2f}x", subject.loop->source.call,
                             subject.loop->transfer->what,
                             verdict.default_seconds / verdict.best_seconds));
  }
  if (verdict.winner == 0 && ways.size() < all_ways) return {};
  return ways[verdict.winner];
}

}  // namespace

std::vector<graph::RankGroup*> rank_groups_of(const graph::Program& program) {
  std::vector<graph::RankGroup*> rank_groups;
  graph::for_each_loop(program.nodes, [&](const graph::Loop& loop) {
    if (!is_collective(loop)) return;
    graph::RankGroup* rank_group = &program.transfers[loop.foreign.callback]->rank_group();
    if (rank_group->size() > 1 && std::ranges::count(rank_groups, rank_group) == 0)
      rank_groups.push_back(rank_group);
  });
  return rank_groups;
}

void tune_in_step(const Tunable& tuned, graph::RankGroup& rank_group, double seconds,
                  Journal& journal, const TuneOptions& options, passes::Knobs& knobs) {
  const graph::Program& program = tuned.program;
  std::map<std::string, Subject> subjects;  // by what all ranks call them
  passes::Sites sites;
  graph::for_each_loop(program.nodes, [&](const graph::Loop& loop) {
    const int site = sites.of(loop);
    if (!is_collective(loop) ||
        &program.transfers[loop.foreign.callback]->rank_group() != &rank_group ||
        ways_of(loop, tuned).empty())
      return;
    const std::string name = loop.source.call + loop.transfer->what + loop.transfer->how;
    subjects.try_emplace(name, Subject{&loop}).first->second.sites.push_back(site);
  });
  std::string listing;
  for (const auto& [name, subject] : subjects) listing += name;
  if (std::ranges::count(from_all(&rank_group, listing), listing) < rank_group.size()) return;

  seconds = std::ranges::min(from_all(&rank_group, seconds));
  if (seconds <= 0) return;
  for (const auto& [name, subject] : subjects) {
    const graph::Loop& loop = *subject.loop;
    TimedCollective timed(loop, *program.transfers[loop.foreign.callback],
                          producer_of(subject.sites[0], tuned.schedule.steps));
    if (std::ranges::count(from_all(&rank_group, int{timed.has_memory()}), 0) > 0) continue;
    std::vector<Way> ways = ways_of(loop, tuned);
    ways.insert(ways.begin(), Way());
    const std::optional<Way> way =
        race(timed, rank_group, std::move(ways), subject,
             seconds / static_cast<double>(subjects.size()), journal, options);
    if (!way) continue;
    for (const int site : subject.sites) {
      for (const Knob knob : {Knob::Algorithm, Knob::Instances}) knobs.values.erase({site, knob});
    }
    knobs.values.merge(knobs_for(*way, subject.sites).values);
  }
}

}  // namespace sennit::tune
