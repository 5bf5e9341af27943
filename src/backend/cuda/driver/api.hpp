// The part of the CUDA driver's interface that Sennit uses, so that building needs no toolkit.
// tests/cuda/api_test.cpp holds each layout and number to cuda.h.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming)
struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraph_st;
struct CUgraphExec_st;
struct CUgraphNode_st;
struct CUmod_st;
struct CUstream_st;
// NOLINTEND(readability-identifier-naming)

namespace sennit::backend::cuda::api {

using Result = int;
using Address = unsigned long long;
using Condition = std::uint64_t;
using Context = CUctx_st*;
using Event = CUevent_st*;
using Function = CUfunc_st*;
using Graph = CUgraph_st*;
using GraphExec = CUgraphExec_st*;
using Module = CUmod_st*;
using Node = CUgraphNode_st*;
using Stream = CUstream_st*;

inline constexpr Result success = 0;
inline constexpr Result invalid_value = 1;
inline constexpr Result out_of_memory = 2;
inline constexpr Result stub_library = 34;
inline constexpr Result no_device = 100;
inline constexpr Result not_ready = 600;

inline constexpr int multiprocessor_count = 16;
inline constexpr int compute_capability_major = 75;
inline constexpr int compute_capability_minor = 76;
inline constexpr int ptx_version = 5;
inline constexpr int max_dynamic_shared_bytes = 8;
inline constexpr int pointer_memory_type = 2;
inline constexpr int pointer_device_ordinal = 9;

inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned event_without_timing = 2;
inline constexpr unsigned mapped_to_device = 2;
inline constexpr int capture_relaxed = 2;
inline constexpr int capture_invalidated = 2;
inline constexpr unsigned set_dependencies = 1;
inline constexpr int memory_on_host = 1;
inline constexpr int memory_on_device = 2;
inline constexpr int kernel_node = 0;
inline constexpr int empty_node = 5;
inline constexpr int conditional_node = 13;
inline constexpr int conditional_if = 0;
inline constexpr int conditional_while = 1;
inline constexpr int programmatic_stream_serialization = 6;

struct Dimensions {
  std::array<unsigned, 3> grid{1, 1, 1};
  std::array<unsigned, 3> block{1, 1, 1};
  unsigned shared_bytes = 0;
};

struct LaunchAttribute {
  int id = 0;
  alignas(8) std::array<int, 16> value{};
};

struct LaunchConfig {
  Dimensions dimensions;
  Stream stream = nullptr;
  const LaunchAttribute* attributes = nullptr;
  unsigned attribute_count = 0;
};

struct KernelNode {
  Function function;
  std::array<unsigned, 7> dimensions;
  void** parameters;
};

struct ConditionalNode {
  Condition condition;
  int type;
  unsigned bodies;
  Graph* body;  // the driver sets it
  Context context;
};

struct NodeParams {
  int type;
  std::array<int, 3> reserved;
  union {
    std::array<long long, 30> zeros;
    KernelNode kernel;
    ConditionalNode conditional;
  };
};

/// All zero is a full dependency.
struct EdgeData {
  std::uint8_t from_port = 0;
  std::uint8_t to_port = 0;
  std::uint8_t type = 0;
  std::array<std::uint8_t, 5> reserved{};
};
inline constexpr EdgeData programmatic_edge{.from_port = 1, .type = 1};

struct UpdateResult {
  int result = 0;
  Node node = nullptr;
  Node from_node = nullptr;
};

struct Copy2D {
  struct End {
    std::size_t x = 0;
    std::size_t y = 0;
    int memory = 0;
    void* host = nullptr;
    Address device = 0;
    void* array = nullptr;
    std::size_t pitch = 0;
  };
  End from;
  End to;
  std::size_t width = 0;
  std::size_t height = 0;
};

// X(member, the driver's name, the version of that name's signature, parameters)
// clang-format off
#define SENNIT_CUDA_FUNCTIONS(X) \
  X(init, cuInit, 2000, (unsigned)) \
  X(driver_version, cuDriverGetVersion, 2020, (int*)) \
  X(error_name, cuGetErrorName, 6000, (Result, const char**)) \
  X(error_string, cuGetErrorString, 6000, (Result, const char**)) \
  X(device_count, cuDeviceGetCount, 2000, (int*)) \
  X(get_device, cuDeviceGet, 2000, (int*, int)) \
  X(device_name, cuDeviceGetName, 2000, (char*, int, int)) \
  X(device_attribute, cuDeviceGetAttribute, 2000, (int*, int, int)) \
  X(retain_context, cuDevicePrimaryCtxRetain, 7000, (Context*, int)) \
  X(push_context, cuCtxPushCurrent, 4000, (Context)) \
  X(pop_context, cuCtxPopCurrent, 4000, (Context*)) \
  X(synchronise_context, cuCtxSynchronize, 2000, ()) \
  X(pointer_attributes, cuPointerGetAttributes, 7000, (unsigned, int*, void**, Address)) \
  X(allocate, cuMemAlloc, 3020, (Address*, std::size_t)) \
  X(free, cuMemFree, 3020, (Address)) \
  X(allocate_on_host, cuMemHostAlloc, 2020, (void**, std::size_t, unsigned)) \
  X(device_address_of, cuMemHostGetDevicePointer, 3020, (Address*, void*, unsigned)) \
  X(upload, cuMemcpyHtoDAsync, 3020, (Address, const void*, std::size_t, Stream)) \
  X(download, cuMemcpyDtoHAsync, 3020, (void*, Address, std::size_t, Stream)) \
  X(copy, cuMemcpyDtoDAsync, 3020, (Address, Address, std::size_t, Stream)) \
  X(copy_2d, cuMemcpy2DAsync, 3020, (const Copy2D*, Stream)) \
  X(fill, cuMemsetD8Async, 3020, (Address, unsigned char, std::size_t, Stream)) \
  X(create_stream, cuStreamCreate, 2000, (Stream*, unsigned)) \
  X(context_of_stream, cuStreamGetCtx, 9020, (Stream, Context*)) \
  X(destroy_stream, cuStreamDestroy, 4000, (Stream)) \
  X(synchronise, cuStreamSynchronize, 2000, (Stream)) \
  X(query_stream, cuStreamQuery, 2000, (Stream)) \
  X(wait_for_event, cuStreamWaitEvent, 3020, (Stream, Event, unsigned)) \
  X(create_event, cuEventCreate, 2000, (Event*, unsigned)) \
  X(record_event, cuEventRecord, 2000, (Event, Stream)) \
  X(destroy_event, cuEventDestroy, 4000, (Event)) \
  X(load_module, cuModuleLoadData, 2000, (Module*, const void*)) \
  X(unload_module, cuModuleUnload, 2000, (Module)) \
  X(get_function, cuModuleGetFunction, 2000, (Function*, Module, const char*)) \
  X(function_attribute, cuFuncGetAttribute, 2020, (int*, int, Function)) \
  X(set_function_attribute, cuFuncSetAttribute, 9000, (Function, int, int)) \
  X(launch, cuLaunchKernelEx, 11060, (const LaunchConfig*, Function, void**, void**)) \
  X(create_graph, cuGraphCreate, 10000, (Graph*, unsigned)) \
  X(destroy_graph, cuGraphDestroy, 10000, (Graph)) \
  X(add_node, cuGraphAddNode, 12030, (Node*, Graph, const Node*, const EdgeData*, std::size_t, NodeParams*)) \
  X(create_condition, cuGraphConditionalHandleCreate, 12030, (Condition*, Graph, Context, unsigned, unsigned)) \
  X(instantiate, cuGraphInstantiateWithFlags, 11040, (GraphExec*, Graph, unsigned long long)) \
  X(update, cuGraphExecUpdate, 12000, (GraphExec, Graph, UpdateResult*)) \
  X(destroy_executable, cuGraphExecDestroy, 10000, (GraphExec)) \
  X(launch_graph, cuGraphLaunch, 10000, (GraphExec, Stream)) \
  X(begin_capture, cuStreamBeginCaptureToGraph, 12030, (Stream, Graph, const Node*, const EdgeData*, std::size_t, int)) \
  X(capture_info, cuStreamGetCaptureInfo, 12030, (Stream, int*, std::uint64_t*, Graph*, const Node**, const EdgeData**, std::size_t*)) \
  X(move_capture, cuStreamUpdateCaptureDependencies, 12030, (Stream, const Node*, const EdgeData*, std::size_t, unsigned)) \
  X(end_capture, cuStreamEndCapture, 10000, (Stream, Graph*))

/// Null on older drivers.
#define SENNIT_CUDA_OPTIONAL_FUNCTIONS(X) \
  X(parameter_info, cuFuncGetParamInfo, 12040, (Function, std::size_t, std::size_t*, std::size_t*)) \
  X(dump_log, cuLogsDumpToMemory, 12090, (unsigned*, char*, std::size_t*, unsigned))
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define SENNIT_CUDA_MEMBER(member, name, version, parameters) Result(*member) parameters = nullptr;

struct Functions {
  SENNIT_CUDA_FUNCTIONS(SENNIT_CUDA_MEMBER)
  SENNIT_CUDA_OPTIONAL_FUNCTIONS(SENNIT_CUDA_MEMBER)
};

}  // namespace sennit::backend::cuda::api
