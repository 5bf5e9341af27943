#include <algorithm>
#include <bit>

#include "backend/cpu/compile.hpp"
#include "backend/cuda/device.hpp"
#include "backend/cuda/nvrtc.hpp"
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
  std::uint64_t bytes = 0;
  for (const graph::Buffer& buffer : program.buffers) {
    if (buffer.is_array && &buffer == &program.buffers[buffer.home]) bytes += buffer.bytes;
  }
  int ranks = 1;
  for (const auto& transfer : program.transfers) ranks = std::max(ranks, transfer->party().size());
  const bool on_gpu = static_cast<bool>(defaults.gpu);
  return {.graph = short_hash(text),
          .size_class = static_cast<int>(std::bit_width(bytes)),
          .cpu = on_gpu ? backend::cuda::Device::get().name : backend::cpu::host_cpu_name(),
          .features = short_hash(on_gpu ? backend::cuda::compiler_identity()
                                        : backend::cpu::target_identity()),
          .threads = on_gpu ? defaults.gpu.multiprocessors : defaults.threads,
          .ranks = ranks};
}

std::string name_of(const graph::Program& program) {
  constexpr std::size_t most_labels = 3;
  constexpr std::size_t longest_label = 40;
  std::vector<std::string> labels;
  graph::for_each_node(
      program.nodes,
      [&](const graph::Loop& loop) {
        const std::string label = loop.source.label.substr(0, longest_label);
        if (loop.role == graph::Role::Loop && labels.size() <= most_labels && !label.empty() &&
            std::ranges::count(labels, label) == 0)
          labels.push_back(label);
      },
      [](const graph::Control& /*control*/) {});
  if (labels.size() > most_labels) labels.back() = "...";
  std::string name;
  for (const std::string& label : labels) name += (name.empty() ? "" : ", ") + label;
  return name;
}

}  // namespace sennit::records
