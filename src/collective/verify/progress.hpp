// Whether every thread reaches its end.
#pragma once

#include <optional>
#include <vector>

#include "collective/events.hpp"

namespace sennit::collective {

class Order;

/// One complete run.
struct Run {
  std::vector<int> sequence;
  std::vector<int> packet_writer;  // by event: whom an Await waited for
};

/// Runs the events in one order, or reports the deadlock. Unless two blocks compete for a counter,
/// nothing that could run ever stops being able to, so that one order speaks for all.
std::optional<Run> run_once(const Events& events, Report& report);

/// Tries every way in which competing blocks could take their turns.
void check_contests(const Events& events, const Order& order, Report& report);

/// Each counter ends as it began.
void check_balance(const Events& events, Report& report);

/// MSCCL's connections hold only eight messages, or two large ones.
void check_queues(const Events& events, Report& report);

}  // namespace sennit::collective
