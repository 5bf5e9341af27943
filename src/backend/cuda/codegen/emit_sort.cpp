// The step of sort_by_key that finds the order, over headers/sennit_sort.cuh.
#include "backend/cuda/codegen/emit_kernel.hpp"

#include <algorithm>
#include <limits>

#include "backend/cuda/driver/device.hpp"
#include "ir/evaluate.hpp"
#include "support/rounding.hpp"

namespace sennit::backend::cuda {
namespace {

class SortWriter {
 public:
  SortWriter(const Launch& launch, ScratchPlan& scratch)
      : keys_(launch.views[0]),
        order_(launch.views[1].buffer),
        items_(launch.views[2].buffer),
        count_(keys_.layout.extents[0]),
        passes_(ir::size_of(keys_.layout.type)),
        blocks_(std::min(ceil_div(count_, least_keys_a_block),
                         blocks_a_multiprocessor * Device::get().multiprocessors)),
        counts_(scratch.reserve(radix * blocks_ * warps * word)),
        totals_(scratch.reserve(radix * word)) {}

  [[nodiscard]] std::vector<KernelText> write() const {
    std::vector<KernelText> kernels;
    for (int pass = 0; pass < passes_; ++pass) {
      kernels.push_back(over_keys(pass, "count_digits(count, shift, counts, read);\n"));
      kernels.push_back(scan());
      kernels.push_back(move(pass));
    }
    return kernels;
  }

 private:
  static constexpr std::int64_t radix = 256, warps = 8, word = 8;
  static constexpr std::int64_t least_keys_a_block = 4096, blocks_a_multiprocessor = 4;

  [[nodiscard]] std::string bits() const { return fmt::format("u{}", 8 * passes_); }
  [[nodiscard]] const char* index() const {
    return count_ <= std::numeric_limits<std::uint32_t>::max() ? "u32" : "i64";
  }
  /// What a pass leaves for the next: part 0 is the keys' ranks, and 1 where they came from.
  [[nodiscard]] Word left_by(int pass, int part) const {
    return {Word::Kind::Buffer, items_, (pass % 2 * 2 + part) * count_ * word};
  }

  [[nodiscard]] KernelText started(std::int64_t blocks, std::string body) const {
    KernelText text{.body = std::move(body)};
    text.dimensions = {{static_cast<unsigned>(blocks), 1, 1}, {warps * warp_threads, 1, 1}};
    text.add_parameter("i64* counts", {Word::in_scratch(counts_)});
    text.add_parameter("i64* totals", {Word::in_scratch(totals_)});
    return text;
  }

  [[nodiscard]] std::string first_rank() const {
    const ir::Type type = keys_.layout.type;
    if (type == ir::Type::Bool) return "u8(keys[k * stride] != 0)";
    const ir::Bits infinity = ir::to_bits(std::numeric_limits<double>::infinity());
    return fmt::format("rank_of<{}, {}, {:#x}ull>(keys[k * stride])", bits(), ir::is_signed(type),
                       ir::is_float(type) ? ir::convert(infinity, ir::Type::F64, type) : 0);
  }

  [[nodiscard]] KernelText over_keys(int pass, std::string_view call) const {
    KernelText text =
        started(blocks_, fmt::format("const auto read = [&](i64 k) {{ return {}; }};\n{}",
                                     pass == 0 ? first_rank() : "keys[k]", call));
    text.dimensions.shared_bytes = warps * radix * word;
    text.add_parameter(fmt::format("const {}* keys", bits()),
                       {pass == 0 ? Word{Word::Kind::Buffer, keys_.buffer, keys_.layout.offset}
                                  : left_by(pass - 1, 0)});
    text.add_parameter("i64 stride", {Word::of(keys_.layout.strides[0])});
    text.add_parameter("i64 count", {Word::of(count_)});
    text.add_parameter("int shift", {Word::of(word * pass)});
    return text;
  }

  [[nodiscard]] KernelText scan() const {
    KernelText text = started(radix / warps, "scan_counts(stretches, counts, totals);\n");
    text.add_parameter("int stretches", {Word::of(blocks_ * warps)});
    return text;
  }

  [[nodiscard]] KernelText move(int pass) const {
    const bool is_last = pass == passes_ - 1;
    KernelText text = over_keys(
        pass,
        fmt::format("move_keys(count, shift, counts, totals, read, [&](i64 k, {} key, i64 to) "
                    "{{\n{}order[to] = {};\n}});\n",
                    bits(), is_last ? "" : "moved[to] = key;\n", pass == 0 ? "k" : "from[k]"));
    if (pass > 0)
      text.add_parameter(fmt::format("const {}* from", index()), {left_by(pass - 1, 1)});
    if (!is_last) text.add_parameter(fmt::format("{}* moved", bits()), {left_by(pass, 0)});
    text.add_parameter(fmt::format("{}* order", is_last ? "i64" : index()),
                       {is_last ? Word{Word::Kind::Buffer, order_} : left_by(pass, 1)});
    return text;
  }

  ir::ViewBinding keys_;
  int order_;
  int items_;
  std::int64_t count_;
  int passes_;
  std::int64_t blocks_;
  std::int64_t counts_;  // these two are in scratch
  std::int64_t totals_;
};

}  // namespace

std::vector<KernelText> emit_sort(const Launch& launch, ScratchPlan& scratch) {
  return SortWriter(launch, scratch).write();
}

}  // namespace sennit::backend::cuda
