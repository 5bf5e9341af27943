// Tagged messages between ranks, and a few collectives on them: MPI's, or those of local/.
#pragma once

#include <cstdint>
#include <optional>

#include "sennit/detail/types.hpp"

namespace sennit::comm {

/// Every call may throw std::runtime_error. None waits for another rank, but those that say so.
class Transport {
 public:
  enum class Comm : std::uint64_t {};
  enum class Request : std::uint64_t {};
  enum class Threads : std::uint8_t { OnlyMain, OneAtATime, Any };

  struct Arrival {
    int source;
    int bytes;
    int tag;
  };

  virtual ~Transport() = default;

  [[nodiscard]] virtual Threads threads() const = 0;
  [[nodiscard]] virtual bool is_main_thread() const = 0;
  [[nodiscard]] virtual int greatest_tag() const = 0;
  /// Whether that rank of `world` is known to have ended. All that it sent can still be received.
  virtual bool has_gone(int rank) = 0;

  [[nodiscard]] virtual Comm world() const = 0;
  /// Waits for its ranks.
  virtual Comm duplicate(Comm comm) = 0;
  virtual void free(Comm comm) = 0;
  [[nodiscard]] virtual int rank(Comm comm) const = 0;
  [[nodiscard]] virtual int size(Comm comm) const = 0;

  virtual Request send(Comm comm, const void* data, int bytes, int peer, int tag) = 0;
  virtual Request receive(Comm comm, void* data, int bytes, int peer, int tag) = 0;
  virtual std::optional<Arrival> probe(Comm comm, std::optional<int> tag) = 0;
  /// Once this is true, or has thrown, the request is gone.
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

}  // namespace sennit::comm
