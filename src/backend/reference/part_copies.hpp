#pragma once

#include "passes/launch.hpp"

namespace sennit::backend::reference {

/// The copies that passes::Parts asks for. Parts run one after another, so one copy serves all.
class PartCopies {
 public:
  /// `buffers` has the start of each view's buffer, and is redirected while a copy is in use.
  PartCopies(const passes::KernelStep& launch, const ir::Box& range,
             std::vector<std::byte*>& buffers);
  PartCopies(const PartCopies&) = delete;
  PartCopies& operator=(const PartCopies&) = delete;
  /// Combines the last part's copies into the views.
  ~PartCopies() { end_part(); }

  void begin_block();

 private:
  struct Copy {
    std::size_t view;
    ir::Reduction reduction;
    std::byte* buffer;
    std::vector<ir::Bits> memory;
  };

  void end_part() noexcept;

  const passes::KernelStep& launch_;
  std::vector<std::byte*>& buffers_;
  std::vector<Copy> copies_;
  std::int64_t blocks_in_each_;
  std::int64_t blocks_begun_ = 0;
};

}  // namespace sennit::backend::reference
