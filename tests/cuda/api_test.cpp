// Sennit declares the driver's interface itself. This holds that to the toolkit's headers.
#include "backend/cuda/driver/api.hpp"

#include <cudaTypedefs.h>
#include <gtest/gtest.h>

#include <cstring>
#include <type_traits>

namespace {

namespace api = sennit::backend::cuda::api;

/// What a caller passes: a pointer, or an integer of some size. A pointer's target has a size too,
/// unless it is opaque.
template <class T>
constexpr std::size_t passed_as() {
  if constexpr (!std::is_pointer_v<T>) {
    return sizeof(T);
  } else if constexpr (requires { sizeof(std::remove_pointer_t<T>); }) {
    return 1000 + sizeof(std::remove_pointer_t<T>);
  } else {
    return 1000;
  }
}

template <class Result, class... Parameters>
std::vector<std::size_t> signature_of(Result (* /*function*/)(Parameters...)) {
  return {passed_as<Result>(), passed_as<Parameters>()...};
}

TEST(DriverInterface, EachFunctionHasTheSignatureOfTheVersionThatIsAskedFor) {
  const api::Functions ours;
#define COMPARE(member, name, version, parameters) \
  EXPECT_EQ(signature_of(ours.member), signature_of(PFN_##name##_v##version{})) << #name;
  SENNIT_CUDA_FUNCTIONS(COMPARE)
  SENNIT_CUDA_OPTIONAL_FUNCTIONS(COMPARE)
}

TEST(DriverInterface, NumbersAreTheDrivers) {
  EXPECT_EQ(api::success, CUDA_SUCCESS);
  EXPECT_EQ(api::invalid_value, CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(api::out_of_memory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(api::stub_library, CUDA_ERROR_STUB_LIBRARY);
  EXPECT_EQ(api::no_device, CUDA_ERROR_NO_DEVICE);
  EXPECT_EQ(api::not_ready, CUDA_ERROR_NOT_READY);
  EXPECT_EQ(api::multiprocessor_count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  EXPECT_EQ(api::compute_capability_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_EQ(api::compute_capability_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  EXPECT_EQ(api::max_dynamic_shared_bytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  EXPECT_EQ(api::pointer_memory_type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
  EXPECT_EQ(api::pointer_device_ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
  EXPECT_EQ(api::stream_non_blocking, CU_STREAM_NON_BLOCKING);
  EXPECT_EQ(api::event_without_timing, CU_EVENT_DISABLE_TIMING);
  EXPECT_EQ(api::mapped_to_device, CU_MEMHOSTALLOC_DEVICEMAP);
  EXPECT_EQ(api::capture_relaxed, CU_STREAM_CAPTURE_MODE_RELAXED);
  EXPECT_EQ(api::memory_on_host, CU_MEMORYTYPE_HOST);
  EXPECT_EQ(api::memory_on_device, CU_MEMORYTYPE_DEVICE);
  EXPECT_EQ(api::ptx_version, CU_FUNC_ATTRIBUTE_PTX_VERSION);
  EXPECT_EQ(api::empty_node, CU_GRAPH_NODE_TYPE_EMPTY);
  EXPECT_EQ(api::kernel_node, CU_GRAPH_NODE_TYPE_KERNEL);
  EXPECT_EQ(api::conditional_node, CU_GRAPH_NODE_TYPE_CONDITIONAL);
  EXPECT_EQ(api::conditional_if, CU_GRAPH_COND_TYPE_IF);
  EXPECT_EQ(api::conditional_while, CU_GRAPH_COND_TYPE_WHILE);
  EXPECT_EQ(api::programmatic_stream_serialization,
            CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  const CUgraphEdgeData edge{CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 0,
                             CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
  EXPECT_EQ(std::memcmp(&edge, &api::programmatic_edge, sizeof edge), 0);
}

#define SAME_PLACE(Ours, ours, Theirs, theirs) \
  EXPECT_EQ(offsetof(Ours, ours), offsetof(Theirs, theirs))

TEST(DriverInterface, MembersLieWhereTheDriverExpects) {
  SAME_PLACE(api::LaunchAttribute, value, CUlaunchAttribute,
             value.programmaticStreamSerializationAllowed);
  SAME_PLACE(api::LaunchConfig, dimensions.block, CUlaunchConfig, blockDimX);
  SAME_PLACE(api::LaunchConfig, dimensions.shared_bytes, CUlaunchConfig, sharedMemBytes);
  SAME_PLACE(api::LaunchConfig, stream, CUlaunchConfig, hStream);
  SAME_PLACE(api::LaunchConfig, attributes, CUlaunchConfig, attrs);
  SAME_PLACE(api::LaunchConfig, attribute_count, CUlaunchConfig, numAttrs);
  SAME_PLACE(api::NodeParams, kernel.function, CUgraphNodeParams, kernel.func);
  SAME_PLACE(api::NodeParams, kernel.dimensions, CUgraphNodeParams, kernel.gridDimX);
  SAME_PLACE(api::NodeParams, kernel.parameters, CUgraphNodeParams, kernel.kernelParams);
  SAME_PLACE(api::NodeParams, conditional.condition, CUgraphNodeParams, conditional.handle);
  SAME_PLACE(api::NodeParams, conditional.type, CUgraphNodeParams, conditional.type);
  SAME_PLACE(api::NodeParams, conditional.bodies, CUgraphNodeParams, conditional.size);
  SAME_PLACE(api::NodeParams, conditional.body, CUgraphNodeParams, conditional.phGraph_out);
  SAME_PLACE(api::NodeParams, conditional.context, CUgraphNodeParams, conditional.ctx);
  SAME_PLACE(api::Copy2D, from.memory, CUDA_MEMCPY2D, srcMemoryType);
  SAME_PLACE(api::Copy2D, from.host, CUDA_MEMCPY2D, srcHost);
  SAME_PLACE(api::Copy2D, from.device, CUDA_MEMCPY2D, srcDevice);
  SAME_PLACE(api::Copy2D, from.pitch, CUDA_MEMCPY2D, srcPitch);
  SAME_PLACE(api::Copy2D, to.memory, CUDA_MEMCPY2D, dstMemoryType);
  SAME_PLACE(api::Copy2D, width, CUDA_MEMCPY2D, WidthInBytes);
  SAME_PLACE(api::Copy2D, height, CUDA_MEMCPY2D, Height);
}

}  // namespace
