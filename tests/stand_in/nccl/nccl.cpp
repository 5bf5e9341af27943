// The part of nccl.h that Sennit calls, with the rules that those calls must keep.
//   STAND_IN_NCCL_VERSION  what ncclGetVersion says
//   STAND_IN_NCCL_COUNTS   1: each communicator prints its calls as it ends
//   STAND_IN_NCCL_MUTATE   on the last rank: `reorder` swaps the first two operations, `stall` has
//                          the first hang, `break` has it fail, and `refuse` fails the start
// It is stricter than NCCL in one way: two ranks' groups must pair up whole.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <random>
#include <utility>

#include "communicator.hpp"
#include "support.hpp"

using namespace stand_in;

namespace {

using Kind = Operation::Kind;

thread_local int group_depth = 0;
thread_local Operation* open_group = nullptr;

ncclResult_t refuse(const char* rule, const std::string& complaint) {
  report(rule, complaint);
  return ncclInvalidUsage;
}

bool is_mutated(const ncclComm& comm, const char* how) {
  return comm.rank == comm.ranks - 1 && text_setting("NCCL_MUTATE") == how;
}

std::size_t size_of(ncclDataType_t type) {
  constexpr std::array<std::size_t, 10> sizes{1, 1, 4, 4, 8, 8, 2, 4, 8, 2};
  return static_cast<std::size_t>(type) < sizes.size() ? sizes[type] : 0;
}

Span span_of(const void* address, std::size_t bytes, int peer = 0) {
  return {reinterpret_cast<CUdeviceptr>(address), bytes, peer};
}

bool overlap(const Span& a, const Span& b) {
  return a.address < b.address + b.bytes && b.address < a.address + a.bytes;
}

/// Peers connect on first use, so a communicator that does not block defers some of its work.
ncclResult_t submit(Operation operation) {
  ncclComm& comm = *operation.comm;
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t id = 0;
  CUgraph graph = nullptr;
  if (cuStreamGetCaptureInfo(operation.stream, &capture, &id, &graph, nullptr, nullptr, nullptr) !=
      CUDA_SUCCESS)
    return ncclUnhandledCudaError;
  operation.is_captured = capture != CU_STREAM_CAPTURE_STATUS_NONE;
  if (operation.is_captured) {
    ++comm.counts["captured"];
    const auto [graph_before, id_before] = std::exchange(comm.last_capture, {graph, id});
    if (graph == graph_before && id != id_before)
      return refuse("N8",
                    "calls in one graph are in two captures, so nothing orders their host nodes");
  }
  if (comm.is_aborted || comm.is_finalised) return refuse("N8", "the communicator has ended");
  if (comm.polls_to_go > 0) return refuse("N8", "the call before is still in progress");
  const long number = comm.operations++;
  if (number == 0 && is_mutated(comm, "break")) comm.error = ncclSystemError;
  if (number == 0 && is_mutated(comm, "reorder")) {
    comm.held_back = std::move(operation);
    return ncclSuccess;
  }
  comm.deferred.push_back(std::move(operation));
  if (auto earlier = std::exchange(comm.held_back, {}))
    comm.deferred.push_back(std::move(*earlier));
  if (!comm.blocks && number % 5 == 0) {
    comm.polls_to_go = 3;
    return ncclInProgress;
  }
  for (Operation& next : std::exchange(comm.deferred, {})) enqueue(std::move(next));
  return ncclSuccess;
}

ncclResult_t collective(const char* name, Operation operation, const void* in, void* out) {
  ncclComm& comm = *operation.comm;
  const std::size_t share = operation.share_bytes *= size_of(operation.type);
  if (share == 0 || operation.reduction > ncclMin || group_depth > 0)
    return refuse("T1", text("this %s is not modelled", name));
  const bool scatters = operation.kind == Kind::ReduceScatter;
  const bool gathers = operation.kind == Kind::AllGather;
  const Span input = span_of(in, scatters ? share * comm.ranks : share);
  const Span output = span_of(out, gathers ? share * comm.ranks : share);
  const bool is_in_place = input.address + (scatters ? comm.rank * share : 0) ==
                           output.address + (gathers ? comm.rank * share : 0);
  if (!is_in_place && overlap(input, output))
    return refuse("N9", text("the buffers of %s overlap, and are not in place", name));
  const bool is_root = operation.root == comm.rank;
  if (operation.kind != Kind::Broadcast || is_root) operation.inputs = {input};
  if (operation.kind != Kind::Broadcast || !is_root || !is_in_place) operation.outputs = {output};
  ++comm.counts[name];
  return submit(std::move(operation));
}

ncclResult_t message(bool sends, const Span& span, ncclComm* comm, CUstream stream) {
  if (span.peer < 0 || span.peer >= comm->ranks) return ncclInvalidArgument;
  ncclGroupStart();
  if (!open_group) open_group = new Operation{comm, stream};
  if (open_group->comm != comm || open_group->stream != stream)
    refuse("T1", "a group over several communicators or streams is not modelled");
  const auto conflicts = [&](const Span& other) { return overlap(span, other); };
  if (std::ranges::any_of(open_group->outputs, conflicts) ||
      (!sends && std::ranges::any_of(open_group->inputs, conflicts)))
    refuse("N9", "a receive's buffer overlaps another of its group");
  (sends ? open_group->inputs : open_group->outputs).push_back(span);
  ++comm->counts[sends ? "send" : "receive"];
  return ncclGroupEnd();
}

ncclResult_t start(ncclComm& comm, const ncclUniqueId& id) {
  CUdevice device = 0;
  CUuuid uuid{};
  if (cuCtxGetDevice(&device) != CUDA_SUCCESS || cuDeviceGetUuid(&uuid, device) != CUDA_SUCCESS ||
      cuEventCreate(&comm.last, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
    return ncclUnhandledCudaError;
  if (!comm.mesh.connect(id.internal, comm.rank, comm.ranks)) return ncclSystemError;
  const std::string own(uuid.bytes, sizeof uuid.bytes);
  Mesh::Frames frames;
  for (int peer = 0; peer < comm.ranks; ++peer) frames[peer] = own;
  const auto came = comm.mesh.swap(frames, comm.is_aborted);
  if (!came || is_mutated(comm, "refuse")) return ncclSystemError;
  for (const auto& [peer, theirs] : *came) {
    if (peer != comm.rank && theirs == own)
      return refuse("N1", text("ranks %d and %d have one GPU", comm.rank, peer));
  }
  return ncclSuccess;
}

/// The communicator stays, since host functions may still hold it.
void end(ncclComm& comm, const char* how) {
  comm.is_aborted = true;
  if (number_setting("NCCL_COUNTS", 0) == 0) return;
  std::string line = text("NCCL on rank %d was %s:", comm.rank, how);
  for (const auto& [name, count] : comm.counts) line += text(" %s=%ld", name.c_str(), count);
  std::fputs((line + '\n').c_str(), stderr);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
ncclResult_t ncclGetVersion(int* version) {
  *version = static_cast<int>(number_setting("NCCL_VERSION", NCCL_VERSION_CODE));
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclSystemError   ? "unhandled system error"
         : result == ncclRemoteError ? "remote process exited or there was a network error"
                                     : "invalid usage";
}

const char* ncclGetLastError(ncclComm_t /*comm*/) { return ""; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  *id = {};
  text("stand-in-nccl-%d-%x", getpid(), std::random_device()()).copy(id->internal, 64);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  const ncclConfig_t usual = NCCL_CONFIG_INITIALIZER;
  if (config->magic != usual.magic || rank < 0 || rank >= ranks) return ncclInvalidArgument;
  if (group_depth > 0) return refuse("N4", "a communicator is started inside a group");
  ncclComm& made = *(*comm = new ncclComm{rank, ranks, config->blocking != 0});
  made.error = start(made, id);
  made.polls_to_go = made.blocks ? 0 : 2;
  return made.blocks ? made.error.load() : ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  if (comm->is_aborted) return refuse("N8", "the communicator has ended");
  if (comm->polls_to_go > 0) --comm->polls_to_go;
  if (comm->polls_to_go == 0) {
    for (Operation& next : std::exchange(comm->deferred, {})) enqueue(std::move(next));
  }
  *state = comm->polls_to_go > 0 ? ncclInProgress : comm->error.load();
  return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  comm->is_finalised = true;
  comm->polls_to_go = comm->blocks ? 0 : 2;
  return comm->blocks ? ncclSuccess : ncclInProgress;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  if (!comm->is_finalised || comm->polls_to_go > 0 || cuEventQuery(comm->last) != CUDA_SUCCESS)
    return refuse("N8", "a communicator is destroyed before it has been finalised");
  end(*comm, "destroyed");
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  end(*comm, "aborted");
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
  ++group_depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  if (group_depth == 0) return refuse("N4", "no group has been started");
  if (--group_depth > 0 || !open_group) return ncclSuccess;
  const std::unique_ptr<Operation> group(std::exchange(open_group, nullptr));
  return submit(std::move(*group));
}

ncclResult_t ncclAllReduce(const void* in, void* out, size_t count, ncclDataType_t type,
                           ncclRedOp_t how, ncclComm_t comm, cudaStream_t stream) {
  return collective("all_reduce", {comm, stream, Kind::AllReduce, count, type, how}, in, out);
}

ncclResult_t ncclReduceScatter(const void* in, void* out, size_t count, ncclDataType_t type,
                               ncclRedOp_t how, ncclComm_t comm, cudaStream_t stream) {
  return collective("reduce_scatter", {comm, stream, Kind::ReduceScatter, count, type, how}, in,
                    out);
}

ncclResult_t ncclAllGather(const void* in, void* out, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  return collective("all_gather", {comm, stream, Kind::AllGather, count, type}, in, out);
}

ncclResult_t ncclBroadcast(const void* in, void* out, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  return collective("broadcast", {comm, stream, Kind::Broadcast, count, type, ncclSum, root}, in,
                    out);
}

ncclResult_t ncclSend(const void* data, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return message(true, span_of(data, count * size_of(type), peer), comm, stream);
}

ncclResult_t ncclRecv(void* data, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return message(false, span_of(data, count * size_of(type), peer), comm, stream);
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
