#include "ir/serialise.hpp"
#include "support/build_id.hpp"
#include "tune/job.hpp"
#include "tune/wire.hpp"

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
  [[nodiscard]] graph::Party& party() const override { internal_error("a worker has no ranks"); }
  void start(std::span<std::byte* const> /*views*/, Starting /*how*/) override {}
  void release(std::int64_t /*ready_bytes*/) override {}
  void wait() override {}
};

void loop_fields(auto& loop, auto& archive) {
  auto& foreign = loop.foreign;
  archive(loop.role, loop.source.label, loop.range, loop.views, loop.first_number, loop.results,
          loop.end, loop.stream, loop.event, foreign.callback, foreign.uses, foreign.has_reach,
          foreign.programmatic, foreign.is_ours, foreign.place);
}

void control_fields(auto& control, auto& archive) {
  archive(control.limit, control.condition, control.passes);
}

void transfer_fields(auto& facts, auto& archive) {
  archive(facts.kind, facts.lane, facts.cycles, facts.piece_bytes, facts.merges, facts.on_gpu);
}

void job_fields(auto& job, auto& archive) {
  archive(job.program.buffers, job.program.numbers, job.program.tokens, job.defaults, job.buffers,
          job.frozen_sites);
}

void write(const std::vector<graph::Node>& nodes, Writer& writer) {
  writer(nodes.size());
  for (const graph::Node& node : nodes) {
    writer(node.index());
    if (const auto* control = std::get_if<graph::Control>(&node)) {
      control_fields(*control, writer);
      write(control->body, writer);
      continue;
    }
    const auto& loop = std::get<graph::Loop>(node);
    std::string kernel;
    if (loop.body) ir::serialise(loop.body->kernel, kernel);
    loop_fields(loop, writer);
    writer(kernel);
    if (loop.transfer) transfer_fields(*loop.transfer, writer);
  }
}

graph::Loop read_loop(Reader& reader, graph::Program& program) {
  graph::Loop loop;
  std::string kernel;
  loop_fields(loop, reader);
  reader(kernel);
  if (!kernel.empty()) loop.body = trace::make_body(ir::deserialise(kernel));
  if (loop.foreign.place == graph::Foreign::Place::GpuKernel)
    loop.foreign.place =
        graph::Foreign::Place::GpuStream;  // so that an idle callback stands for it
  const std::size_t needed = static_cast<std::size_t>(loop.foreign.callback) + 1;
  if (graph::is_foreign(loop.role) && program.callbacks.size() < needed)
    program.callbacks.resize(needed, std::make_shared<IdleCallback>());
  if (loop.role != graph::Role::Transfer) return loop;
  graph::TransferFacts facts;
  transfer_fields(facts, reader);
  loop.transfer = std::make_shared<graph::TransferFacts>(facts);
  if (program.transfers.size() < needed)
    program.transfers.resize(needed, std::make_shared<IdleTransfer>());
  return loop;
}

std::vector<graph::Node> read_nodes(Reader& reader, graph::Program& program) {
  std::size_t count = 0;
  reader(count);
  std::vector<graph::Node> nodes;
  while (nodes.size() < count) {
    std::size_t alternative = 0;
    reader(alternative);
    if (alternative == 0) {
      nodes.emplace_back(read_loop(reader, program));
      continue;
    }
    graph::Control control;
    control_fields(control, reader);
    control.body = read_nodes(reader, program);
    nodes.emplace_back(std::move(control));
  }
  return nodes;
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
  job.program.nodes = read_nodes(reader, job.program);
  return job;
}

}  // namespace sennit::tune
