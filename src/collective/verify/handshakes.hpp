#pragma once

#include "collective/verify/order.hpp"

namespace sennit::collective {

/// Warns of what can go wrong at a launch's edges: touching a rank's buffers before it starts or
/// after it returns, and one launch's use of scratch meeting the next's.
void check_handshakes(const Events& events, const Order& order, Report& report);

}  // namespace sennit::collective
