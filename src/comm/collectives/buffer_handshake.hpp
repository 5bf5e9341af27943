#pragma once

#include "comm/collectives/plan_run.hpp"

namespace sennit::comm {

/// The ranks of a node tell each other where their buffers are, and so that they have started.
class BufferHandshake {
 public:
  void begin(Wiring& wiring, const collective::Rounds& plan, Buffers own,
             std::uint64_t fingerprint);
  /// True once all have been heard. `peers` is then empty unless all can reach each other.
  bool advance(Wiring& wiring, std::vector<Buffers>& peers);
  [[nodiscard]] int awaited() const { return next_to_hear_; }

 private:
  struct Place {
    std::int64_t array = 0;  // its number; 0 for other memory
    std::int64_t offset = 0;
  };

  std::array<Place, 2> places_;
  std::array<std::shared_ptr<const SharedArray>, 2> arrays_;
  std::uint64_t fingerprint_ = 0;
  int next_to_tell_ = 0;
  int next_to_hear_ = 0;
  bool all_reach_ = false;
};

}  // namespace sennit::comm
