// One collective call. A group's collectives run in the order that they were started. All ranks
// cut each into the same pieces, so a rank can start early on the pieces that are ready.
#pragma once

#include <memory>

#include "comm/collectives/buffer_handshake.hpp"
#include "comm/collectives/staging.hpp"
#include "comm/collectives/uneven.hpp"
#include "comm/communicator_state.hpp"

namespace sennit::comm {

struct Request {
  Source source;
  Spec spec;
  /// One view if it is in place; or the input, the output, and any counts.
  std::array<const ir::Layout*, 4> views{};
  const collective::Plan* plan = nullptr;
  bool is_ours = false;  // so its size would mean nothing to the user
  /// The ranks check that they are in the same call, and no more: the GPU moves its data.
  bool only_meets = false;
  std::uint64_t kernel_digest = 0;  // of a plan, which the GPU synchronises as it is written

  /// Whether `CommunicatorState::all_reduce_quickly` can run it.
  [[nodiscard]] bool can_be_quick(const Chooser& chooser) const {
    return !plan && chooser.is_small_all_reduce(spec) && is_packed(*views[0]);
  }
};

/// It is made under the session's lock.
class Collective final : public graph::Transfer {
 public:
  Collective(CommunicatorRef group, const Request& request);

  [[nodiscard]] std::shared_ptr<const graph::TransferFacts> facts() const;
  [[nodiscard]] std::shared_ptr<Transfer> clone() const override;
  [[nodiscard]] graph::RankGroup& rank_group() const override { return *call_.group; }
  [[nodiscard]] bool does_same_as(const Transfer& other) const override {
    const auto* same = dynamic_cast<const Collective*>(&other);
    return same && call_.group == same->call_.group && call_.digest == same->call_.digest &&
           call_.layouts == same->call_.layouts;
  }
  void start(std::span<std::byte* const> views, Starting how) override;
  void release(std::int64_t ready_bytes) override;
  void wait() override;
  void start_and_wait(std::span<std::byte* const> views) override;

  [[nodiscard]] std::vector<graph::Way> ways(std::span<std::byte* const> views) const override;
  void prefer(graph::Way way, bool agreed) override;

  /// For a holder of the lock.
  void run(Lock& lock, std::span<std::byte* const> views);
  /// Takes over from `CommunicatorState::all_reduce_quickly`.
  void go_on_slowly(std::span<std::byte* const> views);
  /// For the first in its group's line. True once it has ended.
  bool advance(bool& moved);
  /// False if MPI is still using its memory after `patience`.
  bool stop(std::chrono::milliseconds patience);

  [[nodiscard]] bool is_moving() const {
    return stage_ >= Stage::Running && !call_.choice.may_share && offset_ > 0;
  }
  [[nodiscard]] Unfinished unfinished() const;
  /// Stands for what must be equal on all ranks. `describe` puts that in words.
  [[nodiscard]] std::uint64_t digest() const { return call_.digest; }
  [[nodiscard]] graph::Way way() const {
    return call_.preference ? call_.preference->way : graph::Way();
  }
  [[nodiscard]] std::string describe() const;
  [[nodiscard]] const Source& source() const { return call_.source; }

 private:
  enum class Stage : std::uint8_t {
    Ended,
    Queued,
    InPackets,
    Meeting,
    BufferHandshake,
    Running,
    Sending
  };

  struct Call {
    CommunicatorRef group;
    Source source;
    Spec spec;
    std::array<ir::Layout, 4> layouts;
    int view_count = 0;
    Choice choice;
    struct Preference {
      graph::Way way;
      Choice usual;
      Choice preferred;
      bool agreed = false;
    };
    std::shared_ptr<const Preference> preference;
    bool is_ours = false;
    bool only_meets = false;
    CombineFunction combine;
    std::uint64_t digest = 0;
    std::int64_t quick_bytes = -1;  // -1 unless `Request::can_be_quick`, or it only meets
  };

  explicit Collective(Call call) : call_(std::move(call)) {}

  [[nodiscard]] Elements view(int k) const { return {addresses_[k], &call_.layouts[k]}; }
  void start(Lock& lock, std::span<std::byte* const> views, Starting how);
  void join_line(std::vector<Collective*> followers);
  void wait(Lock& lock);
  void begin();
  void begin_packets();
  bool advance_pieces(bool& moved);
  void begin_piece(std::int64_t bytes);
  Transport::Request ask_mpi(std::int64_t bytes);
  bool end_once_sent(bool& moved);
  void end();

  Call call_;
  Stage stage_ = Stage::Ended;
  std::array<std::byte*, 4> addresses_{};
  std::int64_t ready_bytes_ = everything;
  std::int64_t number_ = 0;
  std::uint64_t fingerprint_ = 0;
  timeline::Clock::time_point start_;

  Staging staging_;
  BufferHandshake handshake_;
  Buffers buffers_{};
  std::int64_t share_bytes_ = 0;
  std::int64_t offset_ = 0;     // of the piece
  std::int64_t piece_end_ = 0;  // of the last one begun
  bool is_in_piece_ = false;
  std::optional<Transport::Request> request_;
  std::unique_ptr<Uneven> uneven_;
  std::string shortfall_;

  std::vector<Collective*> followers_;  // of the first of several that are merged
  std::vector<Segment> segments_;
  Bytes packed_;
};

/// An all-gather of the library's own, on host memory.
inline void gather_in_place(const CommunicatorRef& group, const Source& source, void* all,
                            std::int64_t bytes_each) {
  const ir::Layout part = row_of({ir::Type::U8, 1, bytes_each});
  const ir::Layout whole = row_of({ir::Type::U8, 1, bytes_each * group->wiring.size});
  auto* const bytes = static_cast<std::byte*>(all);
  Lock lock = group->enter(source);
  Collective(group,
             {source, {Spec::Call::AllGather, payload_of(part)}, {&part, &whole}, nullptr, true})
      .run(lock, std::array{bytes + group->wiring.rank * bytes_each, bytes});
}

template <class T>
std::vector<T> gather(const CommunicatorRef& group, const Source& source, const T& own) {
  std::vector<T> all(group->wiring.size, own);
  gather_in_place(group, source, all.data(), sizeof own);
  return all;
}

}  // namespace sennit::comm
