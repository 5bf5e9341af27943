#include "backend/cuda/run/graph.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "backend/cuda/driver/stream.hpp"
#include "backend/cuda/run/user_kernel.hpp"
#include "support/threads/first_exception.hpp"

namespace sennit::backend::cuda {
namespace {

/// A node's parameters, as the driver takes them.
class Filled {
 public:
  Filled(const Node& node, const Blueprint& blueprint, const Binding& binding,
         std::span<const api::Condition> conditions = {}) {
    for (const Word& word : node.parameters.words) {
      switch (word.kind) {
        case Word::Kind::Value: words_.push_back(word.value); break;
        case Word::Kind::Buffer:
          words_.push_back(binding.addresses[word.index] + word.value);
          break;
        case Word::Kind::Number: words_.push_back(binding.numbers[word.index]); break;
        case Word::Kind::Scratch: words_.push_back(binding.scratch + word.value); break;
        case Word::Kind::Condition: words_.push_back(conditions[word.index]); break;
      }
    }
    if (node.kind == Node::Kind::Ours) {
      const Kernel& kernel = blueprint.kernels[node.index];
      function = kernel.function();
      dimensions = kernel.text.dimensions;
      for (const std::size_t start : node.parameters.starts) pointers.push_back(&words_[start]);
    } else if (node.kind == Node::Kind::UsersKernel) {
      const auto& kernel = static_cast<const UserKernel&>(*binding.callbacks[node.index]);
      function = kernel.function;
      dimensions = kernel.dimensions;
      std::size_t views = 0;
      for (const std::vector<unsigned char>& bytes : kernel.arguments)
        pointers.push_back(bytes.empty() ? static_cast<void*>(&words_[views++])
                                         : const_cast<unsigned char*>(bytes.data()));
    }
  }
  Filled(const Filled&) = delete;
  Filled& operator=(const Filled&) = delete;

  void call(const graph::Callback& callback, api::Stream stream, bool is_capturing) const {
    std::vector<std::byte*> views;
    views.reserve(words_.size());
    for (const std::uint64_t word : words_) views.push_back(std::bit_cast<std::byte*>(word));
    callback.call({.tile = {}, .views = views, .stream = stream, .is_capturing = is_capturing});
  }

  api::Function function = nullptr;
  api::Dimensions dimensions;
  std::vector<void*> pointers;

 private:
  std::vector<std::uint64_t> words_;
};

void check_for(const Node& node, api::Result result, const char* what) {
  if (result != api::success)
    Device::get().check(result, fmt::format("{} {}", what, node.source->name()));
}

api::NodeParams zeroed(int type) { return {.type = type, .zeros = {}}; }

class Builder {
 public:
  Builder(OwnedGraph& root, const Blueprint& blueprint, const Binding& binding, bool programmatic)
      : root_(root),
        blueprint_(blueprint),
        binding_(binding),
        programmatic_(programmatic),
        conditions_(blueprint.conditions) {}

  void build() {
    FirstException in_adding, in_ending;
    in_adding.attempt([&] { add(blueprint_.nodes, root_.get()); });
    in_ending.attempt([&] { end_capture(); });
    in_adding.rethrow();
    in_ending.rethrow();
  }

 private:
  void add(const std::vector<Node>& nodes, api::Graph graph) {
    for (const Node& node : nodes) {
      if (node.kind < Node::Kind::If) continue;
      check_for(node,
                device_->create_condition(&conditions_[node.index], graph, device_->context, 0, 0),
                "make a condition for");
    }
    std::vector<std::vector<api::Node>> ends;
    for (const Node& node : nodes) {
      std::vector<api::Node> after;
      std::vector<api::EdgeData> edges;
      for (const int earlier : node.after) {
        const bool early = programmatic_ && node.starts_early && nodes[earlier].is_kernel();
        for (const api::Node end : ends[earlier]) {
          const auto known = std::ranges::find(after, end) - after.begin();
          if (known == std::ssize(after)) {
            after.push_back(end);
            edges.push_back(early ? api::programmatic_edge : api::EdgeData());
          }
        }
      }
      ends.push_back(node.kind == Node::Kind::UsersCalls
                         ? capture(node, after)
                         : std::vector{add(node, graph, after, edges)});
    }
  }

  api::Node add(const Node& node, api::Graph graph, const std::vector<api::Node>& after,
                const std::vector<api::EdgeData>& edges) {
    Filled filled(node, blueprint_, binding_, conditions_);
    api::NodeParams params = zeroed(node.is_kernel() ? api::kernel_node : api::conditional_node);
    if (node.is_kernel()) {
      params.kernel.function = filled.function;
      std::memcpy(params.kernel.dimensions.data(), &filled.dimensions, sizeof filled.dimensions);
      params.kernel.parameters = filled.pointers.data();
    } else {
      params.conditional.condition = conditions_[node.index];
      params.conditional.type =
          node.kind == Node::Kind::While ? api::conditional_while : api::conditional_if;
      params.conditional.bodies = 1;
      params.conditional.context = device_->context;
    }
    api::Node made = nullptr;
    check_for(node,
              device_->add_node(&made, graph, after.data(), edges.data(), after.size(), &params),
              "make a CUDA graph node for");
    if (!node.is_kernel()) add(node.body, params.conditional.body[0]);
    return made;
  }

