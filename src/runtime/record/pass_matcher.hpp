#pragma once

#include <span>

#include "runtime/record/stretch.hpp"

namespace sennit::runtime {

/// Decides whether running the nodes of some passes again could stand in for the passes that end a
/// recording. It is reused, so that it seldom allocates.
class PassMatcher {
 public:
  struct Passes {
    std::span<const Stretch> stretches;
    std::span<const graph::Node> nodes;
  };

  /// With `may_vary`, host numbers and callbacks may differ, and values may be carried.
  bool match(const Recording& recording, const Passes& earlier, const Passes& later, bool may_vary);

  /// After a match. Sorted.
  [[nodiscard]] const std::vector<Carry>& carries() const { return carries_; }
  /// After a match: gives each slot of the earlier passes the storage that the later ones used in
  /// its place, since a handle may still name that.
  void move_storages(Recording& recording) const;

 private:
  struct Comparer;

  static constexpr int unpaired = -1;

  bool match_stretches(const Passes& a, const Passes& b);
  bool match_nodes(std::span<const graph::Node> a, std::span<const graph::Node> b);
  [[nodiscard]] bool match_numbers(const graph::Loop& a, const graph::Loop& b) const;
  [[nodiscard]] bool match_callbacks(const graph::Foreign& x, const graph::Foreign& y) const;
  [[nodiscard]] bool match_tokens(int a, int b) const;
  bool pair(int a, int b);
  bool follow_pairs();
  [[nodiscard]] bool is_unreachable(const Storage& storage) const;

  const Recording* recording_ = nullptr;
  Recording::Mark earlier_;
  Recording::Mark later_;
  bool may_vary_ = false;
  std::vector<int> partner_;     // by slot of the earlier passes: the one that the later ones use
  std::vector<int> partner_of_;  // the inverse
  std::vector<int> paired_;      // the slots that have a partner
  std::vector<Carry> carries_;
};

}  // namespace sennit::runtime
