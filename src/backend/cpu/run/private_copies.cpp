#include "backend/cpu/run/private_copies.hpp"

#include <algorithm>
#include <atomic>

#include "backend/cpu/run/combine.hpp"
#include "ir/reduction.hpp"
#include "support/threads/thread_pool.hpp"

namespace sennit::backend::cpu {
namespace {

constexpr std::int64_t elements_per_task = 16384;

template <class T, ir::Combine How>
void drain(T* __restrict into, T* __restrict from, std::int64_t count, T start) {
  constexpr int group = 16;  // a fixed count, so that the compiler uses vectors
  std::int64_t k = 0;
  for (; k + group <= count; k += group) {
    for (int j = 0; j < group; ++j) into[k + j] = combine<T, How>(into[k + j], from[k + j]);
  }
  for (; k < count; ++k) into[k] = combine<T, How>(into[k], from[k]);
  std::fill_n(from, count, start);
}

/// The same, where other code may be using atomics on `into`.
template <class T, ir::Combine How>
void drain_atomically(T* into, T* from, std::int64_t count, T start) {
  for (std::int64_t k = 0; k < count; ++k) {
    const T value = std::exchange(from[k], start);
    if (ir::to_bits(value) == ir::to_bits(start)) continue;
    const std::atomic_ref element(into[k]);
    for (T old = element.load();
         !element.compare_exchange_weak(old, combine<T, How>(old, value));) {
    }
  }
}

}  // namespace

PrivateCopies::PrivateCopies(const KernelStep& launch, int users) {
  for (const int view : launch.strategy.privatised) {
    const auto atomic = std::ranges::find_if(launch.kernel.body, [&](const Instr& instr) {
      return instr.kind == Kind::Atomic && instr.imm == static_cast<ir::Bits>(view);
    });
    add(launch, view, ir::reduction_like(*atomic).value_or(ir::Reduction{}), users);
  }
  for (int view = 0; view < std::ssize(launch.views); ++view) {
    if (const auto* copied = launch.ordering.parts.find(launch.views[view]))
      add(launch, view, copied->reduction, users);
  }
  if (!empty()) words_.resize(users);
}

void PrivateCopies::add(const KernelStep& launch, int view, ir::Reduction reduction, int users) {
  Copies& copies = copies_.emplace_back();
  copies.view = view;
  copies.reduction = reduction;
  copies.first_user = launch.kernel.views[view].shared ? 0 : 1;
  copies.elements = launch.views[view].layout.size();
  copies.pitch = round_up(copies.elements * ir::size_of(reduction.type), 2 * cache_line_bytes);
  const std::int64_t bytes = copies.pitch * (users - copies.first_user);
  copies.memory = copies.allocation.allocate(bytes);
  if (!copies.memory) fail(launch.loops.front(), "out of memory: cannot allocate {} bytes", bytes);
  ir::with_type(reduction.type, [&]<class T>(T) {
    std::fill_n(reinterpret_cast<T*>(copies.memory), bytes / sizeof(T),
                ir::from_bits<T>(ir::neutral_of(reduction)));
  });
}

void PrivateCopies::bind(const BoundKernel& kernel) {
  for (std::vector<std::uint64_t>& words : words_) words = kernel.words();
  for (Copies& copies : copies_) {
    const std::size_t word = kernel.word_of(copies.view);
    copies.original = std::bit_cast<std::byte*>(kernel.words()[word]);
    for (int user = copies.first_user; user < std::ssize(words_); ++user)
      words_[user][word] = reinterpret_cast<std::uintptr_t>(
          copies.memory + copies.pitch * (user - copies.first_user));
  }
}

void PrivateCopies::merge(int users, int threads) {
  for (const Copies& copies : copies_) {
    with_combiner(copies.reduction, [&]<class T, ir::Combine How>() {
      const T start = ir::from_bits<T>(ir::neutral_of(copies.reduction));
      const auto task = [&](int k) {
        const std::int64_t first = k * elements_per_task;
        const std::int64_t count = std::min(elements_per_task, copies.elements - first);
        const auto copy = [&](int which) {
          return reinterpret_cast<T*>(copies.memory + copies.pitch * which) + first;
        };
        T* original = reinterpret_cast<T*>(copies.original) + first;
        for (int user = 1; user < users; ++user)
          drain<T, How>(copies.first_user == 0 ? copy(0) : original, copy(user - copies.first_user),
                        count, start);
        if (copies.first_user == 0) drain_atomically<T, How>(original, copy(0), count, start);
      };
      ThreadPool::shared().run_kernels(
          static_cast<int>(ceil_div(copies.elements, elements_per_task)), threads, task);
    });
  }
}

}  // namespace sennit::backend::cpu
