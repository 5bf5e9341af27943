// Recording many calls as one graph, and control flow between loops.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "sennit/detail/export.hpp"
#include "sennit/detail/record.hpp"
#include "sennit/scalar.hpp"

namespace sennit {

/// Each `false` turns that pass off. No result changes.
struct CaptureOptions {
  bool fuse = true;
  bool pipeline = true;
  bool overlap = true;
};

/// A body of `repeat`, `repeat_while` or `run_if` counts once.
struct GraphStats {
  int loops = 0;    ///< parallel loops recorded
  int kernels = 0;  ///< what they became after fusion
  int programmatic_edges = 0;
  int temporaries_removed = 0;  ///< views made in the capture that are never allocated
};

namespace detail {
class CapturedGraph;
SENNIT_API std::shared_ptr<CapturedGraph> capture_graph(FunctionRef<void()> body,
                                                        const CaptureOptions& options,
                                                        Location where);
}  // namespace detail

/// A handle to recorded work. It keeps its views alive.
class SENNIT_API Graph {
 public:
  Graph() = default;
  Graph(detail::Adopt, std::shared_ptr<detail::CapturedGraph> graph) : graph_(std::move(graph)) {}

  /// Runs pending work, then the graph, and returns when done. Inside a capture, records it.
  void launch() const;
  [[nodiscard]] GraphStats stats() const;
  /// What was fused, and why the rest was not. For people: the wording may change.
  [[nodiscard]] std::string explain() const;

 private:
  std::shared_ptr<detail::CapturedGraph> graph_;
};

/// Records the calls that `body` makes, and runs none of them.
template <class Body>
[[nodiscard]] Graph capture(Body&& body, const CaptureOptions& options = {},
                            detail::Location where = detail::Location()) {
  return {detail::Adopt{}, detail::capture_graph([&] { body(); }, options, where)};
}

/// Records `body` once, to run `count` times.
template <class Body>
void repeat(detail::Bound count, Body&& body, detail::Location where = detail::Location()) {
  detail::record_repeat(count.value, [&] { body(); }, where);
}

/// Records `body` once, to run while `running` is true. Returns the number of passes made.
template <class Body>
Scalar<std::int64_t> repeat_while(const Variable<bool>& running, Body&& body,
                                  detail::Location where = detail::Location()) {
  return {detail::Adopt{}, detail::record_repeat_while(
                               detail::Inside::of(running), nullptr, [&] { body(); }, where)};
}

/// The same, for at most `limit` passes.
template <class Body>
  requires std::is_invocable_v<Body&>
Scalar<std::int64_t> repeat_while(const Variable<bool>& running, Body&& body, detail::Bound limit,
                                  detail::Location where = detail::Location()) {
  return {detail::Adopt{},
          detail::record_repeat_while(detail::Inside::of(running), &limit, [&] { body(); }, where)};
}

template <class Body>
  requires std::is_invocable_v<Body&>
Scalar<std::int64_t> repeat_while(const Variable<bool>& running, detail::Bound limit, Body&& body,
                                  detail::Location where = detail::Location()) {
  return repeat_while(running, body, limit, where);
}

/// Records `body`, to run if `flag`, a Scalar<bool> or Variable<bool>, is true at that point.
template <detail::Stored Flag, class Body>
void run_if(const Flag& flag, Body&& body, detail::Location where = detail::Location()) {
  static_assert(std::is_same_v<detail::ValueOf<Flag>, bool>,
                "run_if tests a bool: write flag != 0");
  detail::record_run_if(detail::Inside::of(flag), [&] { body(); }, where);
}

/// Lets calls on wrapped memory wait, and so fuse, until `body` returns.
template <class Body>
void deferred(Body&& body) {
  detail::run_deferred([&] { body(); });
}

/// Runs every thread's pending work, and waits for it.
SENNIT_API void fence(detail::Location where = detail::Location());

}  // namespace sennit
