// The switches have no default, so that the compiler asks for the name of anything new. Operations
// and types go by ir::name_of, whose names the tests pin.
#include "records/encoding.hpp"

#include <map>

#include "support/hash.hpp"

namespace sennit::records {
namespace {

using ir::Kind;

std::string_view word_for(graph::Role role) {
  switch (role) {
    case graph::Role::Loop: return "loop";
    case graph::Role::Fill: return "fill";
    case graph::Role::Scalar: return "scalar";
    case graph::Role::Rotate: return "rotate";
    case graph::Role::Host: return "host";
    case graph::Role::Native: return "native";
    case graph::Role::Transfer: return "transfer";
    case graph::Role::Signal: return "signal";
    case graph::Role::Wait: return "wait";
  }
  internal_error("a role has no name");
}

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
  switch (instr.kind) {
    case Kind::Const: return numbered("const");
    case Kind::Number: return numbered("number");
    case Kind::Size: return numbered("size");
    case Kind::Index: return numbered("index");
    case Kind::Lane: return "lane";
    case Kind::Apply: return fmt::format("{} {}", ir::name_of(instr.op), type);
    case Kind::Prefix: return numbered("prefix");
    case Kind::Load: return numbered("load");
    case Kind::Atomic: return numbered(fmt::format("atomic {}", ir::name_of(instr.atomic)));
    case Kind::Store: return numbered("store");
    case Kind::Var: return instr.is_array() ? numbered("array") : "var";
    case Kind::Accumulator: return numbered("accumulator");
    case Kind::Read: return "read";
    case Kind::Assign: return "assign";
    case Kind::Print: return "print";
    case Kind::Check: return "check";
    case Kind::InBounds: return "in bounds";
    case Kind::Subscript: return "subscript";
    case Kind::If: return "if";
    case Kind::Else: return "else";
    case Kind::For:
      if (!instr.is_inner()) return "for";
      return instr.imm == ir::inner_in_order ? "inner in order" : "inner";
    case Kind::Loop: return "loop";
    case Kind::Block: return "block";
    case Kind::End: return "end";
    case Kind::Break: return "break";
    case Kind::Continue: return "continue";
    case Kind::Return: return "return";
  }
  internal_error("an instruction has no name");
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
    text += fmt::format("{}{} stream {} buffers", word_for(loop.role), body, loop.stream);
    for (const ir::ViewBinding& view : loop.views) text += fmt::format(" {}", view.buffer);
    text += '\n';
  }
}

}  // namespace

std::string encode(const ir::Kernel& kernel) {
  std::string text =
      fmt::format("{} rank {}\n", kernel.scan == ir::Scan::None ? "kernel" : "scan", kernel.rank);
  if (kernel.is_independent) text += "independent\n";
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
