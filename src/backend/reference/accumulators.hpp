// A reduction or a scan, in the order that ir/reduction.hpp and ir::Scan fix, with nothing clever.
#pragma once

#include <vector>

#include "backend/names.hpp"
#include "ir/evaluate.hpp"
#include "ir/reduction.hpp"

namespace sennit::backend::reference {

class Accumulators {
 public:
  explicit Accumulators(const ir::Kernel& kernel)
      : kernel_(kernel),
        identities_(ir::identities_of(kernel)),
        lanes_(ir::reduction_lanes, identities_),
        running_(identities_),
        before_block_(identities_) {}

  /// What an Accumulator instruction names in the iteration `column` steps along its row.
  ir::Bits& at(std::size_t accumulator, std::int64_t column) {
    if (kernel_.scan != ir::Scan::None && accumulator < running_.size())
      return running_[accumulator];
    return lanes_[column % ir::reduction_lanes][accumulator % running_.size()];
  }

  void begin_block() {
    if (kernel_.scan == ir::Scan::Blocked) running_ = before_block_;
  }

  void end_block() {
    if (identities_.empty()) return;
    for (int half = ir::reduction_lanes / 2; half > 0; half /= 2) {
      for (int j = 0; j < half; ++j) combine(lanes_[j], lanes_[j + half]);
    }
    if (kernel_.scan == ir::Scan::None) {
      blocks_.push_back(lanes_[0]);
    } else {
      combine(before_block_, lanes_[0]);
    }

    lanes_.assign(ir::reduction_lanes, identities_);
  }

  /// One for each reduction.
  std::vector<ir::Bits> results() {
    if (kernel_.scan != ir::Scan::None) return running_;
    while (blocks_.size() > 1) {
      std::size_t kept = 0;
      for (std::size_t k = 0; k < blocks_.size(); k += 2) {
        if (k + 1 < blocks_.size()) combine(blocks_[k], blocks_[k + 1]);
        blocks_[kept++] = blocks_[k];
      }
      blocks_.resize(kept);
    }
    return blocks_.empty() ? identities_ : blocks_.front();
  }

 private:
  using Values = std::vector<ir::Bits>;

  void combine(Values& earlier, const Values& later) const {
    ir::combine<ir::Bits>(kernel_, earlier, later, [](const Instr& instr, Values operands) {
      operands.resize(3);
      return ir::evaluate(instr, operands[0], operands[1], operands[2]);
    });
  }

  const ir::Kernel& kernel_;
  Values identities_;
  std::vector<Values> lanes_;
  std::vector<Values> blocks_;
  Values running_;  // of a scan
  Values before_block_;
};

}  // namespace sennit::backend::reference
