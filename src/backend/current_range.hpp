#pragma once

#include "backend/check_failure.hpp"
#include "backend/executable.hpp"
#include "ir/evaluate.hpp"

namespace sennit::backend {

/// A launch's range, which may end where a Scalar says.
class CurrentRange {
 public:
  explicit CurrentRange(const KernelStep& launch) : launch_(launch) {}

  void bind(const Arguments& arguments) {
    program_ = arguments.program;
    if (launch_.end) end_ = arguments.addresses[launch_.end->buffer];
  }

  /// Throws if an access would be out of bounds.
  [[nodiscard]] ir::Box read() const {
    ir::Box range = launch_.range;
    if (!launch_.end) return range;
    const ir::Bits bits = ir::load(end_, launch_.end->type);
    range.hi[0] = static_cast<std::int64_t>(bits);
    const bool huge = launch_.end->type == ir::Type::U64 && range.hi[0] < 0;
    if (huge || range.hi[0] > launch_.end->greatest) throw_overrun(bits, launch_, *program_);
    return range;
  }

 private:
  const KernelStep& launch_;
  const std::byte* end_ = nullptr;
  const graph::Program* program_ = nullptr;
};

}  // namespace sennit::backend
