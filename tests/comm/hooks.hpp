#pragma once

#include <cstdlib>

#include "comm/test_hooks.hpp"

inline long number_in(const char* variable, long otherwise = 0) {
  const char* value = std::getenv(variable);
  return value ? std::strtol(value, nullptr, 10) : otherwise;
}
