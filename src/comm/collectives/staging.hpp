#pragma once

#include "comm/collectives/choice.hpp"
#include "comm/collectives/plan_run.hpp"
#include "comm/spec.hpp"

namespace sennit::comm {

/// Gives an algorithm the buffers that it expects: the caller's views where they will do, and else
/// copies.
class Staging {
 public:
  /// `in` is `out` for a call that is in place, and on a rank that has only one of them.
  Buffers begin(const Spec& spec, const Choice& choice, Elements in, Elements out,
                const Wiring& wiring);
  /// From one share of those buffers to the next. It is at least the call's.
  [[nodiscard]] std::int64_t share_bytes() const { return stride_; }
  void finish();
  void drop() { input_copy_ = {}, output_copy_ = {}, stand_in_ = {}; }

 private:
  void spread(const Elements& from, std::byte* to) const;

  Elements out_;
  const std::byte* result_ = nullptr;
  std::int64_t bytes_ = 0;   // of a share
  std::int64_t stride_ = 0;  // between those of a copy
  Bytes input_copy_;
  Bytes output_copy_;
  Bytes stand_in_;  // for the view that a rank lacks, which a user's plan may still use
  ir::Layout stand_in_layout_;
};

}  // namespace sennit::comm
