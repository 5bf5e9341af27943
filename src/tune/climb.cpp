// A machine's speed drifts, and differs between workers. So a candidate is only ever compared with
// the one that it came from, turn about in one worker.
#include <algorithm>
#include <cmath>
#include <random>

#include "tune/stages.hpp"

namespace sennit::tune {
namespace {

using passes::Knob;

/// Of the time of the best so far, to take its place.
constexpr double gain_to_lead = 0.98;
constexpr int rounds_if_long = 3;
constexpr int rounds_if_short = 7;
/// After n rounds, one that is slower by this over n is dropped.
constexpr double slack_if_long = -0.01;
constexpr double slack_if_short = 0.1;
constexpr int leaps_if_quick = 16;
constexpr double least_share = 0.01;
constexpr double decay_with_distance = 0.5;
/// What one loop teaches of the others.
constexpr double carry_over = 0.4;

double prior_of(Knob knob, bool rises) {
  switch (knob) {
    case Knob::Cut: return 0.15;
    case Knob::Lanes: return rises ? 0.9 : 0.3;
    case Knob::Grain: return 0.3;
    case Knob::Threads: return 0.5;
    case Knob::Rows:
    case Knob::Bands: return 0.7;
    default: return 1;
  }
}

struct Move {
  passes::Dial dial;
  std::int64_t value = 0;
  bool rises = false;
  double promise = 0;
};

/// Which change of one knob is most worth a trial: by the profile, by what each kind of knob tends
/// to gain, and by how like changes have fared in this search.
class Ranking {
 public:
  /// `shares` are of the time, by site.
  explicit Ranking(std::vector<double> shares) : shares_(std::move(shares)) {}

  /// The most promising first. Leaves out those of loops that take next to no time.
  [[nodiscard]] std::vector<Move> moves(const std::vector<Axis>& space) const {
    std::vector<Move> moves;
    for (const Axis& axis : space) {
      const double share = share_of(axis);
      for (const std::int64_t value : axis.choices) {
        if (value == axis.value || share < least_share) continue;
        const bool rises = value > axis.value;
        // No strips at all is another method, and not the far end of a slope.
        const bool is_whole_rows = axis.dial.knob == Knob::Columns && value == axis.choices.back();
        const auto passed = std::ranges::count_if(axis.choices, [&](std::int64_t other) {
          return !is_whole_rows && other > std::min(value, axis.value) &&
                 other < std::max(value, axis.value);
        });
        const double learned = is_whole_rows
                                   ? 1
                                   : factor({axis.dial, rises}) *
                                         factor({{passes::every_site, axis.dial.knob}, rises});
        moves.push_back({axis.dial, value, rises,
                         share * prior_of(axis.dial.knob, rises) * learned *
                             std::pow(decay_with_distance, passed)});
      }
    }
    std::ranges::stable_sort(moves, std::greater(), &Move::promise);
    return moves;
  }

  /// `ratio` is of the time after the move to that before.
  void learn(const Move& move, double ratio) {
    const double change = ratio < 0.98 ? 3 : ratio < 1.1 ? 0.4 : 0.1;
    const Direction own{move.dial, move.rises};
    const Direction everyones{{passes::every_site, move.dial.knob}, move.rises};
    factors_[own] = factor(own) * change;
    factors_[everyones] = factor(everyones) * std::pow(change, carry_over);
  }

 private:
  using Direction = std::pair<passes::Dial, bool>;

  [[nodiscard]] double share_of(const Axis& axis) const {
    double share = 0;
    for (const int site : std::set(axis.sites.begin(), axis.sites.end()))
      share += site >= 0 && site < std::ssize(shares_) ? shares_[site] : 0;
    return share;
  }

  [[nodiscard]] double factor(const Direction& direction) const {
    const auto found = factors_.find(direction);
    return found == factors_.end() ? 1 : found->second;
  }

  std::vector<double> shares_;
  std::map<Direction, double> factors_;
};

struct Candidate {
  passes::Knobs knobs;
  std::string config;
  std::vector<Axis> space;
  double ratio = 1;  // of its time to the default's
  std::optional<Move> move;
};

class Climber {
 public:
  Climber(Pool& pool, Journal& journal, const TuneOptions& options)
      : pool_(pool),
        journal_(journal),
        ranking_(pool.shares),
        dice_(options.seed),
        leaps_left_(options.effort == Effort::Full ? std::numeric_limits<int>::max()
                                                   : leaps_if_quick),
        leaders_{{.space = pool.usual.space}} {
    survey(pool.usual.space);
  }

  std::vector<std::string> run(std::vector<std::string> seeds, double until) {
    resume();
    std::ranges::reverse(seeds);
    while (journal_.elapsed() < until) {
      std::erase_if(leaders_,
                    [&](const Candidate& leader) { return pool_.has_failed(leader.config); });
      const Candidate base = leaders_.back();
      std::vector<Candidate> batch;
      for (; !seeds.empty() && std::ssize(batch) < pool_.size(); seeds.pop_back())
        propose(passes::Knobs::parse(seeds.back()), {}, batch);
      if (batch.empty()) step_from(base, batch);
      if (batch.empty()) leap_from(base, batch);
      if (batch.empty()) break;
      try_all(std::move(batch), base, until);
    }
    std::vector<records::Timed> timed = journal_.record.unfinished;
    std::ranges::stable_sort(timed, {}, &records::Timed::ratio);
    std::vector<std::string> better;
    for (const auto& [config, ratio] : timed) {
      if (ratio < 1) better.push_back(config);
    }
    return better;
  }

