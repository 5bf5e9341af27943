#include "comm/mpi/pmpi/communicators.hpp"

#include <mutex>
#include <numeric>
#include <utility>

#include "comm/mpi/pmpi/process.hpp"

namespace sennit::pmpi {
namespace {

constexpr int most_groups = 32;
/// Past so many, a communicator gets a new group only once it has been used enough to repay one.
constexpr std::int64_t groups_made_freely = 64;
constexpr std::int64_t work_to_repay = 4096;
/// MPI lets a root run ahead in small calls, and some programs count on that as they start.
constexpr std::int64_t work_before_roots_wait = 16;
constexpr std::int64_t bytes_in_unit_of_work = 1024;

struct Pool {
  std::mutex mutex;
  std::vector<std::unique_ptr<Group>> idle;  // the least recently used first
  int in_use = 0;
  std::int64_t made = 0;
  std::int64_t numbers_given = 0;

  /// The newest, since other ranks may have dropped an old one.
  std::unique_ptr<Group> take(const std::vector<int>& members) {
    const auto number = [&](const auto& group) {
      return group->members == members ? group->number : 0;
    };
    const auto found = std::ranges::max_element(idle, {}, number);
    if (found == idle.end() || number(*found) == 0) return nullptr;
    std::unique_ptr<Group> taken = std::move(*found);
    idle.erase(found);
    return taken;
  }

  void keep(std::unique_ptr<Group> group) {
    if (group && !group->collectives->has_failed()) idle.push_back(std::move(group));
  }
};

Pool& pool() {
  static auto* const shared = new Pool;
  return *shared;
}

int key = MPI_KEYVAL_INVALID;
Communicator* world = nullptr;
/// MPI gives a freed communicator's handle to a new one.
std::atomic<std::uint64_t> communicators_freed{0};

/// A callback may free another communicator.
struct Freeing {
  explicit Freeing(MPI_Comm handle) : comm(handle), outer(std::exchange(innermost, this)) {
    ++communicators_freed;
  }
  Freeing(const Freeing&) = delete;
  ~Freeing() { innermost = outer; }

  static inline thread_local const Freeing* innermost = nullptr;
  MPI_Comm comm;
  const Freeing* outer;
};

}  // namespace

void Communicator::start() {
  check(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_free, &key, nullptr));
  world = new Communicator(MPI_COMM_WORLD);
  world->admit(0, false);
}

int Communicator::free_by(int (*free)(MPI_Comm*), MPI_Comm* comm) {
  const Freeing freeing(comm ? *comm : MPI_COMM_NULL);
  return free(comm);
}

Communicator* Communicator::of(MPI_Comm comm) {
  if (comm == MPI_COMM_WORLD) return world;
  thread_local struct {
    MPI_Comm comm;
    std::uint64_t freed;
    Communicator* found;
  } last{};
  const std::uint64_t freed = communicators_freed.load(std::memory_order_acquire);
  if (last.found && last.comm == comm && last.freed == freed) return last.found;
  for (const Freeing* freeing = Freeing::innermost; freeing; freeing = freeing->outer) {
    if (freeing->comm == comm) return nullptr;
  }
  Communicator* found = nullptr;
  int is_there = 0;
  check(PMPI_Comm_get_attr(comm, key, static_cast<void*>(&found), &is_there));
  if (is_there == 0) {
    found = new Communicator(comm);
    check(PMPI_Comm_set_attr(comm, key, found));
  }
  last = {comm, freed, found};
  return found;
}

int Communicator::on_free(MPI_Comm /*comm*/, int /*key*/, void* value, void* /*extra*/) {
  const std::unique_ptr<Communicator> freed(static_cast<Communicator*>(value));
  ++communicators_freed;
  const std::lock_guard lock(pool().mutex);
  pool().in_use -= freed->group ? 1 : 0;
  pool().keep(std::move(freed->group));
  return MPI_SUCCESS;
}

