// A program being recorded, with the storage behind each of its slots.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "graph/program.hpp"
#include "support/storage.hpp"
#include "trace/tracer.hpp"

namespace sennit::runtime {

using detail::Storage;

/// Smaller wrapped arrays count as unaligned. They would gain nothing, and each mixture of
/// alignments needs a schedule of its own.
inline constexpr std::int64_t least_bytes_aligned = 1 << 20;

struct Touch {
  Storage* storage;
  bool write;
};

class Slot {
 public:
  Slot(Storage* storage, bool made_here) : storage_(storage), made_here_(made_here) {}
  Slot(Slot&&) noexcept = default;
  Slot& operator=(Slot&&) = delete;
  ~Slot();

  [[nodiscard]] Storage& storage() const { return *storage_; }
  [[nodiscard]] bool is_made_here() const { return made_here_; }
  /// Made by this recording, and not yet known to be wanted outside it.
  [[nodiscard]] bool is_local() const { return made_here_ && !held_; }
  /// Counts as a handle from now on: a graph may run, and read the contents, at any time.
  void hold() {
    if (!std::exchange(held_, true)) storage_->add_handle();
  }

  /// Both are local.
  void exchange_storage(Slot& other) { std::swap(storage_, other.storage_); }

  bool written = false;
  ir::Layout whole;  // of a local: how to zero it

 private:
  detail::StorageRef storage_;
  bool made_here_;
  bool held_ = false;
};

class Recording {
 public:
  /// A body, of a capture or a repetition, holds the storage that it did not make.
  explicit Recording(bool is_body) : is_body_(is_body) {}

  [[nodiscard]] bool empty() const { return program_.nodes.empty(); }
  /// Counts those in bodies too.
  [[nodiscard]] std::size_t node_count() const { return node_count_; }
  [[nodiscard]] const std::vector<Slot>& slots() const { return slots_; }
  [[nodiscard]] std::vector<Storage*> storages() const;  // by slot
  [[nodiscard]] const graph::Program& program() const { return program_; }
  /// Whether running it could throw part of the way through.
  [[nodiscard]] bool may_fail() const { return may_fail_; }
  /// Whether it has callbacks of the user's, as opposed to the library's own.
  [[nodiscard]] bool has_callbacks() const { return has_callbacks_; }
  /// Other code may be waiting for what it does, so outside `deferred` it cannot be left pending.
  [[nodiscard]] bool has_effects() const { return has_callbacks_ || !program_.transfers.empty(); }
  /// Whether it has the user's own CUDA code, or NCCL's calls.
  [[nodiscard]] bool has_gpu_steps() const { return has_gpu_steps_; }
  [[nodiscard]] bool writes(const Storage& storage) const;
  [[nodiscard]] bool conflicts_with(Touch touch) const;

  void declare(Storage* storage, const ir::Layout& whole);
  void add_fill(Storage* storage, const ir::Layout& whole);
  /// `loop` has no slots yet; `results` have been declared. `end` is for a loop that has one.
  void add_loop(graph::Loop loop, const trace::Trace& trace,
                std::span<const detail::Handle> results, Storage* end);
  /// `loop` has no slots yet; `views` has the storage of each.
  void add_callback(graph::Loop loop, std::span<const Touch> views,
                    std::shared_ptr<const graph::Callback> callback);
  /// Likewise.
  void add_transfer(graph::Loop loop, std::span<const Touch> views,
                    std::shared_ptr<graph::Transfer> transfer);
  /// A new stream or event.
  int add_token() { return ++program_.tokens; }
  void add_marker(graph::Role role, int on_stream, int event);
  /// Appends a copy of `other`.
  void add_inline(const Recording& other);
  /// `repetition` has no slots yet; `condition` and `passes` may be null.
  void add_control(graph::Repetition repetition, Storage* condition, Storage* passes,
                   const Recording& body);

  /// Ends a body: locals that still have handles are no temporaries.
  void hold_survivors();
  /// Works out the program's buffers from the storage as it is now.
  void describe_buffers();
  /// What was removed. Destroying it may run a user's destructor, so hold no lock then.
  struct Released {
    std::vector<Slot> slots;
    std::vector<std::shared_ptr<const graph::Callback>> callbacks;
    std::vector<std::shared_ptr<graph::Transfer>> transfers;
  };
  Released clear();
  [[nodiscard]] std::uint64_t clears() const { return clears_; }

  /// How long each of its lists is. These functions are for rolling up the passes of a `repeat`.
  struct Mark {
    std::size_t nodes = 0;
    std::size_t numbers = 0;
    std::size_t slots = 0;
    std::size_t callbacks = 0;
    std::size_t transfers = 0;
    int tokens = 0;
  };
  [[nodiscard]] Mark mark() const;
  /// Drops all that was added after `mark`.
  Released truncate(const Mark& mark);
  /// Removes the nodes from `first` on, and nothing that they name.
  std::vector<graph::Node> take_nodes(std::size_t first);
  void append_nodes(std::vector<graph::Node> nodes);
  /// Of two local slots.
  void exchange_storages(int a, int b);
  /// For changes that add and remove no node.
  graph::Program& program_to_edit() { return program_; }

  /// A copy of a body, with each view in the storage that `move` returns and the layout that it
  /// leaves. With `frees_survivors`, all that it makes is local again.
  [[nodiscard]] Recording moved(detail::FunctionRef<Storage*(const Slot&, ir::Layout&)> move,
                                bool frees_survivors = false) const;

  int stream = 0;  // that calls are recorded on

 private:
  void index_slots();
  int slot_of(Storage* storage, bool write, bool made_here = false);
  void append(graph::Loop loop);
  std::vector<graph::Node> import(const Recording& other);
  void merge_overlapping_buffers();

  bool is_body_;
  bool may_fail_ = false;
  bool has_callbacks_ = false;
  bool has_gpu_steps_ = false;
  std::size_t node_count_ = 0;
  std::uint64_t clears_ = 0;
  graph::Program program_;
  std::vector<Slot> slots_;
  std::unordered_map<const Storage*, int> slot_index_;  // only once there are many
};

}  // namespace sennit::runtime
