#include "tune/worker/pool.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace sennit::tune {
namespace {

constexpr int most_workers = 4;
constexpr int checks_until_stale = 4;
/// A candidate that takes so many times as long as the default did is taken to hang.
constexpr double patience = 20;
constexpr double least_seconds_to_compile = 2;
constexpr double least_seconds_to_run = 1;
constexpr double usual_limit_to_compile = 30;
constexpr double most_seconds_for_default = 600;
constexpr double seconds_to_start = 10;
constexpr double bytes_per_second_at_start = 1e8;
constexpr double seconds_for_a_batch = 0.001;
constexpr int most_runs_in_a_batch = 2000;
/// So much data is slow to copy into one more worker.
constexpr double bytes_per_second_of_budget = 2e7;

}  // namespace

double quantile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  const double place = fraction * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)],
                   place - static_cast<double>(below));
}

Pool::Pool(const Job& job, const Snapshot& snapshot, Journal& journal,
           const std::function<bool()>& should_stop)
    : job_(encode_job(job)),
      snapshot_(snapshot),
      journal_(journal),
      should_stop_(should_stop),
      seats_(1),
      seconds_to_compile_(
          std::clamp(journal.budget, 2 * least_seconds_to_compile, most_seconds_for_default)),
      seconds_to_run_(
          std::clamp(journal.budget, 2 * least_seconds_to_run, most_seconds_for_default)) {
  measure_default();
  const bool copying_outweighs_compiling =
      runs_are_long() &&
      static_cast<double>(snapshot.bytes) > bytes_per_second_of_budget * journal.budget;
  if (!copying_outweighs_compiling)
    seats_.resize(std::min({most_workers, job.defaults.threads, snapshot.workers_that_fit}));
}

void Pool::fill_seats(int first, int end) {
  const double seconds = seconds_to_start + static_cast<double>(snapshot_.bytes_for_worker) /
                                                bytes_per_second_at_start;
  try {
    std::vector<Worker*> starting;
    for (int k = first; k < end; ++k) {
      if (seats_[k].worker && !seats_[k].worker->has_ended()) continue;
      seats_[k] = {std::make_unique<Worker>(snapshot_, should_stop_)};
      starting.push_back(seats_[k].worker.get());
      starting.back()->ask(Word::Load, job_, seconds);
    }
    for (Worker* worker : starting) worker->answer_bytes();
  } catch (const Mishap& mishap) {
    fail("a worker did not start: {}", mishap.what());
  }
}

template <class Action>
auto Pool::attempt(const std::string& config, const Action& action)
    -> std::optional<decltype(action())> {
  if (has_failed(config)) return {};
  try {
    return action();
  } catch (const Mishap& mishap) {
    if (config.empty() && mishap.cause == Cause::Hung && usual_seconds == 0)
      fail("one run of it outlasts the budget: {}", mishap.what());
    failed_.insert(config);
    journal_.failed(config, mishap);
    if (config.empty()) fail("the default failed in a worker: {}", mishap.what());
    return {};
  }
}

template <class T>
T Pool::call(int worker, const std::string& config, Word word, std::string_view request) {
  fill_seats(worker, worker + 1);
  Worker& process = *seats_[worker].worker;
  // This returns at once, unless the worker is new or has dropped the config from its cache.
  process.ask(Word::Compile, config, seconds_to_compile_);
  process.answer_bytes();
  process.ask(word, request, seconds_to_run_);
  return process.answer<T>();
}

void Pool::fail_for_lack_of_time() const {
  fail("the budget left time for no candidate; try {:.0f} s", 1 + 8 * journal_.elapsed());
}

void Pool::measure_default() {
  const std::string config;
  fill_seats(0, 1);
  Clock::time_point start = Clock::now();
  usual = compile({config}).front().value_or(Compiled());
  const double compiling = seconds_since(start);
  attempt(config, [&] {
    start = Clock::now();
    results_ = call<Checked>(0, config, Word::Check, config).results;
    seconds_to_run_ = std::max(least_seconds_to_run, patience * seconds_since(start));
    if (journal_.elapsed() + 4 * seconds_since(start) > journal_.budget) fail_for_lack_of_time();
    const auto again = call<Checked>(0, config, Word::Check, config);
    if (again.results != results_)
      fail("two runs of it gave different bits; SENNIT_CHECK=1 finds races");
    usual_seconds = again.seconds;
    shares = call<std::vector<double>>(0, config, Word::Profile, {});
    return true;
  });
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  if (total == 0 && !usual.space.empty()) fail("none of its loops ran, on its data as that is now");
  for (double& share : shares) share /= std::max(total, 1.0);
  for (int round = 0; round < 2; ++round) {
    if (usual_seconds < long_run_seconds)
      runs_ = static_cast<int>(
          std::clamp<double>(seconds_for_a_batch / usual_seconds, 2, most_runs_in_a_batch));
    start = Clock::now();
    usual_seconds = sample(0, config).value_or(0);
    sample_cost = seconds_since(start);
  }
  seconds_to_compile_ = std::max({least_seconds_to_compile, patience * compiling,
                                  std::min(journal_.budget / 4, usual_limit_to_compile)});
  seconds_to_run_ = std::max(seconds_to_run_, patience * sample_cost);
  journal_.timed(config, 1, usual_seconds);
}

std::vector<std::optional<Compiled>> Pool::compile(const std::vector<std::string>& configs) {
  fill_seats(0, static_cast<int>(configs.size()));
  std::vector<std::optional<Compiled>> compiled(configs.size());
  for (std::size_t k = 0; k < configs.size(); ++k) {
    attempt(configs[k], [&] {
      journal_.started(configs[k]);
      seats_[k].worker->ask(Word::Compile, configs[k], seconds_to_compile_);
      return true;
    });
  }
  for (std::size_t k = 0; k < configs.size(); ++k)
    compiled[k] = attempt(configs[k], [&] { return seats_[k].worker->answer<Compiled>(); });
  return compiled;
}

std::optional<double> Pool::check(int worker, const std::string& config) {
  return attempt(config, [&] {
    const auto checked = call<Checked>(worker, config, Word::Check, config);
    ++seats_[worker].checks;
    if (checked.results != results_)
      seats_[worker].worker->give_up(Cause::Wrong, "its results are not the default's");
    return checked.seconds;
  });
}

std::optional<double> Pool::sample(int worker, const std::string& config) {
  return attempt(config, [&] {
    const auto seconds = call<double>(worker, config, Word::Time, encode(Timing{config, runs_}));
    if (!(seconds > 0)) seats_[worker].worker->give_up(Cause::Other, "it took no time");
    Samples& samples = seats_[worker].samples[config];
    samples = {seconds, samples.last > 0 ? samples.last : seconds, seats_[worker].checks};
    return seconds;
  });
}

std::optional<double> Pool::recent(int worker, const std::string& config) const {
  const auto found = seats_[worker].samples.find(config);
  if (found == seats_[worker].samples.end() ||
      seats_[worker].checks > found->second.at_check + checks_until_stale)
    return {};
  return std::midpoint(found->second.last, found->second.before);
}

}  // namespace sennit::tune
