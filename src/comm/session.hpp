// This process's communicators and its use of MPI, from the first communicator to the end.
#pragma once

#include <memory>
#include <vector>

#include "comm/communicator_state.hpp"
#include "comm/mpi/driver.hpp"
#include "support/process/fork.hpp"
#include "support/threads/other_threads.hpp"

namespace sennit::comm {

class Session {
 public:
  static Session& get() {
    static auto* const session = new Session;
    return *session;
  }

  /// These three take the lock, and the first call for a communicator waits for its ranks.
  CommunicatorRef world();
  CommunicatorRef group_of(const void* handle);
  /// With no MPI. See Rendezvous.
  CommunicatorRef connect(std::string_view name, int rank, int size);

  /// Held to touch any group, or MPI. The rest need it.
  SessionMutex mutex;
  /// As far as is known when the program itself finalises MPI. It needs no lock.
  std::atomic<int> exit_status{0};

  /// Whether this is a forked child that cannot communicate. It needs no lock.
  static bool is_forked() { return get().mutex.is_poisoned(); }
  [[nodiscard]] bool has_ended() const { return has_ended_; }
  [[nodiscard]] std::vector<CommunicatorRef> groups() const;
  /// Those of MPI and NCCL, which never call Sennit.
  [[nodiscard]] const ThreadIds& service_threads() const { return service_threads_; }
  /// A rank that waits moves everything: its peers may be waiting in another order.
  bool advance();
  [[nodiscard]] bool is_moving() const;
  /// Has this thread's kernels call `advance`, while anything is in flight.
  void keep_moving();
  /// For tests. It needs no lock.
  static void maybe_pause() {
    if (delay_seed != 0) pause_at_random();
  }
  /// Takes the lock.
  void close_gpus();
  [[noreturn]] void end_job(const std::string& cause, int status) noexcept;

 private:
  struct Member {
    CommunicatorRef group;
    std::atomic<bool> is_orphan{false};  // no MPI_Comm of the program's leads to it
  };

  Session() = default;
  void start_mpi(bool may_initialise);
  CommunicatorRef join(Lock& lock, Driver::Comm comm);
  CommunicatorRef connect_under_torchrun();
  CommunicatorRef keep(std::unique_ptr<Member> member);
  void note_service_threads(const ThreadIds& before);
  void warn_of_unreceived(CommunicatorState& group);
  static void recover_in_child();
  void free_orphans(bool may_call_mpi);
  static void pause_at_random();
  [[nodiscard]] bool is_idle() const;
  /// Waits for the other ranks to end too, unless this one has failed.
  void close(int status);
  static void at_exit(int status, void* unused);

  static const detail::InChild in_child;

  SessionMutex world_mutex_;
  Driver* driver_ = nullptr;
  bool has_ended_ = false;
  ThreadIds service_threads_;
  CommunicatorRef world_;
  std::vector<std::unique_ptr<Member>> members_;
  static inline std::atomic<std::uint64_t> delay_seed{0};
};

}  // namespace sennit::comm
