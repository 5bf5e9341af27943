// A kernel, with the memory and the numbers of one launch.
#pragma once

#include "plain/lift/translation.hpp"
#include "support/hash.hpp"

namespace sennit::plain {

struct SiteState;

struct Call {
  struct View {
    Block block;
    std::int64_t offset = 0;  // of its first element, in bytes
    const void* hint = nullptr;
    mutable std::size_t place = 0;  // where a batch last had its block
    bool is_at_start = true;        // its pointer is where an array begins
  };

  SiteState* site = nullptr;
  const trace::Body* body = nullptr;
  const LiftedKernel* kernel = nullptr;
  ir::Box range;
  int threads = 1;
  std::vector<View> views;
  std::vector<Bits> numbers;
  Hash shape;  // of all that a schedule depends on, but which views share a block

  [[nodiscard]] int first_in_block_of(const View& view) const {
    const auto start_of = [](const View& other) { return other.block.start; };
    return static_cast<int>(std::ranges::find(views, view.block.start, start_of) - views.begin());
  }
};

/// What is left of `block` from `offset` on.
inline ir::Layout layout_in(const Extent& block, std::int64_t offset, Type type) {
  return {.offset = offset,
          .extents = {(static_cast<std::int64_t>(block.bytes) - offset) / ir::size_of(type)},
          .strides = {1},
          .rank = 1,
          .type = type};
}

/// Fills `call` from what the host program has found. Gives null, or why that cannot be done.
const char* bind(const LiftedKernel& kernel, const Evaluation& evaluation, Call& call);

/// What the footprints of a call show.
struct Verdict {
  bool strays = false;     // it reaches outside a block, so its pointer is not where it seems to be
  bool may_stray = false;  // that cannot be ruled out, so the call must run alone
  bool may_collide = false;
};
Verdict judge(const Call& call);

}  // namespace sennit::plain
