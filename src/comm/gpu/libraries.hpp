// What communication needs of NCCL, and of the driver besides backend/cuda/driver/api.hpp. Both are
// opened at run time. tests/stand_in/nccl/layouts.cpp holds these to nccl.h and cuda.h.
#pragma once

#include <array>
#include <climits>
#include <cstddef>
#include <string>

#include "backend/cuda/driver/api.hpp"

struct ncclComm;  // NOLINT(readability-identifier-naming)

namespace sennit::comm::gpu {

namespace api = backend::cuda::api;
namespace cuda = backend::cuda;
using api::Address;

struct Nccl {
  using Result = int;
  using Comm = ncclComm*;
  using Id = std::array<char, 128>;
  // NOLINTNEXTLINE(performance-enum-size)
  enum Type : int { I8, U8, I32, U32, I64, U64, F16, F32, F64, BF16 };
  enum Operator : int { Sum, Prod, Max, Min };  // NOLINT(performance-enum-size)

  static constexpr Result success = 0;
  static constexpr Result in_progress = 7;
  /// The first whose communicators need not block.
  static constexpr int least_version = 21400;

  /// As that version has it. Later ones fill in the rest.
  struct Config {
    std::size_t size = sizeof(Config);
    unsigned magic = 0xcafebeef;
    unsigned version = least_version;
    int blocking = 0;
    int undefined = INT_MIN;
  };

  /// Null, with `why_not` set, if it cannot be used.
  static const Nccl* open(std::string& why_not);

  // X(member, NCCL's name, result, parameters)
  // clang-format off
#define SENNIT_NCCL_FUNCTIONS(X) \
  X(get_version, ncclGetVersion, Result, (int*)) \
  X(error_string, ncclGetErrorString, const char*, (Result)) \
  X(last_error, ncclGetLastError, const char*, (Comm)) \
  X(make_id, ncclGetUniqueId, Result, (Id*)) \
  X(initialise, ncclCommInitRankConfig, Result, (Comm*, int, Id, int, Config*)) \
  X(get_state, ncclCommGetAsyncError, Result, (Comm, Result*)) \
  X(finalise, ncclCommFinalize, Result, (Comm)) \
  X(destroy, ncclCommDestroy, Result, (Comm)) \
  X(abort, ncclCommAbort, Result, (Comm)) \
  X(start_group, ncclGroupStart, Result, ()) \
  X(end_group, ncclGroupEnd, Result, ()) \
  X(all_reduce, ncclAllReduce, Result, (Address, Address, std::size_t, Type, Operator, Comm, api::Stream)) \
  X(reduce_scatter, ncclReduceScatter, Result, (Address, Address, std::size_t, Type, Operator, Comm, api::Stream)) \
  X(all_gather, ncclAllGather, Result, (Address, Address, std::size_t, Type, Comm, api::Stream)) \
  X(broadcast, ncclBroadcast, Result, (Address, Address, std::size_t, Type, int, Comm, api::Stream)) \
  X(send, ncclSend, Result, (Address, std::size_t, Type, int, Comm, api::Stream)) \
  X(receive, ncclRecv, Result, (Address, std::size_t, Type, int, Comm, api::Stream))
  // clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define SENNIT_NCCL_MEMBER(member, name, result, parameters) result(*member) parameters = nullptr;
  SENNIT_NCCL_FUNCTIONS(SENNIT_NCCL_MEMBER)
};

/// Every driver that the backend accepts has these.
struct Peering {
  using Handle = unsigned long long;
  using Uuid = std::array<char, 16>;
  using IpcHandle = std::array<char, 64>;

  static constexpr int multicast_supported = 132;
  static constexpr unsigned lazy_peer_access = 1;
  static constexpr int file_descriptor = 1;

  struct Location {
    int type = 1;  // a device
    int device = 0;
  };
  struct Allocation {
    int type = 1;  // pinned
    int handle_types = file_descriptor;
    Location location;
    std::array<std::uint64_t, 2> unused{};
  };
  struct Access {
    Location location;
    int flags = 3;  // to read and write
  };
  struct Multicast {
    unsigned devices = 0;
    std::size_t size = 0;
    unsigned long long handle_types = file_descriptor;
    unsigned long long flags = 0;
  };

  /// Throws if the driver lacks one.
  static const Peering& get();

  // clang-format off
#define SENNIT_PEERING_FUNCTIONS(X) \
  X(get_uuid, cuDeviceGetUuid, 11040, (Uuid*, int)) \
  X(query_event, cuEventQuery, 2000, (api::Event)) \
  X(priority_range, cuCtxGetStreamPriorityRange, 5050, (int*, int*)) \
  X(create_stream, cuStreamCreateWithPriority, 5050, (api::Stream*, unsigned, int)) \
  X(free_on_host, cuMemFreeHost, 2000, (void*)) \
  X(get_ipc_handle, cuIpcGetMemHandle, 4010, (IpcHandle*, Address)) \
  X(open_ipc_handle, cuIpcOpenMemHandle, 11000, (Address*, IpcHandle, unsigned)) \
  X(close_ipc_handle, cuIpcCloseMemHandle, 4010, (Address)) \
  X(create_memory, cuMemCreate, 10020, (Handle*, std::size_t, const Allocation*, unsigned long long)) \
  X(release, cuMemRelease, 10020, (Handle)) \
  X(export_handle, cuMemExportToShareableHandle, 10020, (void*, Handle, int, unsigned long long)) \
  X(import_handle, cuMemImportFromShareableHandle, 10020, (Handle*, void*, int)) \
  X(reserve, cuMemAddressReserve, 10020, (Address*, std::size_t, std::size_t, Address, unsigned long long)) \
  X(unreserve, cuMemAddressFree, 10020, (Address, std::size_t)) \
  X(map, cuMemMap, 10020, (Address, std::size_t, std::size_t, Handle, unsigned long long)) \
  X(unmap, cuMemUnmap, 10020, (Address, std::size_t)) \
  X(set_access, cuMemSetAccess, 10020, (Address, std::size_t, const Access*, std::size_t)) \
  X(multicast_granularity, cuMulticastGetGranularity, 12010, (std::size_t*, const Multicast*, int)) \
  X(create_multicast, cuMulticastCreate, 12010, (Handle*, const Multicast*)) \
  X(add_device, cuMulticastAddDevice, 12010, (Handle, int)) \
  X(bind, cuMulticastBindMem, 12010, (Handle, std::size_t, Handle, std::size_t, std::size_t, unsigned long long)) \
  X(unbind, cuMulticastUnbind, 12010, (Handle, int, std::size_t, std::size_t))
  // clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SENNIT_PEERING_MEMBER(member, name, version, parameters) \
  api::Result(*member) parameters = nullptr;
  // NOLINTEND(bugprone-macro-parentheses)
  SENNIT_PEERING_FUNCTIONS(SENNIT_PEERING_MEMBER)
};

}  // namespace sennit::comm::gpu
