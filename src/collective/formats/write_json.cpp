#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "collective/executor_limits.hpp"
#include "collective/formats/write.hpp"
#include "collective/limits.hpp"
#include "collective/names.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace sennit::collective {
namespace {

using Texts = std::vector<std::string>;

template <class T>
std::ptrdiff_t position_in(const std::vector<T>& list, const T& item) {
  return std::ranges::find(list, item) - list.begin();
}

template <class T>
std::vector<std::ptrdiff_t> positions_in(const std::vector<T>& list, const std::vector<T>& items) {
  std::vector<std::ptrdiff_t> positions;
  positions.reserve(items.size());
  for (const T& item : items) positions.push_back(position_in(list, item));
  return positions;
}

template <class T>
std::string list(const std::vector<T>& items) {
  return fmt::format("[{}]", fmt::join(items, ", "));
}

/// An item on each line.
std::string column(const Texts& items, int indent) {
  if (items.empty()) return "[]";
  const std::string margin = "\n" + std::string(indent, ' ');
  return fmt::format("[{0} {1}{0}]", margin, fmt::join(items, "," + margin + " "));
}

char letter_of(Buffer buffer) { return name_of(buffer)[0]; }

class RankWriter {
 public:
  RankWriter(const Ir& plan, int rank) : plan_(plan), rank_(rank) {
    // Both ends list their channels in the plan's order, which is what pairs them.
    for (int id = 0; id < std::ssize(plan.channels); ++id) {
      const ChannelEnds& ends = plan.channels[id];
      if (ends.first == rank || ends.second == rank)
        channels_[static_cast<int>(ends.via)].push_back(id);
    }
    for (int id = 0; id < std::ssize(plan.switches); ++id) {
      if (std::ranges::count(plan.switches[id].ranks, rank) > 0) channels_[2].push_back(id);
    }
  }

  std::string write() {
    Texts blocks;
    for (const Block& block : plan_.ranks[rank_].blocks)
      blocks.push_back(write(block, blocks.size()));
    if (blocks.empty()) blocks.push_back(write(Block(), 0));  // a kernel needs one
    Texts buffers;
    for (const RemoteBuffer& remote : buffers_) {
      buffers.push_back(
          fmt::format(R"({{"rank": {}, "type": "{}", "access_channel_types": ["{}"]}})",
                      remote.rank, letter_of(remote.buffer), name_of(remote.via)));
    }
    Texts semaphores;
    for (const int initial : plan_.ranks[rank_].semaphores)
      semaphores.push_back(fmt::format(R"({{"init_value": {}}})", initial));
    return fmt::format(
        "{{\"id\": {}, \"input_chunks\": {}, \"output_chunks\": {}, \"scratch_chunks\": {},\n"
        "   \"channels\": {},\n   \"remote_buffers\": {},\n   \"semaphores\": {},\n"
        "   \"threadblocks\": {}}}",
        rank_, plan_.input_chunks, plan_.output_chunks, plan_.scratch_chunks,
        column(declarations(), 3), column(buffers, 3), list(semaphores), column(blocks, 3));
  }

 private:
  [[nodiscard]] Texts declarations() const {
    Texts entries;
    for (const Via via : {Via::Memory, Via::Port}) {
      std::vector<int> peers;
      for (const int id : channels_[static_cast<int>(via)])
        peers.push_back(plan_.channels[id].peer_of(rank_));
      if (peers.empty()) continue;
      entries.push_back(fmt::format(R"({{"channel_type": "{}", "connected_to": {}}})", name_of(via),
                                    list(peers)));
    }
    for (const int id : channels_[2]) {
      const auto& [buffer, ranks] = plan_.switches[id];
      entries.push_back(fmt::format(
          R"({{"channel_type": "switch", "buffer_type": "{}", "rank_groups": [{{"size": {}, "ranks": {}}}]}})",
          letter_of(buffer), plan_.chunks_of(buffer), list(ranks)));
    }
    return entries;
  }

  std::string write(const Block& block, std::size_t id) {
    tables_ = {};
    for (const Op& op : block) tables_.add(plan_, rank_, op);
    Texts channels;
    Texts buffers;
    for (const Via via : {Via::Memory, Via::Port, Via::Switch}) {
      const auto kind = static_cast<int>(via);
      if (!tables_.channels[kind].empty()) {
        channels.push_back(
            fmt::format(R"({{"channel_type": "{}", "channel_ids": {}}})", name_of(via),
                        list(positions_in(channels_[kind], tables_.channels[kind]))));
      }
      if (via == Via::Switch || tables_.buffers[kind].empty()) continue;
      for (const RemoteBuffer& remote : tables_.buffers[kind]) {
        if (position_in(buffers_, remote) == std::ssize(buffers_)) buffers_.push_back(remote);
      }
      buffers.push_back(fmt::format(R"({{"access_channel_type": "{}", "remote_buffer_ids": {}}})",
                                    name_of(via),
                                    list(positions_in(buffers_, tables_.buffers[kind]))));
    }
    Texts ops;
    for (std::size_t first = 0, end = 0; first < block.size(); first = end) {
      end = end_of_step(block, first);
      Texts body;
      for (std::size_t k = first; k < end; ++k) body.push_back(write(block[k]));
      if (block[first].pipeline >= 0) {
        const Pipeline& pipeline = plan_.pipelines[block[first].pipeline];
        body = {fmt::format(
            R"({{"name": "pipeline", "iter_context": {{"unit_size": {}, "num_chunks": {}}}, "ops": {}}})",
            pipeline.unit_bytes, pipeline.chunks, column(body, 6))};
      }
      ops.push_back(std::move(body[0]));
    }
    return fmt::format(R"({{"id": {}, "channels": {}, "remote_buffer_refs": {}, "ops": {}}})", id,
                       list(channels), list(buffers), column(ops, 5));
  }

