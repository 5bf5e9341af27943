// The ranks of these calls agree on the bytes in a share, but each may lay them out in its own way.
// For a small call, a rank with an awkward datatype packs its data. For a large one, the ranks
// vote.
#include <bit>
#include <vector>

#include "comm/mpi/pmpi/collectives.hpp"
#include "comm/mpi/pmpi/datatypes.hpp"
#include "comm/mpi/pmpi/process.hpp"

namespace sennit::pmpi {
namespace {

using CopyKind = detail::CollectiveKind;

/// MPI makes the ranks meet for a larger share too.
constexpr std::int64_t most_share_without_vote = 16 << 10;

/// The input or the output, on this rank.
class Side {
 public:
  Side(const Buffer& buffer, int shares) : buffer_(buffer), shares_(shares) {
    if (buffer.count < 0 || buffer.datatype == MPI_DATATYPE_NULL || buffer.data == MPI_IN_PLACE)
      return;
    const NamedType* const named = named_type(buffer.datatype);
    is_named_ = named != nullptr;
    if (named) {
      bytes_each_ = buffer.data || buffer.count == 0 ? named->bytes : -1;
    } else {
      check(PMPI_Type_size_x(buffer.datatype, &bytes_each_));
    }
  }

  [[nodiscard]] bool is_valid() const { return bytes_each_ >= 0; }
  [[nodiscard]] bool is_named() const { return is_named_; }
  [[nodiscard]] std::int64_t share_bytes() const { return buffer_.count * bytes_each_; }
  [[nodiscard]] bool is_plain(MPI_Comm comm) const {
    return is_named_ || is_packed(buffer_.datatype, bytes_each_, comm);
  }

  /// These two are for small calls.
  std::vector<std::byte> pack(bool has_contents, MPI_Comm comm) const {
    std::vector<std::byte> packed(share_bytes() * shares_);
    with_address([&](void* data, int count, MPI_Datatype datatype) {
      int position = 0;
      return PMPI_Pack(data, has_contents ? count : 0, datatype, packed.data(),
                       static_cast<int>(packed.size()), &position, comm);
    });
    return packed;
  }
  void unpack(const std::vector<std::byte>& packed, MPI_Comm comm) const {
    with_address([&](void* data, int count, MPI_Datatype datatype) {
      int position = 0;
      return PMPI_Unpack(packed.data(), static_cast<int>(packed.size()), &position, data, count,
                         datatype, comm);
    });
  }

 private:
  /// MPICH packs nothing from MPI_BOTTOM, so that is reached from some other address.
  template <class Use>
  void with_address(const Use& use) const {
    const auto count = static_cast<int>(buffer_.count * shares_);
    if (buffer_.data != MPI_BOTTOM) return check(use(buffer_.data, count, buffer_.datatype));
    MPI_Aint back = -reinterpret_cast<MPI_Aint>(&back);
    MPI_Datatype moved = MPI_DATATYPE_NULL;
    check(PMPI_Type_create_hindexed(1, &count, &back, buffer_.datatype, &moved));
    PMPI_Type_commit(&moved);
    const int status = use(&back, 1, moved);
    PMPI_Type_free(&moved);
    check(status);
  }

  const Buffer& buffer_;
  int shares_;
  MPI_Count bytes_each_ = -1;
  bool is_named_ = false;
};

/// A null `in` means in place.
void run_plain(const Communicator& ranks, const Copying& call, const void* in, void* out,
               std::int64_t bytes) {
  if (!in)
    in = static_cast<std::byte*>(out) + (call.kind == CopyKind::AllGather ? ranks.rank * bytes : 0);
  ranks.group->collectives->run(
      {.kind = call.kind, .in = in, .out = out, .share_bytes = bytes, .root = call.root});
}

void run_packed(const Communicator& ranks, const Copying& call, const Side* in, const Side& out) {
  const bool is_broadcast = call.kind == CopyKind::Broadcast;
  const bool is_root = is_broadcast && ranks.rank == call.root;
  const auto input = in ? in->pack(true, ranks.comm) : std::vector<std::byte>();
  auto output = out.pack(is_broadcast ? is_root : !in, ranks.comm);
  run_plain(ranks, call, in ? input.data() : nullptr, output.data(), out.share_bytes());
  if (!is_root) out.unpack(output, ranks.comm);
}

}  // namespace

Outcome copy(Communicator& ranks, const Copying& call, detail::FunctionRef<void()> by_mpi) {
  if (ranks.is_inter()) return Outcome::Intercommunicator;
  const bool in_place = call.in.data == MPI_IN_PLACE;
  const Side in(call.in, call.kind == CopyKind::AllToAll ? ranks.size : 1);
  const Side out(call.out, call.kind == CopyKind::Broadcast ? 1 : ranks.size);
  const std::int64_t bytes = out.share_bytes();
  if (!out.is_valid() || (!in_place && (!in.is_valid() || in.share_bytes() != bytes)) ||
      call.root < 0 || call.root >= ranks.size)
    return Outcome::BadArgument;
  if (bytes == 0) return Outcome::NoData;
  if (const Outcome outcome = ranks.admit(bytes, call.kind == CopyKind::Broadcast);
      outcome != Outcome::Taken)
    return outcome;

  detail::NodeGroup& group = *ranks.group->collectives;
  const auto run_directly = [&] {
    run_plain(ranks, call, in_place ? nullptr : call.in.data, call.out.data, bytes);
  };
  const bool is_large = bytes > most_share_without_vote;
  Race& race =
      ranks.group
          ->races[static_cast<int>(call.kind)][std::bit_width(static_cast<std::uint64_t>(bytes))];
  const bool is_raced = is_large && !group.has_plan_for(call.kind, call.root);
  if (is_raced && race.is_over() && race.favours_mpi()) return Outcome::Slower;
  if (const Process& process = *Process::get(); process.may_have_cuda_buffers) {
    // With MPI_BOTTOM, the addresses are in the datatype.
    const auto is_on_host = [&](const void* data) { return data && !process.is_on_device(data); };
    if (!group.all_say(is_on_host(call.in.data) && is_on_host(call.out.data)))
      return Outcome::DeviceMemory;
  }
  if (!is_large) {
    if (out.is_named() && (in_place || in.is_named())) {
      run_directly();
    } else {
      run_packed(ranks, call, in_place ? nullptr : &in, out);
    }
    return Outcome::Taken;
  }
  if (!group.all_say(out.is_plain(ranks.comm) && (in_place || in.is_plain(ranks.comm))))
    return Outcome::Datatype;
  if (!is_raced || race.is_over()) {
    run_directly();
    return Outcome::Taken;
  }
  const bool is_mpis_turn = race.favours_mpi();
  race.run_lap(group, [&] { is_mpis_turn ? by_mpi() : run_directly(); });
  return is_mpis_turn ? Outcome::Slower : Outcome::Taken;
}

}  // namespace sennit::pmpi
