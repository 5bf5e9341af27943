// Unrolls a plan into its events, threads and counters.
#include <algorithm>
#include <map>

#include "collective/events.hpp"
#include "collective/limits.hpp"
#include "collective/rivalry.hpp"
#include "support/rounding.hpp"

namespace sennit::collective {
namespace {

class Unroller {
 public:
  explicit Unroller(Events& out) : out_(out), plan_(out.plan) {}

  void run() {
    for (int channel = 0; channel < std::ssize(plan_.channels); ++channel) {
      for (const int owner : {plan_.channels[channel].first, plan_.channels[channel].second})
        out_.counters.push_back({.owner = owner, .channel = channel});
    }
    for (rank_ = 0; rank_ < plan_.size(); ++rank_) {
      const Rank& rank = plan_.ranks[rank_];
      out_.first_thread.push_back(static_cast<int>(out_.threads.size()));
      first_semaphore_ = static_cast<int>(out_.counters.size());
      for (int id = 0; id < std::ssize(rank.semaphores); ++id)
        out_.counters.push_back({.initial = rank.semaphores[id], .owner = rank_, .semaphore = id});
      barriers_.clear();
      for (block_ = 0; block_ < std::ssize(rank.blocks); ++block_) unroll(rank.blocks[block_]);
    }
    out_.first_thread.push_back(static_cast<int>(out_.threads.size()));
  }

 private:
  void unroll(const Block& block) {
    main_ = new_thread(-1);
    out_.threads[main_].is_block = true;
    ports_.clear();
    mark_edge_of_block();
    for (std::size_t first = 0, end = 0; first < block.size(); first = end) {
      end = end_of_step(block, first);
      const bool piped = block[first].pipeline >= 0;
      std::int64_t rounds = 1;
      if (piped) {
        const Pipeline& pipeline = plan_.pipelines[block[first].pipeline];
        unit_ = pipeline.unit_bytes / out_.geometry.cell_bytes;
        rounds = ceil_div(std::int64_t{pipeline.chunks} * out_.geometry.cells, unit_);
      }
      spend(rounds * static_cast<std::int64_t>(end - first));
      for (int round = 0; round < rounds; ++round) {
        round_ = piped ? round : -1;
        for (std::size_t k = first; k < end; ++k) unroll(block[k]);
      }
    }
    mark_edge_of_block();
  }

  void mark_edge_of_block() {
    op_ = nullptr;
    add(main_, {});
  }

  void unroll(const Op& op) {
    op_ = &op;
    // A list's entries go side by side, so only a channel's last signal is sure to follow its puts.
    std::vector<int> signalled;
    for (const int channel : op.then_signal ? channels_of(op) : std::vector<int>()) {
      if (std::ranges::count(signalled, channel) > 0)
        signal(channel);
      else
        signalled.push_back(channel);
    }
    for (const Move& move : op.moves) unroll(move);
    if (op.ids.size() > 1 && rivalry_.is_contested(rank_, op)) return fork_takes(op);
    for (const int id : op.ids) {
      switch (op.kind) {
        case OpKind::Signal: signal(id); break;
        case OpKind::Wait: wait(id); break;
        case OpKind::Flush: flush(id); break;
        case OpKind::Acquire: acquire(id); break;
        case OpKind::Release:
          add(main_, {.kind = EventKind::Post, .id = first_semaphore_ + id});
          break;
        default: barrier(id);
      }
    }
    for (const int channel : signalled) signal(channel);
    if (!op.then_flush) return;
    for (const int channel : channels_of(op)) flush(channel);
  }

  /// Each is a thread's, so rivals may each win some of them.
  void fork_takes(const Op& op) {
    const int block = main_;
    const int fork = add(block, {});
    std::vector<int> taken;
    for (const int id : op.ids) {
      main_ = new_thread(-1);
      op_ = nullptr;
      add(main_, {.after = fork});
      op_ = &op;
      op.kind == OpKind::Wait ? wait(id) : acquire(id);
      taken.push_back(static_cast<int>(out_.events.size()) - 1);
    }
    main_ = block;
    for (const int take : taken) add(main_, {.after = take});
  }

  void acquire(int semaphore) {
    add(main_, {.kind = EventKind::Take, .id = first_semaphore_ + semaphore});
  }

  [[nodiscard]] int counter_of(int channel, int owner) const {
    return 2 * channel + (plan_.channels[channel].first == owner ? 0 : 1);
  }

  void signal(int channel) {
    const ChannelEnds& ends = plan_.channels[channel];
    Event post{.kind = EventKind::Post, .id = counter_of(channel, ends.peer_of(rank_))};
    if (ends.via == Via::Port) return enqueue(channel, std::move(post));
    post.relaxed = op_->relaxed;
    add(main_, std::move(post));
  }

  void wait(int channel) {
    add(main_, {.kind = EventKind::Take,
                .relaxed = op_->relaxed && plan_.channels[channel].via != Via::Port,
                .id = counter_of(channel, rank_)});
  }

  void flush(int channel) {
    enqueue(channel, {.kind = EventKind::Flush, .id = channel});
    add(main_, {.after = static_cast<int>(out_.events.size()) - 1});
  }

