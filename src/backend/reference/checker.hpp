#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "backend/names.hpp"

namespace sennit::backend::reference {

/// SENNIT_CHECK for one unfused launch that is said to be independent. Iterations are numbered from
/// 0, row by row.
class Checker {
 public:
  Checker(const KernelStep& launch, const Schedule& schedule);

  void start(const ir::Box& range);
  /// `offset` is in bytes from the start of the buffer.
  void check_race(const Instr& access, std::int64_t offset, std::int64_t iteration);
  void begin_inner_loop(Id loop) { by_pass_[loop].clear(); }
  /// `kind` is Load, Store or Atomic. `access` is null for a Local.
  void check_pass(Id loop, std::int64_t pass, Kind kind, const void* address, const Instr* access);
  void finish();

 private:
  /// The first iteration to touch a cell, and how. Iterations run in order, and any number may
  /// follow it only if all read or all use atomics; so any race is with that one, or has been
  /// reported.
  struct Touch {
    std::int64_t iteration : 61 = -1;
    bool loaded : 1 = false;
    bool stored : 1 = false;
    bool atomic : 1 = false;

    /// Takes in an access; false if that races with this.
    bool admit(Kind kind, std::int64_t by);
  };

  /// For a buffer that the launch writes.
  struct Shadow {
    int buffer;
    ir::Interval bytes;
    int cell_bytes;
    std::vector<Touch> cells;
  };

  [[nodiscard]] std::string describe(std::int64_t iteration) const;
  [[nodiscard]] const std::string& label(const Instr& access) const;

  const KernelStep& launch_;
  const Schedule& schedule_;
  ir::Box range_;
  std::vector<Shadow> shadows_;
  std::map<Id, std::map<const void*, Touch>> by_pass_;  // by inner loop
};

}  // namespace sennit::backend::reference
