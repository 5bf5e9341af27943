// Launches that run on threads of their own, each after the earlier ones that it conflicts with.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/execute/failure.hpp"

namespace sennit::runtime::async_launches {

struct Record;

inline std::atomic<int> count_in_flight{0};

/// Waits first, while too many are in flight. `work` must keep what it touches alive.
std::shared_ptr<Record> start(std::vector<Touch> touches, std::function<Failure()> work);

/// Empty if it has not ended by `deadline`.
std::optional<Failure> wait(const Record& record, std::chrono::steady_clock::time_point deadline);
bool has_ended(const Record& record);
/// Nobody will wait for it now. If it fails, the next `fence` says so.
void abandon(Record& record);

inline bool any() { return count_in_flight.load(std::memory_order_acquire) > 0; }
bool any_conflicts_with(Touch touch);
void wait_for_conflicting(Touch touch);
void wait_for_this_threads();
void wait_for_all();

}  // namespace sennit::runtime::async_launches
