#include "communicator.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "../../../include/sennit/float16.hpp"
#include "support.hpp"

namespace stand_in {
namespace {

using Kind = Operation::Kind;

/// What this rank does with `peer`; or, `mirrored`, what that must do with this one.
std::string describe(const Operation& operation, int peer, bool mirrored) {
  constexpr std::array names{"all-reduce", "reduce-scatter", "all-gather", "broadcast"};
  if (operation.kind != Kind::Messages) {
    return text("%s of %zu bytes, type %d, operator %d, root %d",
                names.at(static_cast<int>(operation.kind)), operation.share_bytes, operation.type,
                operation.reduction, operation.root);
  }
  std::string line = "a group";
  for (const bool sends : {true, false}) {
    for (const Span& span : sends != mirrored ? operation.inputs : operation.outputs) {
      if (span.peer == peer) line += text(", %s %zu", sends ? "send" : "receive", span.bytes);
    }
  }
  return line;
}

template <class T>
void combine(char* sums, const char* terms, std::size_t bytes, ncclRedOp_t how) {
  for (std::size_t at = 0; at < bytes; at += sizeof(T)) {
    T a, b;
    std::memcpy(&a, sums + at, sizeof a);
    std::memcpy(&b, terms + at, sizeof b);
    using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
    a = how == ncclSum    ? static_cast<T>(static_cast<Wide>(a) + static_cast<Wide>(b))
        : how == ncclProd ? static_cast<T>(static_cast<Wide>(a) * static_cast<Wide>(b))
        : how == ncclMax  ? std::max(a, b)
                          : std::min(a, b);
    std::memcpy(sums + at, &a, sizeof a);
  }
}

Mesh::Frames frames_of(const Operation& operation) {
  Mesh::Frames frames;
  const auto frame_for = [&](int peer) -> std::string& {
    return frames.try_emplace(peer, describe(operation, peer, false) + '\n').first->second;
  };
  const char* data = operation.pinned;
  if (operation.kind == Kind::Messages) {
    for (const Span& span : operation.outputs) frame_for(span.peer);
    for (const Span& span : operation.inputs)
      frame_for(span.peer).append(std::exchange(data, data + span.bytes), span.bytes);
    return frames;
  }
  const std::size_t share = operation.inputs.empty() ? 0 : operation.share_bytes;
  for (int peer = 0; peer < operation.comm->ranks; ++peer)
    frame_for(peer).append(data + (operation.kind == Kind::ReduceScatter ? peer * share : 0),
                           share);
  return frames;
}

/// `came` has each peer's data.
void compute(const Operation& operation, std::map<int, const char*> came, char* out) {
  constexpr std::array by_type{combine<std::int8_t>,     combine<std::uint8_t>,
                               combine<std::int32_t>,    combine<std::uint32_t>,
                               combine<std::int64_t>,    combine<std::uint64_t>,
                               combine<sennit::Float16>, combine<float>,
                               combine<double>,          combine<sennit::BFloat16>};
  const std::size_t share = operation.share_bytes;
  const int last = operation.comm->ranks - 1;
  if (operation.kind == Kind::Messages) {
    for (const auto& [address, bytes, peer] : operation.outputs)
      out = std::copy_n(std::exchange(came[peer], came[peer] + bytes), bytes, out);
  } else if (operation.kind == Kind::AllGather) {
    for (const auto& [peer, data] : came) out = std::copy_n(data, share, out);
  } else if (operation.kind == Kind::Broadcast) {
    if (!operation.outputs.empty()) std::copy_n(came[operation.root], share, out);
  } else {
    std::copy_n(came[last], share, out);  // not in Sennit's order, as NCCL's is not
    for (int peer = last; peer-- > 0;)
      by_type.at(operation.type)(out, came[peer], share, operation.reduction);
  }
}

ncclResult_t meet_peers(const Operation& operation, char* out) {
  const ncclComm& comm = *operation.comm;
  const std::optional<Mesh::Frames> frames = comm.mesh.swap(frames_of(operation), comm.is_aborted);
  if (!frames) return ncclRemoteError;
  std::map<int, const char*> came;
  for (const auto& [peer, frame] : *frames) {
    const std::string theirs = frame.substr(0, frame.find('\n'));
    came[peer] = frame.data() + theirs.size() + 1;
    if (theirs == describe(operation, peer, true)) continue;
    const bool in_groups = operation.kind == Kind::Messages && theirs.starts_with("a group");
    report(in_groups ? "N4" : "N2",
           text("rank %d is in %s, but rank %d is in %s", comm.rank,
                describe(operation, peer, false).c_str(), peer, theirs.c_str()));
    return ncclInvalidUsage;
  }
  compute(operation, came, out);
  return ncclSuccess;
}

std::size_t bytes_of(const std::vector<Span>& spans) {
  std::size_t bytes = 0;
  for (const Span& span : spans) bytes += span.bytes;
  return bytes;
}

/// After an error it hangs until it is aborted, and then leaves rubbish.
void run_on_host(void* pointer) {
  auto* const operation = static_cast<Operation*>(pointer);
  const std::unique_ptr<Operation> unless_replayed(operation->is_captured ? nullptr : operation);
  ncclComm& comm = *operation->comm;
  char* const out = operation->pinned + bytes_of(operation->inputs);
  const bool stalls = text_setting("NCCL_MUTATE") == "stall" && comm.rank == comm.ranks - 1;
  if (!stalls && comm.error == ncclSuccess) comm.error = meet_peers(*operation, out);
  if (!stalls && comm.error == ncclSuccess) return;
  while (!comm.is_aborted) usleep(1000);
  std::fill_n(out, bytes_of(operation->outputs), '\x7b');
}

}  // namespace

void enqueue(Operation operation) {
  ncclComm& comm = *operation.comm;
  CUstream stream = operation.stream;
  const auto check = [&](CUresult result) {
    if (result != CUDA_SUCCESS) comm.error = ncclUnhandledCudaError;
  };
  if (const std::size_t bytes = bytes_of(operation.inputs) + bytes_of(operation.outputs);
      bytes >= comm.pinned_bytes) {
    comm.pinned_bytes = std::bit_ceil(bytes + 1);  // the old one may be in use, so it stays
    check(cuMemHostAlloc(reinterpret_cast<void**>(&comm.pinned), comm.pinned_bytes, 0));
  }
  char* at = operation.pinned = comm.pinned;
  if (!operation.is_captured) check(cuStreamWaitEvent(stream, comm.last, 0));
  for (const auto& [address, bytes, peer] : operation.inputs)
    check(cuMemcpyDtoHAsync(std::exchange(at, at + bytes), address, bytes, stream));
  check(cuLaunchHostFunc(stream, run_on_host, new Operation(operation)));
  for (const auto& [address, bytes, peer] : operation.outputs)
    check(cuMemcpyHtoDAsync(address, std::exchange(at, at + bytes), bytes, stream));
  if (!operation.is_captured) check(cuEventRecord(comm.last, stream));
}

}  // namespace stand_in
