// Which C++ bodies a thread has checked for changes to host state.
#pragma once

#include <algorithm>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "sennit/detail/arguments.hpp"
#include "sennit/detail/host_code.hpp"
#include "support/for_bindings.hpp"

namespace sennit::runtime {

/// Counts the calls of `trace_once` that this thread is in.
inline thread_local int trace_once_depth = 0;

/// A binding makes each call under an Interruptible, and checks its own language's code.
inline bool is_called_by_binding() { return detail::Interruptible::innermost() != nullptr; }

/// One line of source, with one type of body. A `std::function` may bring many bodies to it, so
/// each new trace is checked too, up to a limit.
class CallSite {
 public:
  [[nodiscard]] bool is_new() const { return checked_.empty(); }
  [[nodiscard]] bool needs_check(std::uint64_t digest) const {
    return checked_.size() < max_checked && std::ranges::find(checked_, digest) == checked_.end();
  }
  void note_checked(std::uint64_t digest) { checked_.push_back(digest); }

 private:
  static constexpr std::size_t max_checked = 32;

  std::vector<std::uint64_t> checked_;
};

class CallSites {
 public:
  /// Null for a body that is not to be checked.
  CallSite* find(const detail::HostCode& code, detail::Location where) {
    if (!code.type || trace_once_depth > 0) return nullptr;
    return &sites_[{code.type, where.file, where.line}];
  }

 private:
  struct Key {
    const void* type;
    const char* file;
    int line;
    bool operator==(const Key&) const = default;
  };
  struct HashOfKey {
    std::size_t operator()(const Key& key) const noexcept {
      return std::hash<const void*>()(key.type) * 8191 + key.line;
    }
  };

  std::unordered_map<Key, CallSite, HashOfKey> sites_;
};

}  // namespace sennit::runtime
