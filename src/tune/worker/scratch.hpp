// A worker's buffers. Those that the graph only reads stay in the snapshot, where no write can
// reach.
#pragma once

#include <deque>
#include <span>

#include "support/memory.hpp"
#include "support/storage.hpp"
#include "tune/worker/job.hpp"

namespace sennit::tune {

class Scratch {
 public:
  /// Both must outlive it.
  Scratch(const Job& job, const std::byte* snapshot);

  /// Allocates if need be. Guard zones lie on both sides of a buffer that is written.
  std::byte* home_of(int buffer);

  /// By buffer, of those that have a home so far. They keep track of copies on a GPU.
  [[nodiscard]] std::vector<detail::Storage*> storages();

  enum class Restoring : std::uint8_t {
    Values,    // only Scalars and Variables
    Inputs,    // all that a run could read
    Poisoning  // that; and what it must write first holds junk
  };
  void restore(Restoring what);

  [[nodiscard]] bool guards_hold() const;
  /// Of the results, which a run has left at `addresses`; null where that is their home.
  Hash digest(std::span<std::byte* const> addresses);

 private:
  struct Block {
    std::byte* data = nullptr;
    bool is_copy = false;
    std::vector<ir::Interval> outputs;  // written before anything reads them
    bool is_all_output = false;
    std::optional<detail::StorageRef> storage;
  };

  const Job& job_;
  const std::byte* snapshot_;
  std::vector<Block> blocks_;  // by buffer
  std::deque<Allocation> allocations_;
};

}  // namespace sennit::tune
