// Blocking collectives on plain memory between the ranks of one node, for libraries that stand
// under other people's programs. They run the same plans as a Communicator, with no graph or lock.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "sennit/collective/plan.hpp"
#include "sennit/detail/transfer.hpp"

namespace sennit::detail {

/// The buffers are packed, and may overlap. A broadcast has only `out`. Away from the root, a
/// reduce and a gather have only `in`, and a scatter only `out`.
struct PlainCall {
  CollectiveKind kind = CollectiveKind::AllReduce;
  const void* in = nullptr;
  void* out = nullptr;
  std::int64_t share_bytes = 0;
  Reduction how{Combine::Sum, Type::U8};
  int root = 0;
};

/// One thread at a time may use it. Once a call has thrown, all later ones do, on every rank that
/// would wait. With a root, a rank may end a call before the others have begun it.
class SENNIT_API NodeGroup {
 public:
  /// The plans between all pairs of more would take too long to build.
  static constexpr int most_ranks = 64;

  /// What the group needs from whatever has started its ranks.
  struct Host {
    /// In place. It is used only by `make`.
    std::function<void(void* all, int bytes_each)> all_gather;
    /// Called again and again while a call waits, with how long it has. It may throw.
    std::function<void(std::chrono::duration<double>)> while_waiting;
    /// May be empty.
    std::function<bool(int rank)> has_gone;
    /// False if `while_waiting` does work that other ranks wait for.
    bool may_sleep = true;
  };

  /// Waits for all ranks. It is null on all of them if they cannot share memory.
  static std::unique_ptr<NodeGroup> make(int rank, int size, Host host);
  ~NodeGroup();

  /// For the calls that it suits, in place of Sennit's choice. All ranks must give the same. Throws
  /// if it is for this group but cannot run.
  void prefer(const collective::Plan& plan);
  [[nodiscard]] bool has_plan_for(CollectiveKind kind, int root) const;

  void run(const PlainCall& call);
  void barrier();
  /// These two are barriers too.
  bool all_say(bool yes);
  double greatest(double value);
  [[nodiscard]] bool has_failed() const;

 private:
  class State;
  explicit NodeGroup(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace sennit::detail
