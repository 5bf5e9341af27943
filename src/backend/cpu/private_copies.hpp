// Each thread but the first does its atomics, with no lock, on a copy that is merged afterwards.
#pragma once

#include <deque>
#include <vector>

#include "backend/cpu/bound_kernel.hpp"
#include "support/memory.hpp"

namespace sennit::backend::cpu {

class PrivateCopies {
 public:
  PrivateCopies(const passes::Launch& launch, int threads);

  [[nodiscard]] bool empty() const { return copies_.empty(); }
  /// After `kernel` has been bound.
  void bind(const BoundKernel& kernel);
  /// The kernel's arguments for one thread.
  [[nodiscard]] const std::uint64_t* words(int thread) const { return words_[thread].data(); }
  /// Takes the copies of the first `threads` into the views, and leaves them ready for the next
  /// run.
  void merge(int threads);

 private:
  struct Copies {
    int view = 0;
    ir::Reduction reduction{};
    std::int64_t elements = 0;
    std::int64_t pitch = 0;  // bytes from one thread's to the next's
    Allocation allocation;
    std::byte* memory = nullptr;
    std::byte* original = nullptr;
  };

  std::deque<Copies> copies_;
  std::vector<std::vector<std::uint64_t>> words_;  // by thread
};

}  // namespace sennit::backend::cpu
