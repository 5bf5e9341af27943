// Updates with no lock: each *user*, a thread or a part of the range, has a copy of the view, and
// the copies are merged afterwards. The first user needs none, unless other code shares the view.
#pragma once

#include <deque>

#include "backend/cpu/run/bound_kernel.hpp"
#include "support/memory.hpp"

namespace sennit::backend::cpu {

class PrivateCopies {
 public:
  PrivateCopies(const KernelStep& launch, int users);

  [[nodiscard]] bool empty() const { return copies_.empty(); }
  /// After `kernel` has been bound.
  void bind(const BoundKernel& kernel);
  /// The kernel's arguments for one user.
  [[nodiscard]] const std::uint64_t* words(int user) const { return words_[user].data(); }
  /// Takes the copies of the first `users` into the views, in order, and leaves them ready for the
  /// next run.
  void merge(int users, int threads);

 private:
  struct Copies {
    int view = 0;
    ir::Reduction reduction{};
    int first_user = 1;
    std::int64_t elements = 0;
    std::int64_t pitch = 0;  // bytes from one user's to the next's
    Allocation allocation;
    std::byte* memory = nullptr;
    std::byte* original = nullptr;
  };

  void add(const KernelStep& launch, int view, ir::Reduction reduction, int users);

  std::deque<Copies> copies_;
  std::vector<std::vector<std::uint64_t>> words_;  // by user
};

}  // namespace sennit::backend::cpu
