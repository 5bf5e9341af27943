#include "backend/cpu/private_copies.hpp"

#include <algorithm>

#include "backend/cpu/combine.hpp"
#include "ir/reduction.hpp"
#include "support/thread_pool.hpp"

namespace sennit::backend::cpu {
namespace {

constexpr std::int64_t elements_per_task = 16384;

/// A sum of floats starts from minus zero, which changes nothing that it is added to.
template <class T>
T neutral(ir::Reduction reduction) {
  if constexpr (std::is_floating_point_v<T>) {
    if (reduction.combine == ir::Combine::Sum) return -T{0};
  }
  return ir::from_bits<T>(ir::identity_of(reduction));
}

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

}  // namespace

PrivateCopies::PrivateCopies(const passes::Launch& launch, int threads)
    : words_(launch.strategy.privatised.empty() ? 0 : threads) {
  for (const int view : launch.strategy.privatised) {
    const auto atomic = std::ranges::find_if(launch.kernel.body, [&](const ir::Instr& instr) {
      return instr.kind == ir::Kind::Atomic && instr.imm == static_cast<ir::Bits>(view);
    });
    Copies& copies = copies_.emplace_back();
    copies.view = view;
    copies.reduction = ir::reduction_like(*atomic).value_or(ir::Reduction{});
    copies.elements = launch.views[view].layout.size();
    copies.pitch = round_up(copies.elements * ir::size_of(atomic->type), 2 * cache_line_bytes);
    const std::int64_t bytes = copies.pitch * (threads - 1);
    copies.memory = copies.allocation.allocate(bytes);
    if (!copies.memory)
      fail(launch.loops.front(), "out of memory: cannot allocate {} bytes", bytes);
    ir::with_type(atomic->type, [&]<class T>(T) {
      std::fill_n(reinterpret_cast<T*>(copies.memory), bytes / sizeof(T),
                  neutral<T>(copies.reduction));
    });
  }
}

void PrivateCopies::bind(const BoundKernel& kernel) {
  for (std::vector<std::uint64_t>& words : words_) words = kernel.words();
  for (Copies& copies : copies_) {
    const std::size_t word = kernel.word_of(copies.view);
    copies.original = std::bit_cast<std::byte*>(kernel.words()[word]);
    for (int thread = 1; thread < std::ssize(words_); ++thread)
      words_[thread][word] =
          reinterpret_cast<std::uintptr_t>(copies.memory + copies.pitch * (thread - 1));
  }
}

void PrivateCopies::merge(int threads) {
  for (const Copies& copies : copies_) {
    with_combiner(copies.reduction, [&]<class T, ir::Combine How>() {
      ThreadPool::shared().run(
          static_cast<int>(ceil_div(copies.elements, elements_per_task)), threads, [&](int task) {
            const std::int64_t first = task * elements_per_task;
            for (int copy = 0; copy + 1 < threads; ++copy) {
              drain<T, How>(reinterpret_cast<T*>(copies.original) + first,
                            reinterpret_cast<T*>(copies.memory + copies.pitch * copy) + first,
                            std::min(elements_per_task, copies.elements - first),
                            neutral<T>(copies.reduction));
            }
          });
    });
  }
}

}  // namespace sennit::backend::cpu
