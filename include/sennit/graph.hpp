// Recording many calls as one graph, and launching it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "sennit/detail/export.hpp"
#include "sennit/detail/record.hpp"
#include "sennit/graph_report.hpp"
#include "sennit/repeat.hpp"
#include "sennit/tune.hpp"
#include "sennit/view.hpp"

namespace sennit {

/// Each `false` turns that pass off. No result changes.
struct CaptureOptions {
  bool fuse = true;
  bool pipeline = true;
  bool overlap = true;
};

namespace detail {

class CapturedGraph;
struct Flight;

SENNIT_API std::shared_ptr<CapturedGraph> capture_graph(FunctionRef<void()> body,
                                                        const CaptureOptions& options,
                                                        Location where);

struct Retarget {
  Handle from;
  Handle to;
  bool writable;
};

}  // namespace detail

/// `{old_view, new_view}`, for `Graph::update`.
class Replacement {
 public:
  template <class From, class To, int Rank>
    requires std::is_same_v<const From, const To>
  Replacement(const View<From, Rank>& old_view, const View<To, Rank>& new_view)
      : inside_{detail::Inside::of(old_view), detail::Inside::of(new_view), !std::is_const_v<To>} {}
  Replacement(detail::Adopt, detail::Retarget inside) : inside_(std::move(inside)) {}

 private:
  friend struct detail::Inside;
  detail::Retarget inside_;
};

/// A launch that may still be running. Waiting throws what the launch threw.
class SENNIT_API PendingLaunch {
 public:
  PendingLaunch() = default;
  PendingLaunch(detail::Adopt, std::shared_ptr<detail::Flight> flight)
      : flight_(std::move(flight)) {}

  /// Neither waits nor throws.
  [[nodiscard]] bool done() const;
  void wait() const;
  /// False if the launch is still running after `timeout`, a std::chrono::duration.
  template <class Duration, class Period = typename Duration::period>
  [[nodiscard]] bool wait_for(Duration timeout) const {
    return wait_seconds(static_cast<double>(timeout.count()) * Period::num / Period::den);
  }

 private:
  [[nodiscard]] bool wait_seconds(double seconds) const;

  std::shared_ptr<detail::Flight> flight_;
};

/// A handle to recorded work. It keeps its views alive.
class SENNIT_API Graph {
 public:
  Graph() = default;
  Graph(detail::Adopt, std::shared_ptr<detail::CapturedGraph> graph) : inside_(std::move(graph)) {}

  /// Runs pending work, then the graph, and returns when done. Inside a capture, records it.
  void launch() const;
  /// Runs pending work, then starts the graph. Whatever conflicts with it later waits for it.
  PendingLaunch launch_async() const;
  /// Compiles and allocates now, so that the first launch need not.
  void prepare() const;
  /// Points the graph at other views of the same shapes: `update({{x, other_x}, {y, other_y}})`.
  void update(const std::vector<Replacement>& views,
              detail::Location where = detail::Location()) const;

  /// Searches for faster knobs on copies of the data, adopts the best, and stores it for later
  /// runs. If the graph holds collectives, all their ranks call it together.
  TuneReport tune(const TuneOptions& options = {}) const;
  /// Pins the knobs: `configure("k0.depth=8 k0.lanes=4")`. The empty config is the default.
  void configure(std::string_view config) const;
  /// The knobs that are not at their defaults.
  [[nodiscard]] std::string config() const;

  [[nodiscard]] GraphStats stats() const;
  /// What was fused and pipelined, and why the rest was not. For people: the wording may change.
  [[nodiscard]] std::string explain() const;
  [[nodiscard]] std::vector<GraphNode> nodes() const;
  /// Leaves out an edge that a path implies.
  [[nodiscard]] std::vector<GraphEdge> edges() const;
  /// The nodes and edges, for Graphviz.
  [[nodiscard]] std::string dot() const;
  /// Launches the graph once, and times each kernel.
  [[nodiscard]] GraphProfile profile() const;

 private:
  friend detail::Inside;

  std::shared_ptr<detail::CapturedGraph> inside_;
};

/// Records the calls that `body` makes, and runs none of them.
template <class Body>
[[nodiscard]] Graph capture(Body&& body, const CaptureOptions& options = {},
                            detail::Location where = detail::Location()) {
  return {detail::Adopt{}, detail::capture_graph([&] { body(); }, options, where)};
}

/// Lets calls on wrapped memory wait, and so fuse, until `body` returns.
template <class Body>
void deferred(Body&& body) {
  detail::run_deferred([&] { body(); });
}

/// Runs every thread's pending work, and waits for it and for every launch in flight.
SENNIT_API void fence(detail::Location where = detail::Location());

}  // namespace sennit