  /// Returns the nodes that the calls end with. They start from an empty node, so that a library's
  /// own launch attributes make no programmatic edge. They are never in a conditional node.
  std::vector<api::Node> capture(const Node& node, const std::vector<api::Node>& after) {
    api::NodeParams empty = zeroed(api::empty_node);
    api::Node start = nullptr;
    check_for(node,
              device_->add_node(&start, root_.get(), after.data(), nullptr, after.size(), &empty),
              "capture");
    if (!stream_.get()) stream_ = make_stream();
    check_for(node,
              last_captured_
                  ? device_->move_capture(stream_.get(), &start, nullptr, 1, api::set_dependencies)
                  : device_->begin_capture(stream_.get(), root_.get(), &start, nullptr, 1,
                                           api::capture_relaxed),
              "capture");
    last_captured_ = &node;
    Filled(node, blueprint_, binding_).call(*binding_.callbacks[node.index], stream_.get(), true);
    int status = 0;
    const api::Node* last = nullptr;
    const api::EdgeData* edges = nullptr;
    std::size_t count = 0;
    check_for(
        node,
        device_->capture_info(stream_.get(), &status, nullptr, nullptr, &last, &edges, &count),
        "capture");
    if (status == api::capture_invalidated) end_capture();  // which throws
    captured_ends_.insert(captured_ends_.end(), last, last + count);
    return {last, last + count};
  }

  /// All calls are in one capture, since NCCL orders its own host nodes only within one.
  void end_capture() {
    const Node* const node = std::exchange(last_captured_, nullptr);
    if (!node) return;
    // A stream that a call forked must have joined the one that ends. An error shows below.
    device_->move_capture(stream_.get(), captured_ends_.data(), nullptr, captured_ends_.size(),
                          api::set_dependencies);
    api::Graph graph = nullptr;
    const api::Result ended = device_->end_capture(stream_.get(), &graph);
    if (ended != api::success) root_.forget();  // the driver destroys the graph of a failed capture
    check_for(*node, ended, "capture the calls up to those of");
  }

  const InContext device_;
  OwnedGraph& root_;
  const Blueprint& blueprint_;
  const Binding& binding_;
  bool programmatic_;
  std::vector<api::Condition> conditions_;
  OwnedStream stream_;
  const Node* last_captured_ = nullptr;  // while the capture is open
  std::vector<api::Node> captured_ends_;
};

}  // namespace

void Graph::build(const Blueprint& blueprint, const Binding& binding, bool programmatic) {
  const InContext device;
  OwnedGraph graph;
  device->check(device->create_graph(graph.out(), 0), "make a CUDA graph");
  Builder(graph, blueprint, binding, programmatic).build();
  api::UpdateResult why_not;
  if (!executable_.get() ||
      device->update(executable_.get(), graph.get(), &why_not) != api::success) {
    executable_ = {};
    device->check(device->instantiate(executable_.out(), graph.get(), 0),
                  "instantiate a CUDA graph");
  }
  graph_ = std::move(graph);
}

void Graph::build(const Blueprint& blueprint, const Binding& binding) {
  try {
    build(blueprint, binding, is_programmatic_);
  } catch (const Thrown&) {
    throw;
  } catch (const Error& error) {
    if (!is_programmatic_ || std::ranges::none_of(blueprint.nodes, &Node::starts_early)) throw;
    executable_ = {};
    build(blueprint, binding, false);
    is_programmatic_ = false;
    static std::atomic<bool> has_warned{false};
    if (!has_warned.exchange(true))
      fmt::print(stderr, "sennit: using full edges in place of programmatic ones: {}\n",
                 error.what());
  }
}

void Graph::launch() const {
  const InContext device;
  device->check(device->launch_graph(executable_.get(), this_stream()), "launch a CUDA graph");
}

void launch_directly(const Blueprint& blueprint, const Binding& binding, std::size_t& step) {
  const InContext device;
  const api::LaunchAttribute serialisation{api::programmatic_stream_serialization, {1}};
  bool follows_kernel = false;
  bool is_unsure = false;  // the last kernel may end without waiting for those before it
  for (const Node& node : blueprint.nodes) {
    step = node.step;
    const bool early = node.starts_early && follows_kernel;
    const bool may_skip_wait = early && node.kind == Node::Kind::UsersKernel;
    if (std::exchange(is_unsure, may_skip_wait) && !may_skip_wait) wait_for_stream();
    follows_kernel = node.is_kernel();
    Filled filled(node, blueprint, binding);
    if (!node.is_kernel()) {
      filled.call(*binding.callbacks[node.index], this_stream(), false);
      continue;
    }
    const api::LaunchConfig config{filled.dimensions, this_stream(), &serialisation,
                                   early ? 1U : 0U};
    check_for(node, device->launch(&config, filled.function, filled.pointers.data(), nullptr),
              "launch");
  }
  if (is_unsure) wait_for_stream();
}

}  // namespace sennit::backend::cuda
