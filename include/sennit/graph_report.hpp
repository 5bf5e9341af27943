// What a Graph says about itself.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sennit {

/// A body of `repeat`, `repeat_while` or `run_if` counts once.
struct GraphStats {
  int loops = 0;    ///< parallel loops recorded, with each `deep_copy` and `fill`
  int kernels = 0;  ///< what they became after fusion
  int programmatic_edges = 0;
  int temporaries_removed = 0;       ///< views made in the capture that are never allocated
  std::int64_t temporary_bytes = 0;  ///< the memory that the other temporaries share
};

/// Later releases may add kinds.
enum class NodeKind : std::uint8_t {
  Kernel,
  Native,
  Host,
  Copy,
  Fill,
  Rotate,
  Repeat,
  While,
  If,
  Transfer
};

/// A step of the graph, after fusion.
struct GraphNode {
  NodeKind kind = NodeKind::Kernel;
  std::vector<std::string>
      labels;       ///< of the calls in it; of a Transfer, its call, its data and how it travels
  int parent = -1;  ///< the Repeat, While or If whose body holds it
};

enum class EdgeKind : std::uint8_t {
  Full,          ///< `to` starts when `from` has ended
  Programmatic,  ///< `to` may start earlier, and waits only for what it needs
};

/// Between two nodes of one body, named by their places in `nodes()`.
struct GraphEdge {
  int from = 0;
  int to = 0;
  EdgeKind kind = EdgeKind::Full;
  bool to_next_pass = false;
};

/// One node's totals over a launch.
struct KernelProfile {
  int node = 0;
  std::string name;
  std::int64_t runs = 0;
  double seconds = 0;
  double bytes = 0;  ///< of the arrays read, and of those written, once for each run

  [[nodiscard]] double gigabytes_per_second() const {
    return seconds > 0 ? bytes / seconds / 1e9 : 0;
  }
};

struct GraphProfile {
  double seconds = 0;
  std::vector<KernelProfile> kernels;
  std::string table;  ///< the same, for people
};

}  // namespace sennit
