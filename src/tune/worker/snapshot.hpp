// The one place where the tuner looks at the user's data.
#pragma once

#include "support/process/descriptor.hpp"
#include "support/storage.hpp"
#include "tune/worker/job.hpp"

namespace sennit::tune {

/// A sealed file with no name. Each buffer lies as far into a page as the original does.
struct Snapshot {
  /// Fills in the job's `in_snapshot`. Throws if it and one worker would not fit in memory, or
  /// could not be made in `seconds`.
  Snapshot(std::span<detail::Storage* const> storages, Job& job, double seconds);

  Descriptor file;
  std::int64_t bytes = 0;
  std::int64_t bytes_for_worker = 0;  // at most, besides those
  std::int64_t bytes_for_driver = 0;  // a GPU's, in each worker
  int workers_that_fit = 0;
  int gpu;  // see passes::Defaults
};

}  // namespace sennit::tune
