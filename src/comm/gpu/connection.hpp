// A group's NCCL communicator, and the stream that its work goes on. Nothing is enqueued there
// until the ranks that it needs have said, on the host, that it is their next: so the GPUs cannot
// deadlock, and ranks that disagree never reach NCCL. It is for holders of the session's lock.
#pragma once

#include <chrono>
#include <deque>

#include "backend/cuda/driver/device.hpp"
#include "comm/gpu/exchange.hpp"
#include "comm/gpu/plan_kernels.hpp"

namespace sennit::comm::gpu {

/// Work on a connection's stream.
struct Operation {
  /// Memory that lasts until it is done.
  Address scratch(std::int64_t bytes);

  Source source;
  std::string what;
  cuda::OwnedEvent ready;  // it may begin
  cuda::OwnedEvent done;
  bool is_enqueued = false;
  std::vector<std::shared_ptr<const void>> kept;
  std::int64_t bytes_kept = 0;
  std::optional<std::chrono::steady_clock::time_point> first_seen_running;
};

/// One send or receive among several that progress together.
struct Passage {
  bool sends;
  int peer;
  Address address;
  std::int64_t bytes;
};

/// What all of a group's GPUs can do.
struct Hardware {
  int multiprocessors = 0;
  bool has_multicast = false;
};

class Connection {
 public:
  /// Waits for all ranks, whatever their backends. Sets `group.gpu` on all, or else `why_staged`.
  static void agree_on(CommunicatorState& group);

  Connection(CommunicatorState& owner, const Nccl& library, Hardware least)
      : group(owner), nccl(library), hardware(least) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { close(false); }

  /// The operation will follow what is now on this thread's stream.
  std::shared_ptr<Operation> begin(Lock& lock, const Source& source, std::string what);
  /// Makes it follow what has been put on that stream since, too.
  static void mark_ready(Operation& operation);
  /// `work` puts it on `stream`.
  void enqueue(const std::shared_ptr<Operation>& operation, detail::FunctionRef<void()> work);
  /// What `stream` is given next will follow all that the operation must.
  void let_begin(const Operation& operation) const;
  /// What this thread's stream is given next will follow it.
  static void order_after(const Operation& operation);

  /// Calls NCCL, and returns once that has enqueued its work.
  void call(Lock& lock, const Source& source, detail::FunctionRef<Nccl::Result(Nccl::Comm)> ask);
  void pass(Lock& lock, const Source& source, std::span<const Passage> passages, api::Stream on);
  /// `enqueue_graph` puts NCCL's captured calls on this thread's stream. It takes the lock.
  void launch_graph(const Source& source, detail::FunctionRef<void()> enqueue_graph);
  /// Waits for `stream`, even if the group has failed.
  void drain(Lock& lock);
  /// Once this thread's stream is idle too.
  void forget_operations();

  /// Why the group must fail, if it must.
  std::optional<std::string> listen();
  /// The group has failed: ends what waits for other ranks.
  void stop() noexcept;
  void close(bool cleanly) noexcept;

  [[nodiscard]] api::Stream stream() const { return stream_.get(); }

  CommunicatorState& group;
  const Nccl& nccl;
  const Hardware hardware;
  std::uint64_t identity = 0;  // the same on all ranks
  Exchange exchange{*this};
  PlanKernels plans{*this};
  Source last_source;
  /// Each graph that holds NCCL's calls has a copy. NCCL cannot end before those do.
  const std::shared_ptr<const bool> held_by_graphs = std::make_shared<bool>();
  std::map<int, std::uint64_t> votes_with;               // by peer
  std::map<std::string, std::int64_t> tries_to_capture;  // by the loop's name and line

 private:
  /// Returns what went wrong, if anything did.
  std::string initialise(const Nccl::Id& id);
  [[nodiscard]] Nccl::Result state() const;
  [[nodiscard]] Nccl::Result settle(std::chrono::seconds patience) const;
  [[nodiscard]] std::string describe(Nccl::Result result) const;
  [[nodiscard]] bool is_busy() const;
  void retire();
  void wait_until(Lock& lock, detail::FunctionRef<bool()> is_over);

  Nccl::Comm comm_ = nullptr;
  cuda::OwnedStream stream_;
  std::deque<std::shared_ptr<Operation>> operations_;  // not known to be done, in order
};

/// Sends the messages that this thread holds back, except those on `except`. It takes the lock.
void close_exchanges(const Connection* except = nullptr);

}  // namespace sennit::comm::gpu
