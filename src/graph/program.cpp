#include "graph/program.hpp"

#include <array>

#include "ir/layout.hpp"

namespace sennit::graph {
namespace {

constexpr int type_count = static_cast<int>(ir::Type::F64) + 1;

std::shared_ptr<const trace::Body> make_fill_body(ir::Type type, int rank) {
  ir::Kernel kernel;
  kernel.rank = rank;
  kernel.views = {{.type = type, .rank = static_cast<std::uint8_t>(rank), .unit_stride = rank > 0}};
  ir::Instr store = ir::make(ir::Kind::Store, type, {kernel.add(ir::make(ir::Kind::Const, type))});
  for (int d = 0; d < rank; ++d) {
    store.args[d + 1] = kernel.add(ir::make(ir::Kind::Index, ir::Type::I64, {}, d));
  }
  kernel.add(store);
  return trace::make_body(std::move(kernel));
}

const std::shared_ptr<const trace::Body>& fill_body(ir::Type type, int rank) {
  using Table =
      std::array<std::array<std::shared_ptr<const trace::Body>, ir::max_rank + 1>, type_count>;
  static const Table* const bodies = [] {
    auto* table = new Table;
    for (int t = 0; t < type_count; ++t) {
      for (int r = 0; r <= ir::max_rank; ++r)
        (*table)[t][r] = make_fill_body(static_cast<ir::Type>(t), r);
    }
    return table;
  }();
  return (*bodies)[static_cast<int>(type)][rank];
}

class Signer {
 public:
  Signer(std::span<const ir::Bits> numbers, std::vector<std::int64_t>& words)
      : numbers_(numbers), words_(words) {
    words_.clear();
  }

  [[nodiscard]] Hash hash() const {
    return hash_bytes(
        {reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof words_[0]});
  }

  void add(const Buffer& buffer) {
    put(buffer.bytes, buffer.is_array, buffer.kept, buffer.aligned, buffer.fresh, buffer.exposed,
        buffer.wrapped, buffer.home, buffer.offset_in_home);
  }

  void add(const std::vector<Node>& nodes) {
    put(nodes.size());
    for (const Node& node : nodes) {
      put(node.index());
      std::visit([this](const auto& alternative) { this->add(alternative); }, node);
    }
  }

  void add(const Loop& loop) {
    put(loop.role, loop.stream, loop.end.has_value());
    if (loop.end) put(loop.end->buffer, loop.end->type, loop.end->greatest);
    if (loop.body) {
      put(loop.body->id.low, loop.body->id.high, loop.first_number);
      for (const int k : loop.body->numbers_in_addresses) put(numbers_[loop.first_number + k]);
    } else {
      const Foreign& foreign = loop.foreign;
      put(loop.event, loop.range.rank, loop.views.size(), foreign.callback, foreign.has_reach,
          foreign.programmatic, foreign.is_ours, foreign.place);
      for (const Foreign::Use& use : foreign.uses) put(use.write, use.reach, use.overwrites);
      if (const auto& facts = loop.transfer)
        put(facts->kind, facts->lane, facts->cycles, facts->piece_bytes, facts->merges,
            facts->on_gpu);
      for (const ir::ViewBinding& view : loop.views)
        put(view.layout.type, view.layout.rank, view.layout.parts);
    }
    for (int d = 0; d < loop.range.rank; ++d) put(loop.range.lo[d], loop.range.hi[d]);
    for (const auto& [buffer, layout] : loop.views) {
      put(buffer, layout.offset);
      for (int d = 0; d < layout.rank; ++d) put(layout.extents[d], layout.strides[d]);
    }

    for (const int result : loop.results) put(result);
  }

  void add(const Control& control) {
    put(control.limit.value_or(-1), control.condition.value_or(-1), control.passes.value_or(-1),
        control.endless);
    add(control.body);
  }

 private:
  template <class... T>
  void put(T... values) {
    (words_.push_back(static_cast<std::int64_t>(values)), ...);
  }

  std::span<const ir::Bits> numbers_;
  std::vector<std::int64_t>& words_;
};

}  // namespace

Loop make_fill(ir::ViewBinding view) {
  if (view.layout.parts > 1) view.layout = ir::flattened(view.layout);
  return {.role = Role::Fill,
          .source = {.call = "zero-fill"},
          .body = fill_body(view.layout.type, view.layout.rank),
          .range = {.hi = view.layout.extents, .rank = view.layout.rank},
          .views = {view}};
}

void renumber(std::vector<Node>& nodes, const std::vector<int>& slots, int stream,
              const Program& into) {
  for_each_node(
      nodes,
      [&](Loop& loop) {
        for (ir::ViewBinding& view : loop.views) view.buffer = slots[view.buffer];
        for (int& result : loop.results) result = slots[result];
        if (loop.end) loop.end->buffer = slots[loop.end->buffer];
        if (loop.body) loop.first_number += static_cast<int>(into.numbers.size());
        if (is_foreign(loop.role)) loop.foreign.callback += static_cast<int>(into.callbacks.size());
        if (loop.transfer) loop.foreign.callback += static_cast<int>(into.transfers.size());
        if (is_marker(loop.role)) loop.event += into.tokens;
        loop.stream = loop.stream == 0 ? stream : loop.stream + into.tokens;
      },
      [&](Control& control) {
        if (control.condition) control.condition = slots[*control.condition];
        if (control.passes) control.passes = slots[*control.passes];
      });
}

Hash signature_of(const Program& program, std::vector<std::int64_t>& scratch) {
  Signer signer(program.numbers, scratch);
  signer.add(program.nodes);
  for (const Buffer& buffer : program.buffers) signer.add(buffer);
  return signer.hash();
}

Hash signature_of(const Loop& loop, std::span<const ir::Bits> numbers,
                  std::vector<std::int64_t>& scratch) {
  Signer signer(numbers, scratch);
  signer.add(loop);
  return signer.hash();
}

}  // namespace sennit::graph
