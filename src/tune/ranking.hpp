// Which change of one knob is most worth a trial: by the profile, by what each kind of knob tends
// to gain, and by how like changes have fared in this search.
#pragma once

#include <map>
#include <tuple>

#include "tune/space.hpp"

namespace sennit::tune {

struct Move {
  passes::Dial dial;
  std::int64_t value = 0;
  bool rises = false;
  double promise = 0;
};

class Ranking {
 public:
  /// `shares` are of the time, by site.
  explicit Ranking(std::vector<double> shares) : shares_(std::move(shares)) {}

  /// The most promising first. Leaves out those of loops that take next to no time.
  [[nodiscard]] std::vector<Move> moves(const std::vector<Axis>& space) const;
  /// `ratio` is of the time after the move to that before.
  void learn(const Move& move, double ratio);

 private:
  using Direction = std::pair<passes::Dial, bool>;

  [[nodiscard]] double share_of(const Axis& axis) const;
  [[nodiscard]] double factor(const Direction& direction) const;

  std::vector<double> shares_;
  std::map<Direction, double> factors_;
};

}  // namespace sennit::tune
