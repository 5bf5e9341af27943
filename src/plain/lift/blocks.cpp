#include "plain/lift/blocks.hpp"

#include <pthread.h>

#include <bit>

#include "support/process/careful_read.hpp"

namespace sennit::plain {
namespace {

Extent find_stack() {
  pthread_attr_t attributes;
  void* lowest = nullptr;
  std::size_t bytes = 0;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  pthread_attr_getstack(&attributes, &lowest, &bytes);
  pthread_attr_destroy(&attributes);
  return {std::bit_cast<std::uintptr_t>(lowest), bytes};
}

Extent own_stack() {
  static constinit thread_local Extent stack;
  if (stack.bytes == 0) stack = find_stack();
  return stack;
}

}  // namespace

bool has_room_on_stack(const void* frame) {
  constexpr std::uintptr_t room = 1 << 20;
  const Extent stack = own_stack();
  const auto lowest = std::bit_cast<std::uintptr_t>(frame);
  return stack.contains(lowest) && lowest - stack.start >= room;
}

Block find_block(std::uintptr_t address, const Loop& loop, const void* frame, const void** hint) {
  using enum Block::Kind;
  const Extent closure{std::bit_cast<std::uintptr_t>(loop.closure), loop.closure_bytes};
  if (closure.contains(address)) return {closure, Closure};
  const auto lowest = std::bit_cast<std::uintptr_t>(frame);
  const Extent stack = own_stack();
  if (stack.contains(address) && stack.contains(lowest) && address >= lowest)
    return {{lowest, stack.start + stack.bytes - lowest}, Unguarded};
  for (std::size_t k = 0; loop.site && k < loop.site->global_count; ++k) {
    const Global& global = loop.site->globals[k];
    const Extent variable{std::bit_cast<std::uintptr_t>(global.address), global.bytes};
    if (variable.contains(address)) return {variable, Unguarded};
  }
  const Extent block = sennit_find_block ? sennit_find_block(address, hint) : Extent();
  return {block, block.bytes == 0 ? Unknown : Heap};
}

bool is_readable(std::uintptr_t address, std::size_t bytes) {
  std::uint64_t copy = 0;
  return read_carefully(&copy, std::bit_cast<const void*>(address), bytes);
}

}  // namespace sennit::plain
