// Which of a kernel's loads and stores a GPU thread can make together.
#pragma once

#include <vector>

#include "backend/names.hpp"

namespace sennit::backend::cuda {

constexpr int widest_access_bytes = 16;

/// Whether neighbouring iterations take neighbouring elements.
bool is_contiguous(const ir::Access& access, int rank);

/// The accesses of `kernel`, which takes the launch's arguments, that can be made for all the items
/// at once: the loads before them, and the stores after.
std::vector<ir::Access> packed_accesses(const KernelStep& launch, const ir::Kernel& kernel,
                                        int items, const Schedule& schedule);

/// Stores that can wait until later loads have been made. The compiler cannot tell, since views may
/// overlap.
struct DelayedStores {
  static constexpr std::size_t most_waiting = 16;  // each holds registers

  std::vector<Id> stores;
  bool is_all = false;  // the kernel has no other effect, and all can wait for its end
};

DelayedStores delayed_stores(const KernelStep& launch, const ir::Kernel& kernel, int items,
                             const Schedule& schedule);

}  // namespace sennit::backend::cuda
