// Which object an address lies in.
#pragma once

#include "plain/host/host.hpp"
#include "sennit/plain/launch.hpp"

namespace sennit::plain {

struct Block : Extent {
  enum class Kind : std::uint8_t {
    Unknown,
    Heap,
    Closure,
    Unguarded,  // the stack, or a global: the host uses it without asking
  };
  Kind kind = Kind::Unknown;
};

/// `hint` is as for `sennit_find_block`. `frame` is the lowest address in use on the stack.
Block find_block(std::uintptr_t address, const Loop& loop, const void* frame, const void** hint);

/// Enough to compile on, below `frame`. A fibre never has.
bool has_room_on_stack(const void* frame);

/// Asks the operating system.
bool is_readable(std::uintptr_t address, std::size_t bytes);

}  // namespace sennit::plain
