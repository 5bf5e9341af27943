// What the two generations of MSCCL++ JSON have in common.
#pragma once

#include <array>
#include <map>
#include <tuple>

#include "collective/compile/program_state.hpp"
#include "collective/formats/json_node.hpp"

namespace sennit::collective {

class JsonReader {
 public:
  /// Reads the header, and the chunk counts under the given keys.
  JsonReader(const Node& root, const char* input_key, const char* output_key,
             const char* scratch_key);

  Ir plan;
  std::vector<Node> gpus;

  /// A rank's k-th channel of a kind to a peer is that peer's k-th to it.
  int declare_channel(Via via, int rank, const Node& node);
  int declare_switch(Buffer buffer, int rank, const Node& members);
  [[nodiscard]] int peer(int rank, const Node& node) const;
  [[nodiscard]] std::vector<Node> blocks_of(int rank) const;

  /// Checks that `size` chunks from `index` lie in the buffer.
  [[nodiscard]] Ref locate(Ref ref, const Node& index, int size) const;
  /// Checks that an op's moves are what its name says.
  void check_shape(const Op& op, int rank, const Node& node) const;

  static Buffer buffer(const Node& node);
  static Via via(const Node& node);
  static int size(const Node& node);

 private:
  void read_chunk_counts(const char* input_key, const char* output_key, const char* scratch_key);

  bool packets_allowed_ = false;
  std::array<std::vector<int>, 3> declared_chunks_;    // by buffer, then by rank
  std::map<std::tuple<Via, int, int>, int> declared_;  // by kind, rank and peer
  ChannelBook paired_;
  std::map<std::tuple<Buffer, std::vector<int>, int>, int> switches_declared_;
  std::map<std::tuple<Buffer, std::vector<int>, int>, int> switches_;
};

Ir read_json_of_2025(const Node& root);
Ir read_json_of_today(const Node& root);

}  // namespace sennit::collective