 private:
  void resume() {
    const std::vector<records::Timed> earlier = journal_.record.unfinished;
    for (const records::Timed& timed : earlier) seen_.insert(timed.config);
    const auto best = std::ranges::min_element(earlier, {}, &records::Timed::ratio);
    if (best == earlier.end() || best->ratio >= gain_to_lead) return;
    if (const auto compiled = pool_.compile({best->config}).front())
      leaders_.push_back(
          {passes::Knobs::parse(best->config), best->config, compiled->space, best->ratio});
  }

  void survey(const std::vector<Axis>& space) {
    std::vector<TuneKnob>& known = journal_.report.space;
    for (const Axis& axis : space) {
      if (std::ranges::count(known, axis.dial.name(), &TuneKnob::name) > 0) continue;
      TuneKnob& knob = known.emplace_back(TuneKnob{axis.dial.name(), axis.loops});
      for (const std::int64_t value : axis.choices)
        knob.choices.push_back(axis.dial.text_of(value));
    }
  }

  void propose(passes::Knobs knobs, const std::optional<Move>& move,
               std::vector<Candidate>& batch) {
    std::string config = knobs.text();
    if (!pool_.has_failed(config) && seen_.insert(config).second)
      batch.push_back({.knobs = std::move(knobs), .config = std::move(config), .move = move});
  }

  void step_from(const Candidate& base, std::vector<Candidate>& batch) {
    for (const Move& move : ranking_.moves(base.space)) {
      if (std::ssize(batch) == pool_.size()) return;
      passes::Knobs knobs = base.knobs;
      knobs.values[move.dial] = move.value;
      propose(std::move(knobs), move, batch);
    }
  }

  /// Some knobs help only together.
  void leap_from(const Candidate& base, std::vector<Candidate>& batch) {
    constexpr int most_throws = 200;
    const std::vector<Move> moves = ranking_.moves(base.space);
    std::vector<double> weights(moves.size());
    std::ranges::transform(moves, weights.begin(),
                           [](const Move& move) { return std::pow(move.promise, 0.25); });
    std::discrete_distribution<std::size_t> pick(weights.begin(), weights.end());
    for (int k = 0; k < most_throws && !moves.empty() &&
                    std::ssize(batch) < std::min(pool_.size(), leaps_left_);
         ++k) {
      passes::Knobs knobs = base.knobs;
      for (auto changes = 2 + dice_() % (2 + k / 20); changes > 0; --changes) {
        const Move& move = moves[pick(dice_)];
        knobs.values[move.dial] = move.value;
      }
      propose(std::move(knobs), {}, batch);
    }
    leaps_left_ -= static_cast<int>(batch.size());
  }

  void try_all(std::vector<Candidate> batch, const Candidate& base, double until) {
    std::vector<std::string> configs(batch.size());
    std::ranges::transform(batch, configs.begin(), &Candidate::config);
    const std::vector<std::optional<Compiled>> compiled = pool_.compile(configs);
    for (int k = 0; k < std::ssize(batch) && journal_.elapsed() < until; ++k) {
      Candidate& candidate = batch[k];
      const std::optional<Compiled>& made = compiled[k];
      const bool is_new = made && codes_.insert(made->code.hex()).second;
      if (made && !is_new) journal_.skipped(candidate.config);
      const std::optional<double> ratio =
          is_new ? compare(k, candidate.config, base.config) : std::nullopt;
      if (candidate.move) ranking_.learn(*candidate.move, ratio.value_or(1));
      if (!made || !ratio) continue;
      candidate.ratio = base.ratio * *ratio;
      candidate.space = made->space;
      survey(candidate.space);
      journal_.timed(candidate.config, candidate.ratio, candidate.ratio * pool_.usual_seconds);
      if (candidate.ratio < gain_to_lead * leaders_.back().ratio)
        leaders_.push_back(std::move(candidate));
    }
  }

  /// The ratio of their times.
  std::optional<double> compare(int worker, const std::string& config, const std::string& base) {
    const std::optional<double> checked = pool_.check(worker, config);
    if (!checked) return {};
    const bool is_long = pool_.runs_are_long();
    std::vector<double> ratios;
    if (is_long) {
      std::optional<double> usual = pool_.recent(worker, base);
      if (!usual) usual = pool_.sample(worker, base);
      if (usual) ratios.push_back(*checked / *usual);
    }
    const double slack = is_long ? slack_if_long : slack_if_short;
    while (std::ssize(ratios) < (is_long ? rounds_if_long : rounds_if_short) &&
           (ratios.empty() ||
            quantile(ratios, 0.5) < 1 + slack / static_cast<double>(ratios.size()))) {
      const std::optional<double> before = pool_.sample(worker, base);
      const std::optional<double> after = before ? pool_.sample(worker, config) : std::nullopt;
      if (!before || !after) return {};
      ratios.push_back(*after / *before);
    }
    return quantile(ratios, 0.5);
  }

  Pool& pool_;
  Journal& journal_;
  Ranking ranking_;
  std::mt19937_64 dice_;
  int leaps_left_;
  std::vector<Candidate> leaders_;  // each in its turn, from the default on
  std::set<std::string> seen_{""};
  std::set<std::string> codes_{pool_.usual.code.hex()};
};

}  // namespace

std::vector<std::string> climb(Pool& pool, Journal& journal, std::vector<std::string> seeds,
                               const TuneOptions& options, double until) {
  return Climber(pool, journal, options).run(std::move(seeds), until);
}

}  // namespace sennit::tune
