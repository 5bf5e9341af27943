#include "graph/program.hpp"

#include <array>

#include "graph/fields.hpp"
#include "ir/builder.hpp"
#include "ir/layout.hpp"

namespace sennit::graph {
namespace {

constexpr int type_count = static_cast<int>(ir::Type::BF16) + 1;

std::shared_ptr<const trace::Body> make_fill_body(ir::Type type, int rank) {
  ir::Kernel kernel;
  kernel.rank = rank;
  kernel.views = {{.type = type, .rank = static_cast<std::uint8_t>(rank), .unit_stride = rank > 0}};
  ir::Builder out(kernel);
  const ir::Id zero = out.constant(type, 0);
  std::vector<ir::Id> indices(rank);
  for (int d = 0; d < rank; ++d) indices[d] = out.index(d);
  out.store(0, indices, zero);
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

class Signer : public FieldVisitor {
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
    const auto& [bytes, is_array, kept, aligned, fresh, exposed, wrapped, on_gpu] =
        static_cast<const BufferFacts&>(buffer);
    put(bytes, is_array, kept, aligned, fresh, exposed, wrapped, on_gpu, buffer.home,
        buffer.offset_in_home);
  }

  void add(const std::vector<Node>& nodes) {
    put(nodes.size());
    for (const Node& node : nodes) {
      put(node.index());
      std::visit([this](const auto& alternative) { visit_fields(*this, alternative); }, node);
      if (const auto* control = std::get_if<Control>(&node)) add(control->body);
    }
  }

  void value(auto plain) { put(plain); }
  void value(const ir::Box& range) {
    put(range.rank);
    for (int d = 0; d < range.rank; ++d) put(range.lo[d], range.hi[d]);
  }
  void value(const ir::Layout& layout) {
    put(layout.offset, layout.rank << 16 | static_cast<int>(layout.type) << 8 | layout.parts);
    for (int d = 0; d < layout.rank; ++d) put(layout.extents[d], layout.strides[d]);
  }
  void buffer(int slot) { put(slot); }
  void stream(int token) { put(token); }
  void event(int token) { put(token); }
  void traced(const Loop& loop) {
    put(loop.body->id.low, loop.body->id.high, loop.first_number);
    for (const int k : loop.body->numbers_in_addresses) put(numbers_[loop.first_number + k]);
  }
  void callback(const Loop& loop) { put(loop.foreign.callback); }
  void transfer(const Loop& loop) {
    callback(loop);
    TransferFacts::fields(*loop.transfer, [this](auto... facts) { this->put(facts...); });
  }
  void list(const auto& each, const auto& items) {
    put(count_of(items));
    FieldVisitor::list(each, items);
  }

 private:
  template <class... T>
  void put(T... values) {
    (words_.push_back(static_cast<std::int64_t>(values)), ...);
  }

  std::span<const ir::Bits> numbers_;
  std::vector<std::int64_t>& words_;
};

struct Renumberer : FieldVisitor {
  void buffer(int& slot) const { slot = slots[slot]; }
  void stream(int& token) const { token = token == 0 ? first_stream : token + into.tokens; }
  void event(int& token) const { token += into.tokens; }
  void traced(Loop& loop) const { loop.first_number += static_cast<int>(into.numbers.size()); }
  void callback(Loop& loop) const {
    loop.foreign.callback += static_cast<int>(into.callbacks.size());
  }
  void transfer(Loop& loop) const {
    loop.foreign.callback += static_cast<int>(into.transfers.size());
  }

  const std::vector<int>& slots;
  int first_stream;
  const Program& into;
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
  Renumberer renumberer{{}, slots, stream, into};
  const auto visit = [&](auto& node) { visit_fields(renumberer, node); };
  for_each_node(nodes, visit, visit);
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
  visit_fields(signer, loop);
  return signer.hash();
}

}  // namespace sennit::graph
