// Rolls the passes of a `repeat` up as they are recorded.
//
// Passes go into the open recording as any calls do. After each, the Roller compares the end of the
// recording with what came just before it. If they match, it drops the later copy and counts one
// more pass of the earlier. Nested repeats share one Roller, so a pattern may span several of them.
#pragma once

#include "runtime/record/pass_matcher.hpp"

namespace sennit::runtime {

class Roller {
 public:
  /// The pending calls may run at any time, so they must always be a whole program: only passes
  /// that are the same in full are rolled there. With `is_body`, `finish` completes the program.
  explicit Roller(bool is_body) : is_body_(is_body) {}

  /// What `recording` holds so far is left alone.
  void begin(const Recording& recording);
  /// At the start of a nested repeat, and after each pass of `repeat`. A Stream or an Event may
  /// still name the tokens up to `last_named_token`. Returns what was dropped.
  Recording::Released end_stretch(Recording& recording, const Source& repeat, int last_named_token);
  void finish(Recording& recording);

 private:
  /// A pattern of up to this many stretches is found.
  static constexpr std::size_t max_period = 64;

  bool extend_roll(Recording& recording, std::size_t period);
  bool start_roll(Recording& recording, std::size_t period, const Source& repeat);
  [[nodiscard]] PassMatcher::Passes last(const Recording& recording, std::size_t stretches) const;
  void absorb(Recording& recording, std::span<const Stretch> earlier, std::int64_t passes);
  void note_variations(graph::Program& program, std::span<const Stretch> earlier,
                       std::span<const Stretch> later, std::int64_t earlier_runs,
                       std::int64_t later_runs);

  bool is_body_;
  std::uint64_t clears_ = 0;  // of the recording, when it was last seen
  Recording::Mark end_;       // of the last stretch
  std::vector<Stretch> stretches_;
  Variations variations_;
  PassMatcher matcher_;
};

}  // namespace sennit::runtime
