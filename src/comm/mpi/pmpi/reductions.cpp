#include <bit>
#include <limits>
#include <numeric>

#include "comm/mpi/pmpi/collectives.hpp"
#include "comm/mpi/pmpi/datatypes.hpp"
#include "comm/mpi/pmpi/process.hpp"

namespace sennit::pmpi {
namespace {

using detail::Combine;
using detail::PlainCall;
using detail::Type;
using Kind = detail::CollectiveKind;

// These work on the bits of floats, since a program may trap any comparison with a NaN.

/// Whether there is a NaN or a -0, of which MPI's minimum keeps whichever its order gives.
template <class Float, class Bits>
bool holds_unordered(const void* data, std::int64_t bytes) {
  constexpr Bits infinity = std::bit_cast<Bits>(std::numeric_limits<Float>::infinity());
  using Limits = std::numeric_limits<Bits>;
  Bits found = 0;
#pragma omp simd reduction(| : found)
  for (std::int64_t k = 0; k < bytes / std::int64_t{sizeof(Bits)}; ++k) {
    const Bits bits = static_cast<const Bits*>(data)[k];
    found |= static_cast<Bits>((bits & Limits::max()) > infinity) | (bits == Limits::min());
  }
  return found != 0;
}

bool holds_unordered(const PlainCall& call) {
  return call.how.type == Type::F32
             ? holds_unordered<float, std::int32_t>(call.in, call.share_bytes)
             : holds_unordered<double, std::int64_t>(call.in, call.share_bytes);
}

/// Gives integers in the order of the floats; and from those, the floats again.
template <class Bits>
void reorder(const void* from, void* to, std::int64_t bytes) {
#pragma omp simd
  for (std::int64_t k = 0; k < bytes / std::int64_t{sizeof(Bits)}; ++k) {
    const Bits bits = static_cast<const Bits*>(from)[k];
    static_cast<Bits*>(to)[k] = bits < 0 ? bits ^ std::numeric_limits<Bits>::max() : bits;
  }
}

bool is_floating_extreme(detail::Reduction how) {
  return (how.type == Type::F32 || how.type == Type::F64) &&
         (how.combine == Combine::Min || how.combine == Combine::Max);
}

constexpr std::int64_t most_bytes_without_vote = 4096;

/// The vote travels with the data, as an integer that beats any float's.
template <class Bits>
Outcome all_reduce_extreme(detail::NodeGroup& group, const PlainCall& call) {
  using Limits = std::numeric_limits<Bits>;
  const Bits veto = call.how.combine == Combine::Min ? Limits::min() : Limits::max();
  std::array<Bits, most_bytes_without_vote / sizeof(Bits)> keys;
  reorder<Bits>(call.in, keys.data(), call.share_bytes);
  if (holds_unordered(call)) keys[0] = veto;
  group.run({call.kind,
             keys.data(),
             keys.data(),
             call.share_bytes,
             {call.how.combine, detail::type_of<Bits>()}});
  if (keys[0] == veto) return Outcome::Unordered;
  reorder<Bits>(keys.data(), call.out, call.share_bytes);
  return Outcome::Taken;
}

/// Fills in `plain` as if the whole input, of `count` elements, were one share.
Outcome translate(Communicator& ranks, const Reducing& call, MPI_Count count, PlainCall& plain) {
  const bool has_output = call.kind != Kind::Reduce || call.root == ranks.rank;
  const NamedType* const type = named_type(call.datatype);
  if (!type) return Outcome::Datatype;
  const auto how = reduction_of(*type, call.op);
  if (!how) return Outcome::Operation;
  if (count == 0) return Outcome::NoData;
  const void* const in = call.in == MPI_IN_PLACE && has_output ? call.out : call.in;
  if (count < 0 || !in || in == MPI_IN_PLACE || (has_output && call.out == MPI_IN_PLACE))
    return Outcome::BadArgument;
  plain = {call.kind, in, has_output ? call.out : nullptr, count * type->bytes, *how, call.root};
  return ranks.admit(plain.share_bytes, call.kind == Kind::Reduce);
}

/// For what only some ranks may know. `whole` is as `translate` left it.
Outcome vote(detail::NodeGroup& group, const PlainCall& whole) {
  const Process& process = *Process::get();
  if (process.may_have_cuda_buffers &&
      !group.all_say(!process.is_on_device(whole.in) && !process.is_on_device(whole.out)))
    return Outcome::DeviceMemory;
  if (is_floating_extreme(whole.how) && !group.all_say(!holds_unordered(whole)))
    return Outcome::Unordered;
  return Outcome::Taken;
}

}  // namespace

Outcome reduce(Communicator& ranks, const Reducing& call) {
  const bool has_output = call.kind != Kind::Reduce || call.root == ranks.rank;
  if (ranks.is_inter()) return Outcome::Intercommunicator;
  if (call.root < 0 || call.root >= ranks.size || (has_output && !call.out && call.count > 0))
    return Outcome::BadArgument;
  const int shares = call.kind == Kind::ReduceScatter ? ranks.size : 1;
  PlainCall plain;
  Outcome outcome = translate(ranks, call, call.count * shares, plain);
  if (outcome != Outcome::Taken) return outcome;
  detail::NodeGroup& group = *ranks.group->collectives;
  if (is_floating_extreme(plain.how) && call.kind == Kind::AllReduce &&
      plain.share_bytes <= most_bytes_without_vote && !Process::get()->may_have_cuda_buffers)
    return plain.how.type == Type::F32 ? all_reduce_extreme<std::int32_t>(group, plain)
                                       : all_reduce_extreme<std::int64_t>(group, plain);
  if (outcome = vote(group, plain); outcome != Outcome::Taken) return outcome;
  if (shares > 1) plain.share_bytes /= shares;
  group.run(plain);
  return Outcome::Taken;
}

Outcome reduce_scatter(Communicator& ranks, const Reducing& call,
                       std::span<const MPI_Count> counts) {
  const auto [least, most] = std::ranges::minmax(counts);
  if (least == most)
    return reduce(ranks, {call.kind, call.in, call.out, least, call.datatype, call.op});
  if (least < 0 || (!call.out && counts[ranks.rank] > 0)) return Outcome::BadArgument;
  const MPI_Count total = std::accumulate(counts.begin(), counts.end(), MPI_Count{0});
  PlainCall whole;
  Outcome outcome = translate(ranks, call, total, whole);
  if (outcome == Outcome::Taken) outcome = vote(*ranks.group->collectives, whole);
  if (outcome != Outcome::Taken) return outcome;
  // In place, a rank's result lands only on shares that it has already given.
  PlainCall part = whole;
  part.kind = Kind::Reduce;
  for (part.root = 0; part.root < ranks.size; ++part.root) {
    part.share_bytes = counts[part.root] * (whole.share_bytes / total);
    if (part.share_bytes > 0) ranks.group->collectives->run(part);
    part.in = static_cast<const std::byte*>(part.in) + part.share_bytes;
  }
  return Outcome::Taken;
}

}  // namespace sennit::pmpi
