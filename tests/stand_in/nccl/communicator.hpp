// An operation is a copy to the host, a host function that waits for the peers, and a copy back,
// all on the caller's stream. So it blocks that stream as NCCL's kernel would, and the driver sees
// what it reads and writes.
#pragma once

#include <cuda.h>
#include <nccl.h>

#include <deque>
#include <memory>

#include "mesh.hpp"

namespace stand_in {

struct Span {
  CUdeviceptr address = 0;
  std::size_t bytes = 0;
  int peer = 0;
};

/// A collective, or all the sends and receives of a group.
struct Operation {
  enum class Kind : std::uint8_t { AllReduce, ReduceScatter, AllGather, Broadcast, Messages };

  ncclComm* comm = nullptr;
  CUstream stream = nullptr;
  Kind kind = Kind::Messages;
  std::size_t share_bytes = 0;
  ncclDataType_t type = ncclUint8;
  ncclRedOp_t reduction = ncclSum;
  int root = 0;
  std::vector<Span> inputs;
  std::vector<Span> outputs;
  char* pinned = nullptr;  // the inputs, and then the outputs
  bool is_captured = false;
};

/// It follows all earlier ones on its communicator, unless it is captured: then only the caller's
/// edges order it.
void enqueue(Operation operation);

}  // namespace stand_in

struct ncclComm {  // NOLINT(readability-identifier-naming)
  int rank = 0;
  int ranks = 1;
  bool blocks = true;
  bool is_finalised = false;
  stand_in::Mesh mesh;
  std::atomic<ncclResult_t> error{ncclSuccess};
  std::atomic<bool> is_aborted{false};

  int polls_to_go = 0;  // until what is deferred has been enqueued
  std::deque<stand_in::Operation> deferred;
  std::optional<stand_in::Operation> held_back;  // by a mutation
  std::map<std::string, long> counts;
  long operations = 0;
  std::pair<CUgraph, cuuint64_t> last_capture;

  CUevent last = nullptr;
  char* pinned = nullptr;
  std::size_t pinned_bytes = 0;
};
