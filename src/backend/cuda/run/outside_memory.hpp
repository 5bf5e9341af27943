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

/// Throws unless all of it is on the GPU that Sennit uses. If it uses none yet, it takes that one.
void check_gpu_memory(const Source& source, const void* first, std::int64_t bytes);
[[nodiscard]] bool is_gpu_memory(const void* address);

/// What `later` is given next will follow what is now on `earlier`. Null is the default stream.
void order_streams(api::Stream earlier, api::Stream later);

/// These two first wait for all work on the GPU.
void read_outside_memory(const std::byte* from, std::span<std::byte> to);
/// Of the view's elements. `start` is its buffer's.
[[nodiscard]] std::uint64_t hash_outside_memory(const std::byte* start, const ir::Layout& view);

/// Puts a View's contents on the GPU, and keeps them there while the result lives.
[[nodiscard]] std::shared_ptr<void> pin_on_gpu(detail::Storage& storage);

}  // namespace sennit::backend::cuda
