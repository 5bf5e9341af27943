// What the tuner finds, timed here and not in its workers, beside the default and a random search.
#include <algorithm>
#include <chrono>
#include <map>
#include <random>
#include <set>

#include "benchmarks/contender.hpp"

namespace sennit::bench {
namespace {

constexpr int tuned_rounds = 21;
constexpr std::size_t random_finalists = 8;
constexpr double seconds_for_a_trial = 0.003;

/// By config. Equal configs are timed as one.
std::map<std::string, Timing> time_in_turn(Workload& workload, const std::set<std::string>& configs,
                                           int count) {
  std::map<std::string, Contender> contenders;
  for (const std::string& config : configs)
    contenders.try_emplace(config, workload, Runner::Sennit, [&] { workload.run_sennit(); });
  for (int round = 0; round < count; ++round) {
    for (auto& [config, contender] : contenders) {
      workload.graph().configure(config);
      contender.time_round();
    }
  }
  std::map<std::string, Timing> timings;
  for (const auto& [config, contender] : contenders) timings[config] = contender.timing();
  return timings;
}

/// Each config sets its own share of the knobs, so that both near and far ones come up.
std::string random_config(const std::vector<TuneKnob>& space, std::mt19937_64& dice) {
  std::bernoulli_distribution is_set(std::uniform_real_distribution(0.1, 1.0)(dice));
  std::string config;
  for (const TuneKnob& knob : space) {
    if (is_set(dice))
      config += (config.empty() ? "" : " ") + knob.name + "=" +
                knob.choices[dice() % knob.choices.size()];
  }
  return config;
}

void search_at_random(Workload& workload, double seconds, std::uint64_t seed,
                      TunedMeasurement& result) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  std::mt19937_64 dice(seed);
  const auto time = [&](const std::string& config) {
    workload.graph().configure(config);
    workload.graph().prepare();
    Contender contender(workload, Runner::Sennit, [&] { workload.run_sennit(); });
    const double first = contender.time_batches(seconds_for_a_trial);
    return first > seconds_for_a_trial ? first : contender.time_batches(seconds_for_a_trial);
  };
  // The machine's speed drifts, so each is ranked by its ratio to a recent time of the default's.
  std::multimap<double, std::string> ranked;
  for (double usual = 0; std::chrono::steady_clock::now() < end; ++result.random_trials) {
    if (result.random_trials % 4 == 0) usual = time("");
    const std::string config = random_config(result.report.space, dice);
    double ratio = time(config) / usual;
    if (ratio < 1) ratio = std::max(ratio, time(config) / time(""));
    ranked.emplace(ratio, config);
  }
  std::set<std::string> finalists{""};
  for (auto next = ranked.begin(); next != ranked.end() && finalists.size() <= random_finalists;
       ++next)
    finalists.insert(next->second);
  const auto timings = time_in_turn(workload, finalists, tuned_rounds);
  result.random_config = std::ranges::min_element(timings, {}, [](const auto& entry) {
                           return entry.second.seconds;
                         })->first;
}

}  // namespace

TuneReport tune(const Row& row, const TuneOptions& options) {
  const std::unique_ptr<Workload> workload = row.make();
  workload->reset();
  return workload->graph().tune(options);
}

TunedMeasurement measure_tuned(const Row& row, const TuneOptions& options, double random_seconds) {
  const std::unique_ptr<Workload> workload = row.make();
  const Graph& graph = workload->graph();
  Contender checker(*workload, Runner::Sennit, [&] { workload->run_sennit(); });
  graph.configure("");
  const std::vector<double> expected = checker.result();
  workload->reset();
  TunedMeasurement result{graph.tune(options)};
  result.same_result = agree(expected, checker.result());
  if (random_seconds > 0) search_at_random(*workload, random_seconds, options.seed, result);
  const auto timings =
      time_in_turn(*workload, {"", result.report.config, result.random_config}, tuned_rounds);
  result.untuned = timings.at("");
  result.tuned = timings.at(result.report.config);
  result.random = timings.at(result.random_config);
  return result;
}

}  // namespace sennit::bench
