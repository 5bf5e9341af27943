// How each value differs between neighbouring iterations of the last dimension.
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

struct Lanes {
  /// With `vector` false there is one lane, and so everything is uniform.
  Lanes(const Kernel& kernel, const Nesting& nesting, bool vector);

  /// Of the address of a Load or Store, in elements.
  [[nodiscard]] Spread of_address(const Kernel& kernel, const Instr& access) const;

  std::vector<Spread> spread;
  /// Of a construct or an exit: whether lanes may part ways there, so that it needs a mask.
  std::vector<bool> divergent;
};

}  // namespace sennit::ir
