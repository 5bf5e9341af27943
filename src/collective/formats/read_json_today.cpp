// MSCCL++ JSON since August 2025. Every id in an op is a position in one of its block's tables.
#include <algorithm>
#include <array>

#include "collective/executor_limits.hpp"
#include "collective/formats/json_reader.hpp"
#include "collective/limits.hpp"
#include "collective/names.hpp"
#include "support/text.hpp"

namespace sennit::collective {
namespace {

class TodaysReader : JsonReader {
 public:
  explicit TodaysReader(const Node& root)
      : JsonReader(root, "input_chunks", "output_chunks", "scratch_chunks") {
    if (const auto node = root.find("use_double_scratch_buffer"))
      plan.double_scratch = node->flag();
  }

  Ir read() {
    for (rank_ = 0; rank_ < plan.size(); ++rank_) {
      read_declarations(gpus[rank_]);
      for (const Node& block : blocks_of(rank_)) read_block(block);
    }
    return std::move(plan);
  }

 private:
  void stale(const char* what) {
    if (rank_ == 0) plan.findings.push_back({Finding::Kind::Stale, what});
  }

  void read_declarations(const Node& gpu) {
    if (gpu["input_chunks"].integer(0, most::chunks) == 0 ||
        gpu["output_chunks"].integer(0, most::chunks) == 0)
      stale("a count of chunks is 0, and today's loader divides by it");
    channels_ = {};
    for (const Node& entry : gpu.items("channels")) {
      const Via kind = via(entry["channel_type"]);
      std::vector<int>& list = channels_[static_cast<int>(kind)];
      if (kind != Via::Switch) {
        for (const Node& peer : entry["connected_to"].items())
          list.push_back(declare_channel(kind, rank_, peer));
        continue;
      }
      const bool old_key = !entry.has("buffer_type") && entry.has("buff");
      if (old_key) stale(R"(a switch channel has "buff" where today's loader reads "buffer_type")");
      for (const Node& group : entry["rank_groups"].items())
        list.push_back(
            declare_switch(buffer(entry[old_key ? "buff" : "buffer_type"]), rank_, group["ranks"]));
    }
    remote_buffers_.clear();
    for (const Node& entry : gpu.items("remote_buffers"))
      remote_buffers_.push_back({peer(rank_, entry["rank"]), buffer(entry["type"]), Via::Memory});
    for (const Node& entry : gpu.items("semaphores"))
      plan.ranks[rank_].semaphores.push_back(entry["init_value"].integer(0, most::tokens));
  }

  void read_block(const Node& node) {
    tables_ = {};
    for (const Node& entry : node.items("channels")) {
      const auto kind = static_cast<int>(via(entry["channel_type"]));
      for (const Node& id : entry["channel_ids"].items()) {
        tables_.channels[kind].push_back(channels_[kind][id.position(
            channels_[kind].size(), "channels of this kind on this rank")]);
      }
    }
    for (const Node& entry : node.items("remote_buffer_refs")) {
      const Via kind = direct_via(entry["access_channel_type"]);
      for (const Node& id : entry["remote_buffer_ids"].items()) {
        tables_.buffers[static_cast<int>(kind)].push_back(
            remote_buffers_[id.position(remote_buffers_.size(), "remote buffers on this rank")]);
      }
    }
    Block& block = plan.ranks[rank_].blocks.emplace_back();
    int step = 0;
    for (const Node& op : node["ops"].items()) {
      if (op["name"].text() == "pipeline") {
        read_pipeline(op, step, block);
      } else {
        block.push_back(read_op(op, {step}));
      }
      ++step;
    }
  }

  void read_pipeline(const Node& node, int step, Block& block) {
    const Node context = node["iter_context"];
    plan.pipelines.push_back(
        {context["unit_size"].wide(1, most::unit_bytes), size(context["num_chunks"])});
    int inner = 0;
    for (const Node& op : node["ops"].items()) {
      if (op["name"].text() == "pipeline") op.reject("pipelines do not nest");
      block.push_back(read_op(op, {step, inner++}));
      block.back().pipeline = static_cast<int>(plan.pipelines.size()) - 1;
    }
  }

  static Via direct_via(const Node& node) {
    if (via(node) == Via::Switch) node.reject("expected a memory or port channel");
    return via(node);
  }

  [[nodiscard]] int channel(Via kind, const Node& id) const {
    const std::vector<int>& table = tables_.channels[static_cast<int>(kind)];
    return table[id.position(table.size(),
                             fmt::format("{} channels in this block", name_of(kind)))];
  }

  Op read_op(const Node& node, const Origin& origin) {
    const std::string& name = node["name"].text();
    Op op{.relaxed = name == "rlxsignal" || name == "rlxwait", .origin = origin};
    const std::string_view plain = std::string_view(name).substr(op.relaxed ? 3 : 0);
    if (plain == "signal" || plain == "wait" || plain == "flush") {
      op.kind = plain == "signal" ? OpKind::Signal : plain == "wait" ? OpKind::Wait : OpKind::Flush;
      const Via kind = direct_via(node["channel_type"]);
      if (op.kind == OpKind::Flush && kind != Via::Port) node.reject("only a port can be flushed");
      for (const Node& id : node["channel_ids"].items()) op.ids.push_back(channel(kind, id));
    } else if (name == "sem_acquire" || name == "sem_release") {
      op.kind = name == "sem_acquire" ? OpKind::Acquire : OpKind::Release;
      for (const Node& id : node["semaphore_ids"].items())
        op.ids.push_back(
            id.position(plan.ranks[rank_].semaphores.size(), "semaphores on this rank"));
    } else if (name == "barrier") {
      op.kind = OpKind::Barrier;
      op.ids = {node["barrier_id"].integer(0, most::chunks)};
      op.arrivals = node["num_threadblocks"].integer(1, most::blocks);
    } else if (name != "nop") {
      read_data(node, op);
    }
    if (op.kind != OpKind::Data && op.ids.empty()) op.kind = OpKind::Nop;
    return op;
  }

