#pragma once

#include <cstdlib>

#include "comm/test_hooks.hpp"

inline long number_in(const char* variable, long otherwise = 0) {
  const char* value = std::getenv(variable);
  return value ? std::strtol(value, nullptr, 10) : otherwise;
}

inline void read_hooks() {
  sennit::detail::comm_hooks() = {static_cast<int>(number_in("RANKS_PER_NODE")),
                                  number_in("MESSAGE_BYTES"),
                                  static_cast<std::uint64_t>(number_in("DELAY_SEED")),
                                  static_cast<int>(number_in("GREATEST_TAG"))};
}
