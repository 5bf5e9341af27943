// Which steps of one body must keep their order.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "passes/schedule.hpp"

namespace sennit::passes {

/// Whether either writes bytes that the other may touch.
bool conflict(std::span<const ir::Footprint> a, std::span<const ir::Footprint> b);

/// Takes steps in order, and numbers them from 0.
class Dependences {
 public:
  /// The earlier steps that this one must follow, in order. It follows any others through those.
  std::vector<int> add(const Step& step);

 private:
  struct Access {
    int step;
    ir::Interval bytes;
  };
  struct History {
    std::vector<Access> reads;
    std::vector<Access> writes;
  };

  std::unordered_map<int, History> by_buffer_;
  int count_ = 0;
};

}  // namespace sennit::passes
