// A thread's pending loops on the program's own memory. Adding one is a few stores; they become a
// graph only the first time that they come in this order, at these sizes.
#pragma once

#include "plain/run/site.hpp"
#include "plain/run/turn.hpp"
#include "runtime/execute/compiled_graph.hpp"
#include "runtime/execute/tuning.hpp"

namespace sennit::plain {

class Batch final : public Pending {
 public:
  [[nodiscard]] bool empty() const { return entries_.empty(); }

  [[nodiscard]] bool holds_much() const { return bytes_freed_ > std::size_t{32} << 20; }
  /// Beyond all the memory that it uses.
  [[nodiscard]] std::uintptr_t top() const {
    return sorted_.empty() ? 0 : sorted_.back().start + sorted_.back().bytes;
  }

  /// May first run what is pending.
  void add(const Call& call);
  /// Without `from`, a zero-fill. Both blocks are on the heap.
  void add_copy(const Call::View& to, const Call::View* from, std::int64_t bytes);
  /// Of the last call that has run: a value for each of its reductions.
  [[nodiscard]] std::span<const Bits> results() const { return results_; }

  Turn& turn() { return turn_; }

  void touch(std::uintptr_t first, std::uintptr_t last, bool write) noexcept override;
  void flush() noexcept override;
  bool hold(void* block) noexcept override;

 private:
  struct Entry {
    SiteState* site;  // null for a copy or a fill, whose range counts bytes
    const LiftedKernel* kernel;
    ir::Box range;
    std::size_t first_use;
    std::size_t first_number;
    std::size_t uses;
  };
  struct Use {
    int block;
    std::int64_t offset;
  };
  struct Held : Extent {
    const void* entry = nullptr;  // in the table of the heap
    bool written = false;
    bool freed = false;
  };
  struct Sorted : Extent {
    int block;
  };
  struct Graph {
    runtime::Recording recording{false};
    std::vector<detail::StorageRef> storages;  // by block
    std::vector<detail::Handle> results;
    std::unique_ptr<runtime::CompiledGraph> compiled;
    runtime::HotnessTracker hotness;
    double seconds_planning = 0;  // which, unlike compiling, each new size costs again
    int report = -1;
  };

  void make_room(const SiteState* site, int threads);
  std::size_t place_of(const Call::View& view);
  void use(const Call::View& view, bool writes);
  [[nodiscard]] std::vector<Sorted>::const_iterator first_ending_after(
      std::uintptr_t address) const;
  [[nodiscard]] Type type_for_copy(const Entry& copy) const;
  void record(const Entry& entry, Graph& graph) const;
  std::unique_ptr<Graph> make_graph() const;
  void charge_sites(double seconds_lost, bool was_planned);
  bool copy_directly() const;
  void run();
  void clear();

  Turn turn_;
  std::vector<Entry> entries_;
  std::vector<Use> uses_;
  std::vector<Bits> numbers_;
  std::vector<Held> blocks_;
  std::vector<Sorted> sorted_;  // by address
  std::vector<std::vector<std::byte>> closures_;
  std::vector<Bits> signature_;
  std::size_t bytes_freed_ = 0;
  int threads_ = 1;
  bool has_loop_ = false;
  std::vector<Bits> results_;

  std::unordered_map<Hash, std::unique_ptr<Graph>, Hash::ForTable> graphs_;
  std::int64_t runs_ = 0;
  std::size_t entries_cached_ = 0;
};

/// While it lives, guards on this thread see nothing pending, as our own code must not run them.
class Unguarded {
 public:
  explicit Unguarded(Batch& batch) : batch_(batch) { thread_ = {.is_in_library = true}; }
  Unguarded(const Unguarded&) = delete;
  Unguarded& operator=(const Unguarded&) = delete;
  ~Unguarded() {
    if (was_in_library_) return;
    if (batch_.empty()) batch_.turn().give_up();
    thread_ = {batch_.empty() ? nullptr : &batch_, batch_.top(), {}, batch_.holds_much()};
  }

 private:
  Batch& batch_;
  ThreadState& thread_ = *sennit_thread_state();
  bool was_in_library_ = thread_.is_in_library;
};

}  // namespace sennit::plain
