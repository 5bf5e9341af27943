// What failed work leaves behind: a failure to throw, and marks on the storage that it spoiled.
#pragma once

#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "backend/made_buffers.hpp"
#include "ir/analysis/footprint.hpp"
#include "runtime/record/recording.hpp"

namespace sennit::runtime {

/// Empty for success.
struct Failure {
  std::shared_ptr<const std::string> message;
  std::exception_ptr original;   // if a callback threw it
  bool is_contained = false;     // see Contained
  bool is_failed_check = false;  // see FailedCheck
  bool is_assertion = false;

  /// Of the exception being handled.
  static Failure current();
  /// Of work that a forked child has lost.
  static Failure of_fork() {
    return {std::make_shared<const std::string>(detail::unfinished_at_fork)};
  }

  explicit operator bool() const { return message != nullptr; }
  void throw_if_any() const {
    if (message) throw_it();
  }
  [[noreturn]] void throw_it() const;
};

/// Keeps a failure that has no caller left to be thrown to. Only the first is kept.
void leave_for_fence(const Failure& failure);
Failure take_for_fence();

/// The caller is about to get the failure, and may then mend its own memory without Sennit seeing
/// that. So such memory must not stay marked.
void forgive_exposed_memory(const Recording& recording, const Failure& failure);

/// Follows one run of a recording, step by step.
class FailurePropagation {
 public:
  FailurePropagation(const Recording& recording, const backend::MadeBuffers& made);

  /// Calls `step`, unless it would read what failed, and marks or clears what it writes. No step is
  /// called after a failed assertion, since any may rely on that.
  Failure attempt(const std::vector<ir::Footprint>& footprints, detail::FunctionRef<void()> step);
  /// Returns the failure. That of a check now names what is lost.
  Failure mark(const std::vector<ir::Footprint>& footprints, Failure failure);
  void skip_the_rest(const Failure& cause) { skips_for_.message = cause.message; }

 private:
  template <class Visit>
  void for_each_storage(const ir::Footprint& footprint, const Visit& visit) const;
  [[nodiscard]] std::string list_results(const std::vector<ir::Footprint>& footprints) const;
  [[nodiscard]] Failure inherited(const std::vector<ir::Footprint>& footprints) const;

  const Recording& recording_;
  const backend::MadeBuffers& made_;
  std::vector<std::vector<int>> parts_;  // by home
  Failure skips_for_;
};

}  // namespace sennit::runtime
