// Running a recording call by call, so that a failure can be put down to one of them.
#pragma once

#include <algorithm>

#include "runtime/execute/failure.hpp"

namespace sennit::runtime {

/// Whether `recording` might fail midway of itself, or touches the results of work that failed.
inline bool must_run_unfused(const Recording& recording) {
  if (recording.may_fail()) return true;
  return Storage::any_has_failed() && std::ranges::any_of(recording.slots(), [](const Slot& slot) {
           return slot.storage().failure() != nullptr;
         });
}

/// Calls that fail, or that read what failed, mark what they would have written; the others run as
/// usual. Returns the first failure.
Failure run_unfused(const Recording& recording);

}  // namespace sennit::runtime
