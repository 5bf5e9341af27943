// The state behind a Communicator. Callers hold the session's lock, except in a small all-reduce or
// a launch's check within one node, where a lock would double the time.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "comm/checks/hang_detector.hpp"
#include "comm/checks/probes.hpp"
#include "comm/collectives/choice.hpp"
#include "comm/collectives/packet_run.hpp"
#include "comm/collectives/plan_run.hpp"
#include "graph/transfer.hpp"
#include "sennit/detail/transfer.hpp"
#include "support/settings.hpp"

namespace sennit::comm {

namespace gpu {
class Connection;
}
class Collective;
class LaunchCheck;
using detail::CommunicatorRef;

/// The session's lock. It is held while waiting for other ranks, so a `fork` cannot wait for it.
class SessionMutex {
 public:
  void lock() {
    if (is_poisoned_) fail("a forked child cannot communicate");
    mutex_.lock();
  }
  bool try_lock() { return !is_poisoned_ && mutex_.try_lock(); }
  void unlock() { mutex_.unlock(); }

  /// For a forked child: from now on, `lock` throws.
  void poison() { is_poisoned_ = true; }
  [[nodiscard]] bool is_poisoned() const { return is_poisoned_; }

 private:
  std::mutex mutex_;
  bool is_poisoned_ = false;
};

using Lock = std::unique_lock<SessionMutex>;

struct Awaited {
  detail::FunctionRef<bool()> is_over;
  /// The call, with its peer and bytes.
  detail::FunctionRef<std::string()> describe;
  std::int64_t collective = 0;  // its number
  const Incoming* message = nullptr;
  std::span<const Need> loop_ends;

