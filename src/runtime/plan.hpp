// From a recording to running it: the one path that deferred calls and captured graphs share.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/executable.hpp"
#include "runtime/recording.hpp"
#include "sennit/graph.hpp"

namespace sennit::runtime {

/// A message, or null for success.
using Failure = std::shared_ptr<const std::string>;

/// The default knobs for this machine and the settings in force.
passes::Config config_for(const CaptureOptions& options);

/// A schedule and its executable. It serves every recording with the same signature.
class Plan {
 public:
  /// The recording's buffers must have been described.
  Plan(const Recording& recording, const passes::Config& config);

  [[nodiscard]] const passes::Schedule& schedule() const { return schedule_; }

  /// Allocates and compiles what running `recording` needs. False if that fails; nothing has run.
  [[nodiscard]] bool try_bind(const Recording& recording) noexcept;
  void run() { executable_->run(); }

 private:
  passes::Schedule schedule_;
  std::vector<int> used_;
  std::vector<std::byte*> addresses_;
  std::unique_ptr<backend::Executable> executable_;
};

/// Whether `recording` might fail midway, or touches the results of work that did.
bool needs_care(const Recording& recording);

/// Runs the calls one by one. Those that fail, or that read what failed, mark what they would have
/// written; the others run as usual. Returns the first failure.
Failure run_with_care(const Recording& recording);

}  // namespace sennit::runtime
