// A whole search. Whatever befalls one rank's workers, it still takes its part in each exchange.
#include <algorithm>

#include "support/settings.hpp"
#include "tune/search.hpp"
#include "tune/stages.hpp"

namespace sennit::tune {
namespace {

using Configs = std::vector<std::string>;

constexpr double share_for_collectives = 0.25;
constexpr double share_for_finals = 0.25;
constexpr std::size_t most_finalists = 4;
/// A check, and the least rounds.
constexpr double samples_for_a_finalist = 5;

class Search {
 public:
  Search(const Tunable& graph, const TuneOptions& options)
      : graph_(graph),
        options_(options),
        journal_(records::key_of(graph.program, graph.schedule.config),
                 records::name_of(graph.program), options) {}

  TuneReport run(const std::vector<graph::RankGroup*>& rank_groups) {
    graph::RankGroup* const rank_group = rank_groups.empty() ? nullptr : rank_groups.front();
    const double until = journal_.budget * (rank_group ? 1 - share_for_collectives : 1);
    if (!journal_.why_no_log.empty() && !rank_group)
      fail({.call = "tune"}, "{}", journal_.why_no_log);
    why_stopped_ = journal_.why_no_log;
    Configs own;
    unless_stopped([&] { own = screen(until); });
    const Configs finalists = merged(from_all(rank_group, own));
    std::vector<Standing> standings(finalists.size() + 1);
    unless_stopped([&] { standings = run_finals(finalists, until); });
    pool_.reset();
    snapshot_.reset();
    const Verdict verdict = judge(rank_group, standings);
    const std::vector<std::string> causes = from_all(rank_group, why_stopped_);
    for (std::size_t rank = 0; rank < causes.size() && why_stopped_.empty(); ++rank) {
      if (!causes[rank].empty()) why_stopped_ = fmt::format("on rank {}, {}", rank, causes[rank]);
    }
    passes::Knobs knobs =
        passes::Knobs::parse(verdict.winner > 0 ? finalists[verdict.winner - 1] : "");
    for (const auto& [dial, value] : passes::Knobs::parse(stored_config()).values) {
      if (is_for_collective(dial.knob)) knobs.values[dial] = value;  // unless timed anew
    }
    const double seconds = why_stopped_.empty() ? journal_.budget - until : 0;
    for (graph::RankGroup* each : rank_groups)
      tune_in_step(graph_, *each, seconds / static_cast<double>(rank_groups.size()), journal_,
                   options_, knobs);
    if (!why_stopped_.empty()) return journal_.close({}, why_stopped_);
    const Effort effort =
        std::max(options_.effort, journal_.record.result.value_or(records::Result()).effort);
    return journal_.close(
        records::Result{knobs.text(), effort, verdict.default_seconds, verdict.best_seconds}, {});
  }

 private:
  template <class Action>
  void unless_stopped(const Action& action) {
    try {
      if (why_stopped_.empty()) action();
    } catch (const std::exception& error) {
      why_stopped_ = error.what();
    }
  }

  [[nodiscard]] std::string stored_config() const {
    return journal_.record.result.value_or(records::Result()).config;
  }

  /// Only its knobs that this rank's workers can check.
  [[nodiscard]] std::string checkable(const std::string& config) const {
    passes::Knobs knobs = passes::Knobs::parse(config);
    std::erase_if(knobs.values, [&](const auto& entry) {
      const auto& [site, knob] = entry.first;
      return is_for_collective(knob) || std::ranges::count(job_.frozen_sites, site) > 0 ||
             (site == passes::every_site && !job_.frozen_sites.empty());
    });
    return knobs.text();
  }

  [[nodiscard]] Configs seeds() const {
    Configs configs{checkable(graph_.schedule.config.knobs.text())};
    std::vector<records::Record> known = records::find_similar(journal_.record.key);
    known.insert(known.begin(), journal_.record);
    for (const records::Record& record : known) {
      if (record.result) configs.push_back(checkable(record.result->config));
    }
    return configs;
  }

  Configs screen(double until) {
    if (journal_.budget == 0) fail("the budget is 0");
    if (graph_.schedule.config.backend == BackendKind::Reference)
      fail("nothing is compiled on the reference backend, or with SENNIT_CHECK");
    if (graph_.would_fail) fail("it would fail, or reads what failed");
    job_ = make_job(graph_.program, graph_.schedule);
    if (!job_.frozen_sites.empty())
      journal_.note("loops whose results rest on the order of atomics are left as they are");
    journal_.blames_configs = graph_.program.callbacks.empty() && graph_.program.transfers.empty();
    if (!journal_.blames_configs)
      journal_.note(
          "workers skip host steps, native kernels, sorts and transfers, and take what those write "
          "as the last launch left it");
    snapshot_ = std::make_unique<Snapshot>(graph_.storages, job_, until);
    pool_ = std::make_unique<Pool>(job_, *snapshot_, journal_, options_.should_stop);
    // Long runs leave time for fewer finalists.
    const double each = samples_for_a_finalist * pool_->sample_cost;
    const auto count = static_cast<std::size_t>(
        std::clamp<double>(share_for_finals * until / each - 1, 1, most_finalists));
    const double reserve = std::min(
        until / 2, std::max(each * static_cast<double>(count + 1), share_for_finals * until / 2));
    Configs better = climb(*pool_, journal_, seeds(), options_, until - reserve);
    const TuneReport& report = journal_.report;
    if (journal_.record.unfinished.empty() && report.failures.total() > 0)
      fail("every candidate failed");
    if (journal_.record.unfinished.empty() && journal_.elapsed() >= until - reserve)
      pool_->fail_for_lack_of_time();
    better.resize(std::min(better.size(), count));
    // A short search must not lose what a long one found.
    const std::string stored = checkable(stored_config());
    if (!stored.empty() && std::ranges::count(better, stored) == 0)
      better.insert(better.begin(), stored);
    return better;
  }

  /// Each rank's best, then each one's second best, and so on.
  static Configs merged(const std::vector<Configs>& by_rank) {
    Configs all;
    for (std::size_t place = 0; place < most_finalists; ++place) {
      for (const Configs& configs : by_rank) {
        if (place < configs.size() && all.size() < most_finalists &&
            std::ranges::count(all, configs[place]) == 0)
          all.push_back(configs[place]);
      }
    }
    return all;
  }

  std::vector<Standing> run_finals(const Configs& finalists, double until) {
    std::vector<Standing> standings = retime(*pool_, journal_, finalists, until);
    for (std::size_t k = 0; k < finalists.size(); ++k) {
      if (checkable(finalists[k]) != finalists[k]) standings[k + 1] = {};
    }
    return standings;
  }

  const Tunable& graph_;
  const TuneOptions& options_;
  Journal journal_;
  Job job_;
  std::unique_ptr<Snapshot> snapshot_;
  std::unique_ptr<Pool> pool_;
  std::string why_stopped_;
};

}  // namespace

TuneReport search(const Tunable& graph, const TuneOptions& options, bool in_step) {
  return Search(graph, options)
      .run(in_step ? rank_groups_of(graph.program) : std::vector<graph::RankGroup*>());
}

}  // namespace sennit::tune
