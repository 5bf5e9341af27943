#pragma once

#include <cstdint>
#include <vector>

#include "sennit/detail/host_code.hpp"

namespace sennit::trace {

/// A snapshot of the local variables that a lambda has captured by reference: the first word of
/// each. Comparing traces shows host state only if it feeds the trace; this shows a counter or a
/// flag that the program reads afterwards.
class CapturedVariables {
 public:
  explicit CapturedVariables(const detail::HostCode& code);

  /// Whether one of them is a number, and has changed. Addresses do not count: a body may fill an
  /// empty handle, or grow a vector that it uses as scratch.
  [[nodiscard]] bool have_changed() const;
  [[nodiscard]] bool any() const { return !words_.empty(); }

 private:
  struct Word {
    std::uintptr_t address;
    std::uint64_t value;
  };

  std::vector<Word> words_;
};

}  // namespace sennit::trace
