#pragma once

#include <cstdint>

namespace sennit::collective {

/// What Sennit takes on. docs/plan-files.md states these.
namespace most {
inline constexpr std::int64_t file_bytes = 64 << 20;
inline constexpr int nesting = 16;
inline constexpr int ranks = 1024;
inline constexpr int blocks = 1024;     // of a rank
inline constexpr int chunks = 1 << 16;  // of a buffer
inline constexpr int group = 256;       // blocks that share a move
inline constexpr int threads = 1024;    // of a block
inline constexpr int alignment = 1 << 20;
inline constexpr int tokens = 1 << 20;  // that a semaphore starts with
inline constexpr std::int64_t unit_bytes = (1LL << 32) - 1;
inline constexpr int statements = 1 << 18;  // of a program, over all instances
// What verifying may cost.
inline constexpr std::int64_t events = 1 << 22;
inline constexpr std::int64_t cells = 1 << 24;
inline constexpr std::int64_t clock_entries = 1 << 26;
inline constexpr std::int64_t work = 1 << 27;
}  // namespace most

/// What MSCCL++'s executor has room for.
namespace executor {
inline constexpr int ops = 64;            // of a block
inline constexpr int table_entries = 16;  // a block's channels, or remote buffers, of one kind
inline constexpr int ids = 8;             // the channels or semaphores of an op
inline constexpr int refs = 10;           // the sources, or targets, of an op
inline constexpr int barriers = 16;       // of a rank
inline constexpr int semaphores = 16;     // of a rank
inline constexpr std::int64_t shared_scratch_bytes = 64 << 20;
}  // namespace executor

}  // namespace sennit::collective
