// Untyped entry points under sennit/comm.hpp.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "sennit/detail/function_ref.hpp"
#include "sennit/detail/handle.hpp"

namespace sennit::collective {
class Plan;
}
namespace sennit::comm {
class CommunicatorState;
}

namespace sennit::detail {

using CommunicatorRef = std::shared_ptr<comm::CommunicatorState>;

/// sennit/mpi.hpp makes this true of MPI_Comm.
template <class T>
inline constexpr bool is_mpi_communicator = false;

enum class CollectiveKind : std::uint8_t {
  AllReduce,
  AllGather,
  ReduceScatter,
  AllToAll,
  Broadcast,
  Reduce,
  Gather,
  Scatter
};

struct CollectiveCall {
  CollectiveKind kind;
  const Handle& in;
  const Handle& out;
  const collective::Plan* plan;  // may be null
  Location where;
  Combine combine = Combine::Sum;
  bool any_order = false;
  int root = 0;
};

struct MessageCall {
  bool sends;
  const Handle& view;
  int peer;
  int tag;
  Location where;
  const Handle* count = nullptr;  // an int64_t: how many to send, or how many came
};

SENNIT_API CommunicatorRef group_of(const void* mpi_communicator);
SENNIT_API Handle allocate_shared(const CommunicatorRef& group, const Label& label,
                                  ElementType element, std::span<const Bound> extents);
SENNIT_API void submit_collective(const CommunicatorRef& group, const CollectiveCall& call);
SENNIT_API void submit_uneven(const CommunicatorRef& group, const Handle& in,
                              const Handle& counts_sent, const Handle& out,
                              const Handle& counts_received, Location where);
SENNIT_API void submit_barrier(const CommunicatorRef& group, Location where);
SENNIT_API void submit_message(const CommunicatorRef& group, const MessageCall& call);
SENNIT_API Handle receive_new(const CommunicatorRef& group, const Label& label, ElementType element,
                              int peer, int tag);

}  // namespace sennit::detail
