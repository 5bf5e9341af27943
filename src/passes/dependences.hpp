// Which steps of one body must keep their order.
#pragma once

#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "passes/schedule.hpp"

namespace sennit::passes {

/// Whether either writes bytes that the other may touch.
bool conflict(std::span<const Footprint> a, std::span<const Footprint> b);

/// Takes steps in order, and numbers them from 0.
class Dependences {
 public:
  /// The earlier steps that this one must follow, in order. It follows any others through those.
  std::vector<int> add(const Step& step) { return add(footprints_of(step)); }
  std::vector<int> add(std::span<const Footprint> footprints);

 private:
  /// Of a run of bytes.
  struct History {
    int writer = -1;
    std::vector<int> readers;  // since then
  };
  using Runs = std::map<std::int64_t, History>;  // by first byte; each ends where the next begins

  static Runs::iterator split_at(Runs& runs, std::int64_t byte);

  std::unordered_map<int, Runs> by_buffer_;
  int count_ = 0;
};

}  // namespace sennit::passes
