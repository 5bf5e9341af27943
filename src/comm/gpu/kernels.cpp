#include "comm/gpu/kernels.hpp"

#include <map>

#include "backend/cuda/driver/module.hpp"
#include "comm/spec.hpp"
#include "comm/transport/bytes.hpp"
#include "support/rounding.hpp"

namespace sennit::comm::gpu {
namespace {

constexpr int most_dimensions = detail::max_rank + 1;  // the last is a complex number's parts
constexpr std::int64_t blocks_per_multiprocessor = 8;

/// In words.
struct Copy {
  std::array<std::int64_t, most_dimensions> extents;
  std::array<std::int64_t, most_dimensions> strides;
  std::int64_t first, count, shares, share_length, packed_stride, unpacks;
};

constexpr std::string_view copy_source = R"(
struct Copy {
  long long extents[dimensions], strides[dimensions];
  long long first, count, shares, share_length, packed_stride, unpacks;
};

extern "C" __global__ void comm_copy(Word* view, Word* packed, Copy copy) {
  const long long step = (long long)gridDim.x * blockDim.x;
  for (long long k = (long long)blockIdx.x * blockDim.x + threadIdx.x; k < copy.shares * copy.count;
       k += step) {
    const long long share = copy.shares == 1 ? 0 : k / copy.count, within = k - share * copy.count;
    long long rest = share * copy.share_length + copy.first + within, offset = 0;
#pragma unroll
    for (int d = dimensions - 1; d > 0; --d) {
      if (copy.extents[d] == 1) continue;
      offset += rest % copy.extents[d] * copy.strides[d];
      rest /= copy.extents[d];
    }
    Word* const in_view = view + offset + rest * copy.strides[0];
    Word* const in_copy = packed + share * copy.packed_stride + within;
    *(copy.unpacks ? in_view : in_copy) = *(copy.unpacks ? in_copy : in_view);
  }
}
)";

constexpr std::string_view fold_source = R"(
extern "C" __global__ void comm_fold(const Element* from, int terms, Element* to, long long count) {
  const long long step = (long long)gridDim.x * blockDim.x;
  for (long long k = (long long)blockIdx.x * blockDim.x + threadIdx.x; k < count; k += step) {
    Element all = from[k];
    for (int term = 1; term < terms; ++term) all = combine(all, from[term * count + k]);
    to[k] = all;
  }
}
)";

/// A NaN beats any number, and -0 is less than +0.
constexpr std::string_view floating_extreme = R"(union { Element value; Bits bits; } x{a}, y{b};
  if (a != a && b != b) x.bits |= y.bits;
  else if (a == b) x.bits = least ? x.bits | y.bits : x.bits & y.bits;
  else if (b != b || (least ? b < a : a < b)) return b;
  return x.value;)";

std::string integer_of(int bytes, bool is_signed) {
  const char* name = bytes == 1 ? "char" : bytes == 2 ? "short" : bytes == 4 ? "int" : "long long";
  return fmt::format("{} {}", is_signed ? "signed" : "unsigned", name);
}

std::int64_t blocks_for(std::int64_t items) {
  return std::min(ceil_div(items, block_threads),
                  cuda::Device::get().multiprocessors * blocks_per_multiprocessor);
}

void copy(const DeviceView& view, Address packed, const Stretch& stretch, bool unpacks,
          api::Stream stream) {
  if (stretch.bytes == 0) return;
  const ir::Layout& layout = *view.layout;
  if (is_packed(layout) && stretch.shares == 1) {
    const cuda::InContext device;
    const Address own = view.first + stretch.first;
    return device->check(
        device->copy(unpacks ? own : packed, unpacks ? packed : own, stretch.bytes, stream),
        "copy a transfer's data");
  }
  const int word = ir::size_of(layout.type);
  Copy copy{.first = stretch.first / word,
            .count = stretch.bytes / word,
            .shares = stretch.shares,
            .share_length = view.bytes() / word / stretch.shares,
            .packed_stride = stretch.packed_stride / word,
            .unpacks = unpacks ? 1 : 0};
  copy.extents.fill(1);
  copy.strides.fill(1);
  if (!is_packed(layout)) {
    for (int d = 0; d < layout.rank; ++d) {
      copy.extents[d] = layout.extents[d];
      copy.strides[d] = layout.strides[d] * layout.parts;
    }
    copy.extents.back() = layout.parts;
  }
  const std::string source = fmt::format("using Word = {};\nconstexpr int dimensions = {};\n{}",
                                         integer_of(word, false), most_dimensions, copy_source);
  launch(kernel_in(source, "comm_copy"), blocks_for(copy.count * copy.shares), stream,
         {&view.first, &packed, &copy});
}

}  // namespace