  [[nodiscard]] std::string write(const Op& op) const {
    std::string text = fmt::format(R"({{"name": "{}")", name_of(op, rank_));
    if (op.kind == OpKind::Data) text += operands(op);
    if (const std::vector<int> ids = channels_of(op); !ids.empty()) {
      const Via via = plan_.channels[ids[0]].via;
      text += fmt::format(R"(, "channel_type": "{}", "channel_ids": {})", name_of(via),
                          list(positions_in(tables_.channels[static_cast<int>(via)], ids)));
    }
    if (op.kind == OpKind::Flush) {  // the executor flushes as many channels as there are targets
      const Texts nothing(op.ids.size(), R"({"type": "i", "index": 0, "size": 1})");
      text += R"(, "dst_buff": )" + list(nothing);
    }
    if (is_semaphore_op(op)) text += R"(, "semaphore_ids": )" + list(op.ids);
    if (op.kind == OpKind::Barrier)
      text += fmt::format(R"(, "barrier_id": {}, "num_threadblocks": {})", op.ids[0], op.arrivals);
    return text + "}";
  }

  [[nodiscard]] std::string operands(const Op& op) const {
    std::array<Texts, 2> lists;
    std::string_view via;
    for_each_ref(op, [&](const Ref& ref, int size, bool written) {
      std::string where = fmt::format(R"("type": "{}")", letter_of(ref.buffer));
      const auto kind = static_cast<int>(ref.via);
      if (ref.via == Via::Switch) {
        where = fmt::format(R"("switch_channel_id": {})",
                            position_in(tables_.channels[kind], ref.channel));
      } else if (ref.rank != rank_) {
        where = fmt::format(R"("buffer_id": {})",
                            position_in(tables_.buffers[kind], {ref.rank, ref.buffer, ref.via}));
      }
      if (ref.via == Via::Switch || ref.rank != rank_) via = name_of(ref.via);
      lists[written ? 1 : 0].push_back(
          fmt::format(R"({{{}, "index": {}, "size": {}}})", where, ref.index, size));
    });
    std::string text =
        fmt::format(R"(, "src_buff": {}, "dst_buff": {})", list(lists[0]), list(lists[1]));
    if (!via.empty() && !uses_port(op)) text += fmt::format(R"(, "channel_type": "{}")", via);
    if (op.moves[0].sources.size() > 1 || op.moves[0].sources[0].via == Via::Switch) {
      text += fmt::format(R"(, "reduce_op": "{}")", name_of(plan_.reduction));
    }
    if (op.slice.members > 1)
      text += fmt::format(R"(, "tbg_info": {{"tb_id": {}, "tbg_size": {}}})", op.slice.member,
                          op.slice.members);
    return text;
  }

  const Ir& plan_;
  int rank_;
  std::array<std::vector<int>, 3> channels_;  // by Via
  std::vector<RemoteBuffer> buffers_;
  Tables tables_;  // of the block at hand
};

}  // namespace

std::string write_json(const Ir& plan) {
  Texts gpus;
  std::int64_t bytes = 0;
  for (int rank = 0; rank < plan.size(); ++rank) {
    gpus.push_back(RankWriter(plan, rank).write());
    bytes += std::ssize(gpus.back()) + 1024;
    if (bytes > most::file_bytes)
      fail("\"{}\" would be over the limit of {} MiB as JSON", plan.name, most::file_bytes >> 20);
  }
  const LaunchHints& hints = plan.hints;
  return fmt::format(
      "{{\n \"name\": {},\n \"collective\": {},\n \"protocol\": \"{}\",\n \"inplace\": {},\n"
      " \"reuse_resources\": {},\n \"use_double_scratch_buffer\": {},\n \"buffer_alignment\": {},\n"
      " \"num_threads_per_block\": {},\n \"min_message_size\": {},\n \"max_message_size\": {},\n"
      " \"gpus\": {}\n}}\n",
      json_string(plan.name),
      json_string(plan.collective == Collective::Custom ? plan.custom_name
                                                        : name_of(plan.collective)),
      uses_packets(plan) ? "LL" : "Simple", plan.in_place, hints.reuse_resources,
      plan.double_scratch, hints.alignment, hints.threads, hints.min_bytes, hints.max_bytes,
      column(gpus, 1));
}

}  // namespace sennit::collective
