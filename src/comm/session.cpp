#include "comm/session.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "comm/gpu/connection.hpp"
#include "comm/local/local_transport.hpp"
#include "comm/test_hooks.hpp"
#include "comm/transport/backoff.hpp"
#include "comm/transport/tags.hpp"
#include "support/process/drain_output.hpp"
#include "support/threads/polling.hpp"

namespace sennit::comm {
namespace {

/// For the others to fail as well, and say why.
constexpr std::chrono::seconds grace(2);

/// The driver knows nothing of Error.
template <class Make>
CommunicatorRef as_error(const Make& make) {
  try {
    return make();
  } catch (const std::runtime_error& error) {
    fail({.call = "Communicator"}, "{}", error.what());
  }
}

}  // namespace

void Session::note_service_threads(const ThreadIds& before) {
  for (const pid_t thread : other_threads()) {
    if (!before.contains(thread) && thread != getpid()) service_threads_.insert(thread);
  }
}

void Session::start_mpi(bool may_initialise) {
  Driver& driver = driver_ ? *driver_ : load_driver();
  if (has_ended_ || driver.state() == Driver::State::Finished) fail("MPI has been finalised");
  if (driver_) return;
  ThreadIds before;  // if the program has started MPI, any thread so far may be MPI's
  if (driver.state() == Driver::State::NotStarted) {
    if (!may_initialise) fail("MPI has not been initialised");
    before = other_threads();
    driver.start();
    on_exit(at_exit, nullptr);
  }
  note_service_threads(before);
  driver_ = &driver;
  driver.before_finish([] { get().close(get().exit_status); });
}

CommunicatorRef Session::join(Lock& lock, Driver::Comm comm) {
  if (const void* member = driver_->attached(comm))
    return static_cast<const Member*>(member)->group;
  free_orphans(true);
  const ThreadIds before = other_threads();
  // Its ranks may first need this one's other threads to communicate.
  if (driver_->threads() == Driver::Threads::Any) lock.unlock();
  auto member = std::make_unique<Member>(std::make_shared<CommunicatorState>(*driver_, comm));
  if (!lock) lock.lock();
  note_service_threads(before);
  driver_->attach(comm, member.get(),
                  [](void* freed) { static_cast<Member*>(freed)->is_orphan = true; });
  if (const std::uint64_t seed = detail::comm_hooks().delay_seed; seed != 0)
    delay_seed = seed * 1000 + member->group->wiring.rank;
  return keep(std::move(member));
}

const detail::InChild Session::in_child(recover_in_child);

/// With MPI, a child shares its parent's sockets and memory, and would take its messages. Without
/// MPI it may go on with groups of its own, unless a lost thread was in the middle of a call.
void Session::recover_in_child() {
  Session& session = get();
  if (!session.driver_ && Lock(session.world_mutex_, std::try_to_lock) &&
      Lock(session.mutex, std::try_to_lock)) {
    std::erase_if(session.members_, [](std::unique_ptr<Member>& member) {
      if (!member->group->local_transport) return false;
      member.release()->group->disown();
      return true;
    });
    return;
  }
  session.world_mutex_.poison();
  session.mutex.poison();
  polling::ask(nullptr);
  for (const auto& member : session.members_) member->group->stop_being_quick();
}

CommunicatorRef Session::keep(std::unique_ptr<Member> member) {
  const detail::NoFork no_fork;
  return members_.emplace_back(std::move(member))->group;
}

void Session::free_orphans(bool may_call_mpi) {
  for (std::size_t k = members_.size(); k-- > 0;) {
    CommunicatorState& group = *members_[k]->group;
    if (!members_[k]->is_orphan || members_[k]->group.use_count() > 1) continue;
    if (group.is_over_mpi() && (has_ended_ || group.has_failed() || !may_call_mpi)) continue;
    group.advance();
    if (!group.is_idle() || (group.is_over_mpi() && group.has_failed())) continue;
    group.wiring.channels.free();
    group.wiring.transport->free(group.wiring.checks);
    std::unique_ptr<Member> freed;  // after the NoFork, since its end may wait for a GPU
    const detail::NoFork no_fork;
    freed = std::move(members_[k]);
    members_.erase(members_.begin() + static_cast<std::ptrdiff_t>(k));
  }
}

CommunicatorRef Session::world() {
  if (is_forked() && world_) return world_;  // it can still tell its rank
  const Lock once(world_mutex_);
  if (world_) return world_;
  CommunicatorRef made = as_error([&] {
    if (launched_job().launcher == torchrun) return connect_under_torchrun();
    Lock lock(mutex);
    if (!is_mpi_wanted())
      return keep(std::make_unique<Member>(std::make_shared<CommunicatorState>()));
    start_mpi(true);
    if (launched_job().size > 1 && driver_->size(driver_->world()) == 1) fail_to_find_ranks();
    return join(lock, driver_->world());
  });
  const detail::NoFork no_fork;
  return world_ = std::move(made);
}

CommunicatorRef Session::connect(std::string_view name, int rank, int size) {
  constexpr double usual_seconds = 300;
  const double asked = settings().timeout_seconds;
  if (is_forked()) fail("a forked child cannot communicate");
  const ThreadIds before = other_threads();
  auto member = std::make_unique<Member>(std::make_shared<CommunicatorState>(
      std::make_unique<LocalTransport>(name, rank, size, asked > 0 ? asked : usual_seconds)));
  member->is_orphan = true;
  const Lock lock(mutex);
  if (member->group->gpu) note_service_threads(before);
  free_orphans(false);
  return keep(std::move(member));
}

CommunicatorRef Session::connect_under_torchrun() {
  const auto text_of = [](const char* variable) {
    const char* value = std::getenv(variable);
    return std::string(value ? value : "");
  };
  const Job job = launched_job();
  if (const std::string here = text_of("LOCAL_WORLD_SIZE"); here != std::to_string(job.size))
    fail("torchrun started {} ranks, but only {} on this node. Between nodes, use mpirun", job.size,
         here);
  const std::string name =
      fmt::format("torchrun {} {} {}", text_of(torchrun), text_of("MASTER_PORT"),
                  text_of("TORCHELASTIC_RESTART_COUNT"));
  return connect(name, job.rank, job.size);
}

CommunicatorRef Session::group_of(const void* handle) {
  Lock lock(mutex);
  return as_error([&] {
    start_mpi(false);
    return join(lock, driver_->from_user(handle));
  });
}

std::vector<CommunicatorRef> Session::groups() const {
  std::vector<CommunicatorRef> all;
  all.reserve(members_.size());
  for (const auto& member : members_) all.push_back(member->group);
  return all;
}

bool Session::advance() {
  maybe_pause();
  bool moved = false;
  for (const auto& member : members_) moved |= member->group->advance();
  return moved;
}

bool Session::is_moving() const {
  return std::ranges::any_of(members_,
                             [](const auto& member) { return member->group->is_moving(); });
}

bool Session::is_idle() const {
  return std::ranges::all_of(members_, [](const auto& member) { return member->group->is_idle(); });
}

void Session::keep_moving() {
  const auto advance_between_tiles = []() noexcept {
    Session& session = get();
    const Lock lock(session.mutex, std::try_to_lock);
    if (!lock) return polling::Need::Answering;
    if (session.has_ended_) return polling::Need::None;
    session.advance();
    if (session.is_idle()) return polling::Need::None;
    const auto is_in_collective = [](const auto& member) {
      return !member->group->collectives.empty();
    };
    return std::ranges::any_of(session.members_, is_in_collective) ? polling::Need::Answering
                                                                   : polling::Need::Draining;
  };
  if (!is_idle()) {
    polling::ask(advance_between_tiles);
  } else if (polling::is_wanted()) {
    polling::ask(nullptr);
  }
}

void Session::pause_at_random() {
  constexpr unsigned one_in = 16;
  constexpr unsigned most_microseconds = 300;
  thread_local std::minstd_rand dice(delay_seed);
  if (dice() % one_in == 0)
    std::this_thread::sleep_for(std::chrono::microseconds(dice() % most_microseconds));
}

void Session::end_job(const std::string& cause, int status) noexcept {
  std::fprintf(stderr, "sennit: %s; ending the job\n", cause.c_str());
  drain_output();
  if (driver_) driver_->abort(status);
  std::_Exit(status);
}

void Session::warn_of_unreceived(CommunicatorState& group) {
  if (!group.is_over_mpi() || group.has_failed()) return;
  const auto arrival = driver_->probe(group.wiring.data, std::nullopt);
  if (!arrival || arrival->tag >= tags::users) return;
  std::fprintf(stderr, "sennit: rank %d never received a message from rank %d, with the tag %d\n",
               group.wiring.rank, arrival->source, arrival->tag);
}

void Session::close_gpus() {
  if (is_forked()) return;
  const Lock lock(mutex);
  for (const auto& member : members_) {
    if (member->group->gpu) member->group->gpu->close(true);
  }
}

void Session::close(int status) {
  close_gpus();
  const Lock lock(mutex);
  if (std::exchange(has_ended_, true)) return;
  try {
    std::vector<Driver::Request> barriers;
    for (const auto& member : members_) {
      const Wiring& wiring = member->group->wiring;
      member->group->stop_being_quick();
      if (member->group->is_over_mpi() && !member->is_orphan)
        barriers.push_back(driver_->barrier(wiring.data));
    }
    // Without a barrier, nothing says that a message will not yet be received.
    const auto is_sending = [](const auto& member) {
      return member->is_orphan && !member->group->has_failed() &&
             !member->group->wiring.outbox.empty();
    };
    for (Backoff backoff; !barriers.empty() || std::ranges::any_of(members_, is_sending);
         backoff.pause(is_moving())) {
      advance();
      for (const auto& member : members_) {
        if (member->group->is_over_mpi()) member->group->linger();
      }
      std::erase_if(barriers, [&](Driver::Request barrier) { return driver_->test(barrier); });
      if (status != 0 && backoff.waited() > grace)
        end_job(fmt::format("rank {} exited with status {} while others were running",
                            driver_->rank(driver_->world()), status),
                status);
    }
    for (const auto& member : members_) {
      if (!member->group->is_over_mpi()) continue;
      member->group->linger();
      if (status == 0) warn_of_unreceived(*member->group);
      member->group->wiring.outbox.forget_all();
    }
    timeline::flush();
  } catch (const std::exception& error) {
    end_job(error.what(), 1);
  }
}

void Session::at_exit(int status, void* /*unused*/) {
  Session& session = get();
  if (is_forked() || session.driver_->state() == Driver::State::Finished) return;
  flush_output();  // a launcher may end this process once another has gone
  session.close(status);
  session.driver_->finish();
}

}  // namespace sennit::comm
