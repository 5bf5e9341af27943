#pragma once

#include <deque>

#include "comm/messages/mailbox.hpp"

namespace sennit::comm {

/// An all-to-all whose counts are data: a message to each rank, and one from each.
class Uneven {
 public:
  /// The input, the output, the counts to send and the counts received. Throws if the counts do not
  /// fit the input.
  Uneven(Mailbox& mailbox, int ranks, const std::array<Elements, 4>& views);

  bool advance();
  /// Once it has ended: why the output is not whole; or empty.
  [[nodiscard]] const std::string& shortfall() const { return shortfall_; }
  [[nodiscard]] int awaited() const;

 private:
  void place();

  Elements out_;
  Elements counts_;
  std::deque<Incoming> messages_;  // by rank
  std::vector<ir::Layout> parts_;  // likewise, once placed
  Bytes staged_;
  std::int64_t total_bytes_ = 0;
  std::string shortfall_;
};

}  // namespace sennit::comm
