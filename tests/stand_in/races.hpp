// Checks each access for bounds, alignment, unset bytes, and conflicts that nothing orders.
#pragma once

#include "memory.hpp"

namespace stand_in {

/// A number for one block of a kernel, or for one copy. The name must last.
std::uint32_t add_actor(Stamp stamp, const char* name);
void forget_accesses(const Allocation& allocation);
void note_transfer(std::uint32_t actor, const Clock& clock, CUdeviceptr address, std::size_t bytes,
                   bool is_write);

// The rest is called on a fiber.

/// Comes before an atomic, and may let other threads run.
void note_atomic_read(CUdeviceptr address, std::size_t bytes);
void note_atomic_write(CUdeviceptr address, std::size_t bytes);
void note_copy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes);
/// Unordered stores of one value are legal, but a store's hook comes before the value does. This
/// judges the thread's last store.
void settle_writes();

}  // namespace stand_in