Communicator::Communicator(MPI_Comm handle) : comm(handle) {
  int is_inter = 0;
  check(PMPI_Comm_test_inter(comm, &is_inter));
  check(PMPI_Comm_rank(comm, &rank));
  check(PMPI_Comm_size(comm, &size));
  obstacle_ = is_inter != 0                                ? Outcome::Intercommunicator
              : size == 1                                  ? Outcome::OneRank
              : size > detail::NodeGroup::most_ranks       ? Outcome::TooManyRanks
              : Process::get()->may_have_other_gpu_buffers ? Outcome::DeviceMemory
                                                           : Outcome::Taken;
  if (obstacle_ != Outcome::Taken) return;
  // That leaves out spawned processes too, which may not have this library.
  std::vector<int> ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  members_.resize(size);
  MPI_Group all = MPI_GROUP_NULL;
  check(PMPI_Comm_group(comm, &all));
  check(PMPI_Group_translate_ranks(all, size, ranks.data(), Process::get()->node, members_.data()));
  check(PMPI_Group_free(&all));
  if (std::ranges::count(members_, MPI_UNDEFINED) > 0) obstacle_ = Outcome::OtherNodes;
}

Outcome Communicator::admit_slowly(std::int64_t bytes, bool has_root) {
  if (obstacle_ != Outcome::Taken) return obstacle_;
  work_ += 1 + bytes / bytes_in_unit_of_work;
  if (work_ > (has_tried_ ? work_to_repay : has_root ? work_before_roots_wait : 0)) {
    find_group();
    has_tried_ = true;
    work_ = 0;
  }
  return group || obstacle_ != Outcome::Taken ? obstacle_ : Outcome::NewCommunicator;
}

/// The ranks' pools may differ, since each is in other communicators, and frees them in its own
/// time.
void Communicator::find_group() {
  Pool& groups = pool();
  std::unique_lock lock(groups.mutex);
  std::unique_ptr<Group> used = groups.take(members_);
  const bool may_make =
      groups.in_use < most_groups && (groups.made < groups_made_freely || work_ > work_to_repay);
  const std::int64_t own = used ? used->number : 0;
  std::array<std::int64_t, 4> said{own, -own, may_make ? 0 : 1,
                                   rank == 0 ? ++groups.numbers_given : 0};
  lock.unlock();
  check(own_all_reduce(MPI_IN_PLACE, said.data(), said.size(), MPI_INT64_T, MPI_MAX, comm));
  const auto [greatest, least_negated, refusals, new_number] = said;
  if (used && greatest == -least_negated) {
    group.swap(used);
  } else if (refusals == 0) {
    make_group(new_number);
    used.reset();
  }
  lock.lock();
  groups.made += refusals == 0 && (!group || group->number == new_number) ? 1 : 0;
  groups.in_use += group ? 1 : 0;
  groups.keep(std::move(used));
  while (!groups.idle.empty() && groups.in_use + std::ssize(groups.idle) > most_groups)
    groups.idle.erase(groups.idle.begin());
}

void Communicator::make_group(std::int64_t number) {
  const auto all_gather = [&](void* all, int bytes_each) {
    check(own_all_gather(MPI_IN_PLACE, 0, MPI_BYTE, all, bytes_each, MPI_BYTE, comm));
  };
  const auto while_waiting = [](auto /*waited*/) { Process::get()->progress(); };
  auto collectives = detail::NodeGroup::make(
      rank, size, {.all_gather = all_gather, .while_waiting = while_waiting, .may_sleep = false});
  if (!collectives) {
    obstacle_ = Outcome::NoSharedMemory;
    return;
  }
  for (const collective::Plan& plan : Process::get()->plans) collectives->prefer(plan);
  note_group_of(size);
  group = std::make_unique<Group>(members_, number, std::move(collectives));
}

}  // namespace sennit::pmpi
