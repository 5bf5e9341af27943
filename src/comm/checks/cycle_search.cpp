#include "comm/checks/cycle_search.hpp"

#include <random>

#include "comm/collectives/collective.hpp"
#include "comm/session.hpp"

namespace sennit::comm {
namespace {

constexpr std::string_view waits_in_cycle = " ranks wait for each other: ";
constexpr std::chrono::milliseconds between_looks(250);
/// MPI sends a message as short as these make without waiting for its receiver.
constexpr std::size_t longest_call = 300;
constexpr std::size_t longest_path = 1400;

std::uint64_t random_key() {
  std::random_device dice;
  return std::uint64_t{dice()} << 32 | dice();
}

bool has_given(CommunicatorState& group, int peer, const Need& need) {
  switch (need.kind) {
    case Need::Kind::Message: return group.mailbox.begun_on({true, peer, need.tag}) >= need.number;
    case Need::Kind::Collective: return group.collectives_begun >= need.number;
    default: return group.hang_detector.has_told_of_loop_end(peer, need.tag, need.number);
  }
}

}  // namespace

CycleSearch::CycleSearch(CommunicatorState& group, const Awaited& awaited)
    : group_(group),
      awaited_(awaited),
      key_(random_key()),
      rank_in_world_(group.wiring.transport->rank(group.wiring.transport->world())) {}

std::vector<Need> CycleSearch::needs() const {
  std::vector<Need> all(awaited_.loop_ends.begin(), awaited_.loop_ends.end());
  if (const Incoming* message = awaited_.silent_message())
    all.push_back({Need::Kind::Message, message->peer, message->tag, message->number});
  // No rank can end a collective before all have begun it.
  for (int peer = 0; awaited_.collective > 0 && peer < group_.size(); ++peer) {
    if (peer != group_.wiring.rank)
      all.push_back({Need::Kind::Collective, peer, 0, awaited_.collective});
  }
  return all;
}

/// Whether this rank can make no call on `group` before the wait ends. Only one thread at a time
/// may use a communicator, but another thread may yet use another.
bool CycleSearch::holds_up(const CommunicatorState& group) {
  if (&group == &group_ || is_alone_ || group.has_one_thread()) return true;
  if (Backoff::Clock::now() < next_look_) return false;
  std::optional<SleepCounts> look = others_asleep(Session::get().service_threads());
  is_alone_ = look && look == last_look_;
  last_look_ = std::move(look);
  next_look_ = Backoff::Clock::now() + between_looks;
  return is_alone_;
}

std::string CycleSearch::path_to_here(const Probe& probe) const {
  if (probe.path.size() > longest_path)
    return probe.path.ends_with("...") ? probe.path : probe.path + "; ...";
  return fmt::format("{}{}rank {} waits for rank {} in {}", probe.path,
                     probe.path.empty() ? "" : "; ", probe.fields.rank_in_world, rank_in_world_,
                     probe.call);
}

void CycleSearch::pass_on(std::uint64_t origin, int hops, std::string path) {
  // A collective's own description names the peer that it is at, which may be no part of the cycle.
  const bool is_in_line = awaited_.collective > 0 && !group_.collectives.empty();
  const std::string call =
      is_in_line ? group_.collectives.front()->unfinished().text : awaited_.describe();
  Probe probe{
      {origin, key_, {}, rank_in_world_, hops + 1}, call.substr(0, longest_call), std::move(path)};
  if (group_.wiring.rank != rank_in_world_)
    probe.call += fmt::format(", on a communicator where it is rank {}", group_.wiring.rank);
  for (const Need& need : needs()) {
    probe.fields.need = need;
    group_.probes.send(probe);
  }
}

std::optional<std::string> CycleSearch::advance() {
  for (const CommunicatorRef& group : Session::get().groups()) {
    group->probes.listen();
    if (group->probes.held.empty() || group->has_failed() || !holds_up(*group)) continue;
    for (auto& [peer, probes] : group->probes.held) {
      const int waiter = peer;
      std::erase_if(
          probes, [&](const Probe& probe) { return has_given(*group, waiter, probe.fields.need); });
      for (const Probe& probe : probes) {
        held_up_.insert(group);
        const auto [origin, sender, need, rank, hops] = probe.fields;
        if (origin == key_)
          return fmt::format("{}{}{}", hops == 2 ? "two" : std::to_string(hops), waits_in_cycle,
                             path_to_here(probe));
        if (origin > key_ && passed_on_.insert(origin).second)
          pass_on(origin, hops, path_to_here(probe));
      }
    }
    std::erase_if(group->probes.held, [](const auto& entry) { return entry.second.empty(); });
  }
  // A collective's probe goes to every rank, so of those stalled side by side in one, the first
  // speaks for the rest. That is enough to reach a cycle, in which each rank then sets out its own.
  const bool is_spoken_for =
      held_up_.empty() && group_.hang_detector.is_behind_another_in(awaited_.collective);
  if (!is_spoken_for && passed_on_.insert(key_).second) pass_on(key_, 0, "");
  return {};
}

void CycleSearch::spread_failure(const std::string& cause) {
  if (cause.find(waits_in_cycle) == std::string::npos) return;
  for (const CommunicatorRef& group : held_up_) group->fail_all(cause);
}

}  // namespace sennit::comm
