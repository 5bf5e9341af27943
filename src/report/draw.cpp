
#include "report/explain.hpp"
#include "report/outline.hpp"
#include "support/text.hpp"

namespace sennit::report {
namespace {

using namespace passes;

constexpr std::string_view heading = R"(digraph sennit {
  compound=true; pad=0.15; fontname="Helvetica"; fontsize=11; labeljust=l;
  node [fontname="Helvetica", fontsize=11, shape=box, style="filled,rounded"];
  edge [fontname="Helvetica", fontsize=9];
)";

bool has_body(NodeKind kind) {
  return kind == NodeKind::Repeat || kind == NodeKind::While || kind == NodeKind::If;
}

const char* colour_of(NodeKind kind) {
  switch (kind) {
    case NodeKind::Kernel: return "#dbe9f6";
    case NodeKind::Native: return "#fde3c8";
    case NodeKind::Host: return "#fff6bf";
    case NodeKind::Transfer: return "#dff2d8";
    default: return "#eeeeee";
  }
}

std::string text_of(const GraphNode& node, const Launch& launch) {
  const char* kind = node.kind == NodeKind::Native ? "native kernel"
                     : node.kind == NodeKind::Host ? "host step"
                                                   : "kernel";
  const bool titled = node.kind == NodeKind::Kernel || graph::is_foreign(launch.role);
  std::string text;
  if (titled)
    text = fmt::format("{}{}{}\\l", kind, launch.range.rank > 0 ? " " : "", describe(launch));
  for (const std::string& label : node.labels)
    text += fmt::format("{}{}\\l", titled ? "    " : "", dot_text(label));
  return text;
}

/// Draws the nodes from `next` on that are in the body of `parent`.
void draw_body(const Outline& outline, int parent, int& next, std::string& text) {
  while (next < std::ssize(outline.nodes) && outline.nodes[next].parent == parent) {
    const int self = next++;
    const GraphNode& node = outline.nodes[self];
    if (const auto* launch = step_as<Launch>(*outline.steps[self])) {
      text += fmt::format("  n{} [label=\"{}\", fillcolor=\"{}\"];\n", self, text_of(node, *launch),
                          colour_of(node.kind));
      continue;
    }
    const auto& control = std::get<Control>(*outline.steps[self]);
    const std::string count =
        node.kind == NodeKind::Repeat ? fmt::format(" {}", control.limit.value_or(0)) : "";
    text += fmt::format("  subgraph cluster{} {{\n  label=\"{}{}\"; style=rounded; color=gray50;\n",
                        self, dot_text(node.labels[0]), count);
    draw_body(outline, self, next, text);
    if (next == self + 1) text += fmt::format("  n{} [shape=point, style=invis];\n", self);
    text += "  }\n";
  }
}

/// Graphviz joins nodes only, so an edge at a body runs to one inside, and is cut at the border.
int end_inside(const Outline& outline, int node, bool last) {
  if (!has_body(outline.nodes[node].kind)) return node;
  int chosen = node;
  for (int k = node + 1; k < std::ssize(outline.nodes) && outline.nodes[k].parent >= node; ++k) {
    if (outline.nodes[k].parent == node && (last || chosen == node)) chosen = k;
  }
  return chosen == node ? node : end_inside(outline, chosen, last);
}

}  // namespace

std::string draw(const Schedule& schedule) {
  const Outline outline(schedule);
  std::string text(heading);
  int next = 0;
  draw_body(outline, -1, next, text);
  for (const GraphEdge& edge : outline.edges) {
    text += fmt::format("  n{} -> n{} [", end_inside(outline, edge.from, true),
                        end_inside(outline, edge.to, false));
    if (has_body(outline.nodes[edge.from].kind))
      text += fmt::format("ltail=cluster{}, ", edge.from);
    if (has_body(outline.nodes[edge.to].kind)) text += fmt::format("lhead=cluster{}, ", edge.to);
    if (edge.to_next_pass) text += "constraint=false, ";
    text += edge.kind == EdgeKind::Full
                ? "style=solid];\n"
                : fmt::format(
                      "style=dashed, color=\"#1a7f37\", fontcolor=\"#1a7f37\", label=\" "
                      "{}\"];\n",
                      edge.to_next_pass ? "next pass" : "programmatic");
  }
  return text + "}\n";
}

}  // namespace sennit::report
