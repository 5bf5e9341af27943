#include "backend/cuda/run/merge_kernels.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <map>

#include "backend/cuda/plan/gpu_shape.hpp"

namespace sennit::backend::cuda {
namespace {

/// Each part is compiled anew. From `enough_parts`, a merged kernel ends where its first part comes
/// round again, so that the passes of a `repeat` make the same one each time.
constexpr std::size_t enough_parts = 20;
constexpr std::size_t most_parts = 40;
/// The least that any driver takes as a kernel's parameters.
constexpr std::size_t most_words = 4096 / sizeof(std::uint64_t);

/// Gives `whole` the part's parameters under new names, and returns the part as a statement.
std::string call_of(const KernelText& part, std::size_t index, KernelText& whole) {
  const std::string prefix = fmt::format("k{}_", index);
  std::vector<std::string> arguments;
  for (const std::string& declaration : part.declarations) {
    const std::size_t name = declaration.rfind(' ') + 1;
    arguments.push_back(prefix + declaration.substr(name));
    whole.declarations.push_back(declaration.substr(0, name) + arguments.back());
  }
  for (KernelText::Number number : part.numbers) {
    number.name.insert(0, prefix);
    whole.numbers.push_back(std::move(number));
  }
  return fmt::format("[]({}) {{\n{}}}({});\n", fmt::join(part.declarations, ", "), part.body,
                     fmt::join(arguments, ", "));
}

/// One block that runs the parts in turn. Its parameters are theirs, in order.
KernelText in_one_block(std::span<const KernelText* const> parts) {
  KernelText whole{.body = "launch_dependents();\n"};
  int threads = 1;
  int shared_bytes_a_warp = 0;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    const KernelText& part = *parts[k];
    if (k > 0) whole.body += "__syncthreads();\n";
    whole.body += (part.has_one_thread() ? "if (threadIdx.x == 0) " : "") + call_of(part, k, whole);
    threads = std::max(threads, part.merged_block);
    shared_bytes_a_warp = std::max(shared_bytes_a_warp, part.shared_bytes_a_warp);
  }
  // A reduction's tree needs a power of two.
  whole.dimensions.block[0] = std::bit_ceil<unsigned>(threads);
  whole.dimensions.shared_bytes = whole.dimensions.block[0] / warp_threads * shared_bytes_a_warp;
  return whole;
}

/// The first part, which is a reduction; and then the rest, on the thread that has its result.
KernelText with_epilogue(std::span<const KernelText* const> parts) {
  KernelText whole = *parts[0];
  for (std::size_t k = 1; k < parts.size(); ++k)
    whole.body += "if (has_result) " + call_of(*parts[k], k, whole);
  return whole;
}

class Merger {
 public:
  Merger(std::vector<Node>& nodes, std::vector<Draft>& drafts) : nodes_(nodes), drafts_(drafts) {}

  void run() {
    for (Node& node : std::exchange(nodes_, {})) add(std::move(node));
    std::map<std::vector<int>, int> draft_of_parts;
    for (std::size_t k = 0; k < nodes_.size(); ++k) {
      if (parts_[k].size() == 1) continue;
      const auto [entry, is_new] = draft_of_parts.try_emplace(parts_[k], drafts_.size());
      if (is_new) drafts_.push_back(draft_for(parts_[k]));
      nodes_[k].index = entry->second;
    }
  }

 private:
  [[nodiscard]] const KernelText& text_of(const Node& node) const {
    return drafts_[node.index].text;
  }
  [[nodiscard]] bool is_short(const Node& node) const {
    return node.kind == Node::Kind::Ours && text_of(node).merged_block > 0;
  }

  [[nodiscard]] bool has_room(int host, const Node& node) const {
    const std::vector<int>& parts = parts_[host];
    return parts.size() < (parts[0] == node.index ? enough_parts : most_parts) &&
           nodes_[host].parameters.words.size() + node.parameters.words.size() <= most_words;
  }

  /// Only the results are sure to be seen by the thread that has them, and other blocks may still
  /// be reading.
  [[nodiscard]] bool can_be_epilogue(const Node& node, const Node& host) const {
    const auto is_shared = [&](const Word& word) {
      return word.kind == Word::Kind::Buffer && std::ranges::count(host.memories, word.index) > 0;
    };
    return host.kind == Node::Kind::Ours && text_of(host).takes_epilogue &&
           text_of(node).has_one_thread() && !text_of(node).outlives_failures &&
           std::ranges::none_of(node.parameters.words, is_shared);
  }

  /// The earlier node that it can join, or -1. Nothing that it follows may come after that one.
  [[nodiscard]] int host_for(const Node& node) const {
    if (!is_short(node)) return -1;
    const int latest = node.after.empty() ? -1 : std::ranges::max(node.after);
    if (latest >= 0 && has_room(latest, node) &&
        (is_short(nodes_[latest]) || can_be_epilogue(node, nodes_[latest])))
      return latest;
    const int last = static_cast<int>(nodes_.size()) - 1;
    return last >= 0 && is_short(nodes_[last]) && has_room(last, node) ? last : -1;
  }

  void add(Node node) {
    for (int& earlier : node.after) earlier = places_[earlier];
    const int host = host_for(node);
    places_.push_back(host >= 0 ? host : static_cast<int>(nodes_.size()));
    if (host < 0) {
      parts_.push_back({node.index});
      nodes_.push_back(std::move(node));
    } else {
      parts_[host].push_back(node.index);
      join(nodes_[host], node);
    }
    std::vector<int>& after = nodes_[places_.back()].after;
    std::erase(after, host);
    std::ranges::sort(after);
    after.erase(std::ranges::unique(after).begin(), after.end());
  }

  static void join(Node& host, const Node& node) {
    host.after.insert(host.after.end(), node.after.begin(), node.after.end());
    // A kernel that sets a condition takes no programmatic edge.
    host.starts_early &=
        std::ranges::count(node.parameters.words, Word::Kind::Condition, &Word::kind) == 0;
    std::vector<Word>& words = host.parameters.words;
    for (const std::size_t start : node.parameters.starts)
      host.parameters.starts.push_back(words.size() + start);
    words.insert(words.end(), node.parameters.words.begin(), node.parameters.words.end());
  }

  [[nodiscard]] Draft draft_for(const std::vector<int>& parts) const {
    std::vector<const KernelText*> texts;
    std::vector<std::string_view> labels;
    for (const int part : parts) {
      texts.push_back(&drafts_[part].text);
      labels.emplace_back(drafts_[part].label);
    }
    return {texts[0]->merged_block > 0 ? in_one_block(texts) : with_epilogue(texts),
            fmt::format("{}", fmt::join(labels, "; "))};
  }

  std::vector<Node>& nodes_;
  std::vector<Draft>& drafts_;
  std::vector<std::vector<int>> parts_;  // by new node: its drafts
  std::vector<int> places_;              // by old node: its new one
};

}  // namespace

void merge_kernels(std::vector<Node>& nodes, std::vector<Draft>& drafts) {
  Merger(nodes, drafts).run();
}

}  // namespace sennit::backend::cuda
