#pragma once

#include <memory>

#include "support/memory.hpp"

namespace sennit::runtime {

/// Memory for the temporaries of one run at a time. Calls that are not captured make theirs anew
/// on every step, and fresh pages would cost more than the loops that use them.
class Scratch {
 public:
  static constexpr std::int64_t most_bytes = 64 << 20;

  /// Null if that is too much. What it gave before may have gone.
  std::byte* reserve(std::int64_t bytes) {
    if (bytes > most_bytes) return nullptr;
    if (bytes > bytes_) {
      allocation_ = std::make_unique<Allocation>();
      memory_ = allocation_->allocate(bytes);
      bytes_ = memory_ ? bytes : 0;
    }
    return memory_;
  }

 private:
  std::unique_ptr<Allocation> allocation_;
  std::byte* memory_ = nullptr;
  std::int64_t bytes_ = 0;
};

}  // namespace sennit::runtime