  void barrier(int id) {
    const auto [at, is_new] = barriers_.try_emplace(id, out_.barriers);
    out_.barriers += is_new ? 1 : 0;
    add(main_, {.kind = EventKind::Arrive, .id = at->second});
    add(main_, {.kind = EventKind::Leave, .id = at->second});
  }

  void enqueue(int channel, Event event) {
    const auto [at, is_new] = ports_.try_emplace(channel);
    if (is_new) at->second = new_thread(channel);
    event.after = add(main_, {});
    add(at->second, std::move(event));
  }

  void unroll(const Move& move) {
    auto [start, cells] = slice_of(std::int64_t{move.size} * out_.geometry.cells, op_->slice);
    // Packet ops take no notice of the round.
    const bool piped = round_ >= 0 && !writes_packets(*op_) && !awaits_packets(*op_);
    const std::int64_t skipped = piped ? round_ * unit_ : 0;
    if (piped) cells = std::min(cells - skipped, unit_);
    if (cells <= 0) return;

    const auto append = [&, start = start](std::vector<int>& list, Ref ref) {
      const int ring = ref.buffer == Buffer::Scratch ? out_.geometry.ring : 0;
      const auto offset = static_cast<int>(start + (ring > 0 ? skipped % ring : skipped));
      for (const int holder : plan_.holders(ref)) {
        ref.rank = holder;
        list.push_back(out_.first_cell(ref) + offset);
      }
    };
    Event event{.kind = EventKind::Move, .cells = static_cast<int>(cells)};
    for (const Ref& ref : move.sources) append(event.sources, ref);
    for (const Ref& ref : move.targets) append(event.targets, ref);
    event.unordered_sum = move.sources[0].via == Via::Switch && event.sources.size() > 2;
    spend(cells * (std::ssize(event.sources) + std::ssize(event.targets)));
    std::ranges::stable_partition(event.sources, [&](int cell) { return out_.is_packet(cell); });
    for (const int first : event.sources) {
      for (int k = 0; k < cells && !op_->raw && out_.is_packet(first); ++k)
        add(main_, {.kind = EventKind::Await, .id = first + k});
    }
    if (uses_port(*op_)) {
      for (std::size_t k = 0; k < move.targets.size(); ++k) {
        enqueue(move.targets[k].channel, {.kind = EventKind::Move,
                                          .sources = event.sources,
                                          .targets = {event.targets[k]},
                                          .cells = event.cells});
      }
    } else if (writes_packets(*op_) && cells > 1) {
      fork_cells(event);
    } else {
      add(main_, std::move(event));
    }
  }

  void fork_cells(const Event& whole) {
    const int fork = add(main_, {});
    for (int k = 0; k < whole.cells; ++k) {
      Event piece = whole;
      piece.cells = 1;
      piece.after = fork;
      for (int& cell : piece.sources) cell += k;
      for (int& cell : piece.targets) cell += k;
      add(new_thread(-1), std::move(piece));
    }
    for (int k = 1; k <= whole.cells; ++k) add(main_, {.after = fork + k});
  }

  int new_thread(int port) {
    out_.threads.push_back({.rank = rank_, .block = block_, .port = port});
    return static_cast<int>(out_.threads.size()) - 1;
  }

  int add(int thread, Event event) {
    const auto id = static_cast<int>(out_.events.size());
    if (id >= most::events) too_large("steps", most::events);
    event.thread = thread;
    event.position = static_cast<int>(out_.threads[thread].events.size());
    event.op = op_;
    event.round = op_ != nullptr ? round_ : -1;
    if (event.kind == EventKind::Post) out_.counters[event.id].posts.push_back(id);
    if (event.kind == EventKind::Take) out_.counters[event.id].takes.push_back(id);
    out_.threads[thread].events.push_back(id);
    out_.events.push_back(std::move(event));
    return id;
  }

  void spend(std::int64_t work) {
    work_ += work;
    if (work_ > most::work) too_large("chunk accesses", most::work);
  }

  Events& out_;
  const Ir& plan_;
  Rivalry rivalry_{plan_};
  int rank_ = 0;
  int block_ = 0;
  int main_ = 0;
  int first_semaphore_ = 0;
  int round_ = -1;
  std::int64_t unit_ = 1;
  std::int64_t work_ = 0;
  const Op* op_ = nullptr;
  std::map<int, int> ports_;
  std::map<int, int> barriers_;
};

}  // namespace

Events::Events(const Ir& plan_to_unroll, const Geometry& size)
    : plan(plan_to_unroll), geometry(size) {
  const int packets = uses_packets(plan) ? plan.scratch_chunks : 0;
  const std::array chunks{plan.input_chunks, plan.output_chunks, plan.scratch_chunks, packets};
  for (std::size_t k = 0; k < chunks.size(); ++k) {
    const std::int64_t end = starts_[k] + std::int64_t{chunks[k]} * geometry.cells;
    if (end * plan.size() > most::cells) too_large("cells", most::cells);
    starts_[k + 1] = static_cast<int>(end);
  }
  Unroller(*this).run();
}

}  // namespace sennit::collective
