// Checks each instruction of the language, and records it as ops that MSCCL++ has.
#include <algorithm>

#include "collective/compile/program_state.hpp"
#include "collective/limits.hpp"
#include "collective/names.hpp"

namespace sennit::collective {
namespace {

/// One call. It records nothing until it has been checked.
class Call {
 public:
  Call(detail::ProgramState& state, int rank, const std::vector<int>& blocks, const char* name,
       detail::Location where)
      : state_(state),
        plan_(state.plan),
        rank_(rank),
        blocks_(blocks),
        source_(state.source(name, where)) {}

  template <class... Args>
  void require(bool holds, fmt::format_string<Args...> format, Args&&... args) const {
    if (!holds) fail(source_, format, std::forward<Args>(args)...);
  }

  Ref anywhere(const Chunks& chunks, int size) const {
    state_.check_rank(source_, chunks.rank);
    require(chunks.size == size, "its operands have {} and {} chunks", size, chunks.size);
    const int limit = chunks.buffer != Buffer::Scratch ? plan_.chunks_of(chunks.buffer)
                      : chunks.packets                 ? state_.packets[chunks.rank]
                                                       : state_.scratch[chunks.rank];
    require(chunks.index >= 0 && size > 0 && size <= limit - chunks.index &&
                (!chunks.packets || chunks.buffer == Buffer::Scratch),
            "rank {} has no {}[{}..{})", chunks.rank,
            chunks.packets ? "packets" : name_of(chunks.buffer), chunks.index,
            std::int64_t{chunks.index} + size);
    return {chunks.rank, chunks.buffer, chunks.index, chunks.packets};
  }

  Ref local(const Chunks& chunks, int size, const char* role) const {
    require(chunks.rank == rank_, "it runs on rank {}, but its {} is on rank {}", rank_, role,
            chunks.rank);
    return plan_.resolved(anywhere(chunks, size));
  }

  Ref remote(const Chunks& chunks, int size, const char* role) const {
    require(chunks.rank != rank_,
            "its {} is on rank {} itself; the target comes first, and copy moves within a rank",
            role, rank_);
    return plan_.resolved(anywhere(chunks, size));
  }

  Ref on_switch(const Chunks& chunks, int size, std::vector<int> ranks) {
    std::ranges::sort(ranks);
    require(std::ranges::adjacent_find(ranks) == ranks.end(), "a rank is listed twice");
    require(std::ranges::binary_search(ranks, rank_), "rank {} is not among its ranks", rank_);
    for (const int rank : ranks)
      anywhere({rank, chunks.buffer, chunks.index, chunks.size, chunks.packets}, size);
    Ref ref = anywhere(chunks, size);
    if (plan_.input_chunks == plan_.output_chunks) ref = plan_.resolved(ref);
    ref.rank = rank_;
    ref.via = Via::Switch;
    const auto same = [&](const SwitchGroup& group) {
      return group.buffer == ref.buffer && group.ranks == ranks;
    };
    ref.channel =
        static_cast<int>(std::ranges::find_if(plan_.switches, same) - plan_.switches.begin());
    if (ref.channel == std::ssize(plan_.switches)) plan_.switches.push_back({ref.buffer, ranks});
    return ref;
  }

  int channel(int peer, Channel channel, int block) {
    state_.check_rank(source_, peer);
    require(peer != rank_, "rank {} names itself as a peer", rank_);
    require(channel.via != Via::Switch, "a switch has only load_reduce and store");
    return state_.channels.find(plan_, channel.via, rank_, peer,
                                {channel.number < 0 ? block : channel.number, 0});
  }

  void move(const Move& move, Channel port = {}) {
    const bool packets = move.sources.back().packets || move.targets.back().packets;
    require(!packets || state_.pipeline < 0, "packets cannot be in a pipeline");
    if (port.number >= 0) require_by_hand();
    const auto members = std::max(static_cast<int>(blocks_.size()), 1);
    for (int member = 0; member < members; ++member) {
      Op op = data_op(move);
      op.slice = {member, members};
      const int block = blocks_.empty() ? -1 : blocks_[member];
      Ref& target = op.moves[0].targets[0];
      if (target.via == Via::Port && state_.options.sync_by_hand)
        target.channel = channel(target.rank, port, block);
      record(block, std::move(op));
    }
  }

