// Copies of most of an array, and what later steps do with their source.
#pragma once

#include "passes/schedule.hpp"

namespace sennit::passes {

struct Copy {
  int from = 0;
  int to = 0;
  ir::Layout array;  // of both
  ir::Box box;

  [[nodiscard]] ir::Box whole() const { return {.hi = array.extents, .rank = array.rank}; }
  bool operator==(const Copy&) const = default;
};

/// A store to most of an array, of what a load gave.
struct CopiedElement {
  Access load;
  Access store;
  ir::Layout array;
  ir::Box box;
};

/// None, unless the kernel does nothing else, and each array is in only one of them.
std::vector<CopiedElement> elements_copied(const Step& step, const Schedule& schedule);
/// The same, and only if each source has the layout of its target.
std::vector<Copy> copies_in(const Step& step, const Schedule& schedule);

/// What becomes of the source after a copy.
struct Fate {
  enum class Kind : std::uint8_t { Read, Untouched, Overwritten };

  Kind kind = Kind::Untouched;
  ir::Box box;  // that is overwritten
};

/// By the first of `later` that names the buffer. An overwritten box is most of the array.
Fate fate_of(int buffer, const Copy& copy, std::span<const Step> later);

/// The least box that holds all that `steps` may write of `within`, or all that they may read.
ir::Box box_touched(std::span<const Step> steps, int buffer, const ir::Layout& array, bool write,
                    const ir::Box& within);

/// Whether `steps` write, or read, none of the array's edges.
bool stay_inside(std::span<const Step> steps, int buffer, const Copy& copy, bool write);

}  // namespace sennit::passes
