// Messages make progress only while a thread polls them, so kernels poll between tiles.
#pragma once

#include <atomic>
#include <cstdint>

namespace sennit::polling {

/// About the most work to do between two calls of `poll`.
inline constexpr double cycles_apart = 20000;

extern std::atomic<int> threads_asked;

enum class Need : std::uint8_t {
  None,
  Draining,   // what has arrived; it can wait in the system's buffers
  Answering,  // a peer, who sends no more until then
};
using Advance = Need (*)() noexcept;

/// Has this thread call `advance` now and then, until that needs no more. Null ends it now.
void ask(Advance advance);

/// Whether any thread has been asked.
inline bool is_wanted() { return threads_asked.load(std::memory_order_relaxed) > 0; }

void advance_if_due() noexcept;

/// Does nothing on a thread that has not been asked.
inline void poll() noexcept {
  if (is_wanted()) advance_if_due();
}

}  // namespace sennit::polling
