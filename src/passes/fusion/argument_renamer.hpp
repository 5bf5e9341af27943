#pragma once

#include <algorithm>

#include "passes/launch.hpp"

namespace sennit::passes {

/// Gives one launch the views, numbers and sizes of another, so that it can hold the other's code.
class ArgumentRenamer {
 public:
  ArgumentRenamer(KernelStep& host, const KernelStep& guest)
      : first_number_(host.numbers.size()), first_size_(host.sizes.size()) {
    for (std::size_t v = 0; v < guest.views.size(); ++v) {
      views_.push_back(std::ranges::find(host.views, guest.views[v]) - host.views.begin());
      if (views_.back() == host.views.size()) {
        host.views.push_back(guest.views[v]);
        host.kernel.views.push_back(guest.kernel.views[v]);
      }
      host.kernel.views[views_.back()].shared |= guest.kernel.views[v].shared;
      host.kernel.views[views_.back()].contended |= guest.kernel.views[v].contended;
    }
    std::ranges::copy(guest.numbers, std::back_inserter(host.numbers));
    std::ranges::copy(guest.known, std::back_inserter(host.known));
    std::ranges::copy(guest.sizes, std::back_inserter(host.sizes));
    host.kernel.numbers += guest.kernel.numbers;
    host.kernel.sizes += guest.kernel.sizes;
  }

  /// One of the guest's instructions, as the host must have it.
  Instr operator()(Instr instr) const {
    if (ir::is_access(instr.kind)) instr.imm = views_[instr.imm];
    if (instr.kind == Kind::Number) instr.imm += first_number_;
    if (instr.kind == Kind::Size) instr.imm += first_size_;
    return instr;
  }

 private:
  std::vector<ir::Bits> views_;
  ir::Bits first_number_;
  ir::Bits first_size_;
};

}  // namespace sennit::passes