  /// Each member of a group does it, on a channel of its own by default.
  void on_channel(OpKind kind, int peer, Channel which, bool relaxed) {
    require_by_hand();
    for (const int block : blocks_) {
      record(block, {.kind = kind,
                     .ids = {channel(peer, which, block)},
                     .relaxed = relaxed && which.via != Via::Port});
    }
  }

  void on_semaphore(OpKind kind, Semaphore semaphore) {
    require_by_hand();
    require(semaphore.rank == rank_ && semaphore.id >= 0 &&
                semaphore.id < std::ssize(plan_.ranks[rank_].semaphores),
            "the semaphore is not one of rank {}'s", rank_);
    for (const int block : blocks_) record(block, sync_op(kind, semaphore.id));
  }

  void barrier() {
    require_by_hand();
    if (blocks_.size() == 1) return;  // the compiler places the nops within a block
    std::vector<int> sorted = blocks_;
    std::ranges::sort(sorted);
    auto& known = state_.barriers;
    const auto of_rank =
        std::distance(known.lower_bound({rank_, {}}), known.lower_bound({rank_ + 1, {}}));
    const int id = known.try_emplace({rank_, sorted}, of_rank).first->second;
    for (const int block : blocks_)
      record(block,
             {.kind = OpKind::Barrier, .ids = {id}, .arrivals = static_cast<int>(blocks_.size())});
  }

 private:
  void require_by_hand() const {
    require(state_.options.sync_by_hand,
            "the compiler synchronises this program; to do so yourself, set sync_by_hand");
  }

  void record(int block, Op op) {
    require(std::ssize(state_.statements) * state_.options.instances < most::statements,
            "the program is over the limit of {} instructions", most::statements);
    op.pipeline = state_.pipeline;
    op.origin.source = source_.where;
    state_.statements.push_back({rank_, block, std::move(op)});
  }

