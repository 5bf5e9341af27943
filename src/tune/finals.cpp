#include <algorithm>

#include "tune/stages.hpp"

namespace sennit::tune {
namespace {

constexpr double gain_to_win = 0.97;
constexpr int least_rounds = 3;
constexpr int most_rounds = 41;
/// After the least rounds, one that is so far behind is timed no more.
constexpr double far_behind = 1.04;

}  // namespace

std::vector<Standing> standings_of(const std::vector<std::vector<double>>& samples) {
  std::vector<Standing> standings(samples.size());
  for (std::size_t k = 0; k < samples.size() && !samples[0].empty(); ++k) {
    if (samples[k].empty()) continue;
    std::vector<double> ratios(samples[k].size());
    std::ranges::transform(samples[k], samples[0], ratios.begin(), std::divides());
    const double usual = quantile(samples[0], 0.5);
    standings[k] = {usual * quantile(ratios, 0.5),
                    usual * quantile(ratios, ratios.size() < 5 ? 1 : 0.75)};
  }
  return standings;
}

std::vector<Standing> retime(Pool& pool, Journal& journal, const std::vector<std::string>& configs,
                             double until) {
  if (configs.empty()) return {{pool.usual_seconds, pool.usual_seconds}};
  std::vector<std::string> all{""};
  all.insert(all.end(), configs.begin(), configs.end());
  std::vector<std::vector<double>> samples(all.size());
  std::vector<std::size_t> running{0};
  for (std::size_t k = 1; k < all.size(); ++k) {
    if (pool.check(0, all[k])) running.push_back(k);
  }
  for (int round = 1; running.size() > 1 && round <= most_rounds; ++round) {
    const double start = journal.elapsed();
    for (const std::size_t k : running) {
      if (const auto seconds = pool.sample(0, all[k])) samples[k].push_back(*seconds);
      if (pool.has_failed(all[k])) samples[k].clear();
    }
    if (round < least_rounds) continue;
    if (2 * journal.elapsed() - start > until) break;
    const std::vector<Standing> so_far = standings_of(samples);
    const double best = std::ranges::min(so_far, {}, &Standing::seconds).seconds;
    std::erase_if(running, [&](std::size_t k) {
      return k > 0 && so_far[k].seconds > best * (far_behind + 0.2 / round);
    });
    std::ranges::reverse(running);  // so that none always follows the same
  }
  if (samples[0].empty()) samples[0] = {pool.usual_seconds};
  std::vector<Standing> standings = standings_of(samples);
  for (std::size_t k = 0; k < all.size(); ++k) {
    if (!samples[k].empty())
      journal.retimed(all[k], standings[k].seconds / standings[0].seconds, standings[k].seconds);
  }
  return standings;
}

Verdict judge(graph::RankGroup* rank_group, const std::vector<Standing>& own) {
  std::vector<Standing> slowest(own.size(), {0, 0});
  for (const std::vector<Standing>& standings : from_all(rank_group, own)) {
    for (std::size_t k = 0; k < slowest.size(); ++k) {
      slowest[k] = {std::max(slowest[k].seconds, standings.at(k).seconds),
                    std::max(slowest[k].at_worst, standings.at(k).at_worst)};
    }
  }
  const double usual = slowest[0].seconds;
  Verdict verdict{0, usual, usual};
  for (std::size_t k = 1; k < slowest.size(); ++k) {
    if (slowest[k].seconds < std::min(gain_to_win * usual, verdict.best_seconds) &&
        slowest[k].at_worst < usual)
      verdict = {k, usual, slowest[k].seconds};
  }
  return verdict;
}

}  // namespace sennit::tune
