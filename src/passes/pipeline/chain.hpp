// A pipeline being built, and the two questions asked of each kernel: may it join, and does it pay.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "passes/pipeline/sweep.hpp"

namespace sennit::passes {

inline constexpr std::size_t max_stages = 256;

class Chain {
 public:
  struct Link : Stage {
    const Sweep* sweep = nullptr;
    std::vector<AxisAccess> accesses;  // with their buffers renamed as the views' are
    bool depends = false;              // on an earlier link
  };

  explicit Chain(const Schedule& schedule) : schedule_(schedule) {}

  [[nodiscard]] const std::vector<Link>& links() const { return links_; }

  /// Adds all of `sweeps`, which must outlive this, or none and says why not.
  std::string add(const std::vector<Sweep>& sweeps, int step, int pass);
  /// Later links see the buffers under their new names.
  void rename(const Launch& rotation);

 private:
  [[nodiscard]] int renamed(int buffer) const;
  bool run_early(Link& link);
  // These two are empty if the link may join.
  std::string find_rim(Link& link) const;
  std::string place(Link& link) const;
  [[nodiscard]] std::string needs_result(int buffer) const;
  [[nodiscard]] std::string is_unbounded(int buffer) const;

  const Schedule& schedule_;
  std::vector<Link> links_;
  std::map<int, int> names_;
};

// tile_shape.cpp

/// Empty if it pays.
std::string why_not_worth_pipelining(std::span<const Chain::Link> links, const Schedule& schedule);

Wavefront choose_tiles(std::span<const Chain::Link> links, const Schedule& schedule);

}  // namespace sennit::passes
