// While a host step or a native kernel runs, what it asks for is found among what it declared.
#pragma once

#include <optional>

#include "sennit/detail/foreign.hpp"
#include "sennit/detail/function_ref.hpp"
#include "sennit/detail/handle.hpp"
#include "support/error.hpp"

namespace sennit::runtime {

/// On this thread; null outside any.
const Source* running_callback();

/// A thread that works for a callback cannot be told from any other. If it waited for the work that
/// the callback is part of, both would wait for ever. So this comes before each such wait: it
/// returns once `must_wait` is false or no callback is running, and throws if callbacks stay stuck
/// meanwhile.
void wait_out_callbacks(std::string_view awaited, detail::FunctionRef<bool()> must_wait);
/// A thread that calls `launch_async` works for no callback, and may wait however long one takes.
void note_async_launch();
/// Once all that conflicts should have ended: throws if a callback is still using `storage`.
void check_no_callback_uses(const detail::Storage& storage, bool write);

/// For a step that only a GPU could run.
void require_gpu(const Source& source);

/// Where the running callback finds the first element of `view`. Throws if it may not touch it.
std::byte* declared_address(const detail::Handle& view, bool must_be_written = false);

/// What this thread's running callback declared, for any thread to search while that runs.
class DeclaredViews {
 public:
  DeclaredViews();
  /// The first element of `view`, if the callback may touch it.
  [[nodiscard]] std::optional<std::byte*> find(const detail::Handle& view,
                                               bool must_be_written) const;

 private:
  const void* running_;
};

/// As `on_host`. Its addresses are those of `writes`, then of `reads`.
void record_host_step(const Source& source, const detail::Uses& reads, const detail::Uses& writes,
                      detail::Closure closure, std::string remark = {});

}  // namespace sennit::runtime
