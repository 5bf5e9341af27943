// The ranks sum a few words that stand for their graphs, apart from the line of collectives so that
// none waits behind it. Only if those sums look wrong do they exchange whole listings.
#pragma once

#include "comm/checks/listing.hpp"
#include "comm/communicator_state.hpp"

namespace sennit::comm {

class LaunchCheck final : public graph::Agreement {
 public:
  LaunchCheck(CommunicatorRef group, std::span<const graph::Listed> lines)
      : group_(std::move(group)), listing_(lines, group_->wiring.rank) {}

  void propose(bool may_merge, bool awaits) override;
  void await() override;
  void close() noexcept override;

  // For holders of the session's lock.
  void advance();
  [[nodiscard]] bool has_verdict() const { return stage_ == Stage::Judged; }
  /// Whether all ranks would merge the same all-reduces, and prefer the same ways. Waits for the
  /// verdict.
  bool finds_schedules_alike(Lock& lock);
  [[nodiscard]] Unfinished unfinished() const;

 private:
  enum class Stage : std::uint8_t { Judged, Summing, Measuring, Gathering };
  using Words = std::array<std::uint64_t, 4>;  // the three of Listing, and whether it awaits

  struct Posted;

  [[nodiscard]] Posted& posted_by(int rank) const;
  bool has_sums();
  bool has_gathered();
  void gather(const void* own, std::int64_t bytes_each);
  void judge_sums();
  void judge_listings();
  void await(Lock& lock);

  CommunicatorRef group_;
  const Listing listing_;
  Stage stage_ = Stage::Judged;
  std::int64_t number_ = 0;
  bool awaits_ = false;
  bool may_merge_ = false;
  bool merges_ = false;
  Words own_{};
  Words sums_{};
  int next_to_hear_ = 0;
  Bytes exchanged_;  // what MPI works on
  std::optional<Transport::Request> request_;
  std::vector<std::int64_t> lengths_;  // of the listings; negative for a rank that has not waited
  std::string difference_;
};

}  // namespace sennit::comm
