// What the verifier says of a plan.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sennit/detail/export.hpp"

namespace sennit::collective {

struct Finding {
  enum class Kind : std::uint8_t {
    Structure,
    Deadlock,
    Imbalance,
    Race,
    UnsetRead,
    WrongValue,
    // These are warnings. Later releases may add kinds of both sorts.
    Handshake,
    Limit,
    Stale,
    Suspect,
    NoPostcondition,
    SumOrder,
    Relaunch,
    Unflushed,
    MissingNop,
    InputOverwritten,
    LargeMessages,
  };

  Kind kind;
  std::string message;
};

/// "wrong-value"
SENNIT_API std::string_view name_of(Finding::Kind kind);

struct SENNIT_API Report {
  /// Each lists the first few of a kind.
  std::vector<Finding> errors;
  std::vector<Finding> warnings;
  /// Every sum adds ranks 0 and 1, 2 and 3, and so on, and then those sums in the same way.
  bool fixed_tree = false;
  /// Of a broadcast, reduce, gather or scatter. Plan files leave it out, so it is inferred.
  int root = -1;
  /// Of a send-receive: whom each rank hears from.
  std::vector<int> senders;

  [[nodiscard]] bool right() const { return errors.empty(); }
  [[nodiscard]] bool has(Finding::Kind kind) const;
  /// The first that applies of "wrong", "suspect", "hazard", "over-limit", "stale", "unchecked" and
  /// "ok".
  [[nodiscard]] std::string_view verdict() const;
  /// Every finding, errors first.
  [[nodiscard]] std::string text() const;
};

}  // namespace sennit::collective
