#include "backend/cpu/run/bound_kernel.hpp"

#include <cstring>

#include "backend/cpu/run/combine.hpp"

namespace sennit::backend::cpu {
namespace {

using ir::Combine;

/// Folds each run of `Run` totals, a power of two, in registers.
template <class T, Combine How, int Run>
T fold_run(const std::uint64_t* totals, int count) {
  if constexpr (Run == 1) {
    T value;
    std::memcpy(&value, totals, sizeof value);
    return value;
  } else {
    constexpr int half = Run / 2;
    const T first = fold_run<T, How, half>(totals, count);
    if (count <= half) return first;
    return combine<T, How>(first, fold_run<T, How, half>(totals + half, count - half));
  }
}

template <class T, Combine How>
void fold_all(std::uint64_t* totals, int count) {
  constexpr int run = 8;
  while (count > 1) {
    int kept = 0;
    for (int k = 0; k < count; k += run) {
      const T value = fold_run<T, How, run>(totals + k, count - k);
      std::memcpy(totals + kept++, &value, sizeof value);
    }
    count = kept;
  }
}

std::byte* address_of(const Launch& launch, std::size_t view, const Arguments& arguments,
                      std::span<const int> buffers) {
  const ir::ViewBinding& binding = launch.views[view];
  return arguments.addresses[buffers.empty() ? binding.buffer : buffers[view]] +
         binding.layout.offset;
}

}  // namespace

BoundKernel::BoundKernel(const KernelStep& launch, const ir::Kernel& kernel, int lanes,
                         const Schedule& schedule)
    : launch_(launch), code_(KernelCode::of(kernel, plan_code(launch, kernel, lanes, schedule))) {
  for (const ir::Reduction reduction : kernel.reductions) {
    results_.emplace_back(nullptr, ir::size_of(reduction.type));
    folds_.push_back(nullptr);
    with_combiner(reduction, [&]<class T, Combine How>() { folds_.back() = fold_all<T, How>; });
  }
}

void BoundKernel::fold(std::uint64_t* totals, int count, std::size_t stride) const {
  const JoinFunction join = variant_->code.join();
  for (std::size_t r = 0; r < folds_.size(); ++r) {
    if (folds_[r]) folds_[r](totals + r * stride, count);
  }
  for (std::int64_t apart = 1; join && apart < count; apart *= 2) {
    for (std::int64_t k = 0; k + apart < count; k += 2 * apart)
      join(totals + k, totals + k + apart, stride);
  }
}

void BoundKernel::deliver(const std::uint64_t* totals, std::size_t stride) const {
  for (std::size_t r = 0; r < results_.size(); ++r)
    std::memcpy(results_[r].first, totals + r * stride, results_[r].second);
}

std::size_t BoundKernel::word_of(std::size_t view) const {
  std::size_t word = 0;
  for (std::size_t v = 0; v < view; ++v) word += 1 + launch_.views[v].layout.rank;
  return word;
}

void BoundKernel::bind(const Arguments& arguments, std::span<const int> buffers) {
  std::size_t next = 0;
  const auto put = [&](std::uint64_t word) {
    if (next == words_.size()) words_.push_back(word);
    if (words_[next] != word)
      words_[next] = word;  // a store would take the line from every worker's cache
    ++next;
  };
  for (std::size_t v = 0; v < launch_.views.size(); ++v) {
    const ir::Layout& layout = launch_.views[v].layout;
    put(reinterpret_cast<std::uintptr_t>(address_of(launch_, v, arguments, buffers)));
    for (int d = 0; d < layout.rank; ++d) put(layout.strides[d]);
  }
  for (const std::int64_t size : launch_.sizes) put(size);
  put(reinterpret_cast<std::uintptr_t>(&failures_));
  if (program_ != arguments.program) program_ = arguments.program;
  for (const int number : launch_.numbers) put(arguments.numbers[number]);
  for (std::size_t r = 0; r < results_.size(); ++r)
    results_[r].first = arguments.addresses[launch_.results[r]];
  const auto numbers = std::span(words_).last(launch_.numbers.size());
  if (variant_ && serves(variant_->constants, numbers)) return;
  variant_ = &code_->variant_for(numbers, launch_.name());
  function_ = variant_->code.function();
}

void BoundCallback::bind(const Arguments& arguments, std::span<const int> buffers) {
  callback_ = arguments.callbacks[launch_.foreign.callback].get();
  for (std::size_t v = 0; v < views_.size(); ++v)
    views_[v] = address_of(launch_, v, arguments, buffers);
}

}  // namespace sennit::backend::cpu
