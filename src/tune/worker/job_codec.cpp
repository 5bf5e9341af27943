#include "graph/fields.hpp"
#include "ir/serialise.hpp"
#include "support/process/build_id.hpp"
#include "tune/worker/job.hpp"
#include "tune/worker/wire.hpp"

namespace sennit::tune {
namespace {

class IdleCallback final : public graph::Callback {
 public:
  void call(const graph::Call& /*call*/) const override {}
};

class IdleTransfer final : public graph::Transfer {
 public:
  [[nodiscard]] std::shared_ptr<Transfer> clone() const override {
    return std::make_shared<IdleTransfer>();
  }
  [[nodiscard]] graph::RankGroup& rank_group() const override {
    internal_error("a worker has no ranks");
  }
  void start(std::span<std::byte* const> /*views*/, Starting /*how*/) override {}
  void release(std::int64_t /*ready_bytes*/) override {}
  void wait() override {}
};

/// Writes a node's fields, or reads them.
template <class Archive>
struct NodeCodec : graph::FieldVisitor {
  static constexpr bool reads = std::is_same_v<Archive, Reader>;

  void value(auto& plain) { archive(plain); }
  void source(auto& source) { archive(source.label); }
  void buffer(auto& slot) { archive(slot); }
  void stream(auto& token) { archive(token); }
  void event(auto& token) { archive(token); }
  void list(const auto& /*each*/, auto& items) { archive(items); }
  void callback(auto& loop) { archive(loop.foreign.callback); }
  void traced(auto& loop) {
    std::string kernel;
    if constexpr (!reads) ir::serialise(loop.body->kernel, kernel);
    archive(loop.first_number, kernel);
    if constexpr (reads) loop.body = trace::make_body(ir::deserialise(kernel));
  }
  void transfer(auto& loop) {
    graph::TransferFacts facts = reads ? graph::TransferFacts() : *loop.transfer;
    archive(loop.foreign.callback, facts);
    if constexpr (reads) loop.transfer = std::make_shared<graph::TransferFacts>(facts);
  }

  Archive& archive;
};

void job_fields(auto& job, auto& archive) {
  archive(job.program.buffers, job.program.numbers, job.program.tokens, job.defaults, job.buffers,
          job.frozen_sites);
}

void write(const std::vector<graph::Node>& nodes, Writer& writer) {
  NodeCodec<Writer> codec{{}, writer};
  writer(nodes.size());
  for (const graph::Node& node : nodes) {
    writer(node.index());
    std::visit([&](const auto& alternative) { visit_fields(codec, alternative); }, node);
    if (const auto* control = std::get_if<graph::Control>(&node)) write(control->body, writer);
  }
}

std::vector<graph::Node> read_nodes(Reader& reader) {
  NodeCodec<Reader> codec{{}, reader};
  std::size_t count = 0, index = 0;
  reader(count);
  std::vector<graph::Node> nodes;
  while (nodes.size() < count) {
    reader(index);
    graph::Node& node = index == 0 ? nodes.emplace_back() : nodes.emplace_back(graph::Control());
    std::visit([&](auto& alternative) { visit_fields(codec, alternative); }, node);
    if (auto* control = std::get_if<graph::Control>(&node)) control->body = read_nodes(reader);
  }
  return nodes;
}

void add_idle_stand_ins(graph::Program& program) {
  using enum graph::Foreign::Place;
  graph::for_each_loop(program.nodes, [&](graph::Loop& loop) {
    if (loop.foreign.place == GpuKernel) loop.foreign.place = GpuStream;  // which is a callback
    const std::size_t needed = static_cast<std::size_t>(loop.foreign.callback) + 1;
    if (graph::is_foreign(loop.role) && program.callbacks.size() < needed)
      program.callbacks.resize(needed, std::make_shared<IdleCallback>());
    if (loop.transfer && program.transfers.size() < needed)
      program.transfers.resize(needed, std::make_shared<IdleTransfer>());
  });
}

}  // namespace

std::string encode_job(const Job& job) {
  Writer writer;
  writer(build_id());
  job_fields(job, writer);
  write(job.program.nodes, writer);
  return std::move(writer.bytes);
}

Job decode_job(std::string_view bytes) {
  Reader reader(bytes);
  std::string build;
  reader(build);
  if (build != build_id()) fail("the worker has loaded another build of Sennit than the program");
  Job job;
  job_fields(job, reader);
  for (graph::Buffer& buffer : job.program.buffers) buffer.label = {};  // in another process
  job.program.nodes = read_nodes(reader);
  add_idle_stand_ins(job.program);
  return job;
}

}  // namespace sennit::tune
