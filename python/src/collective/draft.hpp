// A Program as Python holds it.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "../caller.hpp"
#include "sennit/collective/program.hpp"
#include "support/process/fork.hpp"

namespace sennit::python {

/// Shared by a Program, its workers and its pipelines.
struct Draft {
  Draft(detail::Label label, collective::Collective kind, int size,
        const collective::Options& options)
      : program(label, kind, size, options), name(label.text), collective(kind), ranks(size) {}

  /// Calls `change` with the user's line. It must not touch Python.
  template <class Change>
  auto edit(const Change& change) {
    const detail::Location where = caller();
    const std::lock_guard lock(mutex);
    return change(where);
  }

  collective::Program program;
  std::string name;
  collective::Collective collective;
  int ranks;
  /// `compile` reads the program without the GIL. No holder of this waits for the GIL.
  detail::Mutex mutex;
};

struct DraftWorker {
  std::shared_ptr<Draft> draft;
  collective::Worker worker;
  int rank;
  std::vector<int> blocks;  // as the user named them
};

}  // namespace sennit::python
