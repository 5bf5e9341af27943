#include "collective/ir.hpp"

namespace sennit::collective {

int Ir::chunks_of(Buffer buffer) const {
  if (buffer == Buffer::Scratch) return scratch_chunks;
  return buffer == Buffer::Input ? input_chunks : output_chunks;
}

int Ir::input_shares() const {
  using enum Collective;
  return collective == ReduceScatter || collective == AllToAll || collective == Scatter ? size()
                                                                                        : 1;
}

int Ir::output_shares() const {
  using enum Collective;
  return collective == AllGather || collective == AllToAll || collective == Gather ? size() : 1;
}

Ref Ir::resolved(Ref ref) const {
  if (!in_place || collective == Collective::Custom || ref.buffer == Buffer::Scratch) return ref;
  const bool gathers = collective == Collective::AllGather || collective == Collective::Gather;
  const Buffer whole = gathers ? Buffer::Output : Buffer::Input;
  if (ref.buffer == whole) return ref;
  if (input_chunks != output_chunks) ref.index += ref.rank * chunks_of(ref.buffer);
  ref.buffer = whole;
  return ref;
}

Ref Ir::aliased(Ref ref) const {
  if (!in_place || collective != Collective::Custom || ref.buffer == Buffer::Scratch)
    return resolved(ref);
  ref.buffer = output_chunks > input_chunks ? Buffer::Output : Buffer::Input;
  return ref;
}

std::vector<int> Ir::holders(const Ref& ref) const {
  return ref.via == Via::Switch ? switches[ref.channel].ranks : std::vector{ref.rank};
}

bool is_semaphore_op(const Op& op) {
  return op.kind == OpKind::Acquire || op.kind == OpKind::Release;
}

bool uses_port(const Op& op) {
  return !op.moves.empty() && op.moves[0].targets[0].via == Via::Port;
}

bool awaits_packets(const Op& op) {
  return !op.moves.empty() && !op.raw && op.moves[0].sources.back().packets;
}

bool writes_packets(const Op& op) {
  return !op.moves.empty() && op.moves[0].targets.back().packets;
}

std::vector<int> channels_of(const Op& op) {
  if (op.kind == OpKind::Signal || op.kind == OpKind::Wait || op.kind == OpKind::Flush)
    return op.ids;
  std::vector<int> channels;
  for_each_ref(op, [&](const Ref& ref, int, bool) {
    if (ref.via == Via::Port) channels.push_back(ref.channel);
  });
  return channels;
}

bool overlap(const Ir& plan, const Ref& a, int a_size, const Ref& b, int b_size) {
  const auto meet = [&](Ref x, Ref y, int rank) {
    x.rank = y.rank = rank;
    x = plan.aliased(x);
    y = plan.aliased(y);
    return x.buffer == y.buffer && x.index < y.index + b_size && y.index < x.index + a_size;
  };
  if (a.packets != b.packets) return false;
  if (a.via != Via::Switch && b.via != Via::Switch) return a.rank == b.rank && meet(a, b, a.rank);
  const std::vector<int> others = plan.holders(b);
  return std::ranges::any_of(plan.holders(a), [&](int rank) {
    return meet(a, b, rank) && std::ranges::find(others, rank) != others.end();
  });
}

bool conflict(const Ir& plan, const Op& a, const Op& b) {
  bool found = false;
  for_each_ref(a, [&](const Ref& x, int x_size, bool x_written) {
    if (found || x.packets) return;
    for_each_ref(b, [&](const Ref& y, int y_size, bool y_written) {
      found = found || ((x_written || y_written) && overlap(plan, x, x_size, y, y_size));
    });
  });
  return found;
}

std::size_t end_of_step(const Block& block, std::size_t first) {
  const int pipeline = block[first].pipeline;
  std::size_t end = first + 1;
  while (pipeline >= 0 && end < block.size() && block[end].pipeline == pipeline) ++end;
  return end;
}

bool uses_packets(const Ir& plan) {
  bool found = false;
  for_each_op(plan, [&](int, const Op& op) { found |= writes_packets(op) || awaits_packets(op); });
  return found;
}

bool can_double_scratch(const Ir& plan) {
  bool plain_traffic = false;
  for_each_op(plan, [&](int rank, const Op& op) {
    for_each_ref(op, [&](const Ref& ref, int, bool) {
      const bool travels = ref.rank != rank || ref.via == Via::Switch || uses_port(op);
      plain_traffic |= travels && ref.buffer == Buffer::Scratch && !ref.packets;
    });
  });
  return !plain_traffic && uses_packets(plan);
}

}  // namespace sennit::collective
