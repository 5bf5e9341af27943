#pragma once

#include <set>

#include "comm/communicator_state.hpp"

namespace sennit::comm {

/// Follows a `repeat_while` that holds a halo exchange and no collective: see LoopExitCounter. It
/// tells those that it sent to, and waits until those that it kept step with have left too. Its
/// view is the passes made.
class LoopEnd final : public graph::Transfer {
 public:
  LoopEnd(std::shared_ptr<CommunicatorState> group, Source loop, std::set<Line> lines)
      : group_(std::move(group)), loop_(std::move(loop)), lines_(std::move(lines)) {}

  [[nodiscard]] std::shared_ptr<Transfer> clone() const override {
    return std::make_shared<LoopEnd>(group_, loop_, lines_);
  }
  [[nodiscard]] graph::RankGroup& rank_group() const override { return *group_; }
  [[nodiscard]] bool does_same_as(const Transfer& other) const override {
    const auto* end = dynamic_cast<const LoopEnd*>(&other);
    return end && group_ == end->group_ && lines_ == end->lines_;
  }
  void start(std::span<std::byte* const> views, Starting how) override;
  void release(std::int64_t /*ready_bytes*/) override {}
  void wait() override;

 private:
  [[nodiscard]] std::string describe() const;

  std::shared_ptr<CommunicatorState> group_;
  Source loop_;
  std::set<Line> lines_;
  std::int64_t passes_ = 0;
  std::vector<std::pair<Line, LoopExitCounter::InStep>> awaited_;
};

}  // namespace sennit::comm
