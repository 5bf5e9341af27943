#pragma once

#include <string_view>

#include "sennit/detail/export.hpp"

namespace sennit {

/// While it lives, this thread's calls, and the graphs and communicators that it makes, use a
/// backend in place of SENNIT_BACKEND's: "cpu", "cuda" or "reference". Work that uses memory on the
/// GPU runs there anyway.
class SENNIT_API BackendScope {
 public:
  /// Runs this thread's pending work first, as the destructor does.
  explicit BackendScope(std::string_view name);
  BackendScope(const BackendScope&) = delete;
  BackendScope& operator=(const BackendScope&) = delete;
  ~BackendScope();
};

}  // namespace sennit
