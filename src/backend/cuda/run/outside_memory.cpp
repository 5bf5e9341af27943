#include "backend/cuda/run/outside_memory.hpp"

#include <algorithm>
#include <bit>

#include "backend/cuda/driver/module.hpp"
#include "backend/cuda/driver/stream.hpp"
#include "backend/cuda/run/mirror.hpp"
#include "support/rounding.hpp"

namespace sennit::backend::cuda {
namespace {

constexpr const char* hash_source = R"(#include "sennit_loops.cuh"

using namespace sennit;

struct Words {
  const u8* first;
  i64 bytes, rank, count;
  i64 extents[9], pitches[9];
};

// A sum, so that the order of the threads does not matter. The mixing is SplitMix64's.
extern "C" __global__ void hash_words(Words view, u64* total) {
  u64 sum = 0;
  for (i64 k = blockIdx.x * i64(blockDim.x) + threadIdx.x; k < view.count;
       k += i64(gridDim.x) * blockDim.x) {
    const u8* at = view.first;
    i64 rest = k;
    for (int d = view.rank - 1; d > 0; rest /= view.extents[d--])
      at += rest % view.extents[d] * view.pitches[d];
    at += rest * view.pitches[0];
    u64 word = view.bytes == 8   ? *reinterpret_cast<const u64*>(at)
               : view.bytes == 4 ? *reinterpret_cast<const u32*>(at)
               : view.bytes == 2 ? *reinterpret_cast<const u16*>(at)
                                 : *at;
    word += (k + 1) * 0x9e3779b97f4a7c15;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    sum += word ^ word >> 31;
  }
  for (int distance = warp_threads / 2; distance > 0; distance /= 2)
    sum += from_lane_above(sum, distance);
  if (lane() == 0) atomicAdd(total, sum);
}
)";

struct HashKernel {
  Module module{hash_source};
  api::Function function = module.function("hash_words");
};

struct HashedWords {
  api::Address first;
  std::int64_t bytes, rank, count;
  std::array<std::int64_t, ir::max_rank + 1> extents, pitches;
};

HashedWords words_of(const std::byte* start, const ir::Layout& whole) {
  const ir::Layout view = ir::is_contiguous(whole) ? ir::flattened(whole) : whole;
  HashedWords words{std::bit_cast<api::Address>(start + whole.offset), ir::size_of(view.type),
                    view.rank, view.size() * view.parts};
  for (int d = 0; d < view.rank; ++d) {
    words.extents[d] = view.extents[d];
    words.pitches[d] = view.strides[d] * ir::element_bytes(view);
  }
  if (view.parts > 1) {
    words.extents[words.rank] = view.parts;
    words.pitches[words.rank++] = words.bytes;
  }
  return words;
}

void wait_for_all_streams() {
  const InContext device;
  device->check(device->synchronise_context(), "finish the work on the GPU");
}

}  // namespace

int gpu_holding(const Source& source, const void* first, std::int64_t bytes) {
  const auto address = std::bit_cast<api::Address>(first);
  const Device& device = Device::usual(address);
  const std::optional<int> ordinal = device.ordinal_of(address);
  if (!ordinal) fail(source, "the pointer is not to memory on a GPU");
  if (device.ordinal_of(address + bytes - 1) != ordinal)
    fail(source, "its {} bytes reach beyond the memory on the GPU", bytes);
  return Device::at(*ordinal).ordinal;
}

bool is_gpu_memory(const void* address) {
  return Device::get().ordinal_of(std::bit_cast<api::Address>(address)).has_value();
}

void order_streams(api::Stream earlier, api::Stream later) {
  if (earlier == later) return;
  const InContext device;
  OwnedEvent event;
  device->check(device->create_event(event.out(), api::event_without_timing), "make an event");
  device->check(device->record_event(event.get(), earlier), "follow another library's stream");
  device->check(device->wait_for_event(later, event.get(), 0), "follow another library's stream");
}

void read_outside_memory(const detail::Storage& from, std::int64_t offset,
                         std::span<std::byte> to) {
  const OnGpu on_its_gpu(from.gpu());
  wait_for_all_streams();
  copy_bytes(std::ssize(to), to.data(), std::bit_cast<api::Address>(from.place() + offset),
             Direction::ToHost);
  wait_for_stream();
}

std::uint64_t hash_outside_memory(const detail::Storage& storage, const ir::Layout& view) {
  constexpr unsigned block = 256;
  static PerGpu<HashKernel> kernels;
  const OnGpu on_its_gpu(storage.gpu());
  if (view.size() == 0) return 0;
  wait_for_all_streams();
  const InContext device;
  HashedWords words = words_of(storage.place(), view);
  std::uint64_t hash = 0;
  const DeviceMemory memory(sizeof hash);
  api::Address total = memory.address();
  const auto blocks = std::min(ceil_div(words.count, std::int64_t{block}),
                               std::int64_t{8} * device->multiprocessors);
  const api::LaunchConfig config{{{static_cast<unsigned>(blocks), 1, 1}, {block, 1, 1}},
                                 this_stream()};
  std::array<void*, 2> parameters{&words, &total};
  device->check(device->fill(total, 0, sizeof hash, this_stream()), "zero memory on the GPU");
  device->check(device->launch(&config, kernels.get().function, parameters.data(), nullptr),
                "read wrapped memory");
  copy_bytes(sizeof hash, reinterpret_cast<std::byte*>(&hash), total, Direction::ToHost);
  wait_for_stream();
  return hash;
}

std::shared_ptr<void> pin_on_gpu(detail::Storage& storage) {
  const int gpu = storage.is_on_gpu() ? storage.gpu() : Device::usual().ordinal;
  const OnGpu on_it(gpu);
  Mirror& mirror = Mirror::of(storage);
  const std::array all{ir::Interval{0, storage.bytes()}};
  Mirror::claim(storage, all[0]);
  mirror.give_to_device(all, all);
  auto* const address = std::bit_cast<std::byte*>(mirror.address());
  storage.pin_on_gpu(gpu, address);
  // The other code need not have waited for its own work. An error there shows in later calls.
  return {address, [gpu, kept = std::make_shared<detail::StorageRef>(&storage)](void* /*address*/) {
            const OnGpu on_its_gpu(gpu);
            if (!Device::is_inherited()) InContext()->synchronise_context();
            (*kept)->unpin_on_gpu();
          }};
}

}  // namespace sennit::backend::cuda