  detail::ProgramState& state_;
  Ir& plan_;
  int rank_;
  const std::vector<int>& blocks_;
  Source source_;
};

}  // namespace

void Worker::copy(const Chunks& to, const Chunks& from, Location where) const {
  Call call(*state_, rank_, blocks_, "copy", where);
  const Ref target = call.local(to, to.size, "target");
  const Ref source = call.local(from, to.size, "source");
  call.require(!to.packets || !from.packets, "packets are copied only to a peer, with put");
  if (target != source) call.move({{source}, {target}, to.size});
}

void Worker::put(const Chunks& to, const Chunks& from, Channel channel, Location where) const {
  Call call(*state_, rank_, blocks_, "put", where);
  Ref target = call.remote(to, to.size, "target");
  Ref source = call.local(from, to.size, "source");
  call.require(to.packets || !from.packets, "packets go only to packets; unpack them with copy");
  call.require(channel.via != Via::Switch, "a switch has only load_reduce and store");
  target.via = channel.via;
  if (channel.via == Via::Port && to.packets && !from.packets) {  // a port cannot pack
    int& taken = state_->packets[rank_];
    const Ref packed{rank_, Buffer::Scratch, taken, true};
    call.move({{std::exchange(source, packed)}, {packed}, to.size});
    taken += to.size;
  }
  call.move({{source}, {target}, to.size}, channel);
}

void Worker::get(const Chunks& to, const Chunks& from, Location where) const {
  Call call(*state_, rank_, blocks_, "get", where);
  call.require(!to.packets && !from.packets, "packets are put, never got");
  call.move({{call.remote(from, to.size, "source")}, {call.local(to, to.size, "target")}, to.size});
}

void Worker::reduce(const Chunks& to, const std::vector<Chunks>& terms, Location where) const {
  Call call(*state_, rank_, blocks_, "reduce", where);
  const Ref target = call.local(to, to.size, "target");
  call.require(!to.packets, "its target is packets; reduce into plain chunks, then copy or put");
  call.require(!terms.empty(), "it has no terms");
  std::vector<Ref> refs;
  for (const Chunks& term : terms) {
    call.require(!term.packets || term.rank == rank_,
                 "it reads packets of rank {}; have that rank put them", term.rank);
    call.require(!term.packets || state_->pipeline < 0, "packets cannot be in a pipeline");
    refs.push_back(state_->plan.resolved(call.anywhere(term, to.size)));
  }
  // An instruction adds terms of one kind to a plain local one, so each run of a kind is one.
  const auto kind = [&](const Ref& ref) { return ref.packets ? 2 : ref.rank != rank_ ? 1 : 0; };
  if (refs.size() > 1 && kind(refs[0]) != 0 && kind(refs[1]) == 0) std::swap(refs[0], refs[1]);
  std::vector<Move> moves{{{refs[0]}, {target}, to.size}};
  for (std::size_t k = 1; k < refs.size(); ++k) {
    const std::vector<Ref>& run = moves.back().sources;
    if (kind(run[0]) != 0 || (run.size() > 1 && kind(run[1]) != kind(refs[k])))
      moves.push_back({{target}, {target}, to.size});
    call.require(moves.size() == 1 || !overlap(state_->plan, refs[k], to.size, target, to.size),
                 "a partial sum would overwrite one of its terms; name that term first or second");
    moves.back().sources.push_back(refs[k]);
  }
  for (const Move& move : moves) {
    if (move.sources != move.targets) call.move(move);
  }
}

void Worker::add(const Chunks& to, const Chunks& from, Location where) const {
  reduce(to, {to, from}, where);
}

void Worker::load_reduce(const Chunks& to, const Chunks& from, const std::vector<int>& ranks,
                         Location where) const {
  Call call(*state_, rank_, blocks_, "load_reduce", where);
  call.require(!to.packets && !from.packets, "a switch does not sum packets");
  const Ref target = call.local(to, to.size, "target");
  call.move({{call.on_switch(from, to.size, ranks)}, {target}, to.size});
}

void Worker::store(const Chunks& to, const Chunks& from, const std::vector<int>& ranks,
                   Location where) const {
  Call call(*state_, rank_, blocks_, "store", where);
  call.require(to.packets == from.packets, "a switch neither packs nor unpacks; copy first");
  const Ref source = call.local(from, to.size, "source");
  call.move({{source}, {call.on_switch(to, to.size, ranks)}, to.size});
}

void Worker::signal(int peer, Channel channel, Location where) const {
  Call(*state_, rank_, blocks_, "signal", where).on_channel(OpKind::Signal, peer, channel, false);
}

void Worker::wait(int peer, Channel channel, Location where) const {
  Call(*state_, rank_, blocks_, "wait", where).on_channel(OpKind::Wait, peer, channel, false);
}

void Worker::signal_relaxed(int peer, Channel channel, Location where) const {
  Call(*state_, rank_, blocks_, "signal_relaxed", where)
      .on_channel(OpKind::Signal, peer, channel, true);
}

void Worker::wait_relaxed(int peer, Channel channel, Location where) const {
  Call(*state_, rank_, blocks_, "wait_relaxed", where)
      .on_channel(OpKind::Wait, peer, channel, true);
}

void Worker::flush(int peer, Channel channel, Location where) const {
  Call call(*state_, rank_, blocks_, "flush", where);
  call.require(channel.via == Via::Port, "only a port can be flushed");
  call.on_channel(OpKind::Flush, peer, channel, false);
}

void Worker::acquire(Semaphore semaphore, Location where) const {
  Call(*state_, rank_, blocks_, "acquire", where).on_semaphore(OpKind::Acquire, semaphore);
}

void Worker::release(Semaphore semaphore, Location where) const {
  Call(*state_, rank_, blocks_, "release", where).on_semaphore(OpKind::Release, semaphore);
}

void Worker::barrier(Location where) const {
  Call(*state_, rank_, blocks_, "barrier", where).barrier();
}

}  // namespace sennit::collective
