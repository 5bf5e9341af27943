#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <sennit/sennit.hpp>
#include <string>
#include <thread>
#include <vector>

using namespace sennit;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

template <class T, int Rank>
auto contents(const View<T, Rank>& view) {
  const auto host = view.host_read();
  return std::vector<std::remove_const_t<T>>(host.begin(), host.end());
}

template <class T = double>
View<T> view_of(const char* label, std::initializer_list<std::type_identity_t<T>> values) {
  const View<T> view(label, values.size());
  std::copy(values.begin(), values.end(), view.host().begin());
  return view;
}

/// 0, 1, 2, ...
template <class T = double>
View<T> iota(const char* label, std::int64_t n) {
  const View<T> view(label, n);
  const auto host = view.host();
  for (std::int64_t k = 0; k < n; ++k) host(k) = static_cast<T>(k);
  return view;
}

template <class T>
Scalar<T> sum_of(const View<T>& view) {
  return parallel_reduce("sum", view.size(), Sum<T>{},
                         [=](Index i, Val<T>& sum) { sum += view(i); });
}

/// What `expression()` gives in a loop body.
template <class Expression>
auto traced(Expression expression) {
  using T = typename decltype(expression())::value_type;
  const View<T> result("result", 1);
  parallel_for("traced", 1, [&](Index i) { result(i) = expression(); });
  return T{result.host_read()(0)};
}

/// The message of the Error that `action` throws.
template <class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

inline bool on_gpu() { return !system_info().gpu.empty(); }
/// Whether the CPU's passes run.
inline bool optimising() { return !system_info().check && system_info().backend == "cpu"; }
inline bool fusing() { return (optimising() || on_gpu()) && system_info().fuse; }
/// Whether every edge between two traced kernels is programmatic.
inline bool gpu_joins_kernels() {
  const std::string gpu = system_info().gpu;
  return on_gpu() && system_info().pipeline && std::stoi(gpu.substr(gpu.rfind('_') + 1)) >= 90;
}
inline bool concurrent() { return optimising() && system_info().threads > 1; }

/// Each edge as "from -> to", or "from ~> to" if it is programmatic, by the nodes' first labels.
inline std::vector<std::string> edges_of(const Graph& graph) {
  const std::vector<GraphNode> nodes = graph.nodes();
  std::vector<std::string> edges;
  for (const GraphEdge& edge : graph.edges()) {
    edges.push_back(nodes[edge.from].labels[0] + (edge.kind == EdgeKind::Full ? " -> " : " ~> ") +
                    nodes[edge.to].labels[0] + (edge.to_next_pass ? "'" : ""));
  }
  return edges;
}

/// Something for one callback to raise and another to see.
class Flag {
 public:
  void raise() const { *raised_ = true; }
  [[nodiscard]] bool is_raised() const { return *raised_; }
  /// Gives up after `seconds`.
  bool wait(double seconds = 60) const {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
    while (!*raised_ && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
    return *raised_;
  }

 private:
  std::shared_ptr<std::atomic<bool>> raised_ = std::make_shared<std::atomic<bool>>(false);
};

/// Where fusion is off, each loop must stay a kernel.
inline void expect_fusion(const Graph& graph, int loops, int kernels, int temporaries_removed = 0) {
  const GraphStats stats = graph.stats();
  EXPECT_EQ(stats.loops, loops) << graph.explain();
  EXPECT_EQ(stats.kernels, fusing() ? kernels : loops) << graph.explain();
  EXPECT_EQ(stats.temporaries_removed, fusing() ? temporaries_removed : 0) << graph.explain();
}

/// Captures `body`, checks its counts, and launches it once.
template <class Body>
Graph run_expecting(int loops, int kernels, int temporaries_removed, Body body) {
  const Graph graph = capture(body);
  expect_fusion(graph, loops, kernels, temporaries_removed);
  graph.launch();
  return graph;
}
