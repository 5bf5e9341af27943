// Whether a plan fits MSCCL++'s executor.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "collective/ir.hpp"

namespace sennit::collective {

/// A peer's buffer, as one kind of channel reaches it.
struct RemoteBuffer {
  int rank;
  Buffer buffer;
  Via via;

  bool operator==(const RemoteBuffer&) const = default;
};

/// What a block's ops name, in the order that they first do. The arrays are by Via.
struct Tables {
  std::array<std::vector<int>, 3> channels;
  std::array<std::vector<RemoteBuffer>, 2> buffers;

  void add(const Ir& plan, int rank, const Op& op);
  [[nodiscard]] bool fit() const;
};

/// Its ops, and one more for each pipeline.
int length_of(const Block& block);

/// What is too large, a sentence each.
std::vector<std::string> excesses_of(const Ir& plan);

/// What it would run wrongly however the plan were recast; or empty.
std::string first_obstacle(const Ir& plan);

/// Leaves each block with the nops that it needs, and no others.
void place_nops(Ir& plan);
/// The place of an op that lacks the nop that it needs; or empty.
std::string first_missing_nop(const Ir& plan);

}  // namespace sennit::collective
