#pragma once

#include <sennit/info.hpp>

#include "apps/json.hpp"

namespace sennit::app {

inline void print_machine() {
  const SystemInfo info = system_info();
  fmt::print("{}, {}-bit vectors, {} threads\n", info.cpu, info.vector_bits, info.threads);
}

inline Json with_machine(const Json& rows) {
  const SystemInfo info = system_info();
  return {{"cpu", info.cpu},
          {"vector_bits", info.vector_bits},
          {"threads", info.threads},
          {"rows", rows}};
}

}  // namespace sennit::app
