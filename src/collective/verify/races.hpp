#pragma once

#include "collective/verify/order.hpp"

namespace sennit::collective {

/// Any two accesses to a cell, of which one writes, are ordered; and what is read is published.
void check_races(const Events& events, const Run& run, const Order& order, Report& report);

}  // namespace sennit::collective
