#include "backend/reference/accumulators.hpp"

#include "ir/evaluate.hpp"

namespace sennit::backend::reference {

Accumulators::Accumulators(const ir::Kernel& kernel)
    : kernel_(kernel),
      identities_(ir::identities_of(kernel)),
      lanes_(ir::reduction_lanes, identities_),
      running_(identities_),
      before_block_(identities_) {}

void Accumulators::combine(Values& earlier, const Values& later) const {
  ir::combine<ir::Bits>(kernel_, earlier, later, [](const ir::Instr& instr, Values operands) {
    operands.resize(3);
    return ir::evaluate(instr, operands[0], operands[1], operands[2]);
  });
}

ir::Bits& Accumulators::at(std::size_t accumulator, std::int64_t column) {
  if (kernel_.scan != ir::Scan::None && accumulator < running_.size()) return running_[accumulator];
  return lanes_[column % ir::reduction_lanes][accumulator % running_.size()];
}

void Accumulators::begin_block() {
  if (kernel_.scan == ir::Scan::Blocked) running_ = before_block_;
}

void Accumulators::end_block() {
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

std::vector<ir::Bits> Accumulators::results() {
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

}  // namespace sennit::backend::reference
