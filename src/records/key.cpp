#include <algorithm>
#include <bit>

#include "backend/backend.hpp"
#include "records/encoding.hpp"
#include "records/record.hpp"

namespace sennit::records {
namespace {

std::string short_hash(std::string_view text) { return hash_bytes(text).hex().substr(0, 16); }

}  // namespace

Key key_of(const graph::Program& program, const passes::Defaults& defaults) {
  const std::string text =
      encode(program) + fmt::format("fuse {} pipeline {} overlap {} copies {}\n", defaults.fuse,
                                    defaults.pipeline, defaults.overlap, defaults.max_copies);
  int ranks = 1;
  for (const auto& transfer : program.transfers)
    ranks = std::max(ranks, transfer->rank_group().size());
  const backend::Identity identity = backend::of(defaults).identity();
  return {.graph = short_hash(text),
          .size_class = static_cast<int>(std::bit_width(program.array_bytes())),
          .cpu = identity.processor,
          .features = short_hash(identity.compiler),
          .threads = identity.width,
          .ranks = ranks};
}

std::string name_of(const graph::Program& program) {
  constexpr std::size_t most_labels = 3;
  constexpr std::size_t longest_label = 40;
  std::vector<std::string> labels;
  graph::for_each_loop(program.nodes, [&](const graph::Loop& loop) {
    const std::string label = loop.source.label.substr(0, longest_label);
    if (loop.role == graph::Role::Loop && labels.size() <= most_labels && !label.empty() &&
        std::ranges::count(labels, label) == 0)
      labels.push_back(label);
  });
  if (labels.size() > most_labels) labels.back() = "...";
  std::string name;
  for (const std::string& label : labels) name += (name.empty() ? "" : ", ") + label;
  return name;
}

}  // namespace sennit::records
