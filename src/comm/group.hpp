// What a Communicator is a handle to. Its members are for holders of the session's lock.
#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "comm/choice.hpp"
#include "comm/plan_run.hpp"
#include "comm/watch.hpp"
#include "graph/transfer.hpp"
#include "sennit/detail/function_ref.hpp"
#include "sennit/detail/handle.hpp"

namespace sennit::comm {

class Collective;
class LaunchCheck;
using Lock = std::unique_lock<std::mutex>;

struct Awaited {
  detail::FunctionRef<bool()> is_over;
  /// The call, with its peer and bytes.
  detail::FunctionRef<std::string()> describe;
  std::int64_t collective = 0;  // its number
  const Incoming* message = nullptr;
};

class Group final : public graph::Party, public std::enable_shared_from_this<Group> {
 public:
  Group();
  /// Waits for all ranks of `comm`.
  Group(Driver& driver, Driver::Comm comm);

  /// Takes the session's lock. Throws if this thread cannot communicate now.
  [[nodiscard]] Lock enter(const Source& source) const;
  /// Throws if the group fails first.
  void wait(Lock& lock, const Source& source, const Awaited& awaited);
  /// Whether anything moved.
  bool advance() noexcept;
  /// Once it has ended: answers those who wait for it.
  void linger() noexcept;
  [[nodiscard]] bool is_idle() const {
    return collectives.empty() && post.is_idle() && wiring.outbox.empty() && !is_checking();
  }
  [[nodiscard]] bool is_moving() const;

  /// For good, and for all ranks: they could no longer tell which calls belong together.
  void fail_all(const std::string& cause) noexcept { stop(cause, true); }
  void throw_if_failed(const Source& source) const;
  [[nodiscard]] bool has_failed() const { return !failure_.empty(); }

  [[nodiscard]] bool needs_main_thread() const override { return threads_ != Driver::Threads::Any; }
  std::unique_ptr<graph::Agreement> agree_on(std::span<const graph::Listed> listing) override;
  Made agree_on_passes(const Source& loop) override;
  void abandon(const std::string& cause) noexcept override;

  /// What a transfer of this size costs in cycles on the wire, if it must go to `peer`; or to all.
  [[nodiscard]] std::int64_t cycles_on_wire(std::int64_t bytes, std::optional<int> peer) const;

  Wiring wiring;
  Post post{wiring};
  Chooser chooser{wiring};
  PlanRun plan_run{wiring};
  const detail::Handle token;
  const std::int64_t identity;  // within this process
  double timeout_seconds;

  std::int64_t collectives_begun = 0;
  std::deque<Collective*> collectives;  // in flight, in order; only the first moves
  std::vector<Collective*> merging;     // started, and waiting for the last of them
  std::vector<Buffers> peers_buffers;   // for the first

  LaunchCheck* check = nullptr;  // of the launch under way
  std::int64_t checks_begun = 0;
  std::vector<std::array<std::uint64_t, 2>> sums_found_harmless;

 private:
  [[nodiscard]] bool is_checking() const;
  void wait_slowly(Lock& lock, const Awaited& awaited);
  void watch_over(Stall stall);
  void stop(const std::string& cause, bool tells_others) noexcept;

  Watch watch_{wiring, post};
  Driver::Threads threads_ = Driver::Threads::Any;
  std::string failure_;
};

}  // namespace sennit::comm