  /// Null unless nothing of the message has come.
  [[nodiscard]] const Incoming* silent_message() const {
    return message && message->state == Incoming::State::Expected ? message : nullptr;
  }
};

class CommunicatorState final : public graph::RankGroup,
                                public std::enable_shared_from_this<CommunicatorState> {
 public:
  CommunicatorState();
  /// Waits for all ranks of `comm`.
  CommunicatorState(Transport& mpi, Transport::Comm comm);
  /// With no MPI. It waits for all ranks too.
  explicit CommunicatorState(std::unique_ptr<Transport> local);

  /// Takes the session's lock. Throws if this thread cannot communicate now.
  [[nodiscard]] Lock enter(const Source& source) const;
  /// Throws if the group fails first.
  void wait(Lock& lock, const Source& source, const Awaited& awaited);
  /// Whether anything moved.
  bool advance() noexcept;
  /// Takes in other ranks' notices.
  void listen() noexcept;
  /// Once this rank has ended: answers the ranks that still wait for it.
  void linger() noexcept;
  [[nodiscard]] bool is_idle() const {
    return collectives.empty() && mailbox.is_idle() && wiring.outbox.empty() &&
           (wiring.is_one_node() || !is_checking());
  }
  [[nodiscard]] bool is_moving() const;
  [[nodiscard]] bool is_over_mpi() const { return wiring.transport && !local_transport; }
  /// Whether MPI lets only the main thread communicate.
  [[nodiscard]] bool has_one_thread() const { return threads_ == Transport::Threads::OnlyMain; }

  /// Whether this thread may use `packets`, or the boards, without the lock.
  [[nodiscard]] bool is_quick() const {
    return is_quick_.load(std::memory_order_acquire) &&
           in_line.load(std::memory_order_acquire) == 0 && merging.empty();
  }
  void stop_being_quick() { is_quick_ = false; }
  /// Numbers a collective, and gives its fingerprint.
  std::uint64_t begin_collective(std::uint64_t digest) {
    return mix(digest + launch_digest + ++collectives_begun + (refusals_ << 40));
  }
  /// False if a peer is late: the caller then takes the lock, and goes on with `packets`.
  [[gnu::always_inline]] bool all_reduce_quickly(std::byte* data, std::int64_t bytes,
                                                 CombineFunction combine, std::uint64_t digest) {
    packets.begin(data, bytes, combine, begin_collective(digest));
    has_met_in_launch = packets.advance(quick_patience_);
    if (has_met_in_launch) wiring.note_end_of(collectives_begun);
    return has_met_in_launch;
  }

  /// Fails the group on all ranks, for good: they could no longer tell which calls belong together.
  void fail_all(const std::string& cause) noexcept { stop(cause, true); }
  /// For a forked child, which must leave the group's memory to its parent.
  void disown();
  void throw_if_failed(const Source& source) const;
  [[nodiscard]] bool has_failed() const override {
    return has_failed_.load(std::memory_order_acquire);
  }

  [[nodiscard]] bool needs_main_thread() const override {
    return threads_ != Transport::Threads::Any;
  }
  std::unique_ptr<graph::Agreement> agree_on(std::span<const graph::Listed> listing) override;
  std::unique_ptr<graph::Capture> capture(const Source& loop,
                                          std::span<const graph::Capture::Step> steps) override;
  Made agree_on_passes(const Source& loop) override;
  Made follow_passes(const Source& loop, std::span<graph::Transfer* const> messages) override;
  void refuse(std::string_view cause) noexcept override;
  [[nodiscard]] int size() const override { return wiring.size; }
  std::vector<std::string> exchange(const Source& source, std::string_view own) override;
  void abandon(const std::string& cause) noexcept override;

  /// What a transfer of this size costs in cycles on the wire, if it must go to `peer`; or to all.
  [[nodiscard]] std::int64_t cycles_on_wire(std::int64_t bytes, std::optional<int> peer) const;

  const std::unique_ptr<Transport> local_transport;
  Wiring wiring;
  Mailbox mailbox{wiring};
  HangDetector hang_detector{wiring, mailbox};
  Probes probes{wiring};
  Chooser chooser{wiring};
  PlanRun plan_run{wiring};
  PacketRun packets;
  const detail::Handle token;
  const std::int64_t identity = ++groups_made;  // within this process
  double timeout_seconds = settings().timeout_seconds;

  std::int64_t collectives_begun = 0;
  std::deque<Collective*> collectives;  // in flight, in order; only the first moves
  std::atomic<int> in_line{0};          // how many
  std::vector<Collective*> merging;     // started, and waiting for the last of them
  std::vector<Buffers> peers_buffers;   // for the first

  // Of the launch under way, and for its thread alone.
  std::atomic<std::thread::id> launcher;
  LaunchCheck* check = nullptr;
  std::uint64_t launch_digest = 0;  // in each fingerprint
  bool has_met_in_launch = false;   // so every rank has that digest
  std::int64_t checks_begun = 0;
  std::vector<std::array<std::uint64_t, 2>> sums_found_harmless;

  const bool is_on_gpu = backend_in_force() == BackendKind::Cuda;  // this rank
  std::shared_ptr<gpu::Connection> gpu;                            // null on all ranks, or on none
  std::string why_staged = "there is one rank, and no launcher";

 private:
  void prepare();
  [[nodiscard]] bool is_checking() const;
  void wait_slowly(Lock& lock, const Awaited& awaited);
  void watch_over(Stall stall);
  /// A rank that has ended without doing what this wait needs of it.
  std::optional<int> deserter_of(const Awaited& awaited);
  void stop(const std::string& cause, bool tells_others) noexcept;

  static inline std::atomic<std::int64_t> groups_made{0};
  Transport::Threads threads_ = Transport::Threads::Any;
  std::string failure_;
  std::int64_t refusals_ = 0;  // in each fingerprint, so that later calls never pair wrongly
  std::string last_refusal_;
  std::atomic<bool> has_failed_{false};
  std::atomic<bool> is_quick_{false};
  int quick_patience_ = 0;
};

}  // namespace sennit::comm
