// Runs one piece of a collective, round by round, and never waits: it is asked again.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "collective/rounds.hpp"
#include "comm/collectives/combine.hpp"
#include "comm/transport/wiring.hpp"

namespace sennit::comm {

/// A rank's input and output.
using Buffers = std::array<std::byte*, 2>;

struct Piece {
  const collective::Rounds* plan = nullptr;
  std::uint64_t fingerprint = 0;
  Buffers own{};
  std::span<const Buffers> of_peers;  // by rank, if they are reached directly
  bool may_share = true;              // else every message goes by MPI
  std::int64_t share_bytes = 0;       // from one share to the next
  std::int64_t offset = 0;            // of the piece, in each
  std::int64_t bytes = 0;
  std::int64_t cell_bytes = 0;
  CombineFunction combine;
  /// If not null, this rank's input to a plan that is in place. It is one share, and is only read.
  std::byte* original = nullptr;
};

/// For a piece of so many bytes.
std::int64_t cell_bytes_for(const collective::Rounds& plan, std::int64_t bytes,
                            std::int64_t element_bytes);

class PlanRun {
 public:
  explicit PlanRun(Wiring& wiring) : wiring_(wiring) {}

  void begin(const Piece& piece);
  /// True once it has ended. Sets `moved` if it did anything.
  bool advance(bool& moved);
  /// A rank that it is waiting for.
  [[nodiscard]] int awaited() const { return awaited_; }

 private:
  enum class Phase : std::uint8_t { Offer, Gather, Collect, Done };

  /// With one contact, in this round.
  struct Exchange {
    Link* link = nullptr;
    Phase phase = Phase::Offer;  // that it has yet to finish
    const std::byte* offered = nullptr;
    std::uint32_t offer_number = 0;
    std::byte* incoming = nullptr;
    std::byte* outgoing = nullptr;
    bool edits = false;  // `incoming`, in place of sending
  };

  [[nodiscard]] bool is_direct() const { return !piece_.of_peers.empty(); }
  [[nodiscard]] bool may_edit(const Exchange& exchange) const {
    return !is_direct() && exchange.link->shows_edits();
  }
  [[nodiscard]] std::int64_t bytes_of(collective::Extent extent) const;
  [[nodiscard]] std::int64_t bytes_of(const std::vector<collective::Span>& spans) const;
  [[nodiscard]] std::byte* address_of(const collective::Operand& operand) const;

  void enter_round();
  bool offer(const collective::Contact& contact, Exchange& exchange);
  bool gather(const collective::Contact& contact, Exchange& exchange);
  void compute(const collective::Round& round);
  void compute(const collective::Sum& sum);
  void combine(std::int64_t bytes);
  bool collect(const collective::Contact& contact, Exchange& exchange);

  Wiring& wiring_;
  Piece piece_;
  std::size_t round_ = 0;
  bool computed_ = false;
  int awaited_ = -1;
  Bytes scratch_;
  std::vector<Exchange> exchanges_;
  std::vector<const std::byte*> sources_;
  std::vector<std::byte*> targets_;
};

}  // namespace sennit::comm
