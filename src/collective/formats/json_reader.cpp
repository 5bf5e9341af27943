#include "collective/formats/json_reader.hpp"

#include <algorithm>

#include "collective/formats/read.hpp"
#include "collective/limits.hpp"
#include "collective/names.hpp"
#include "support/text.hpp"

namespace sennit::collective {
namespace {

LaunchHints hints_of(const Node& root) {
  LaunchHints hints;
  if (const auto node = root.find("reuse_resources")) hints.reuse_resources = node->flag();
  if (const auto node = root.find("buffer_alignment"))
    hints.alignment = node->integer(1, most::alignment);
  if (const auto node = root.find("num_threads_per_block"))
    hints.threads = node->integer(1, most::threads);
  if (const auto node = root.find("min_message_size")) hints.min_bytes = node->bytes();
  if (const auto node = root.find("max_message_size")) hints.max_bytes = node->bytes();
  if (hints.min_bytes > hints.max_bytes)
    root["min_message_size"].reject("it is over max_message_size, so the plan is never chosen");
  return hints;
}

}  // namespace

Ir read_json(std::string_view text) {
  const Node root = Node::parse(text);
  const std::vector<Node> gpus = root["gpus"].items();
  if (gpus.empty() || gpus.size() > most::ranks)
    root["gpus"].reject("{} ranks; the limits are 1 and {}", gpus.size(), most::ranks);
  return gpus[0].has("inputChunks") ? read_json_of_2025(root) : read_json_of_today(root);
}

JsonReader::JsonReader(const Node& root, const char* input_key, const char* output_key,
                       const char* scratch_key)
    : gpus(root["gpus"].items()) {
  plan.name = root["name"].text();
  plan.custom_name = root[root.has("colletive") ? "colletive" : "collective"].text();
  plan.collective = collective_named(plan.custom_name);
  plan.in_place = root["inplace"].flag();
  plan.hints = hints_of(root);
  const std::string& protocol = root["protocol"].text();
  if (protocol != "Simple" && protocol != "LL")
    root["protocol"].reject(R"(expected "Simple" or "LL", not "{}")", protocol);
  packets_allowed_ = protocol == "LL";
  plan.ranks.resize(gpus.size());
  read_chunk_counts(input_key, output_key, scratch_key);
}

void JsonReader::read_chunk_counts(const char* input_key, const char* output_key,
                                   const char* scratch_key) {
  int& input = plan.input_chunks;
  int& output = plan.output_chunks;
  const bool custom = plan.collective == Collective::Custom;
  for (int rank = 0; rank < plan.size(); ++rank) {
    static_cast<void>(gpus[rank]["id"].integer(rank, rank));
    for (const auto& [key, count] :
         {std::pair(input_key, &input), std::pair(output_key, &output)}) {
      const int here = gpus[rank][key].integer(0, most::chunks);
      if (here != 0 && *count != 0 && here != *count && !custom)
        gpus[rank][key].reject("{}, but an earlier rank has {}", counted(here, "chunk", "chunks"),
                               *count);
      *count = std::max(*count, here);
      declared_chunks_[count == &input ? 0 : 1].push_back(here);
    }
    declared_chunks_[2].push_back(gpus[rank][scratch_key].integer(0, most::chunks));
  }
  plan.scratch_chunks = std::ranges::max(declared_chunks_[2]);
  if (input == 0 && output == 0) gpus[0].reject("it has neither input nor output chunks");
  // In place, a count is often left as 0.
  const int share = input != 0 ? input / plan.input_shares() : output / plan.output_shares();
  if (input == 0) input = share * plan.input_shares();
  if (output == 0) output = share * plan.output_shares();
  if (custom) return;
  if (input != share * plan.input_shares() || output != share * plan.output_shares() ||
      std::max(input, output) > most::chunks) {
    gpus[0].reject(
        "{} input and {} output chunks do not suit {} on {} ranks, with at most {} chunks", input,
        output, name_of(plan.collective), plan.size(), most::chunks);
  }
}

int JsonReader::peer(int rank, const Node& node) const {
  const int other = node.position(plan.ranks.size(), "ranks");
  if (other == rank) node.reject("rank {} names itself as a peer", rank);
  return other;
}

int JsonReader::declare_channel(Via via, int rank, const Node& node) {
  const int other = peer(rank, node);
  const int number = declared_[{via, rank, other}]++;
  return paired_.find(plan, via, rank, other, {number, 0});
}

int JsonReader::declare_switch(Buffer buffer, int rank, const Node& members) {
  std::vector<int> ranks;
  for (const Node& member : members.items())
    ranks.push_back(member.position(plan.ranks.size(), "ranks"));
  std::ranges::sort(ranks);
  if (std::ranges::adjacent_find(ranks) != ranks.end()) members.reject("a rank is listed twice");
  if (!std::ranges::binary_search(ranks, rank))
    members.reject("rank {} is not in its own group", rank);
  const int number = switches_declared_[{buffer, ranks, rank}]++;
  const auto [at, is_new] =
      switches_.try_emplace({buffer, ranks, number}, static_cast<int>(plan.switches.size()));
  if (is_new) plan.switches.push_back({buffer, ranks});
  return at->second;
}

std::vector<Node> JsonReader::blocks_of(int rank) const {
  const Node list = gpus[rank]["threadblocks"];
  std::vector<Node> blocks = list.items();
  if (blocks.size() > most::blocks) list.reject("over the limit of {} blocks", most::blocks);
  for (int id = 0; id < std::ssize(blocks); ++id)
    static_cast<void>(blocks[id]["id"].integer(id, id));
  return blocks;
}

Ref JsonReader::locate(Ref ref, const Node& index, int size) const {
  ref.index = index.integer(0, most::chunks);
  if (ref.packets && ref.buffer != Buffer::Scratch) index.reject("packets must lie in scratch");
  if (ref.packets && !packets_allowed_) index.reject(R"(packets need the protocol "LL")");
  for (const int rank : plan.holders(ref)) {
    const int declared = declared_chunks_[static_cast<int>(ref.buffer)][rank];
    const int chunks =
        declared > 0 || ref.buffer == Buffer::Scratch ? declared : plan.chunks_of(ref.buffer);
    if (ref.index + size <= chunks) continue;
    index.reject("chunks [{}, {}) are out of range: the {} of rank {} has {}", ref.index,
                 ref.index + size, name_of(ref.buffer), rank, chunks);
  }
  return ref;
}

void JsonReader::check_shape(const Op& op, int rank, const Node& node) const {
  if (op.moves.empty()) node.reject("it has no operands");
  for (const Move& move : op.moves) {
    if (!shape_of(move, rank) || shape_of(move, rank) != shape_of(op.moves[0], rank))
      node.reject("its operands do not suit \"{}\"", node["name"].text());
  }
}

Buffer JsonReader::buffer(const Node& node) {
  if (const std::optional<Buffer> buffer = buffer_named(node.text())) return *buffer;
  node.reject(R"(expected "i", "o" or "s", not "{}")", node.text());
}

Via JsonReader::via(const Node& node) {
  const std::string& name = node.text();
  if (name == "memory" || name == "sm") return Via::Memory;
  if (name == "port" || name == "proxy") return Via::Port;
  if (name == "switch" || name == "nvls") return Via::Switch;
  node.reject("unknown kind of channel \"{}\"", name);
}

int JsonReader::size(const Node& node) { return node.integer(1, most::chunks); }

}  // namespace sennit::collective
