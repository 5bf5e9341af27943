// Operations, instructions, roles and types go by their name_of, which the tests pin.
#include "records/encoding.hpp"

#include <map>

#include "support/hash.hpp"

namespace sennit::records {
namespace {

using ir::Kind;

std::string_view word_for(ir::Combine combine) {
  switch (combine) {
    case ir::Combine::Sum: return "sum";
    case ir::Combine::Prod: return "prod";
    case ir::Combine::Min: return "min";
    case ir::Combine::Max: return "max";
    case ir::Combine::And: return "and";
    case ir::Combine::Or: return "or";
    case ir::Combine::Xor: return "xor";
    case ir::Combine::Custom: return "custom";
  }
  internal_error("a reduction has no name");
}

/// All of it but its operands.
std::string words_for(const ir::Instr& instr) {
  const std::string_view type = ir::name_of(instr.type);
  const auto numbered = [&](std::string_view word) {
    return fmt::format("{} {} {}", word, type, instr.imm);
  };
  if (instr.kind == Kind::Apply) return fmt::format("{} {}", ir::name_of(instr.op), type);
  if (instr.kind == Kind::Atomic)
    return numbered(fmt::format("atomic {}", ir::name_of(instr.atomic)));
  if (instr.is_array()) return numbered("array");
  if (instr.is_inner()) return instr.imm == ir::inner_in_order ? "inner in order" : "inner";
  const std::string_view name = ir::name_of(instr.kind);
  const bool has_number = ir::is_leaf(instr.kind) || ir::is_access(instr.kind) ||
                          instr.kind == Kind::Prefix || instr.kind == Kind::Accumulator;
  return has_number ? numbered(name) : std::string(name);
}

void append_code(const std::vector<ir::Instr>& code, std::string& text) {
  for (const ir::Instr& instr : code) {
    text += words_for(instr);
    for (const ir::Id arg : instr.operands()) text += fmt::format(" %{}", arg);
    text += '\n';
  }
}

/// A long program has few distinct bodies, so each is encoded once, and named by its hash.
void append_nodes(const std::vector<graph::Node>& nodes,
                  std::map<const trace::Body*, std::string>& bodies, std::string& text) {
  for (const graph::Node& node : nodes) {
    if (const auto* control = std::get_if<graph::Control>(&node)) {
      text += control->condition ? "while\n" : "repeat\n";
      append_nodes(control->body, bodies, text);
      text += "end\n";
      continue;
    }
    const auto& loop = std::get<graph::Loop>(node);
    std::string& body = bodies[loop.body.get()];
    if (loop.body && body.empty()) body = " body " + hash_bytes(encode(loop.body->kernel)).hex();
    text += fmt::format("{}{} stream {} buffers", name_of(loop.role), body, loop.stream);
    for (const ir::ViewBinding& view : loop.views) text += fmt::format(" {}", view.buffer);
    text += '\n';
  }
}

}  // namespace

std::string encode(const ir::Kernel& kernel) {
  std::string text =
      fmt::format("{} rank {}\n", kernel.scan == ir::Scan::None ? "kernel" : "scan", kernel.rank);
  if (kernel.is_independent) text += "independent\n";
  if (kernel.keeps_order) text += "keeps order\n";
  if (kernel.counts_from_end) text += "negative indices count from the end\n";
  for (const ir::ViewParam& view : kernel.views) {
    text += fmt::format("view {} rank {}{}\n", ir::name_of(view.type), int{view.rank},
                        view.unit_stride ? " contiguous" : "");
  }
  for (const ir::Reduction reduction : kernel.reductions)
    text += fmt::format("reduce {} {}\n", word_for(reduction.combine), ir::name_of(reduction.type));
  append_code(kernel.body, text);
  if (kernel.join.outputs.empty()) return text;
  text += "join\n";
  append_code(kernel.join.body, text);
  for (std::size_t k = 0; k < kernel.join.outputs.size(); ++k)
    text += fmt::format("result %{} from {}\n", kernel.join.outputs[k], kernel.join.identities[k]);
  return text;
}

std::string encode(const graph::Program& program) {
  std::string text = fmt::format("sennit program {}\n", encoding_version);
  std::map<const trace::Body*, std::string> bodies;
  append_nodes(program.nodes, bodies, text);
  for (const graph::Buffer& buffer : program.buffers)
    text += fmt::format("buffer in {}{}\n", buffer.home, buffer.kept ? " kept" : "");
  return text;
}

}  // namespace sennit::records
