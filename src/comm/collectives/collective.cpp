#include "comm/collectives/collective.hpp"

#include <algorithm>
#include <cstring>

#include "comm/checks/launch_check.hpp"
#include "comm/session.hpp"
#include "comm/transport/backoff.hpp"
#include "support/memory.hpp"
#include "support/rounding.hpp"

namespace sennit::comm {
namespace {

using Kind = Spec::Call;

constexpr std::int64_t segment_alignment = 8;
/// Ranks that reach each other need no room for messages.
constexpr std::int64_t reached_cell_bytes = 512 << 10;

}  // namespace

Collective::Collective(CommunicatorRef group, const Request& request)
    : call_{.group = std::move(group),
            .source = request.source,
            .spec = request.spec,
            .is_ours = request.is_ours,
            .only_meets = request.only_meets} {
  const Spec& spec = call_.spec;
  for (const ir::Layout* layout : request.views) {
    if (layout) call_.layouts[call_.view_count++] = *layout;
  }
  Chooser& chooser = call_.group->chooser;
  if (request.only_meets) {
    call_.choice = chooser.choose(request.source, {}, nullptr);
    if (request.plan)
      call_.choice.users_plan = chooser.choose(request.source, spec, request.plan).users_plan;
    call_.digest = spec.digest() + request.kernel_digest;
    call_.quick_bytes = 0;
    return;
  }
  call_.choice = chooser.choose(request.source, spec, request.plan);
  if (spec.reduces()) call_.combine = combine_function({spec.combine, spec.share.type});
  call_.digest = spec.digest() + (request.plan ? call_.choice.plan->digest : 0);
  if (request.can_be_quick(chooser)) call_.quick_bytes = spec.share_bytes();
}

std::shared_ptr<graph::Transfer> Collective::clone() const {
  return std::shared_ptr<Collective>(new Collective(call_));
}

std::vector<graph::Way> Collective::ways(std::span<std::byte* const> views) const {
  CommunicatorState& group = *call_.group;
  const Lock lock(Session::get().mutex);
  const Choice& usual = call_.preference ? call_.preference->usual : call_.choice;
  // Scratch memory could not stand for views that the ranks reach directly.
  const auto is_shared = [&](const std::byte* view) {
    return group.wiring.array_at(view).array != nullptr;
  };
  if (usual.users_plan || usual.in_packets ||
      (usual.may_reach && std::ranges::any_of(views, is_shared)))
    return {};
  return group.chooser.ways_for(call_.spec, usual);
}

void Collective::prefer(graph::Way way, bool agreed) {
  if (call_.preference) call_.choice = std::exchange(call_.preference, nullptr)->usual;
  if (way == graph::Way() || call_.choice.users_plan || call_.choice.in_packets) return;
  const Lock lock(Session::get().mutex);
  call_.preference = std::make_shared<Call::Preference>(Call::Preference{
      way, call_.choice, call_.group->chooser.choose(call_.source, call_.spec, nullptr, way),
      agreed});
}

std::shared_ptr<const graph::TransferFacts> Collective::facts() const {
  const CommunicatorState& group = *call_.group;
  const Spec& spec = call_.spec;
  const Choice& choice = call_.choice;
  std::int64_t bytes = 0;
  for (int k = 0; k < call_.view_count; ++k) bytes = std::max(bytes, view(k).bytes());
  const std::int64_t cycles = group.cycles_on_wire(bytes, {});
  const bool streams = spec.call == Kind::AllReduce && cycles > 0 && !choice.users_plan &&
                       is_packed(call_.layouts[0]) && bytes > choice.piece_bytes;
  return std::make_shared<graph::TransferFacts>(graph::TransferFacts{
      .lane = -group.identity,
      .cycles = cycles,
      .piece_bytes = streams ? choice.piece_bytes : 0,
      .merges = spec.call == Kind::AllReduce && !choice.users_plan &&
                spec.share_bytes() <= most_bytes_to_merge,
      .what = spec.describe(),
      .how = spec.call == Kind::Uneven ? "a message to each rank" : choice.describe(group.wiring)});
}

std::string Collective::describe() const {
  const auto& plan = call_.choice.users_plan;
  return call_.spec.describe() + (plan ? fmt::format(", by the plan \"{}\"", plan->name) : "");
}

Unfinished Collective::unfinished() const {
  if (call_.spec.call == Kind::Passes) {
    std::int64_t passes = 0;
    std::memcpy(&passes, addresses_[0], sizeof passes);
    return {number_, fingerprint_, describe_end(call_.source, passes)};
  }
  const CommunicatorState& group = *call_.group;
  return {number_, fingerprint_,
          (call_.is_ours ? call_.source.name() : describe_call(call_.source, describe())) +
              (group.launcher.load() == std::thread::id() ? "" : " in a graph")};
}

void Collective::start(std::span<std::byte* const> views, Starting how) {
  Lock lock = call_.group->enter(call_.source);
  start(lock, views, how);
  call_.group->advance();
  Session::get().keep_moving();
}

void Collective::start(Lock& lock, std::span<std::byte* const> views, Starting how) {
  CommunicatorState& group = *call_.group;
  Session::maybe_pause();
  const bool waits_for_next =
      how.joins_next && group.check && group.check->finds_schedules_alike(lock);
  if (const auto& preference = call_.preference) {
    const bool holds =
        preference->agreed || (group.check && group.check->finds_schedules_alike(lock));
    call_.choice = holds ? preference->preferred : preference->usual;
  }
  std::copy_n(views.begin(), std::min(views.size(), addresses_.size()), addresses_.begin());
  ready_bytes_ = how.ready_bytes;
  if (timeline::enabled()) start_ = timeline::Clock::now();
  stage_ = Stage::Queued;
  if (!waits_for_next && group.merging.empty()) return join_line({});
  group.merging.push_back(this);
  std::int64_t bytes = 0;
  for (const Collective* member : group.merging)
    bytes += round_up(member->call_.spec.share_bytes(), segment_alignment);
  if (waits_for_next && bytes + most_bytes_to_merge <= most_merged_bytes) return;
  Collective* const first = group.merging.front();
  first->join_line({group.merging.begin() + 1, group.merging.end()});
  group.merging.clear();
}

void Collective::join_line(std::vector<Collective*> followers) {
  CommunicatorState& group = *call_.group;
  followers_ = std::move(followers);
  fingerprint_ = group.begin_collective(call_.digest);
  number_ = group.collectives_begun;
  if (call_.spec.call == Kind::Passes)
    fingerprint_ = mix(fingerprint_, *reinterpret_cast<const std::uint64_t*>(addresses_[0]));
  for (Collective* follower : followers_) {
    fingerprint_ = mix(fingerprint_, follower->call_.digest);
    follower->number_ = number_;
  }
  group.collectives.push_back(this);
  ++group.in_line;
}

void Collective::release(std::int64_t ready_bytes) {
  const Lock lock = call_.group->enter(call_.source);
  ready_bytes_ = ready_bytes;
  call_.group->advance();
}

void Collective::wait() {
  Lock lock = call_.group->enter(call_.source);
  wait(lock);
}

void Collective::wait(Lock& lock) {
  CommunicatorState& group = *call_.group;
  const auto is_over = [&] { return stage_ == Stage::Ended; };
  const auto describe = [&] {
    const Collective& first = group.collectives.empty() ? *this : *group.collectives.front();
    const int peer = first.uneven_                            ? first.uneven_->awaited()
                     : first.stage_ == Stage::BufferHandshake ? first.handshake_.awaited()
                     : first.stage_ == Stage::Running         ? group.plan_run.awaited()
                                                              : group.packets.awaited();
    return fmt::format("{}, for {}, with {} bytes", first.unfinished().text,
                       first.request_ ? "MPI" : fmt::format("rank {}", peer),
                       first.view(0).bytes());
  };
  group.wait(lock, call_.source, {is_over, describe, number_});
  if (!shortfall_.empty())
    throw Contained(fmt::format("{}: {}", call_.source.heading(), std::exchange(shortfall_, {})));
}

void Collective::run(Lock& lock, std::span<std::byte* const> views) {
  start(lock, views, {});
  wait(lock);
}

void Collective::go_on_slowly(std::span<std::byte* const> views) {
  CommunicatorState& group = *call_.group;
  Lock lock = group.enter(call_.source);
  addresses_[0] = views[0];
  number_ = group.collectives_begun;
  fingerprint_ = group.packets.fingerprint();
  followers_.clear();
  segments_.clear();
  stage_ = Stage::InPackets;
  group.collectives.push_back(this);
  ++group.in_line;
  wait(lock);
}

void Collective::start_and_wait(std::span<std::byte* const> views) {
  CommunicatorState& group = *call_.group;
  if (call_.quick_bytes < 0 || !group.is_quick()) {
    Lock lock = group.enter(call_.source);
    return run(lock, views);
  }
  Session::maybe_pause();
  if (!group.all_reduce_quickly(views[0], call_.quick_bytes, call_.combine, call_.digest))
    go_on_slowly(views);
}

void Collective::begin_packets() {
  PacketRun& packets = call_.group->packets;
  segments_.clear();
  stage_ = Stage::InPackets;
  if (call_.only_meets) return packets.begin(nullptr, {}, fingerprint_);
  if (followers_.empty() && is_packed(call_.layouts[0]))
    return packets.begin(addresses_[0], view(0).bytes(), call_.combine, fingerprint_);
  std::byte* const packed = packed_.at_least(std::max(most_merged_bytes, view(0).bytes()));
  for (std::int64_t k = 0, offset = 0; k <= std::ssize(followers_); ++k) {
    const Collective& member = k == 0 ? *this : *followers_[k - 1];
    const std::int64_t bytes = member.view(0).bytes();
    member.view(0).pack(packed + offset, 0, bytes);
    segments_.push_back({offset, bytes, member.call_.combine});
    offset += round_up(bytes, segment_alignment);
  }
  packets.begin(packed, segments_, fingerprint_);
}

void Collective::begin() {
  CommunicatorState& group = *call_.group;
  const Spec& spec = call_.spec;
  const Choice& choice = call_.choice;
  if (call_.only_meets || (choice.in_packets && spec.call == Kind::AllReduce))
    return begin_packets();
  offset_ = piece_end_ = 0;
  is_in_piece_ = false;
  group.peers_buffers.clear();
  if (spec.has_shares()) {
    buffers_ = staging_.begin(spec, choice, view(0), view(call_.view_count - 1), group.wiring);
    share_bytes_ = staging_.share_bytes();
  }
  if (choice.may_reach) {
    handshake_.begin(group.wiring, *choice.plan, buffers_, fingerprint_);
    stage_ = Stage::BufferHandshake;
  } else if (choice.meets_first || choice.in_packets) {
    group.packets.begin(nullptr, {}, fingerprint_);
    stage_ = Stage::Meeting;
  } else {
    stage_ = Stage::Running;
  }
}

Transport::Request Collective::ask_mpi(std::int64_t bytes) {
  const Wiring& wiring = call_.group->wiring;
  const Spec& spec = call_.spec;
  const detail::Reduction how{spec.combine, spec.share.type};
  const auto length = static_cast<int>(bytes);
  const int count = length / ir::size_of(how.type);
  const auto [in, out] = buffers_;
  switch (spec.call) {
    case Kind::AllReduce:
      return wiring.transport->all_reduce(wiring.data, out + offset_, count, how);
    case Kind::Broadcast:
      return wiring.transport->broadcast(wiring.data, out + offset_, length, spec.root);
    case Kind::AllGather: return wiring.transport->all_gather(wiring.data, out, length);
    case Kind::AllToAll: return wiring.transport->all_to_all(wiring.data, in, out, length);
    default: return wiring.transport->reduce_scatter(wiring.data, in, out, count, how);
  }
}

void Collective::begin_piece(std::int64_t bytes) {
  CommunicatorState& group = *call_.group;
  const collective::Rounds* plan = call_.choice.plan;
  if (!plan) {
    request_ = ask_mpi(bytes);
    return;
  }
  const std::int64_t cell_bytes = cell_bytes_for(*plan, bytes, call_.spec.share.element_bytes());
  group.plan_run.begin({plan, fingerprint_, buffers_, group.peers_buffers, call_.choice.may_share,
                        share_bytes_, offset_, bytes, cell_bytes, call_.combine});
}

bool Collective::advance_pieces(bool& moved) {
  CommunicatorState& group = *call_.group;
  const collective::Rounds* plan = call_.choice.plan;
  std::int64_t piece_bytes = call_.choice.piece_bytes;
  if (!plan && call_.view_count > 1) piece_bytes = share_bytes_;  // MPI cannot step over the shares
  if (!group.peers_buffers.empty() && plan->scratch_cells == 0)
    piece_bytes = reached_cell_bytes * plan->cells;
  do {
    if (!is_in_piece_) {
      piece_end_ = std::min(offset_ + piece_bytes, share_bytes_);
      if (piece_end_ > ready_bytes_) return false;
      begin_piece(piece_end_ - offset_);
      is_in_piece_ = true;
    }
    if (request_ ? !group.wiring.transport->test(*request_) : !group.plan_run.advance(moved))
      return false;
    request_.reset();
    is_in_piece_ = false;
    offset_ = piece_end_;
    moved = true;
  } while (offset_ < share_bytes_);
  return true;
}

bool Collective::advance(bool& moved) {
  CommunicatorState& group = *call_.group;
  if (stage_ == Stage::Queued) begin();
  if ((stage_ == Stage::InPackets || stage_ == Stage::Meeting) && !group.packets.advance())
    return false;
  if (stage_ == Stage::InPackets || stage_ == Stage::Sending) return end_once_sent(moved);
  if (stage_ == Stage::BufferHandshake && !handshake_.advance(group.wiring, group.peers_buffers))
    return false;
  if (std::exchange(stage_, Stage::Running) != Stage::Running && call_.spec.call == Kind::Uneven) {
    try {
      uneven_ = std::make_unique<Uneven>(group.mailbox, group.wiring.size,
                                         std::array{view(0), view(1), view(2), view(3)});
    } catch (const Error& error) {
      fail(call_.source, "{}", error.what());
    }
  }
  if (uneven_ ? !uneven_->advance() : call_.spec.has_shares() && !advance_pieces(moved))
    return false;
  return end_once_sent(moved);
}

/// MPI moves nothing once this rank has gone back to its own code, and its peers would wait.
bool Collective::end_once_sent(bool& moved) {
  stage_ = Stage::Sending;
  if (call_.group->wiring.outbox.holds_collective()) return false;
  end();
  return moved = true;
}

void Collective::end() {
  if (uneven_) shortfall_ = std::exchange(uneven_, nullptr)->shortfall();
  if (!call_.choice.in_packets) staging_.finish();
  call_.group->has_met_in_launch = true;
  if (const Wiring& wiring = call_.group->wiring; wiring.is_one_node() && wiring.size > 1)
    wiring.note_end_of(number_);
  for (std::size_t k = 0; k <= followers_.size(); ++k) {
    Collective& member = k == 0 ? *this : *followers_[k - 1];
    if (!segments_.empty())
      member.view(0).unpack(packed_.data() + segments_[k].offset, 0, segments_[k].bytes);
    member.stage_ = Stage::Ended;
    if (timeline::enabled())
      timeline::add_apart("transfer", member.unfinished().text, member.start_);
  }
}

bool Collective::stop(std::chrono::milliseconds patience) {
  for (Backoff backoff; request_ && !call_.group->wiring.transport->test(*request_);
       backoff.pause(true)) {
    if (backoff.waited() > patience) return false;
  }
  request_.reset();
  uneven_.reset();
  staging_.drop();
  stage_ = Stage::Ended;
  return true;
}

}  // namespace sennit::comm
