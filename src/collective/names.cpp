#include "collective/names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>

#include "support/error.hpp"

namespace sennit::collective {
namespace {

constexpr std::array collective_names{"allreduce", "allgather", "reducescatter", "alltoall",
                                      "broadcast", "sendrecv",  "reduce",        "gather",
                                      "scatter",   "custom"};

constexpr auto all_shapes = std::to_array<Shape>({
    {"copy", "L", "L"},       {"put", "L", "R"},       {"get", "R", "L"},
    {"re", "LL+", "L"},       {"res", "LL+", "LR+"},   {"rre", "LR+", "L"},
    {"rres", "LR+", "LR+"},   {"cpkt", "L", "l"},      {"upkt", "l", "L"},
    {"ppkt", "L", "r"},       {"rppkt", "l", "r+"},    {"repkt", "Ll+", "L"},
    {"respkt", "Ll+", "Lr+"}, {"recpkt", "Ll+", "Ll"}, {"recspkt", "Ll+", "Llr+"},
    {"glres", "W", "W"},      {"glre", "W", "L"},      {"gstore", "L", "W"},
    {"gstorepkt", "l", "w"},
});

char letter_of(const Ref& ref, int rank) {
  if (ref.via == Via::Switch) return ref.packets ? 'w' : 'W';
  if (ref.rank != rank) return ref.packets ? 'r' : 'R';
  return ref.packets ? 'l' : 'L';
}

bool matches(std::string_view pattern, const std::vector<Ref>& refs, int rank) {
  const bool repeats = pattern.ends_with('+');
  if (repeats) pattern.remove_suffix(1);
  if (repeats ? refs.size() < pattern.size() : refs.size() != pattern.size()) return false;
  for (std::size_t k = 0; k < refs.size(); ++k) {
    if (letter_of(refs[k], rank) != pattern[std::min(k, pattern.size() - 1)]) return false;
  }
  return true;
}

std::string_view name_of_data(const Op& op, int rank) {
  if (op.then_signal) return op.then_flush ? "pwsf" : "pws";
  if (op.raw) return "ppkt";
  const Shape* shape = shape_of(op.moves[0], rank);
  ensure(shape != nullptr, "a move has no instruction");
  return shape->name;
}

std::string describe(const Ir& plan, const Move& move, int rank) {
  const auto list = [&](const std::vector<Ref>& refs, std::string_view between) {
    std::vector<std::string> parts;
    parts.reserve(refs.size());
    for (const Ref& ref : refs) parts.push_back(describe(plan, ref, move.size, rank));
    return fmt::to_string(fmt::join(parts, between));
  };
  return list(move.targets, ", ") + " = " + list(move.sources, " + ");
}

}  // namespace

std::span<const Shape> shapes() { return all_shapes; }

const Shape* shape_of(const Move& move, int rank) {
  const auto* found = std::ranges::find_if(all_shapes, [&](const Shape& shape) {
    return matches(shape.sources, move.sources, rank) && matches(shape.targets, move.targets, rank);
  });
  if (found == all_shapes.end()) return nullptr;
  const auto by_port = [](const Ref& ref) { return ref.via == Via::Port; };
  const auto ports = std::ranges::count_if(move.targets, by_port);
  const bool port_can = found->name == "put" || found->name == "rppkt";
  if (ports > 0 && (!port_can || ports < std::ssize(move.targets))) return nullptr;
  return std::ranges::any_of(move.sources, by_port) ? nullptr : found;
}

std::string_view name_of(const Op& op, int rank) {
  switch (op.kind) {
    case OpKind::Data: return name_of_data(op, rank);
    case OpKind::Signal: return op.relaxed ? "rlxsignal" : "signal";
    case OpKind::Wait: return op.relaxed ? "rlxwait" : "wait";
    case OpKind::Flush: return "flush";
    case OpKind::Acquire: return "sem_acquire";
    case OpKind::Release: return "sem_release";
    case OpKind::Barrier: return "barrier";
    case OpKind::Nop: break;
  }
  return "nop";
}

std::string_view name_of(Buffer buffer) {
  return std::array{"input", "output", "scratch"}.at(static_cast<int>(buffer));
}

std::string_view name_of(Reduction reduction) {
  return std::array{"sum", "min", "max"}.at(static_cast<int>(reduction));
}

std::string_view name_of(Via via) {
  return std::array{"memory", "port", "switch"}.at(static_cast<int>(via));
}

std::string_view name_of(Collective collective) {
  return collective_names.at(static_cast<int>(collective));
}

Collective collective_named(std::string_view name) {
  std::string plain;  // so that "AllReduce" and "reduce_scatter" are checked too
  for (const unsigned char c : name) {
    if (std::isalnum(c) != 0) plain += static_cast<char>(std::tolower(c));
  }
  const auto* found = std::ranges::find(collective_names, plain);
  return found == collective_names.end()
             ? Collective::Custom
             : static_cast<Collective>(found - collective_names.begin());
}

std::optional<Buffer> buffer_named(std::string_view letter) {
  for (const Buffer buffer : {Buffer::Input, Buffer::Output, Buffer::Scratch}) {
    if (letter == name_of(buffer).substr(0, 1)) return buffer;
  }
  return {};
}

std::string describe(const Ir& plan, const Ref& ref, int size, int seen_from) {
  const std::string_view buffer = ref.packets ? "packets" : name_of(ref.buffer);
  std::string chunks = size == 1 ? fmt::format("{}[{}]", buffer, ref.index)
                                 : fmt::format("{}[{}..{})", buffer, ref.index, ref.index + size);
  if (ref.via == Via::Switch)
    return fmt::format("{} of ranks {}", chunks, fmt::join(plan.holders(ref), ","));
  if (ref.rank == seen_from) return chunks;
  return fmt::format("{} of rank {}{}", chunks, ref.rank, ref.via == Via::Port ? " by port" : "");
}

std::string describe(const Ir& plan, const Op& op, int rank) {
  std::vector<std::string> parts;
  parts.reserve(op.moves.size() + op.ids.size());
  for (const Move& move : op.moves) parts.push_back(describe(plan, move, rank));
  for (const int id : op.ids) {
    if (op.kind == OpKind::Barrier) {
      parts.push_back(fmt::format("{}, of {} blocks", id, op.arrivals));
    } else if (is_semaphore_op(op)) {
      parts.push_back(fmt::format("semaphore {}", id));
    } else {
      const ChannelEnds& ends = plan.channels[id];
      parts.push_back(fmt::format("rank {} ({} {})", ends.peer_of(rank), name_of(ends.via), id));
    }
  }
  if (op.slice.members > 1)
    parts.push_back(fmt::format("slice {} of {}", op.slice.member, op.slice.members));
  return fmt::to_string(fmt::join(parts, "; "));
}

std::string place_of(const Ir& plan, int rank, int block, const Op& op) {
  const Origin& origin = op.origin;
  const auto step = origin.step >= 0 ? origin.step : &op - plan.ranks[rank].blocks[block].data();
  std::string text = fmt::format("rank {} block {} step {}", rank, block, step);
  if (origin.inner >= 0) text += fmt::format(".{}", origin.inner);
  if (plan.from_xml) return text;  // its steps are no instructions of ours
  text += fmt::format(" ({}", name_of(op, rank));
  if (origin.source.file != nullptr) {
    text += fmt::format(", {}:{}", std::filesystem::path(origin.source.file).filename().string(),
                        origin.source.line);
  }
  return text + ")";
}

}  // namespace sennit::collective
