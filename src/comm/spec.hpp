// What the ranks of a collective, or the two ends of a message, must agree on.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

#include "ir/types.hpp"
#include "sennit/collective/plan.hpp"
#include "sennit/detail/transfer.hpp"
#include "support/error.hpp"

namespace sennit::comm {

using detail::Combine;
using detail::Type;

/// Quick, and good enough that an accident will not make two equal.
std::uint64_t mix(auto... words) {
  std::uint64_t state = 0x9e3779b97f4a7c15;
  for (const std::uint64_t word : {static_cast<std::uint64_t>(words)...}) {
    state = (state ^ word) * 0xbf58476d1ce4e5b9;
    state = (state ^ state >> 29) * 0x94d049bb133111eb;
    state ^= state >> 32;
  }
  return state;
}

/// A complex number is two of its `type`.
struct Payload {
  detail::Type type = detail::Type::Bool;
  std::uint8_t parts = 1;
  std::int64_t count = 0;

  [[nodiscard]] std::int64_t element_bytes() const {
    return std::int64_t{ir::size_of(type)} * parts;
  }
  [[nodiscard]] std::int64_t bytes() const { return count * element_bytes(); }
  /// "100 double"
  [[nodiscard]] std::string describe() const;
  bool operator==(const Payload&) const = default;
};

inline Payload payload_of(const detail::Layout& view) {
  return {view.type, view.parts, view.size()};
}

/// The layout of a payload that is packed in one row.
inline detail::Layout row_of(const Payload& all) {
  return {.extents = {all.count}, .strides = {1}, .rank = 1, .type = all.type, .parts = all.parts};
}

struct Spec {
  /// Up to Scatter they are numbered as in CollectiveKind, and up to Broadcast as in Collective.
  enum class Call : std::uint8_t {
    AllReduce,
    AllGather,
    ReduceScatter,
    AllToAll,
    Broadcast,
    Reduce,
    Gather,
    Scatter,
    Uneven,  // an all-to-all with counts, which are no part of this
    Barrier,
    Passes,  // of a repeat_while that has ended, as `share.count`
  };

  static Call call_of(detail::CollectiveKind kind) { return static_cast<Call>(kind); }

  Call call = Call::Barrier;
  Payload share;
  detail::Combine combine = detail::Combine::Sum;
  bool any_order = false;
  int root = 0;

  [[nodiscard]] bool reduces() const {
    return call == Call::AllReduce || call == Call::ReduceScatter || call == Call::Reduce;
  }
  /// Whether it is one of the collectives that plans are written for. `collective` says which.
  [[nodiscard]] bool has_shares() const { return call <= Call::Scatter; }
  [[nodiscard]] collective::Collective collective() const;
  /// Whether the root has an input and an output, and the other ranks only one of them.
  [[nodiscard]] bool is_one_sided() const {
    return call == Call::Reduce || call == Call::Gather || call == Call::Scatter;
  }
  [[nodiscard]] bool is_one_sided_on(int rank) const { return is_one_sided() && rank != root; }
  [[nodiscard]] bool has_root() const { return call == Call::Broadcast || is_one_sided(); }
  /// On the root.
  [[nodiscard]] int input_shares(int ranks) const {
    const bool many =
        call == Call::ReduceScatter || call == Call::AllToAll || call == Call::Scatter;
    return many ? ranks : 1;
  }
  [[nodiscard]] int output_shares(int ranks) const {
    return call == Call::AllGather || call == Call::AllToAll || call == Call::Gather ? ranks : 1;
  }
  [[nodiscard]] std::int64_t share_bytes() const { return has_shares() ? share.bytes() : 0; }
  [[nodiscard]] std::uint64_t digest() const {
    const auto word = [](auto value) { return static_cast<std::uint64_t>(value); };
    const std::uint64_t kind = word(call) | word(share.type) << 8 | word(share.parts) << 16 |
                               word(combine) << 24 | word(any_order) << 31 | word(root) << 32;
    return mix(kind, share.count);
  }
  /// "100 double, max"
  [[nodiscard]] std::string describe() const;
};

/// "the end of repeat_while (cg.cpp:41), which it left after 3 passes"
std::string describe_end(const Source& loop, std::int64_t passes);
/// "all_reduce of 100 double, sum (cg.cpp:41)"
std::string describe_call(const Source& source, const std::string& what);

}  // namespace sennit::comm
