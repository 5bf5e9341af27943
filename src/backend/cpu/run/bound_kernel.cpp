#include "backend/cpu/run/bound_kernel.hpp"

#include <cstring>

namespace sennit::backend::cpu {
namespace {

std::byte* address_of(const passes::Launch& launch, std::size_t view, const Arguments& arguments,
                      std::span<const int> buffers) {
  const ir::ViewBinding& binding = launch.views[view];
  return arguments.addresses[buffers.empty() ? binding.buffer : buffers[view]] +
         binding.layout.offset;
}

}  // namespace

BoundKernel::BoundKernel(const passes::KernelStep& launch, const ir::Kernel& kernel, int lanes,
                         const passes::Schedule& schedule)
    : launch_(launch),
      code_(KernelCode::of(kernel, plan_code(launch, kernel, lanes, schedule))),
      combiner_(kernel) {
  for (const ir::Reduction reduction : kernel.reductions)
    results_.emplace_back(nullptr, ir::size_of(reduction.type));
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
