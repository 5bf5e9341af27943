// How processes of one user on one node find each other by a name, with no launcher.
#pragma once

#include <cstdint>
#include <string_view>

#include "support/process/descriptor.hpp"

namespace sennit::comm {

/// A file in memory that has no name, and that all the ranks hold. Each holds a lock on one byte of
/// it, which the system releases when the process ends, and which a forked child does not inherit.
class Rendezvous {
 public:
  /// Waits for all ranks, for at most `timeout_seconds` unless that is 0. The file's first
  /// `bytes` are reserved, and the rest is sparse. The name is free again once this returns.
  Rendezvous(std::string_view name, int rank, int size, std::int64_t bytes, double timeout_seconds);

  [[nodiscard]] int file() const { return file_.get(); }
  [[nodiscard]] std::int64_t file_bytes() const;
  /// Of another rank. It makes a system call.
  [[nodiscard]] bool is_present(int rank) const;
  void leave() const;

 private:
  Descriptor file_;
  int rank_;
};

}  // namespace sennit::comm
