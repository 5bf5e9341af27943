// Division by a positive step, rounded the same way on both sides of zero.
#pragma once

#include <cstdint>

namespace sennit {

constexpr std::int64_t floor_div(std::int64_t value, std::int64_t step) {
  return value / step - (value % step < 0 ? 1 : 0);
}
constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t step) {
  return value / step + (value % step > 0 ? 1 : 0);
}
constexpr std::int64_t round_down(std::int64_t value, std::int64_t step) {
  return floor_div(value, step) * step;
}
constexpr std::int64_t round_up(std::int64_t value, std::int64_t step) {
  return ceil_div(value, step) * step;
}

}  // namespace sennit
