// Holds Sennit's own declarations of NCCL and of the driver to the toolkit's headers.
#include <cudaTypedefs.h>
#include <nccl.h>

#include <cstddef>
#include <type_traits>

#include "comm/gpu/libraries.hpp"

namespace {

using sennit::comm::gpu::Nccl;
using sennit::comm::gpu::Peering;

template <class A, class B>
constexpr bool equal(A ours, B theirs) {
  return static_cast<long>(ours) == static_cast<long>(theirs);
}

/// Their parameters are as many, and as wide.
template <class R, class... P, class S, class... Q>
constexpr bool are_alike(R (* /*ours*/)(P...), S (* /*theirs*/)(Q...)) {
  return sizeof(R) == sizeof(S) && ((sizeof(P) == sizeof(Q)) && ...);
}

#define CHECK_NCCL(member, name, result, parameters) \
  static_assert(are_alike(decltype(Nccl::member)(), static_cast<decltype(&(name))>(nullptr)));
SENNIT_NCCL_FUNCTIONS(CHECK_NCCL)
#define CHECK_DRIVER(member, name, version, parameters) \
  static_assert(are_alike(decltype(Peering::member)(), PFN_##name##_v##version()));
SENNIT_PEERING_FUNCTIONS(CHECK_DRIVER)

static_assert(equal(Nccl::I8, ncclInt8) && equal(Nccl::U8, ncclUint8) &&
              equal(Nccl::I32, ncclInt32) && equal(Nccl::U32, ncclUint32) &&
              equal(Nccl::I64, ncclInt64) && equal(Nccl::U64, ncclUint64) &&
              equal(Nccl::F32, ncclFloat32) && equal(Nccl::F64, ncclFloat64) &&
              equal(Nccl::F16, ncclFloat16) && equal(Nccl::BF16, ncclBfloat16));
static_assert(equal(Nccl::Sum, ncclSum) && equal(Nccl::Prod, ncclProd) &&
              equal(Nccl::Min, ncclMin) && equal(Nccl::Max, ncclMax));
static_assert(equal(Nccl::success, ncclSuccess) && equal(Nccl::in_progress, ncclInProgress));
static_assert(Nccl::least_version == NCCL_VERSION(2, 14, 0));
static_assert(offsetof(Nccl::Config, blocking) == offsetof(ncclConfig_t, blocking) &&
              Nccl::Config().undefined == NCCL_CONFIG_UNDEF_INT);

static_assert(equal(Peering::multicast_supported, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED) &&
              equal(Peering::lazy_peer_access, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) &&
              equal(Peering::file_descriptor, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
static_assert(sizeof(Peering::Uuid) == sizeof(CUuuid));
static_assert(equal(Peering::Location().type, CU_MEM_LOCATION_TYPE_DEVICE));
static_assert(sizeof(Peering::Allocation) == sizeof(CUmemAllocationProp) &&
              offsetof(Peering::Allocation, location) == offsetof(CUmemAllocationProp, location) &&
              equal(Peering::Allocation().type, CU_MEM_ALLOCATION_TYPE_PINNED));
static_assert(sizeof(Peering::Access) == sizeof(CUmemAccessDesc) &&
              equal(Peering::Access().flags, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
static_assert(sizeof(Peering::Multicast) == sizeof(CUmulticastObjectProp) &&
              offsetof(Peering::Multicast, handle_types) ==
                  offsetof(CUmulticastObjectProp, handleTypes));

}  // namespace
