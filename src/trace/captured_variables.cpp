#include "trace/captured_variables.hpp"

#include <pthread.h>

#include <algorithm>
#include <bit>

namespace sennit::trace {
namespace {

/// A lambda that a helper wraps in another is reached through that one's reference.
constexpr int max_indirections = 3;

struct Stack {
  std::uintptr_t lo = 0;
  std::uintptr_t hi = 0;
};

Stack stack_of_this_thread() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* lo = nullptr;
  std::size_t bytes = 0;
  pthread_attr_getstack(&attributes, &lo, &bytes);
  pthread_attr_destroy(&attributes);
  return {std::bit_cast<std::uintptr_t>(lo), std::bit_cast<std::uintptr_t>(lo) + bytes};
}

/// The variable may be shorter than a word, so sanitizers must not watch.
[[gnu::no_sanitize("address", "thread"), gnu::noinline]] std::uint64_t word_at(
    std::uintptr_t address) {
  using Unaligned [[gnu::aligned(1), gnu::may_alias]] = std::uint64_t;
  return *static_cast<const volatile Unaligned*>(std::bit_cast<const void*>(address));
}

bool looks_like_address(std::uint64_t word) {
  return word >= std::uint64_t{1} << 20 && word < std::uint64_t{1} << 48 && word % 8 == 0;
}

}  // namespace

CapturedVariables::CapturedVariables(const detail::HostCode& code) {
  thread_local const Stack stack = stack_of_this_thread();
  const auto here = std::bit_cast<std::uintptr_t>(__builtin_frame_address(0));
  if (here < stack.lo || here >= stack.hi) return;  // on a fiber's stack
  const auto closure = std::bit_cast<std::uintptr_t>(code.closure);
  // Only the program's own frames stand still. The body writes to the library's, below them.
  const std::uintptr_t callers = std::max(here, std::bit_cast<std::uintptr_t>(code.frame));
  for (std::size_t at = 0; at + sizeof(void*) <= code.bytes; at += sizeof(void*)) {
    std::uint64_t word = word_at(closure + at);
    for (int depth = 0;
         depth < max_indirections && word > callers && word <= stack.hi - sizeof word; ++depth)
      word = words_.emplace_back(Word{word, word_at(word)}).value;
  }
}

bool CapturedVariables::have_changed() const {
  return std::ranges::any_of(words_, [](const Word& before) {
    const std::uint64_t now = word_at(before.address);
    return now != before.value && !looks_like_address(now == 0 ? before.value : now);
  });
}

}  // namespace sennit::trace
