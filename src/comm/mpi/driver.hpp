// All that Sennit asks of MPI. driver.cpp is built once for each MPI, and loaded only when needed.
#pragma once

#include "comm/transport/transport.hpp"

namespace sennit::comm {

class Driver : public Transport {
 public:
  enum class State : std::uint8_t { NotStarted, Running, Finished };

  [[nodiscard]] virtual State state() const = 0;
  /// These two wait for all ranks.
  virtual void start() = 0;
  virtual void finish() = 0;
  virtual void abort(int status) = 0;
  /// It is called as MPI_Finalize begins, whoever calls that.
  virtual void before_finish(void (*call)()) = 0;
  /// The launcher ends the job instead.
  bool has_gone(int /*rank*/) final { return false; }

  /// Throws unless `handle` points to an intra-communicator.
  [[nodiscard]] virtual Comm from_user(const void* handle) const = 0;
  /// What `attach` left on it, or null. `freed(value)` is called when the program frees it.
  [[nodiscard]] virtual void* attached(Comm comm) const = 0;
  virtual void attach(Comm comm, void* value, void (*freed)(void*)) = 0;
};

/// What a driver's library exports. C++ names are kept for the library's own.
inline constexpr const char* driver_entry = "sennit_mpi_driver";

/// Whether a launcher started this process, or the program is linked with MPI, and so may call it.
bool is_mpi_wanted();

/// For the MPI that the program holds, or else for its launcher's. Throws if it was not built.
Driver& load_driver();
/// For when the launcher has started more ranks than MPI can find.
[[noreturn]] void fail_to_find_ranks();

}  // namespace sennit::comm
