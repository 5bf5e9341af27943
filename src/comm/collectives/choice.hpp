// Which algorithm a collective uses. Every rank chooses alike, from what all must agree on.
#pragma once

#include <map>
#include <memory>

#include "collective/rounds.hpp"
#include "comm/spec.hpp"
#include "comm/transport/wiring.hpp"
#include "graph/transfer.hpp"

namespace sennit::comm {

struct Choice {
  const collective::Rounds* plan = nullptr;              // null for MPI's own collective
  std::shared_ptr<const collective::Rounds> users_plan;  // keeps that alive
  const char* why = "";
  bool in_packets = false;       // see PacketRun
  bool meets_first = false;      // the ranks check each other before any data moves
  bool may_share = true;         // see Piece
  bool may_reach = false;        // each other's views, if all of those were allocated together
  std::int64_t cell_bytes = 0;   // the most
  std::int64_t piece_bytes = 0;  // of a share

  /// "allreduce_doubling over shared memory: it is small, and ..."
  [[nodiscard]] std::string describe(const Wiring& wiring) const;
};

/// Several all-reduces of up to this size, and `most_merged_bytes` in all, can share a message.
inline constexpr std::int64_t most_bytes_to_merge = 1024;
inline constexpr std::int64_t most_merged_bytes = 8192;

class Chooser {
 public:
  explicit Chooser(const Wiring& wiring) : wiring_(wiring) {}

  /// `plan` may be null. Throws if it will not do.
  Choice choose(const Source& source, const Spec& spec, const collective::Plan* plan,
                graph::Way way = {});
  /// The most promising first.
  std::vector<graph::Way> ways_for(const Spec& spec, const Choice& usual);
  const collective::Rounds& plan_for_packets() { return built_in(BuiltIn::Doubling); }
  [[nodiscard]] bool is_small(std::int64_t bytes) const {
    return bytes <= (wiring_.is_one_node() ? small_on_node : small_on_network);
  }
  [[nodiscard]] bool is_small_all_reduce(const Spec& spec) const {
    return spec.call == Spec::Call::AllReduce && is_small(spec.share_bytes());
  }

 private:
  static constexpr std::int64_t small_on_node = 8 << 10;
  static constexpr std::int64_t small_on_network = 16 << 10;

  enum class BuiltIn : std::uint8_t {
    Doubling,
    HalvingDoubling,
    AllPairs,
    AllGather,
    ReduceScatter,
    AllToAll,
    Broadcast,
    Reduce,
    Gather,
    Scatter
  };

  static BuiltIn only_one_for(Spec::Call call);
  const collective::Rounds& built_in(BuiltIn which, int root = 0);
  Choice users(const Source& source, const Spec& spec, const collective::Plan& plan);
  Choice all_reduce(const Spec& spec);
  /// Empty if it would break a promise, or is for another collective.
  std::optional<Choice> by(graph::Way::Algorithm algorithm, const Spec& spec);
  [[nodiscard]] bool mpi_can_do(const Spec& spec) const;
  [[nodiscard]] bool mpi_has_edge(const Spec& spec) const;
  [[nodiscard]] Choice cut(Choice choice, std::int64_t share_bytes, int instances) const;

  const Wiring& wiring_;
  std::vector<std::unique_ptr<const collective::Rounds>> built_;  // by root, and then by BuiltIn
  std::map<const void*, std::pair<collective::Plan, std::shared_ptr<const collective::Rounds>>>
      users_;
};

}  // namespace sennit::comm
