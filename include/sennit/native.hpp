// Ordinary compiled C++ as a step of a graph. The function is copied and run later, so it should
// capture by value. It reaches what it declares through host(), host_read(), get() and set().
#pragma once

#include <cstdint>
#include <utility>

#include "sennit/detail/foreign.hpp"
#include "sennit/range.hpp"

namespace sennit {

/// A View, Scalar or Variable in a list of reads or writes; for building a `std::vector` of them.
using Declared = detail::Use;

/// Records `function()`, to run on the thread that runs the graph.
template <class Function>
void on_host(const detail::Label& label, const detail::Uses& reads, const detail::Uses& writes,
             Function function) {
  detail::record_host(label, reads, writes, detail::closure_of(std::move(function)));
}

template <class Function>
void on_host(const detail::Uses& reads, const detail::Uses& writes, Function function,
             detail::Location where = detail::Location()) {
  on_host({"", where.file, where.line}, reads, writes, std::move(function));
}

struct NativeOptions {
  /// For a tiled kernel. If not negative, a tile writes only its own indices, and reads at most
  /// this far beyond them in each dimension, so that it can be pipelined.
  std::int64_t reach = -1;
  /// It may start once the kernel before it has called `launch_dependents()`.
  bool programmatic = false;
};

/// A box of a native kernel's range; never empty.
class Tile {
 public:
  Tile(detail::Adopt, const detail::Box& box) : box_(box) {}
  [[nodiscard]] std::int64_t begin(int dimension = 0) const { return box_.lo[checked(dimension)]; }
  [[nodiscard]] std::int64_t end(int dimension = 0) const { return box_.hi[checked(dimension)]; }

 private:
  [[nodiscard]] int checked(int dimension) const {
    if (dimension < 0 || dimension >= box_.rank)
      detail::throw_no_such_dimension(dimension, box_.rank);
    return dimension;
  }

  detail::Box box_;
};

/// Records `function()`, to run on any one thread.
template <class Function>
void launch_native(const detail::Label& label, const detail::Uses& reads,
                   const detail::Uses& writes, Function function,
                   const NativeOptions& options = {}) {
  static_assert(std::is_invocable_v<Function&>,
                "a kernel that takes a Tile needs a range, after its label");
  detail::record_native(label, {}, reads, writes, detail::closure_of(std::move(function)),
                        options.reach, options.programmatic);
}

/// Records `function(tile)`, to run for tiles that cover `range`: in any order, and several at
/// once.
template <detail::LoopRange Over, class Function>
void launch_native(const detail::Label& label, const Over& range, const detail::Uses& reads,
                   const detail::Uses& writes, Function function,
                   const NativeOptions& options = {}) {
  static_assert(std::is_invocable_v<const Function&, Tile>,
                "a tiled kernel takes a Tile, and is not mutable: threads share it");
  auto call = [function = std::move(function)](const detail::Box& tile) {
    function(Tile(detail::Adopt{}, tile));
  };
  detail::record_native(label, detail::box_of(range, "a native kernel"), reads, writes,
                        detail::Closure(std::in_place, std::move(call)), options.reach,
                        options.programmatic);
}

/// In a list of reads or writes: `reach` does not apply to this view, as for a look-up table.
template <class T, int Rank>
Declared anywhere(const View<T, Rank>& view) {
  Declared use(view);
  use.anywhere = true;
  return use;
}

/// In a native kernel: its programmatic dependent may start, once every tile has said so or ended.
/// This publishes no data.
SENNIT_API void launch_dependents();

/// In a native kernel: returns when the kernels before it have ended, and their writes are visible.
SENNIT_API void wait_for_dependencies();

}  // namespace sennit
