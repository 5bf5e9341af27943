#pragma once

#include "comm/collectives/plan_run.hpp"
#include "comm/spec.hpp"

namespace sennit::comm {

/// Gives an algorithm the buffers that it expects: the caller's views where they will do, and else
/// copies.
class Staging {
 public:
  struct Needs {
    bool in_place = true;
    bool writes_input = false;
    std::int64_t share_bytes = 0;  // at least the call's
  };

  /// For a call that is in place, `in` is `out`.
  Buffers begin(const Spec& spec, const Elements& in, const Elements& out, const Wiring& wiring,
                const Needs& needs);
  void finish();
  void drop() { input_copy_ = {}, output_copy_ = {}; }

 private:
  void spread(const Elements& from, std::byte* to) const;

  Elements out_;
  const std::byte* result_ = nullptr;
  std::int64_t bytes_ = 0;   // of a share
  std::int64_t stride_ = 0;  // between those of a copy
  Bytes input_copy_;
  Bytes output_copy_;
};

}  // namespace sennit::comm
