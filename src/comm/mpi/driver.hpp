// All that Sennit asks of MPI. driver.cpp is built once for each MPI, and loaded only when needed.
#pragma once

#include <cstdint>
#include <optional>

#include "sennit/detail/types.hpp"

namespace sennit::comm {

/// Every call may throw std::runtime_error. None waits for another rank, but those that say so.
class Driver {
 public:
  enum class Comm : std::uint64_t {};
  enum class Request : std::uint64_t {};
  enum class State : std::uint8_t { NotStarted, Running, Finished };
  enum class Threads : std::uint8_t { OnlyMain, OneAtATime, Any };

  struct Arrival {
    int source;
    int bytes;
    int tag;
  };

  virtual ~Driver() = default;

  [[nodiscard]] virtual State state() const = 0;
  /// These two wait for all ranks.
  virtual void start() = 0;
  virtual void finish() = 0;
  virtual void abort(int status) = 0;
  /// It is called as MPI_Finalize begins, whoever calls that.
  virtual void before_finish(void (*call)()) = 0;
  [[nodiscard]] virtual Threads threads() const = 0;
  [[nodiscard]] virtual bool is_main_thread() const = 0;
  [[nodiscard]] virtual int greatest_tag() const = 0;

  [[nodiscard]] virtual Comm world() const = 0;
  /// Throws unless `handle` points to an intra-communicator.
  [[nodiscard]] virtual Comm from_user(const void* handle) const = 0;
  /// What `attach` left on it, or null. `freed(value)` is called when the program frees it.
  [[nodiscard]] virtual void* attached(Comm comm) const = 0;
  virtual void attach(Comm comm, void* value, void (*freed)(void*)) = 0;
  /// Waits for its ranks.
  virtual Comm duplicate(Comm comm) = 0;
  virtual void free(Comm comm) = 0;
  [[nodiscard]] virtual int rank(Comm comm) const = 0;
  [[nodiscard]] virtual int size(Comm comm) const = 0;

  virtual Request send(Comm comm, const void* data, int bytes, int peer, int tag) = 0;
  virtual Request receive(Comm comm, void* data, int bytes, int peer, int tag) = 0;
  virtual std::optional<Arrival> probe(Comm comm, std::optional<int> tag) = 0;
  /// Once this is true, the request is gone.
  virtual bool test(Request request) = 0;
  /// A receive's. It must still be tested.
  virtual void cancel(Request request) = 0;
  /// A send's. Its data must stay for good.
  virtual void forget(Request request) = 0;

  virtual Request barrier(Comm comm) = 0;
  /// These two take types of 4 and 8 bytes.
  virtual Request all_reduce(Comm comm, void* data, int count, detail::Reduction how) = 0;
  virtual Request reduce_scatter(Comm comm, const void* in, void* out, int count,
                                 detail::Reduction how) = 0;
  /// This rank's share is in place.
  virtual Request all_gather(Comm comm, void* whole, int share_bytes) = 0;
  virtual Request all_to_all(Comm comm, const void* in, void* out, int share_bytes) = 0;
  virtual Request broadcast(Comm comm, void* data, int bytes, int root) = 0;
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
