// Streams, events and graphs under construction.
#pragma once

#include "work.hpp"

namespace stand_in {

struct Graph;

struct Node {
  Graph* graph = nullptr;
  std::size_t index = 0;
  std::shared_ptr<const Action> action;  // without its bodies, which may still grow
  std::vector<Edge> needs;
  std::vector<CUgraph> bodies;
};

struct Graph {
  Graph* parent = nullptr;  // of a conditional node's body
  std::vector<Node*> nodes;
  std::vector<Condition> conditions;
  std::weak_ptr<void> executable;
};

/// The nodes that the next one depends on.
struct Frontier {
  std::vector<CUgraphNode> nodes;
  std::vector<CUgraphEdgeData> edges;

  Frontier() = default;
  Frontier(const CUgraphNode* first, const CUgraphEdgeData* data, std::size_t count);
  void merge(const Frontier& other);
};

struct Capture;

struct Stream {
  CUcontext context = nullptr;
  bool is_blocking = true;
  std::shared_ptr<Queue> queue = std::make_shared<Queue>();
  WorkPointer last;
  bool last_is_kernel = false;
  std::vector<WorkPointer> primaries;  // which `last` may not have waited for
  std::shared_ptr<Capture> capture;
  Frontier frontier;
};

struct Event {
  bool has_timing = true;
  WorkPointer recorded;
  std::shared_ptr<Capture> capture;
  Frontier frontier;
};

Stream& find_stream(CUstream handle);
/// Null under capture. The work also follows all of `others`.
WorkPointer enqueue(Stream& stream, Action action, bool is_programmatic = false,
                    const std::vector<WorkPointer>& others = {});
/// For calls that only a relaxed capture allows.
void forbid_during_strict_capture();

// In graphs.cpp.
Graph& find_graph(CUgraph handle);
Node& find_node(CUgraphNode handle);
Node& add_node(Graph& graph, Action action, const Frontier& needs);
void destroy_graph(Graph& graph);

// In modules.cpp.
Action make_launch(CUfunction function, Dimensions grid, Dimensions block, unsigned shared_bytes,
                   void** parameters, void** extra);
/// Refuses one of Sennit's kernels as a programmatic dependent if its wait was compiled away.
void check_can_wait(const Kernel& kernel);

}  // namespace stand_in
