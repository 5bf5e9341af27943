// A small CUDA program's worth of helpers for self_test.cpp.
#pragma once

#include <cuda.h>
#include <nvrtc.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

namespace stand_in::test {

inline constexpr int threads = 64;
inline constexpr int blocks = 3;
inline constexpr int count = threads * blocks;
inline constexpr std::size_t bytes = sizeof(int) * count;
inline constexpr CUgraphEdgeData programmatic{.from_port = 1, .type = 1};

inline void expect(bool holds, int line = __builtin_LINE()) {
  if (holds) return;
  std::fprintf(stderr, "line %d failed\n", line);
  std::exit(1);
}
inline void ok(CUresult result, int line = __builtin_LINE()) {
  expect(result == CUDA_SUCCESS, line);
}

inline std::string file_text(const char* path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

inline std::string compile(const std::string& source) {
  const std::string header = file_text(HERE "/../../src/backend/cuda/headers/sennit_ptx.cuh");
  const char* text = header.c_str();
  const char* name = "sennit_ptx.cuh";
  const std::array options{"--gpu-architecture=sm_90", "--std=c++20", "--fmad=false"};
  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(&program, source.c_str(), "test.cu", 1, &text, &name);
  const bool is_compiled =
      nvrtcCompileProgram(program, options.size(), options.data()) == NVRTC_SUCCESS;
  std::size_t size = 0;
  (is_compiled ? nvrtcGetCUBINSize : nvrtcGetProgramLogSize)(program, &size);
  std::string result(size, '\0');
  (is_compiled ? nvrtcGetCUBIN : nvrtcGetProgramLog)(program, result.data());
  if (!is_compiled) std::fputs(result.c_str(), stderr);
  nvrtcDestroyProgram(&program);
  return result;
}

/// A context, the test kernels, a stream, a graph, and two arrays: `a` is unset and `b` is zero.
struct Gpu {
  Gpu() {
    ok(cuInit(0));
    ok(cuDevicePrimaryCtxRetain(&context, 0));
    ok(cuCtxPushCurrent(context));
    ok(cuModuleLoadData(&module, compile(file_text(HERE "/self_test.cuh")).data()));
    ok(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    ok(cuGraphCreate(&graph, 0));
    ok(cuMemAlloc(&a, bytes));
    ok(cuMemAlloc(&b, bytes));
    ok(cuMemsetD8Async(b, 0, bytes, stream));
  }

  CUfunction function(const char* name) const {
    CUfunction found = nullptr;
    ok(cuModuleGetFunction(&found, module, name));
    return found;
  }

  void launch(const char* name, bool is_programmatic = false, unsigned grid = blocks) {
    CUlaunchAttribute attribute{CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
    attribute.value.programmaticStreamSerializationAllowed = is_programmatic;
    const CUlaunchConfig config{grid, 1, 1, threads, 1, 1, bytes, stream, &attribute, 1};
    std::array<void*, 2> values{&a, &b};
    ok(cuLaunchKernelEx(&config, function(name), values.data(), nullptr));
  }

  static CUgraphNode add(CUgraph to, CUgraphNodeParams& parameters, CUgraphNode after = nullptr,
                         CUgraphEdgeData edge = {}) {
    CUgraphNode node = nullptr;
    ok(cuGraphAddNode(&node, to, &after, &edge, after ? 1 : 0, &parameters));
    return node;
  }

  CUgraphNode add_kernel(const char* name, CUgraphNode after = nullptr, CUgraphEdgeData edge = {}) {
    std::array<void*, 2> values{&a, &b};
    CUgraphNodeParams parameters{CU_GRAPH_NODE_TYPE_KERNEL};
    parameters.kernel = {function(name), blocks, 1, 1, threads, 1, 1, 0, values.data()};
    return add(graph, parameters, after, edge);
  }

  /// A loop that adds 1 to the int at `counter` until that reaches `limit`. Returns its body.
  CUgraph add_loop(CUgraph to, CUdeviceptr counter, int limit, bool has_default = true) const {
    CUgraphConditionalHandle condition = 0;
    ok(cuGraphConditionalHandleCreate(&condition, to, context, 1, has_default));
    CUgraphNodeParams loop{CU_GRAPH_NODE_TYPE_CONDITIONAL};
    loop.conditional = {condition, CU_GRAPH_COND_TYPE_WHILE, 1, nullptr, context};
    add(to, loop);
    std::array<void*, 3> values{&counter, &limit, &condition};
    CUgraphNodeParams step{CU_GRAPH_NODE_TYPE_KERNEL};
    step.kernel = {function("count_to"), 1, 1, 1, 1, 1, 1, 0, values.data()};
    add(*loop.conditional.phGraph_out, step);
    return *loop.conditional.phGraph_out;
  }

  CUgraphExec run_graph() const {
    CUgraphExec executable = nullptr;
    ok(cuGraphInstantiateWithFlags(&executable, graph, 0));
    ok(cuGraphLaunch(executable, stream));
    return executable;
  }

  int read(CUdeviceptr array, int index) const {
    int value = 0;
    ok(cuMemcpyDtoHAsync(&value, array + sizeof(int) * index, sizeof value, stream));
    ok(cuStreamSynchronize(stream));
    return value;
  }

  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUstream stream = nullptr;
  CUgraph graph = nullptr;
  CUdeviceptr a = 0;
  CUdeviceptr b = 0;
};

}  // namespace stand_in::test
