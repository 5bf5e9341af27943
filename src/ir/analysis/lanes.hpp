// How each value differs between the lanes of a vector. Those are neighbouring iterations of the
// last dimension or, in a kernel with inner loops, neighbouring passes of the innermost of them.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/kernel.hpp"

namespace sennit::ir {

enum class Spread : std::uint8_t {
  Uniform,  // the same in every lane
  Rising,   // 64-bit; one more in each lane
  Falling,  // 64-bit; one less in each lane
  Varying,
};

/// `spreads` is by instruction.
Spread spread_of_apply(const Instr& instr, std::span<const Spread> spreads, bool cuts_rows);

struct Lanes {
  /// With `vector` false there is one lane, and so everything is uniform.
  Lanes(const Kernel& kernel, const Nesting& nesting, bool vector,
        std::span<const Id> row_cuts = {});

  /// Of the address of a Load or Store, in elements, as long as no lane counts from the end.
  [[nodiscard]] Spread of_address(const Kernel& kernel, const Instr& access) const;

  /// Of an inner For.
  [[nodiscard]] bool is_vectorised(Id loop) const { return wide[loop + 1] && !wide[loop]; }

  /// Whether it is a *row cut*: a division or a comparison of something that rises along the row by
  /// something that does not. Vector code runs a row in *segments*, within which each cut is
  /// constant, or for a remainder, rises.
  std::vector<bool> cuts_rows;
  std::vector<bool> wide;  // whether the instruction runs once for each lane
  std::vector<Spread> spread;
  /// Of a construct or an exit: whether lanes may part ways there, so that it needs a mask.
  std::vector<bool> divergent;
};

}  // namespace sennit::ir
