#pragma once

#include "collective/verify/values.hpp"

namespace sennit::collective {

/// Every output cell holds what the collective promises. It infers the report's root and senders
/// if they are not known yet, and clears `fixed_tree` if a sum is in another order.
void check_postcondition(const Events& events, Values& values, Report& report);

}  // namespace sennit::collective
