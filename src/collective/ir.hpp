// The one form that every plan is lowered to. Ranks are one-sided: each thread block is a list of
// ops, which reach any rank's buffers. Whoever makes one keeps its references and ids in range.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "sennit/collective/program.hpp"

namespace sennit::collective {

/// Where a move's operand starts. Through a switch it stands for that place on every member.
struct Ref {
  int rank = 0;
  Buffer buffer = Buffer::Input;
  int index = 0;
  bool packets = false;
  Via via = Via::Memory;
  int channel = -1;  // a port's channel, or a switch

  bool operator==(const Ref&) const = default;
};

/// Every target becomes the sum of the sources. Packets are summed first, and the rest in order.
struct Move {
  std::vector<Ref> sources;
  std::vector<Ref> targets;
  int size = 1;
};

/// One block's share of each operand.
struct Slice {
  int member = 0;
  int members = 1;

  bool operator==(const Slice&) const = default;
};

enum class OpKind : std::uint8_t { Data, Signal, Wait, Flush, Acquire, Release, Barrier, Nop };

/// Where an op came from, for messages.
struct Origin {
  int step = -1;   // in its file; -1: where it stands now
  int inner = -1;  // within that step's pipeline
  detail::Location source{nullptr, 0};
};

struct Op {
  OpKind kind = OpKind::Nop;
  std::vector<Move> moves;  // of one shape
  std::vector<int> ids;     // channels, semaphores, or one barrier
  int arrivals = 0;         // that open the barrier
  bool relaxed = false;
  bool then_signal = false;  // after a port's put
  bool then_flush = false;
  bool raw = false;  // a port forwards packets without awaiting them
  Slice slice;
  int pipeline = -1;  // a block's neighbouring ops that name the same one are its body
  Origin origin;
};

struct Pipeline {
  std::int64_t unit_bytes = 0;
  int chunks = 1;  // that its rounds cover
};

using Block = std::vector<Op>;

struct Rank {
  std::vector<Block> blocks;
  std::vector<int> semaphores;  // their first values
};

/// A counter in each direction.
struct ChannelEnds {
  Via via = Via::Memory;
  int first = 0;
  int second = 0;
  bool queue = false;  // from first to second, each signal is a message of MSCCL's

  [[nodiscard]] int peer_of(int rank) const { return rank == first ? second : first; }
};

struct SwitchGroup {
  Buffer buffer = Buffer::Input;
  std::vector<int> ranks;
};

enum class Reduction : std::uint8_t { Sum, Min, Max };

struct Ir {
  std::string name;
  Collective collective = Collective::Custom;
  std::string custom_name = "custom";
  Reduction reduction = Reduction::Sum;
  bool in_place = false;
  bool also_out_of_place = false;
  bool double_scratch = false;  // launches take turns between two copies
  bool from_xml = false;
  int root = -1;  // unknown
  int input_chunks = 0;
  int output_chunks = 0;
  int scratch_chunks = 0;
  LaunchHints hints;
  std::vector<Rank> ranks;
  std::vector<ChannelEnds> channels;
  std::vector<SwitchGroup> switches;
  std::vector<Pipeline> pipelines;
  std::vector<Finding> findings;  // the reader's

  [[nodiscard]] int size() const { return static_cast<int>(ranks.size()); }
  [[nodiscard]] int chunks_of(Buffer buffer) const;
  /// The shares that a buffer is made of: one for each rank, or one in all.
  [[nodiscard]] int input_shares() const;
  [[nodiscard]] int output_shares() const;
  /// In place, names the chunk by the buffer that holds the other.
  [[nodiscard]] Ref resolved(Ref ref) const;
  /// The same, for a custom plan too, which may be run either way.
  [[nodiscard]] Ref aliased(Ref ref) const;
  /// The ranks whose memory it names.
  [[nodiscard]] std::vector<int> holders(const Ref& ref) const;
};

/// Calls `visit(rank, block)`.
template <class Plan, class Visit>
void for_each_block(Plan& plan, Visit visit) {
  for (int rank = 0; rank < plan.size(); ++rank) {
    for (auto& block : plan.ranks[rank].blocks) visit(rank, block);
  }
}

/// Calls `visit(rank, op)`.
template <class Plan, class Visit>
void for_each_op(Plan& plan, Visit visit) {
  for_each_block(plan, [&](int rank, auto& block) {
    for (auto& op : block) visit(rank, op);
  });
}

/// Calls `visit(ref, size, written)`.
template <class AnOp, class Visit>
void for_each_ref(AnOp& op, Visit visit) {
  for (auto& move : op.moves) {
    for (auto& ref : move.sources) visit(ref, move.size, false);
    for (auto& ref : move.targets) visit(ref, move.size, true);
  }
}

inline Op sync_op(OpKind kind, int id, const Origin& origin = {}) {
  return {.kind = kind, .ids = {id}, .origin = origin};
}

inline Op data_op(Move move, const Origin& origin = {}) {
  return {.kind = OpKind::Data, .moves = {std::move(move)}, .origin = origin};
}

bool is_semaphore_op(const Op& op);
bool uses_port(const Op& op);
bool awaits_packets(const Op& op);
bool writes_packets(const Op& op);
/// The channels that it signals, waits on, flushes or puts through.
std::vector<int> channels_of(const Op& op);
bool overlap(const Ir& plan, const Ref& a, int a_size, const Ref& b, int b_size);
/// One writes plain chunks that the other touches.
bool conflict(const Ir& plan, const Op& a, const Op& b);
/// Just past the pipeline that starts at `first`, or past the one op that is in none.
std::size_t end_of_step(const Block& block, std::size_t first);
bool uses_packets(const Ir& plan);
/// Only packets cross between ranks' scratch. MSCCL++ can double no other kind.
bool can_double_scratch(const Ir& plan);

}  // namespace sennit::collective
