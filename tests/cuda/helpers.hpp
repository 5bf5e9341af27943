#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <sennit/cuda.hpp>

#include "../api/helpers.hpp"

/// The function that cuda.h means by a name, from whichever driver Sennit has loaded.
#define DRIVER(function) driver_function<decltype(&(function))>(NAME_OF(function))
#define NAME_OF(function) #function

template <class Function>
Function driver_function(const char* name) {
  return reinterpret_cast<Function>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
}

/// Makes the context that Sennit uses current, as a program's own CUDA calls need.
class GpuTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(system_info().backend, "cuda");
    CUcontext context = nullptr;
    ASSERT_EQ(DRIVER(cuDevicePrimaryCtxRetain)(&context, 0), CUDA_SUCCESS);
    DRIVER(cuCtxPushCurrent)(context);
  }
  void TearDown() override {
    CUcontext context = nullptr;
    DRIVER(cuCtxPopCurrent)(&context);
  }

  static bool has_programmatic_edges() {
    int major = 0;
    DRIVER(cuDeviceGetAttribute)(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
    return major >= 9;
  }
};

/// What the driver says of a Graph's one CUDA graph.
struct Built {
  explicit Built(const Graph& graph) {
    const std::vector<CUgraph> graphs = cuda::graphs_of(graph);
    EXPECT_EQ(graphs.size(), 1U) << graph.explain();
    std::size_t count = 0;
    DRIVER(cuGraphGetNodes)(graphs.at(0), nullptr, &count);
    std::vector<CUgraphNode> all(count);
    DRIVER(cuGraphGetNodes)(graphs[0], all.data(), &count);
    for (CUgraphNode node : all) DRIVER(cuGraphNodeGetType)(node, &nodes.emplace_back());
    DRIVER(cuGraphGetEdges)(graphs[0], nullptr, nullptr, nullptr, &count);
    std::vector<CUgraphNode> from(count);
    std::vector<CUgraphNode> to(count);
    edges.resize(count);
    if (count > 0) DRIVER(cuGraphGetEdges)(graphs[0], from.data(), to.data(), edges.data(), &count);
  }

  [[nodiscard]] std::int64_t programmatic_edges() const {
    return std::ranges::count(edges, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC, &CUgraphEdgeData::type);
  }

  std::vector<CUgraphNodeType> nodes;
  std::vector<CUgraphEdgeData> edges;
};
