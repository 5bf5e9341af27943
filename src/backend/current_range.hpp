#pragma once

#include "backend/executable.hpp"
#include "ir/evaluate.hpp"

namespace sennit::backend {

[[noreturn]] inline void fail_for_overrun(const passes::Launch& launch, ir::Bits bits) {
  const graph::End end = launch.end.value_or(graph::End());
  fail(launch.loops.front(), "the range ends at {}, but past {} the loop would go out of bounds",
       end.type == ir::Type::U64 ? std::to_string(bits)
                                 : std::to_string(static_cast<std::int64_t>(bits)),
       end.greatest);
}

/// A launch's range, which may end where a Scalar says.
class CurrentRange {
 public:
  explicit CurrentRange(const passes::Launch& launch) : launch_(launch) {}

  void bind(const Arguments& arguments) {
    if (launch_.end) end_ = arguments.addresses[launch_.end->buffer];
  }

  /// Throws if an access would be out of bounds.
  [[nodiscard]] ir::Box read() const {
    ir::Box range = launch_.range;
    if (!launch_.end) return range;
    const ir::Bits bits = ir::load(end_, launch_.end->type);
    range.hi[0] = static_cast<std::int64_t>(bits);
    const bool huge = launch_.end->type == ir::Type::U64 && range.hi[0] < 0;
    if (huge || range.hi[0] > launch_.end->greatest) fail_for_overrun(launch_, bits);
    return range;
  }

 private:
  const passes::Launch& launch_;
  const std::byte* end_ = nullptr;
};

}  // namespace sennit::backend
