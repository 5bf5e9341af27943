// Building, instantiating and updating graphs. work.cpp runs them.
#include <cstring>

#include "memory.hpp"
#include "streams.hpp"

namespace stand_in {
namespace {

struct Executable {
  std::shared_ptr<const Plan> plan;
  WorkPointer last_launch;
};

Executable& find_executable(CUgraphExec handle) {
  return Handles<Executable>::get(reinterpret_cast<Executable*>(handle));
}

bool is_zero(const void* start, const void* end) {
  return std::all_of(static_cast<const char*>(start), static_cast<const char*>(end),
                     [](char byte) { return byte == 0; });
}

Edge make_edge(const Node& from, const Action& to, const CUgraphEdgeData& data) {
  require(data.to_port == 0 && is_zero(data.reserved, &data + 1), "P16",
          "an edge's to_port and reserved bytes must be zero");
  if (data.type == CU_GRAPH_DEPENDENCY_TYPE_DEFAULT) {
    require(data.from_port != CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER, "P18",
            "a launch-order edge orders no data");
    require(data.from_port == 0, "P17", "the port needs the programmatic type");
    return {from.index};
  }
  require(data.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC &&
              (data.from_port == 1 || data.from_port == 2),
          "P17", "a programmatic edge needs port 1 or 2");
  require(from.action->type == CU_GRAPH_NODE_TYPE_KERNEL && to.type == CU_GRAPH_NODE_TYPE_KERNEL,
          "P17", "a programmatic edge joins only kernels");
  check_can_wait(*to.launch.kernel);
  return {from.index, data.from_port};
}

Condition& unused_condition(Graph& graph, CUgraphConditionalHandle handle) {
  for (Graph* owner = &graph; owner; owner = owner->parent) {
    const auto found = std::ranges::find(owner->conditions, handle, &Condition::handle);
    if (found == owner->conditions.end()) continue;
    require(!found->has_node, "G5", "the handle serves another node already");
    return *found;
  }
  refuse(CUDA_ERROR_INVALID_VALUE, "G5",
         "the handle is not of this graph, or of one that holds it");
}

Node& add_conditional(Graph& graph, CUDA_CONDITIONAL_NODE_PARAMS& parameters,
                      const Frontier& needs) {
  const bool is_switch = parameters.type == CU_GRAPH_COND_TYPE_SWITCH;
  const unsigned most_bodies = parameters.type == CU_GRAPH_COND_TYPE_IF ? 2 : 1;
  require(parameters.type <= CU_GRAPH_COND_TYPE_SWITCH && parameters.size > 0 &&
              (is_switch || parameters.size <= most_bodies),
          "G7", "the type of conditional cannot have that many bodies");
  require(settings().driver_version >= 12080 || (!is_switch && parameters.size == 1), "G7",
          "else and switch need driver 12.8");
  require(parameters.ctx, "G5", "the node has no context");
  Condition& condition = unused_condition(graph, parameters.handle);
  Node& node = add_node(graph,
                        {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL,
                         .condition = parameters.handle,
                         .conditional_type = parameters.type},
                        needs);
  condition.has_node = true;
  for (unsigned k = 0; k < parameters.size; ++k) {
    node.bodies.push_back(
        reinterpret_cast<CUgraph>(Handles<Graph>::add(std::make_shared<Graph>(Graph{&graph}))));
  }
  parameters.phGraph_out = node.bodies.data();
  return node;
}

Transfer make_fill(const CUDA_MEMSET_NODE_PARAMS_v2& fill) {
  const unsigned size = fill.elementSize;
  require(size == 1 || size == 2 || size == 4, "G1", "a fill's elements have 1, 2 or 4 bytes");
  require(allocation_at(fill.dst), "T6", "a device address is in no allocation");
  const unsigned repeat = size == 1 ? 0x01010101 : size == 2 ? 0x00010001 : 1;
  return {fill.dst, 0, fill.width * size, fill.height, fill.pitch, 0, fill.value * repeat};
}

Transfer make_copy(const CUDA_MEMCPY3D& copy) {
  require(copy.Depth == 1 && copy.srcZ == 0 && copy.dstZ == 0 && !copy.srcArray && !copy.dstArray,
          "T1", "copies of arrays and of several slices are not modelled");
  const bool to_host = copy.dstMemoryType == CU_MEMORYTYPE_HOST;
  const bool from_host = copy.srcMemoryType == CU_MEMORYTYPE_HOST;
  return {(to_host ? address_of(copy.dstHost) : copy.dstDevice) + copy.dstY * copy.dstPitch +
              copy.dstXInBytes,
          (from_host ? address_of(copy.srcHost) : copy.srcDevice) + copy.srcY * copy.srcPitch +
              copy.srcXInBytes,
          copy.WidthInBytes,
          copy.Height,
          copy.dstPitch,
          copy.srcPitch};
}

std::shared_ptr<const Plan> make_plan(const Graph& graph) {
  auto plan = std::make_shared<Plan>(Plan{{}, graph.conditions});
  for (const Condition& condition : graph.conditions) {
    require(condition.has_node, "G5", "a conditional handle serves no node");
  }
  for (const Node* node : graph.nodes) {
    Plan::Step& step = plan->steps.emplace_back(Plan::Step{node->action, node->needs});
    if (node->bodies.empty()) continue;
    auto action = std::make_shared<Action>(*node->action);
    for (CUgraph body : node->bodies) action->bodies.push_back(make_plan(find_graph(body)));
    step.action = action;
  }
  return plan;
}

template <class Visit>
void for_each_step(const Plan& plan, const Visit& visit) {
  for (const Plan::Step& step : plan.steps) {
    visit(step);
    for (const auto& body : step.action->bodies) for_each_step(*body, visit);
  }
}

Action make_action(const CUgraphNodeParams& parameters) {
  Action action{parameters.type};
  const auto zero_after = [&](const auto& member) {
    require(is_zero(&member + 1, &parameters + 1), "G1", "unused parameter bytes must be zero");
  };
  switch (parameters.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: {
      const CUDA_KERNEL_NODE_PARAMS_v3& k = parameters.kernel;
      zero_after(k);
      return make_launch(k.func, {k.gridDimX, k.gridDimY, k.gridDimZ},
                         {k.blockDimX, k.blockDimY, k.blockDimZ}, k.sharedMemBytes, k.kernelParams,
                         k.extra);
    }
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      action.transfer = make_copy(parameters.memcpy.copyParams);
      break;
    case CU_GRAPH_NODE_TYPE_MEMSET: action.transfer = make_fill(parameters.memset); break;
    case CU_GRAPH_NODE_TYPE_HOST:
      action.function = parameters.host.fn;
      action.user_data = parameters.host.userData;
      break;
    case CU_GRAPH_NODE_TYPE_GRAPH:
      action.bodies = {make_plan(find_graph(parameters.graph.graph))};
      require(action.bodies[0]->conditions.empty(), "G3",
              "a graph with conditionals cannot be cloned", CUDA_ERROR_NOT_SUPPORTED);
      break;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      action.event = Handles<Event>::share(reinterpret_cast<Event*>(parameters.eventRecord.event));
      break;
    case CU_GRAPH_NODE_TYPE_EMPTY: zero_after(parameters.reserved0); break;
    default:
      refuse(CUDA_ERROR_NOT_SUPPORTED, "T1", text("node type %d is not modelled", parameters.type));
  }
  check_transfer(action.transfer);
  return action;
}

void check_body(const Plan& body) {
  for_each_step(body, [](const Plan::Step& step) {
    const Action& action = *step.action;
    require(action.type != CU_GRAPH_NODE_TYPE_HOST && !action.event, "G4",
            "a conditional body holds a host or event node");
    require(action.type != CU_GRAPH_NODE_TYPE_MEMCPY ||
                !(is_pageable(action.transfer.to) || is_pageable(action.transfer.from)),
            "G4", "a conditional body copies pageable memory");
  });
}

std::shared_ptr<const Plan> make_checked_plan(const Graph& graph) {
  require(!graph.parent, "G4", "a body cannot be instantiated by itself");
  std::shared_ptr<const Plan> plan = make_plan(graph);
  for_each_step(*plan, [](const Plan::Step& step) {
    const Action& action = *step.action;
    if (action.launch.kernel)
      require(action.launch.kernel->is_loaded, "G2", "a module was unloaded");
    if (action.type != CU_GRAPH_NODE_TYPE_CONDITIONAL) return;
    for (const auto& body : action.bodies) check_body(*body);
  });
  return plan;
}

/// Pairs the handles of two graphs by the order in which they were made.
using HandlePairs = std::unordered_map<CUgraphConditionalHandle, CUgraphConditionalHandle>;

bool is_same_kind(const Transfer& a, const Transfer& b) {
  const auto kind = [](CUdeviceptr address) {
    const Allocation* allocation = allocation_at(address);
    return is_pageable(address) ? 0 : allocation && allocation->kind == Kind::Pinned ? 1 : 2;
  };
  const bool is_fixed = a.from == 0 || a.height > 1 || b.height > 1;
  return kind(a.to) == kind(b.to) && kind(a.from) == kind(b.from) &&
         (!is_fixed || (a.width == b.width && a.height == b.height));
}

CUgraphExecUpdateResult compare(const Plan& before, const Plan& after, HandlePairs& pairs) {
  if (before.steps.size() != after.steps.size() ||
      before.conditions.size() != after.conditions.size()) {
    return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
  }
  for (std::size_t k = 0; k < before.conditions.size(); ++k) {
    pairs[before.conditions[k].handle] = after.conditions[k].handle;
  }
  for (std::size_t k = 0; k < before.steps.size(); ++k) {
    const Action& a = *before.steps[k].action;
    const Action& b = *after.steps[k].action;
    if (before.steps[k].needs != after.steps[k].needs)
      return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    if (a.type != b.type) return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
    if (pairs[a.condition] != b.condition || a.conditional_type != b.conditional_type ||
        a.bodies.size() != b.bodies.size() || !is_same_kind(a.transfer, b.transfer)) {
      return CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
    }
    for (std::size_t body = 0; body < a.bodies.size(); ++body) {
      const CUgraphExecUpdateResult result = compare(*a.bodies[body], *b.bodies[body], pairs);
      if (result != CU_GRAPH_EXEC_UPDATE_SUCCESS) return result;
    }
  }
  return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

}  // namespace

Graph& find_graph(CUgraph handle) { return Handles<Graph>::get(reinterpret_cast<Graph*>(handle)); }
Node& find_node(CUgraphNode handle) { return Handles<Node>::get(reinterpret_cast<Node*>(handle)); }

Node& add_node(Graph& graph, Action action, const Frontier& needs) {
  auto node = std::make_shared<Node>(Node{&graph, graph.nodes.size()});
  for (std::size_t k = 0; k < needs.nodes.size(); ++k) {
    const Node& from = find_node(needs.nodes[k]);
    require(from.graph == &graph, "P20",
            "an edge comes from another graph, or crosses a body's border");
    require(std::ranges::count(needs.nodes, needs.nodes[k]) == 1, "G1", "a dependency is repeated");
    node->needs.push_back(make_edge(from, action, needs.edges[k]));
  }
  node->action = std::make_shared<Action>(std::move(action));
  return *graph.nodes.emplace_back(Handles<Node>::add(node));
}

void destroy_graph(Graph& graph) {
  for (const Node* node : graph.nodes) {
    for (CUgraph body : node->bodies) destroy_graph(find_graph(body));
    Handles<Node>::remove(node);
  }
  // This keeps its address from a later graph: the stand-in NCCL tells graphs apart by it.
  lasting<std::vector<std::weak_ptr<Graph>>>().push_back(Handles<Graph>::share(&graph));
  Handles<Graph>::remove(&graph);
}

}  // namespace stand_in

using namespace stand_in;

DRIVER_API(Health, cuGraphCreate, (CUgraph * graph, unsigned flags), {
  require(flags == 0, "G1", "the flags must be 0");
  *graph = reinterpret_cast<CUgraph>(Handles<Graph>::add());
})

DRIVER_API(Health, cuGraphDestroy, (CUgraph graph), {
  require(!find_graph(graph).parent, "G4", "a body belongs to its node");
  destroy_graph(find_graph(graph));
})

DRIVER_API(Health, cuGraphAddNode,
           (CUgraphNode * node, CUgraph graph, const CUgraphNode* needs,
            const CUgraphEdgeData* edges, size_t count, CUgraphNodeParams* parameters),
           {
             const bool is_conditional = parameters->type == CU_GRAPH_NODE_TYPE_CONDITIONAL;
             require(is_zero(parameters->reserved0, parameters->reserved1) &&
                         parameters->reserved2 == 0 &&
                         (!is_conditional || is_zero(&parameters->conditional + 1, parameters + 1)),
                     "G1", "unused parameter bytes must be zero");
             const Frontier frontier(needs, edges, count);
             *node = reinterpret_cast<CUgraphNode>(
                 is_conditional
                     ? &add_conditional(find_graph(graph), parameters->conditional, frontier)
                     : &add_node(find_graph(graph), make_action(*parameters), frontier));
           })

DRIVER_API(Health, cuGraphConditionalHandleCreate,
           (CUgraphConditionalHandle * handle, CUgraph graph, CUcontext context, unsigned value,
            unsigned flags),
           {
             static CUgraphConditionalHandle last_handle = 0xc0d0000000;
             require(context && flags <= CU_GRAPH_COND_ASSIGN_DEFAULT, "G5",
                     "the context or the flags are wrong");
             *handle = ++last_handle;
             find_graph(graph).conditions.push_back({*handle, value, flags != 0});
           })

DRIVER_API(Health, cuGraphNodeGetType, (CUgraphNode node, CUgraphNodeType* type),
           { *type = find_node(node).action->type; })

DRIVER_API(Health, cuGraphGetNodes, (CUgraph graph, CUgraphNode* nodes, size_t* count), {
  const std::vector<Node*>& all = find_graph(graph).nodes;
  for (size_t k = 0; nodes && k < *count; ++k) {
    nodes[k] = k < all.size() ? reinterpret_cast<CUgraphNode>(all[k]) : nullptr;
  }
  *count = nodes ? std::min(*count, all.size()) : all.size();
})

DRIVER_API(Health, cuGraphGetEdges,
           (CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data,
            size_t* count),
           {
             const std::vector<Node*>& nodes = find_graph(graph).nodes;
             require(!from == !to && (from || !data), "P19", "the arrays must be given together");
             size_t found = 0;
             for (Node* node : nodes) {
               for (const Edge& edge : node->needs) {
                 if (from && found == *count) return;
                 if (from) {
                   require(data || edge.port == 0, "P19", "edge data would be lost",
                           CUDA_ERROR_LOSSY_QUERY);
                   from[found] = reinterpret_cast<CUgraphNode>(nodes[edge.from]);
                   to[found] = reinterpret_cast<CUgraphNode>(node);
                   if (data) data[found] = {edge.port, 0, edge.port != 0};
                 }
                 ++found;
               }
             }
             for (size_t k = found; from && k < *count; ++k) from[k] = to[k] = nullptr;
             *count = found;
           })

DRIVER_API(Context, cuGraphInstantiateWithFlags,
           (CUgraphExec * handle, CUgraph source, unsigned long long flags), {
             Graph& graph = find_graph(source);
             require(flags == 0, "T1", "the flags are not modelled");
             require(graph.conditions.empty() || graph.executable.expired(), "G3",
                     "a graph with conditionals has a live executable already",
                     CUDA_ERROR_NOT_SUPPORTED);
             const auto executable =
                 std::make_shared<Executable>(Executable{make_checked_plan(graph)});
             for_each_step(*executable->plan, [](const Plan::Step& step) {
               for (const Edge& edge : step.needs) {
                 if (edge.port != 0 && settings().refuse_programmatic)
                   throw CUDA_ERROR_NOT_SUPPORTED;
               }
             });
             graph.executable = executable;
             *handle = reinterpret_cast<CUgraphExec>(Handles<Executable>::add(executable));
           })

DRIVER_API(Health, cuGraphExecUpdate,
           (CUgraphExec handle, CUgraph graph, CUgraphExecUpdateResultInfo* info), {
             Executable& executable = find_executable(handle);
             const std::shared_ptr<const Plan> plan = make_checked_plan(find_graph(graph));
             HandlePairs pairs;
             *info = {compare(*executable.plan, *plan, pairs)};
             if (info->result != CU_GRAPH_EXEC_UPDATE_SUCCESS)
               throw CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
             executable.plan = plan;
           })

DRIVER_API(Health, cuGraphExecDestroy, (CUgraphExec handle),
           { Handles<Executable>::remove(&find_executable(handle)); })

// Event nodes act on the launch as a whole: it waits before it starts, and records when it ends.
DRIVER_API(Context, cuGraphLaunch, (CUgraphExec handle, CUstream stream_handle), {
  Executable& executable = find_executable(handle);
  Stream& stream = find_stream(stream_handle);
  require(!stream.capture, "G10", "a graph is launched into a capture",
          CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  std::vector<WorkPointer> earlier;
  std::vector<Event*> recorded;
  if (executable.last_launch) earlier.push_back(executable.last_launch);  // G2
  for_each_step(*executable.plan, [&](const Plan::Step& step) {
    Event* event = step.action->event.get();
    if (step.action->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD) {
      recorded.push_back(event);
    } else if (event && event->recorded) {
      earlier.push_back(event->recorded);
    }
  });
  executable.last_launch = enqueue(
      stream, {.type = CU_GRAPH_NODE_TYPE_GRAPH, .bodies = {executable.plan}}, false, earlier);
  for (Event* event : recorded) *event = {event->has_timing, executable.last_launch};
})
