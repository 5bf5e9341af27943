// What things are called, in files and in messages.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "collective/ir.hpp"

namespace sennit::collective {

/// One of today's MSCCL++ instructions that move data. Each operand is a letter: `L` local, `R`
/// remote or `W` through a switch, in lower case for packets. One followed by `+` may repeat.
struct Shape {
  std::string_view name;
  std::string_view sources;
  std::string_view targets;
};

std::span<const Shape> shapes();
/// Null if no instruction does that.
const Shape* shape_of(const Move& move, int rank);
std::string_view name_of(const Op& op, int rank);

std::string_view name_of(Buffer buffer);
std::string_view name_of(Reduction reduction);
/// An unknown name is Custom.
Collective collective_named(std::string_view name);
/// From "i", "o" or "s".
std::optional<Buffer> buffer_named(std::string_view letter);

/// "scratch[2..4) of rank 1"
std::string describe(const Ir& plan, const Ref& ref, int size, int seen_from = -1);
/// What it does, in a line.
std::string describe(const Ir& plan, const Op& op, int rank);
/// "rank 0 block 1 step 3 (rres)"
std::string place_of(const Ir& plan, int rank, int block, const Op& op);

}  // namespace sennit::collective
