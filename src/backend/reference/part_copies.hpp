#pragma once

#include "backend/names.hpp"
#include "ir/evaluate.hpp"

namespace sennit::backend::reference {

/// The copies that passes::Parts asks for. Parts run one after another, so one copy serves all.
class PartCopies {
 public:
  /// `buffers` has the start of each view's buffer, and is redirected while a copy is in use.
  PartCopies(const KernelStep& launch, const ir::Box& range, std::vector<std::byte*>& buffers)
      : launch_(launch),
        buffers_(buffers),
        blocks_in_each_(launch.ordering.parts.blocks_in_each(range)) {}

  PartCopies(const PartCopies&) = delete;
  PartCopies& operator=(const PartCopies&) = delete;
  /// Combines the last part's copies into the views.
  ~PartCopies() { end_part(); }

  void begin_block() {
    const std::int64_t block = blocks_begun_++;
    if (!launch_.ordering.has_parts() || block == 0 || block % blocks_in_each_ != 0) return;
    end_part();
    for (std::size_t v = 0; v < launch_.views.size(); ++v) {
      const auto* copied = launch_.ordering.parts.find(launch_.views[v]);
      if (!copied) continue;
      const ir::Layout& layout = launch_.views[v].layout;
      Copy& copy = copies_.emplace_back(
          Copy{v, copied->reduction, buffers_[v], std::vector<ir::Bits>(layout.size())});
      auto* first = reinterpret_cast<std::byte*>(copy.memory.data());
      for (std::int64_t k = 0; k < layout.size(); ++k)
        ir::store(first + k * ir::size_of(layout.type), layout.type,
                  ir::neutral_of(copy.reduction));
      buffers_[v] = first - layout.offset;
    }
  }

 private:
  struct Copy {
    std::size_t view;
    ir::Reduction reduction;
    std::byte* buffer;
    std::vector<ir::Bits> memory;
  };

  void end_part() noexcept {
    for (const Copy& copy : copies_) {
      const ir::Layout& layout = launch_.views[copy.view].layout;
      const ir::Interval bytes = ir::bytes_of(layout);
      for (std::int64_t at = bytes.lo; at < bytes.hi; at += ir::size_of(layout.type)) {
        ir::store(copy.buffer + at, layout.type,
                  ir::evaluate(ir::op_of(copy.reduction), layout.type,
                               ir::load(copy.buffer + at, layout.type),
                               ir::load(buffers_[copy.view] + at, layout.type)));
      }
      buffers_[copy.view] = copy.buffer;
    }
    copies_.clear();
  }

  const KernelStep& launch_;
  std::vector<std::byte*>& buffers_;
  std::vector<Copy> copies_;
  std::int64_t blocks_in_each_;
  std::int64_t blocks_begun_ = 0;
};

}  // namespace sennit::backend::reference
