// Who a communicator's ranks are, and the ways to reach each of them.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "comm/transport/link.hpp"
#include "comm/transport/shared_memory.hpp"
#include "comm/transport/swapping_link.hpp"

namespace sennit::comm {

class Wiring {
 public:
  /// One rank, with no MPI.
  Wiring() : outbox(nullptr) {}
  /// Waits for all ranks of `comm`.
  Wiring(Transport& messages, Transport::Comm comm);
  /// In place, with so many bytes from each rank.
  using AllGather = std::function<void(void* all, int bytes_each)>;
  /// Shared memory alone, which is of use only if `is_one_node`. It waits for all ranks.
  Wiring(int own_rank, int ranks, AllGather all_gather);
  Wiring(const Wiring&) = delete;
  Wiring& operator=(const Wiring&) = delete;

  [[nodiscard]] bool shares_memory_with(int peer) const {
    return !shared_.empty() && shared_[peer];
  }
  /// Whether all ranks do.
  [[nodiscard]] bool is_one_node() const { return is_one_node_; }
  /// Through shared memory, if `may_share` and there is any.
  Link& link(int peer, bool may_share) {
    return may_share && shares_memory_with(peer) ? *shared_[peer] : mpi_link(peer);
  }
  /// Null unless they share memory.
  SwappingLink* swapping_link(int peer) {
    return shares_memory_with(peer) ? swapping_[peer].get() : nullptr;
  }
  /// Cache lines of a rank's, which the others of its node may read. They are zero at first.
  [[nodiscard]] std::byte* board_of(int peer) const { return inboxes_[peer].data(); }
  static constexpr std::int64_t board_bytes = 256;

  /// How far a rank has come. Its peers look only when they are stalled, so it costs one store.
  struct alignas(line_pair) Progress {
    std::atomic<std::int64_t> collectives_ended;
    std::atomic<bool> has_failed;
    std::array<std::atomic<std::uint64_t>, 16> last_calls;  // see NodeGroup
  };
  /// These two need `is_one_node`, and several ranks.
  [[nodiscard]] Progress& progress_of(int peer) const {
    return *reinterpret_cast<Progress*>(board_of(peer) + board_bytes);
  }
  void note_end_of(std::int64_t collective) const {
    progress_of(rank).collectives_ended.store(collective, std::memory_order_release);
  }

  struct Place {
    std::shared_ptr<const SharedArray> array;  // null if it is in none
    std::int64_t offset = 0;
  };
  [[nodiscard]] Place array_at(const std::byte* address) const;

  void stop_links();
  /// Waits for all ranks, and moves nothing meanwhile: it is for a group that is being made.
  template <class T>
  std::vector<T> gather(const T& own) {
    std::vector<T> all(size, own);
    all_gather_(all.data(), sizeof own);
    return all;
  }

  Transport* transport = nullptr;
  Transport::Comm data{};  // for MPI's own collectives; also the first of `channels`
  Transport::Comm
      checks{};  // for the collectives of launch checks, which keep an order of their own
  Channels channels;
  int rank = 0;
  int size = 1;
  std::int64_t shared_message_bytes = 0;  // the most through shared memory
  std::int64_t mpi_message_bytes = std::int64_t{1} << 30;
  Outbox outbox;
  /// By the address of this rank's part.
  std::map<const std::byte*, std::weak_ptr<const SharedArray>, std::greater<>> arrays;
  std::int64_t arrays_made = 0;

 private:
  Link& mpi_link(int peer);
  void find_nodes();
  void share_memory(const std::vector<std::uint64_t>& nodes);

  AllGather all_gather_;
  bool is_one_node_ = true;
  std::vector<Mapping> inboxes_;  // by rank
  std::vector<std::unique_ptr<Link>> shared_;
  std::vector<std::unique_ptr<SwappingLink>> swapping_;
  std::map<int, std::unique_ptr<Link>> over_mpi_;
};

}  // namespace sennit::comm
