// A reduction or a scan, in the order that ir/reduction.hpp and ir::Scan fix, with nothing clever.
#pragma once

#include <vector>

#include "ir/reduction.hpp"

namespace sennit::backend::reference {

class Accumulators {
 public:
  explicit Accumulators(const ir::Kernel& kernel);

  /// What an Accumulator instruction names in the iteration `column` steps along its row.
  ir::Bits& at(std::size_t accumulator, std::int64_t column);
  void begin_block();
  void end_block();
  /// One for each reduction.
  std::vector<ir::Bits> results();

 private:
  using Values = std::vector<ir::Bits>;

  void combine(Values& earlier, const Values& later) const;

  const ir::Kernel& kernel_;
  Values identities_;
  std::vector<Values> lanes_;
  std::vector<Values> blocks_;
  Values running_;  // of a scan
  Values before_block_;
};

}  // namespace sennit::backend::reference