  void read_data(const Node& node, Op& op) {
    std::string name = node["name"].text();
    op.kind = OpKind::Data;
    op.then_flush = name == "pwsf";
    op.then_signal = op.then_flush || name == "pws";
    const std::optional<Node> type = node.find("channel_type");
    const bool port = type && type->text() != "none" && via(*type) == Via::Port;
    if (op.then_signal && !port) node.reject("\"{}\" needs a port channel", name);
    op.raw = port && name == "ppkt";
    const bool pairwise = op.then_signal || name == "put" || name == "get" || name == "ppkt";
    if (op.then_signal) name = "put";
    if (op.raw) name = "rppkt";
    const auto shape = std::ranges::find(shapes(), name, &Shape::name);
    if (shape == shapes().end()) node["name"].reject("unknown instruction \"{}\"", name);

    const std::vector<Node> sources = node["src_buff"].items();
    const std::vector<Node> targets = node["dst_buff"].items();
    if (sources.empty() || (pairwise && sources.size() != targets.size()))
      node.reject("it has {} sources and {} targets", sources.size(), targets.size());
    for (std::size_t k = 0; k < sources.size(); ++k) {
      if (pairwise || k == 0) op.moves.push_back({.size = size(sources[k]["size"])});
      Move& move = op.moves.back();
      move.sources.push_back(
          read_ref(sources[k], shape->sources, move.sources.size(), move.size, port));
    }
    for (std::size_t k = 0; k < targets.size(); ++k) {
      Move& move = op.moves[pairwise ? k : 0];
      move.targets.push_back(
          read_ref(targets[k], shape->targets, move.targets.size(), move.size, port));
      if (port) route(move.targets.back(), node["channel_ids"], k);
    }
    check_shape(op, rank_, node);
    if (const auto group = node.find("tbg_info")) {
      op.slice.members = (*group)["tbg_size"].integer(1, most::group);
      op.slice.member = (*group)["tb_id"].integer(0, op.slice.members - 1);
    }
    if ((sources.size() > 1 && !pairwise) || name.starts_with("glre")) read_operator(node);
  }

  void route(Ref& target, const Node& list, std::size_t k) const {
    const std::vector<Node> ids = list.items();
    if (k >= ids.size()) list.reject("each target needs a channel");
    target.channel = channel(Via::Port, ids[k]);
    const int peer = plan.channels[target.channel].peer_of(rank_);
    if (peer != target.rank)
      ids[k].reject("this channel leads to rank {}, but the target is on rank {}", peer,
                    target.rank);
  }

  void read_operator(const Node& node) {
    const std::string name = node.has("reduce_op") ? node["reduce_op"].text() : "sum";
    using enum Reduction;
    const Reduction reduction = name == name_of(Min) ? Min : name == name_of(Max) ? Max : Sum;
    if (name != name_of(reduction)) node["reduce_op"].reject(R"(expected "sum", "min" or "max")");
    if (std::exchange(reduces_, true) && reduction != plan.reduction)
      node.reject("it reduces by {}, and an earlier step by {}", name, name_of(plan.reduction));
    plan.reduction = reduction;
  }

  [[nodiscard]] Ref read_ref(const Node& node, std::string_view pattern, std::size_t k, int chunks,
                             bool port) const {
    const char letter = pattern[std::min(k, pattern.find_last_not_of('+'))];
    Ref ref{.rank = rank_, .packets = letter >= 'a'};
    if (letter == 'W' || letter == 'w') {
      ref.via = Via::Switch;
      ref.channel = channel(Via::Switch, node["switch_channel_id"]);
      ref.buffer = plan.switches[ref.channel].buffer;
    } else if (letter == 'R' || letter == 'r') {
      ref.via = port ? Via::Port : Via::Memory;
      const auto& table = tables_.buffers[static_cast<int>(ref.via)];
      const RemoteBuffer& remote =
          table[node["buffer_id"].position(table.size(), "such remote buffers in this block")];
      ref.rank = remote.rank;
      ref.buffer = remote.buffer;
    } else {
      ref.buffer = buffer(node["type"]);
    }
    if (size(node["size"]) != chunks)
      node["size"].reject("{}, but its source has {}",
                          counted(size(node["size"]), "chunk", "chunks"), chunks);
    return locate(ref, node["index"], chunks);
  }

  int rank_ = 0;
  bool reduces_ = false;
  std::array<std::vector<int>, 3> channels_;  // the rank's, by Via
  std::vector<RemoteBuffer> remote_buffers_;
  Tables tables_;
};

}  // namespace

Ir read_json_of_today(const Node& root) { return TodaysReader(root).read(); }

}  // namespace sennit::collective
