// MSCCL++ JSON of January 2025, and the spellings of the months around it. A channel joins a kind
// of local buffer to a kind of remote one, and an op names a peer's chunk by a channel.
#include <algorithm>

#include "collective/formats/json_reader.hpp"
#include "collective/limits.hpp"

namespace sennit::collective {
namespace {

class Reader : JsonReader {
 public:
  explicit Reader(const Node& root)
      : JsonReader(root, "inputChunks", "outputChunks", "scratchChunks") {}

  Ir read() {
    for (rank_ = 0; rank_ < plan.size(); ++rank_) {
      read_channels(gpus[rank_]);
      for (const Node& block : blocks_of(rank_)) read_block(block);
    }
    plan.double_scratch = can_double_scratch(plan);
    return std::move(plan);
  }

 private:
  using Key = std::tuple<Buffer, Buffer, Via>;

  void read_channels(const Node& gpu) {
    channels_.clear();
    for (const Node& entry : gpu.items("channels")) {
      const Via kind = via(entry["type"]);
      if (kind == Via::Switch) {
        const Buffer shared = buffer(entry["buff"]);
        for (const Node& group : entry["rankGroups"].items())
          channels_[{shared, shared, kind}].push_back(
              declare_switch(shared, rank_, group["ranks"]));
        continue;
      }
      const Key key{buffer(entry["srcbuff"]), buffer(entry["dstbuff"]), kind};
      for (const Node& peer : entry["connectedTo"].items())
        channels_[key].push_back(declare_channel(kind, rank_, peer));
    }
  }

  void read_block(const Node& node) {
    table_.clear();
    for (const Node& entry : node.items("channels")) {
      const Key key{buffer(entry["src"]), buffer(entry["dst"]), via(entry["ctype"])};
      const std::vector<int>& all = channels_[key];
      for (const Node& id : entry["cids"].items())
        table_[key].push_back(all[id.position(all.size(), "such channels on this rank")]);
    }
    Block& block = plan.ranks[rank_].blocks.emplace_back();
    for (const Node& op : node["ops"].items()) {
      block.push_back(read_op(op));
      block.back().origin.step = static_cast<int>(block.size()) - 1;
    }
  }

  int channel(const Key& key, const Node& entry) {
    const std::vector<int>& table = table_[key];
    return table[entry["id"].position(table.size(), "such channels in this block")];
  }

  static Key key_of(const Node& op, bool out) {
    const Node ends = op[out ? "o_buff" : "i_buff"];
    if (via(op["ctype"]) == Via::Switch) op["ctype"].reject("expected a memory or port channel");
    return {buffer(ends["src"]), buffer(ends["dst"]), via(op["ctype"])};
  }

  Op read_op(const Node& node) {
    const std::string& name = node["name"].text();
    if (name == "nop") return {};  // its "deps" have no effect upstream
    if (name == "barrier") {
      return {.kind = OpKind::Barrier,
              .ids = {node["barrier_id"].integer(0, most::chunks)},
              .arrivals = node["nthread_blocks"].integer(1, most::blocks)};
    }
    if (name != "signal" && name != "wait" && name != "flush") {
      Op op{.kind = OpKind::Data};
      chunks_ = size(node["cnt"]);
      read_data(node, name, op);
      check_shape(op, rank_, node);
      return op;
    }
    const bool out = name != "wait";
    Op op{.kind = name == "signal" ? OpKind::Signal : out ? OpKind::Flush : OpKind::Wait};
    const Key key = key_of(node, out);
    if (name == "flush" && std::get<Via>(key) != Via::Port)
      node.reject("only a port can be flushed");
    for (const Node& entry : node[out ? "o_cids" : "i_cids"].items())
      op.ids.push_back(channel(key, entry));
    return op.ids.empty() ? Op{} : op;
  }

  [[nodiscard]] Ref source(const Node& op, bool packets = false) const {
    return locate({rank_, buffer(op["srcbuff"]), 0, packets}, op["srcoff"], chunks_);
  }

  [[nodiscard]] Ref target(const Node& op, bool packets = false) const {
    return locate({rank_, buffer(op["dstbuff"]), 0, packets}, op["dstoff"], chunks_);
  }

