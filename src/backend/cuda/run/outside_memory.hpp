// Memory on the GPU that other code has the address of, and uses on streams of its own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "backend/cuda/driver/api.hpp"
#include "ir/layout.hpp"
#include "support/storage.hpp"

namespace sennit::backend::cuda {

/// Throws unless all of it is on one GPU.
[[nodiscard]] int gpu_holding(const Source& source, const void* first, std::int64_t bytes);
[[nodiscard]] bool is_gpu_memory(const void* address);

/// What `later` is given next will follow what is now on `earlier`. Null is the default stream.
void order_streams(api::Stream earlier, api::Stream later);

/// These two first wait for all work on the storage's GPU. They may reach beyond it, into another
/// that overlaps it.
void read_outside_memory(const detail::Storage& from, std::int64_t offset, std::span<std::byte> to);
[[nodiscard]] std::uint64_t hash_outside_memory(const detail::Storage& storage,
                                                const ir::Layout& view);

/// Puts a View's contents on the usual GPU, and keeps them there while the result lives.
[[nodiscard]] std::shared_ptr<void> pin_on_gpu(detail::Storage& storage);

}  // namespace sennit::backend::cuda
