// What can be refused as soon as a loop is recorded.
#pragma once

#include <array>
#include <vector>

#include "graph/program.hpp"
#include "trace/tracer.hpp"

namespace sennit::runtime {

/// Throws if the iterations are too many to count.
void check_range(const Source& source, const ir::Box& range);

/// Remembers loops that have passed, since programs make the same calls again and again.
class BoundsChecker {
 public:
  /// For a loop with an End: the most that it may be. Makes the range end there.
  std::int64_t greatest_end(graph::Loop& loop, const trace::Trace& trace);
  /// Throws if an access is certain to be out of bounds. `loop` has no slots yet.
  void check(const graph::Loop& loop, const trace::Trace& trace);

 private:
  std::array<Hash, 256> passed_{};
  std::array<std::pair<Hash, std::int64_t>, 64> counts_{};
  std::vector<std::int64_t> signature_words_;
};

}  // namespace sennit::runtime
