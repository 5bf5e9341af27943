#include "tune/ranking.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

namespace sennit::tune {
namespace {

using passes::Knob;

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

}  // namespace

double Ranking::share_of(const Axis& axis) const {
  double share = 0;
  for (const int site : std::set(axis.sites.begin(), axis.sites.end()))
    share += site >= 0 && site < std::ssize(shares_) ? shares_[site] : 0;
  return share;
}

double Ranking::factor(const Direction& direction) const {
  const auto found = factors_.find(direction);
  return found == factors_.end() ? 1 : found->second;
}

std::vector<Move> Ranking::moves(const std::vector<Axis>& space) const {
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
      const double learned =
          is_whole_rows
              ? 1
              : factor({axis.dial, rises}) * factor({{passes::every_site, axis.dial.knob}, rises});
      moves.push_back({axis.dial, value, rises,
                       share * prior_of(axis.dial.knob, rises) * learned *
                           std::pow(decay_with_distance, passed)});
    }
  }
  std::ranges::stable_sort(moves, std::greater(), &Move::promise);
  return moves;
}

void Ranking::learn(const Move& move, double ratio) {
  const double change = ratio < 0.98 ? 3 : ratio < 1.1 ? 0.4 : 0.1;
  const Direction own{move.dial, move.rises};
  const Direction everyones{{passes::every_site, move.dial.knob}, move.rises};
  factors_[own] = factor(own) * change;
  factors_[everyones] = factor(everyones) * std::pow(change, carry_over);
}

}  // namespace sennit::tune
