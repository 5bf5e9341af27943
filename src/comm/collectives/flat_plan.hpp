// A plan on one cell, as a list of steps that each wait in turn. For a short message PlanRun's own
// stores would fill the CPU's queue behind the one that misses, so no two messages could overlap.
#pragma once

#include <cstring>
#include <optional>
#include <vector>

#include "comm/collectives/plan_run.hpp"

namespace sennit::comm {

class FlatPlan {
 public:
  /// The input, the output, scratch, and `Piece::original` if there is one.
  using Bases = std::array<std::byte*, 4>;

  static bool can_hold(const collective::Rounds& plan) {
    return plan.cells == 1 && plan.most_cells_in_message == 1;
  }
  /// It needs one more cell of scratch than the plan.
  FlatPlan(const collective::Rounds& plan, Wiring& wiring);

  /// `wait(try)` calls `try` until that gives a pointer, and returns it.
  template <class Wait>
  [[gnu::always_inline]] void run(const Bases& bases, std::int64_t bytes, CombineFunction combine,
                                  std::uint64_t fingerprint, const Wait& wait) const {
    const auto at = [&](Place place) {
      return bases[place.is_original && bases[3] ? 3 : place.buffer] +
             (place.is_original && bases[3] ? 0 : place.share * bytes);
    };
    for (const Step& step : steps_) {
      Link* const link = step.link;
      if (step.sends) {
        std::byte* to = link->try_reserve(bytes);
        if (!to) to = wait([=] { return link->try_reserve(bytes); });
        std::memcpy(to, at(step.from), bytes);
        link->post(fingerprint);
        continue;
      }
      const std::byte* from = link ? link->try_take(bytes, fingerprint) : at(step.from);
      if (!from) from = wait([=] { return link->try_take(bytes, fingerprint); });
      if (step.other_term) {
        combine.run(at(step.to), nullptr, at(*step.other_term), from, bytes);
      } else {
        std::memmove(at(step.to), from, bytes);
      }
      if (link) link->release();
    }
  }

 private:
  struct Place {
    int buffer = 0;
    int share = 0;  // or cell, of scratch
    bool is_original = false;
  };

  struct Step {
    Link* link = nullptr;  // that takes the place of `to` if it sends, and else of `from`
    bool sends = false;
    Place from;
    Place to;
    std::optional<Place> other_term;
  };

  static Place place_of(const collective::Operand& operand);
  void add(const collective::Sum& sum, Place spare, Wiring& wiring);

  std::vector<Step> steps_;
};

}  // namespace sennit::comm