void pack(const DeviceView& from, Address to, const Stretch& stretch, api::Stream stream) {
  copy(from, to, stretch, false, stream);
}

void unpack(Address from, const DeviceView& to, const Stretch& stretch, api::Stream stream) {
  copy(to, from, stretch, true, stream);
}

void fold(Address from, int terms, Address to, std::int64_t bytes, detail::Reduction how,
          api::Stream stream) {
  const std::int64_t count = bytes / ir::size_of(how.type);
  launch(kernel_in(source_of(how).append(fold_source), "comm_fold"), blocks_for(count), stream,
         {&from, &terms, &to, &count});
}

std::string source_of(detail::Reduction how) {
  if (ir::is_half(how.type)) {
    return fmt::format(
        "#include \"sennit_values.cuh\"\n\nnamespace wide {{\n{0}}}\n\nusing Element = "
        "sennit::{1};\n\n"
        "__device__ inline Element combine(Element a, Element b) {{\n  return "
        "sennit::to_{1}(wide::combine(sennit::from_{1}(a), sennit::from_{1}(b)));\n}}\n",
        source_of({how.combine, Type::F32}), ir::name_of(how.type));
  }
  const Combine combine =
      how.type == Type::Bool && how.combine == Combine::Sum ? Combine::Or : how.combine;
  const bool compares = combine == Combine::Min || combine == Combine::Max;
  const int bytes = ir::size_of(how.type);
  // Unsigned numbers wrap, if they are not first promoted to int.
  std::string element = integer_of(bytes, compares && ir::is_signed(how.type));
  constexpr std::array expressions{"a + b", "1U * a * b", "b < a ? b : a", "a < b ? b : a",
                                   "a & b", "a | b",      "a ^ b"};
  std::string body =
      fmt::format("return Element({});", expressions.at(static_cast<std::size_t>(combine)));
  if (ir::is_float(how.type)) {
    element = how.type == Type::F32 ? "float" : "double";
    if (compares) {
      body = fmt::format("using Bits = {};\n  constexpr bool least = {};\n  {}",
                         integer_of(bytes, false), combine == Combine::Min, floating_extreme);
    }
  }
  return fmt::format(
      "using Element = {};\n\n__device__ inline Element combine(Element a, Element b) {{\n  "
      "{}\n}}\n",
      element, body);
}

api::Function kernel_in(const std::string& source, const std::string& name) {
  using Loaded = std::pair<cuda::Module, api::Function>;
  static auto& loaded = *new std::map<std::string, Loaded>;
  auto found = loaded.find(source);
  if (found == loaded.end()) {
    cuda::Module module(source);
    const api::Function function = module.function(name);
    found = loaded.try_emplace(source, std::move(module), function).first;
  }
  return found->second.second;
}

void launch(api::Function kernel, std::int64_t blocks, api::Stream stream,
            std::initializer_list<const void*> parameters) {
  const cuda::InContext device;
  const api::LaunchConfig config{{{static_cast<unsigned>(blocks), 1, 1}, {block_threads, 1, 1}},
                                 stream};
  device->check(device->launch(&config, kernel, const_cast<void**>(parameters.begin()), nullptr),
                "launch a transfer's kernel");
}

}  // namespace sennit::comm::gpu
