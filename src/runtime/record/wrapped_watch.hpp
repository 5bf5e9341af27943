// Finds the program's own writes to wrapped or pinned memory while a body is recorded. Such a write
// happens at once, out of order with the loops around it, and no launch makes it again.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "runtime/record/recording.hpp"

namespace sennit::runtime {

class WrappedWatch {
 public:
  WrappedWatch();

  /// `storage` has just been made, and is contiguous.
  static void note_wrap(const Storage& storage);

  /// Hashes each exposed view that `recording` uses from node `first` on, unless it has already.
  void watch(const Recording& recording, std::size_t first);
  /// Hashes them again, and throws if one has changed.
  void check(const Source& source) const;

  /// While it lives Sennit may write to `storages`, so a change there is not the program's.
  class Writing {
   public:
    explicit Writing(std::span<Storage* const> storages) : storages_(storages) { stamp(1); }
    Writing(const Writing&) = delete;
    Writing& operator=(const Writing&) = delete;
    ~Writing() { stamp(0); }

   private:
    void stamp(std::uint64_t is_writing) const {
      for (Storage* storage : storages_)
        storage->write_stamp.store(2 * watches_begun.load() + is_writing,
                                   std::memory_order_release);
    }

    std::span<Storage* const> storages_;
  };
  static std::vector<Storage*> exposed_and_written(const Recording& recording);

 private:
  struct Watched {
    detail::StorageRef storage;
    ir::Layout layout;
    std::uint64_t hash;
    bool changed_before_use;
  };
  /// The first bytes of memory that was wrapped before the body began.
  struct Head {
    std::uint64_t wrap;
    std::uint64_t hash;
  };

  static inline std::atomic<std::uint64_t> watches_begun{0};

  void watch(Storage& storage, const ir::Layout& layout);
  [[nodiscard]] bool has_head_changed(const Storage& storage) const;

  std::uint64_t serial_ = ++watches_begun;
  std::vector<Head> heads_;
  std::multimap<const std::byte*, Watched> watched_;  // by the address of the first element
};

}  // namespace sennit::runtime
