#include "comm/communicator_state.hpp"

#include "comm/checks/cycle_search.hpp"
#include "comm/checks/launch_check.hpp"
#include "comm/collectives/collective.hpp"
#include "comm/gpu/connection.hpp"
#include "comm/session.hpp"
#include "comm/transport/backoff.hpp"
#include "runtime/api/transfers.hpp"
#include "support/threads/interrupt.hpp"

namespace sennit::comm {
namespace {

using namespace std::chrono_literals;

constexpr auto stalled_after = 100ms;
/// Later than that, since HangDetector can name some causes of a cycle better.
constexpr auto search_after = 300ms;
constexpr auto patience_after_failure = 3000ms;
/// Of a ten-gigabit network.
constexpr std::int64_t cycles_of_latency = 30000;
constexpr std::int64_t cycles_per_byte = 2;

}  // namespace

CommunicatorState::CommunicatorState() : token(runtime::make_communicator_token()) { prepare(); }

CommunicatorState::CommunicatorState(Transport& mpi, Transport::Comm comm)
    : wiring(mpi, comm), token(runtime::make_communicator_token()), threads_(mpi.threads()) {
  prepare();
  gpu::Connection::agree_on(*this);
}

CommunicatorState::CommunicatorState(std::unique_ptr<Transport> local)
    : local_transport(std::move(local)),
      wiring(*local_transport, local_transport->world()),
      token(runtime::make_communicator_token()) {
  prepare();
  gpu::Connection::agree_on(*this);
}

void CommunicatorState::prepare() {
  constexpr int looks_in_ten_microseconds = 5000;
  packets.prepare(chooser.plan_for_packets(), wiring);
  quick_patience_ = is_oversubscribed() ? 1 : looks_in_ten_microseconds;
  is_quick_ = wiring.size > 1 && wiring.is_one_node() && !timeline::enabled();
}

Lock CommunicatorState::enter(const Source& source) const {
  if (Session::is_forked()) fail(source, "a forked child cannot communicate");
  Lock lock(Session::get().mutex);
  if (is_over_mpi() && Session::get().has_ended()) fail(source, "MPI has been finalised");
  if (threads_ == Transport::Threads::OnlyMain && !wiring.transport->is_main_thread())
    fail(source,
         "only the thread that initialised MPI may communicate; ask MPI_Init_thread for "
         "MPI_THREAD_SERIALIZED or more");
  throw_if_failed(source);
  return lock;
}

void CommunicatorState::throw_if_failed(const Source& source) const {
  if (has_failed()) fail(source, "{}", failure_);
}

bool CommunicatorState::is_checking() const {
  return launcher.load(std::memory_order_relaxed) == std::this_thread::get_id() &&
         !check->has_verdict();
}

bool CommunicatorState::is_moving() const {
  return !wiring.outbox.empty() || mailbox.is_moving() ||
         (!collectives.empty() && collectives.front()->is_moving());
}

bool CommunicatorState::advance() noexcept {
  bool moved = false;
  try {
    if (!wiring.outbox.empty()) moved |= wiring.outbox.advance();
    if (!mailbox.is_idle()) moved |= mailbox.advance();
    for (; !collectives.empty() && collectives.front()->advance(moved); --in_line)
      collectives.pop_front();
    if (!has_failed() && is_checking()) check->advance();
  } catch (const std::exception& error) {
    fail_all(fmt::format("rank {} failed: {}", wiring.rank, error.what()));
  }
  return moved;
}

void CommunicatorState::wait(Lock& lock, const Source& source, const Awaited& awaited) {
  for (int spins = Backoff::spins(); spins > 0 && !awaited.is_over() && !has_failed(); --spins) {
    if (advance()) spins = Backoff::spins() + 1;
  }
  if (!awaited.is_over()) wait_slowly(lock, awaited);
  Session::get().keep_moving();
  throw_if_failed(source);
}

void CommunicatorState::wait_slowly(Lock& lock, const Awaited& awaited) {
  Session& session = Session::get();
  const Backoff since_start;
  std::optional<CycleSearch> search;
  for (Backoff backoff; !has_failed();) {
    if (session.advance()) backoff = {};
    if (awaited.is_over()) return;
    try {
      listen();
      const std::chrono::duration<double> waited = since_start.waited();
      if (timeout_seconds > 0 && waited.count() > timeout_seconds)
        fail_all(fmt::format("rank {} timed out after {} s in {}", wiring.rank, timeout_seconds,
                             awaited.describe()));
      if (backoff.waited() > stalled_after)
        watch_over({.awaited_message = awaited.silent_message(), .text = awaited.describe()});
      if (const auto peer = backoff.waited() > stalled_after ? deserter_of(awaited) : std::nullopt)
        fail_all(fmt::format("rank {} has ended, and left rank {} waiting in {}", *peer,
                             wiring.rank, awaited.describe()));
      if (!search && wiring.transport && backoff.waited() > search_after)
        search.emplace(*this, awaited);
      if (const auto cycle = search && !has_failed() ? search->advance() : std::nullopt)
        fail_all(*cycle);
    } catch (const std::exception& error) {
      fail_all(fmt::format("rank {} failed: {}", wiring.rank, error.what()));
    }
    const bool moving = session.is_moving();
    lock.unlock();
    backoff.pause(moving);
    // Without the lock: a signal's handler may do anything.
    const bool must_stop = since_start.waited() > stalled_after && interrupt::has_come();
    lock.lock();
    if (must_stop)
      fail_all(fmt::format("rank {} was interrupted in {}", wiring.rank, awaited.describe()));
  }
  if (search) search->spread_failure(failure_);
}

std::optional<int> CommunicatorState::deserter_of(const Awaited& awaited) {
  for (int peer = 0; local_transport && peer < wiring.size; ++peer) {
    if (!local_transport->has_gone(peer)) continue;
    const bool is_needed =
        std::ranges::count(awaited.loop_ends, peer, &Need::peer) > 0 ||
        (wiring.is_one_node() && wiring.progress_of(peer).collectives_ended < awaited.collective);
    if (!is_needed) continue;
    listen();  // it may have said why
    advance();
    return has_failed() || awaited.is_over() ? std::nullopt : std::optional(peer);
  }
  return {};
}

void CommunicatorState::disown() {
  failure_ = "a forked child cannot use its parent's communicator";
  has_failed_ = true;
  stop_being_quick();
}

void CommunicatorState::watch_over(Stall stall) {
  if (has_failed()) return;
  stall.collectives_begun = collectives_begun;
  if (is_checking()) stall.unfinished.push_back(check->unfinished());
  if (!collectives.empty()) stall.unfinished.push_back(collectives.front()->unfinished());
  for (Unfinished& call : stall.unfinished) {
    if (refusals_ > 0)
      call.text += fmt::format(", after a collective that it could not make ({})", last_refusal_);
  }
  if (const auto cause = hang_detector.examine(stall)) fail_all(*cause);
}

void CommunicatorState::listen() noexcept {
  try {
    if (const auto cause = hang_detector.listen()) stop(*cause, false);
    if (const auto cause = gpu ? gpu->listen() : std::nullopt) fail_all(*cause);
  } catch (const std::exception& error) {
    fail_all(fmt::format("rank {} failed: {}", wiring.rank, error.what()));
  }
}

void CommunicatorState::linger() noexcept {
  try {
    listen();
    probes.listen();  // MPI may complain of a message that is never received
    watch_over({.has_left = true});
  } catch (const std::exception& error) {
    fail_all(fmt::format("rank {} failed: {}", wiring.rank, error.what()));
  }
}

void CommunicatorState::stop(const std::string& cause, bool tells_others) noexcept {
  if (has_failed()) return;
  bool has_let_go = false;
  try {
    failure_ = cause;
    has_failed_ = true;
    stop_being_quick();
    if (tells_others) hang_detector.announce_failure(cause);
    wiring.stop_links();
    if (gpu) gpu->stop();
    has_let_go = mailbox.stop(patience_after_failure);
    for (Collective* collective : collectives)
      has_let_go &= collective->stop(patience_after_failure);
    for (Collective* collective : merging) collective->stop({});
  } catch (const std::exception&) {
    has_let_go = false;
  }
  collectives.clear();
  merging.clear();
  // An exception would free memory that MPI is still writing to.
  if (!has_let_go) Session::get().end_job(cause, 1);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the lock throws only in a forked child
void CommunicatorState::abandon(const std::string& cause) noexcept {
  if (Session::is_forked()) return;
  const Lock lock(Session::get().mutex);
  if (is_over_mpi() && Session::get().has_ended()) return;
  // Alone, it leaves nobody waiting.
  if (wiring.size > 1 || !is_idle())
    fail_all(fmt::format("rank {} failed: {}", wiring.rank, cause));
}

std::unique_ptr<graph::Agreement> CommunicatorState::agree_on(
    std::span<const graph::Listed> listing) {
  return std::make_unique<LaunchCheck>(shared_from_this(), listing);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the lock throws only in a forked child
void CommunicatorState::refuse(std::string_view cause) noexcept {
  if (Session::is_forked()) return;
  const Lock lock(Session::get().mutex);
  ++refusals_;
  last_refusal_ = cause.substr(0, 500);
}

std::vector<std::string> CommunicatorState::exchange(const Source& source, std::string_view own) {
  const std::vector<std::size_t> lengths = gather(shared_from_this(), source, own.size());
  const std::size_t longest = std::ranges::max(lengths) + 1;
  std::string all(longest * wiring.size, '\0');
  all.replace(longest * wiring.rank, own.size(), own);
  gather_in_place(shared_from_this(), source, all.data(), static_cast<std::int64_t>(longest));
  std::vector<std::string> texts(wiring.size);
  for (int rank = 0; rank < wiring.size; ++rank)
    texts[rank] = all.substr(longest * rank, lengths[rank]);
  return texts;
}

std::int64_t CommunicatorState::cycles_on_wire(std::int64_t bytes, std::optional<int> peer) const {
  // Within a node it is this core that copies, so there is nothing to hide.
  const bool is_near =
      peer ? *peer == wiring.rank || wiring.shares_memory_with(*peer) : wiring.is_one_node();
  return is_near ? 0 : cycles_of_latency + bytes * cycles_per_byte;
}

}  // namespace sennit::comm