  [[nodiscard]] std::vector<Ref> locals(const Node& list, bool packets) const {
    std::vector<Ref> refs;
    for (const Node& entry : list.items())
      refs.push_back(locate({rank_, buffer(entry["buff"]), 0, packets}, entry["off"], chunks_));
    return refs;
  }

  std::vector<Ref> remotes(const Node& op, bool out, bool packets) {
    const Key key = key_of(op, out);
    const Via kind = std::get<Via>(key);
    std::vector<Ref> refs;
    for (const Node& entry : op[out ? "o_cids" : "i_cids"].items()) {
      const int id = channel(key, entry);
      const Ref ref{plan.channels[id].peer_of(rank_),
                    out ? std::get<1>(key) : std::get<0>(key),
                    0,
                    packets,
                    kind,
                    kind == Via::Port ? id : -1};
      refs.push_back(locate(ref, entry["off"], chunks_));
    }
    return refs;
  }

  Ref through_switch(const Node& op, Ref ref, const Node& list, const Node& offset) {
    const std::vector<Node> entries = list.items();
    if (entries.size() != 1)
      op.reject("it needs one switch channel to load from, and one to store to");
    ref.via = Via::Switch;
    ref.channel = channel({ref.buffer, ref.buffer, Via::Switch}, entries[0]);
    return locate(ref, offset, chunks_);
  }

  void pair_up(const Node& node, const std::vector<Ref>& sources, const std::vector<Ref>& targets,
               Op& op) const {
    if (sources.size() != targets.size())
      node.reject("it has {} sources and {} targets", sources.size(), targets.size());
    for (std::size_t k = 0; k < sources.size(); ++k)
      op.moves.push_back({{sources[k]}, {targets[k]}, chunks_});
  }

  void read_put(const Node& node, const std::string& name, Op& op) {
    const bool port = via(node["ctype"]) == Via::Port;
    op.raw = port && name == "ppkt";
    op.then_signal = port && name.starts_with("pws");
    op.then_flush = port && name == "pwsf";
    const bool packed = op.raw || name == "rppkt";
    const std::vector<Ref> targets = remotes(node, true, name.ends_with("pkt"));
    pair_up(node,
            node.has("srcs") ? locals(node["srcs"], packed)
                             : std::vector(targets.size(), source(node, packed)),
            targets, op);
  }

  void read_data(const Node& node, const std::string& name, Op& op) {
    const auto is = [&](std::initializer_list<std::string_view> names) {
      return std::ranges::find(names, name) != names.end();
    };
    if (is({"put", "pws", "pwsf", "ppkt", "rppkt"})) return read_put(node, name, op);
    if (name == "get")
      return pair_up(node, remotes(node, false, false), locals(node["dsts"], false), op);
    if (!is({"copy", "tpkt", "cpkt", "glres", "rrc", "rrcs", "re", "reduce", "rs", "rpkt",
             "rspkt"}))
      node["name"].reject("unknown instruction \"{}\"", name);

    Move move{{source(node, name == "cpkt")}, {target(node, name == "tpkt")}, chunks_};
    const auto append = [](std::vector<Ref>& list, const std::vector<Ref>& more) {
      list.insert(list.end(), more.begin(), more.end());
    };
    if (name == "glres") {
      move.sources[0] = through_switch(node, move.sources[0], node["i_cids"], node["srcoff"]);
      move.targets[0] = through_switch(node, move.targets[0], node["o_cids"], node["dstoff"]);
    }
    if (is({"rrc", "rrcs"})) append(move.sources, remotes(node, false, false));
    if (is({"re", "reduce", "rs", "rpkt", "rspkt"}))
      append(move.sources, locals(node["srcs"], name.ends_with("pkt")));
    if (is({"rrcs", "rs", "rspkt"})) append(move.targets, remotes(node, true, name == "rspkt"));
    op.moves = {std::move(move)};
  }

  int rank_ = 0;
  int chunks_ = 0;  // in each operand of the op at hand
  std::map<Key, std::vector<int>> channels_;
  std::map<Key, std::vector<int>> table_;
};

}  // namespace

Ir read_json_of_2025(const Node& root) { return Reader(root).read(); }

}  // namespace sennit::collective
