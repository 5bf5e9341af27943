#include "tune/worker/scratch.hpp"

#include <algorithm>
#include <cstring>

#include "passes/memory/byte_set.hpp"
#include "passes/passes.hpp"
#include "support/rounding.hpp"
#include "support/settings.hpp"
#include "support/threads/thread_pool.hpp"

namespace sennit::tune {
namespace {

constexpr std::int64_t guard_bytes = 4096;
constexpr std::byte guard_pattern{0xc3};
constexpr int poison = 0xa5;
constexpr std::int64_t bytes_per_task = 256 << 10;

int tasks_for(std::int64_t bytes) { return static_cast<int>(ceil_div(bytes, bytes_per_task)); }

/// Calls `visit(offset, count)` on all threads.
template <class Visit>
void in_parts(std::int64_t bytes, const Visit& visit) {
  const auto task = [&](int k) {
    visit(k * bytes_per_task, std::min(bytes_per_task, bytes - k * bytes_per_task));
  };
  if (bytes > 0) ThreadPool::shared().run(tasks_for(bytes), settings().threads, task);
}

void fill(std::byte* to, std::int64_t bytes, int value) {
  in_parts(bytes, [&](std::int64_t at, std::int64_t count) { std::memset(to + at, value, count); });
}

}  // namespace

Scratch::Scratch(const Job& job, const std::byte* snapshot)
    : job_(job), snapshot_(snapshot), blocks_(job.buffers.size()) {
  std::map<int, passes::ByteSet> seen;  // by buffer
  const passes::Schedule plain = passes::lower(job.program, {job.defaults});
  for (const passes::Step& step : plain.steps) {
    const std::vector<ir::Footprint> footprints = passes::footprints_of(step);
    for (const ir::Footprint& footprint : footprints) {
      if (!footprint.write) seen[footprint.buffer].add(footprint.hull);
    }
    for (const ir::Footprint& footprint : footprints) {
      if (!footprint.write || !footprint.dense || footprint.buffer >= std::ssize(blocks_) ||
          seen[footprint.buffer].overlaps(footprint.hull))
        continue;
      seen[footprint.buffer].add(footprint.hull);
      Block& block = blocks_[footprint.buffer];
      block.outputs.push_back(footprint.hull);
      block.is_all_output |=
          footprint.hull == ir::Interval{0, job.program.buffers[footprint.buffer].bytes};
    }
  }
}

std::byte* Scratch::home_of(int buffer) {
  Block& block = blocks_[buffer];
  const BufferUse& use = job_.buffers[buffer];
  if (block.data) return block.data;
  if (!use.written && use.in_snapshot >= 0)
    return block.data = const_cast<std::byte*>(snapshot_) + use.in_snapshot;
  const std::int64_t bytes = job_.program.buffers[buffer].bytes;
  std::byte* start =
      allocations_.emplace_back().allocate(bytes + 2 * guard_bytes + cache_line_bytes);
  if (!start) throw std::bad_alloc();
  start += std::max<std::int64_t>(use.in_snapshot, 0) % cache_line_bytes;
  block.data = start + guard_bytes;
  block.is_copy = true;
  fill(block.data, bytes, 0);  // so that no timed run is the first to touch a page
  std::fill_n(start, guard_bytes, guard_pattern);
  std::fill_n(block.data + bytes, guard_bytes, guard_pattern);
  return block.data;
}

std::vector<detail::Storage*> Scratch::storages() {
  using detail::Storage;
  std::vector<Storage*> all;
  for (Block& block : blocks_) {
    const graph::Buffer& buffer = job_.program.buffers[all.size()];
    if (block.data && !block.storage)
      block.storage.emplace(
          new Storage({.call = "View"}, block.data, buffer.bytes, {}, Storage::Kind::Array));
    all.push_back(block.storage ? block.storage->get() : nullptr);
  }
  return all;
}

void Scratch::restore(Restoring what) {
  for (int k = 0; k < std::ssize(blocks_); ++k) {
    const graph::Buffer& buffer = job_.program.buffers[k];
    const BufferUse& use = job_.buffers[k];
    const bool is_temporary = buffer.fresh && !buffer.kept;
    if (!use.written || is_temporary || (what == Restoring::Values && buffer.is_array)) continue;
    std::byte* const to = home_of(k);
    if (const auto& storage = blocks_[k].storage) (*storage)->for_host(true);
    if (!blocks_[k].is_all_output) {
      if (use.in_snapshot < 0) fill(to, buffer.bytes, 0);
      in_parts(use.in_snapshot < 0 ? 0 : buffer.bytes, [&](std::int64_t at, std::int64_t count) {
        std::memcpy(to + at, snapshot_ + use.in_snapshot + at, count);
      });
    }
    if (what != Restoring::Poisoning) continue;
    for (const auto& [lo, hi] : blocks_[k].outputs) fill(to + lo, hi - lo, poison);
  }
}

bool Scratch::guards_hold() const {
  const auto holds = [](const std::byte* zone) {
    return std::count(zone, zone + guard_bytes, guard_pattern) == guard_bytes;
  };
  for (std::size_t k = 0; k < blocks_.size(); ++k) {
    const Block& block = blocks_[k];
    if (block.is_copy &&
        (!holds(block.data - guard_bytes) || !holds(block.data + job_.program.buffers[k].bytes)))
      return false;
  }
  return true;
}

Hash Scratch::digest(std::span<std::byte* const> addresses) {
  std::vector<Hash> hashes;
  for (int k = 0; k < std::ssize(blocks_); ++k) {
    if (!job_.buffers[k].compared) continue;
    if (const auto& storage = blocks_[k].storage) (*storage)->for_host(false);
    hashes.push_back(
        hash_in_parallel(addresses[k] ? addresses[k] : home_of(k), job_.program.buffers[k].bytes));
  }
  std::string all;
  append_bytes(all, hashes.data(), hashes.size());
  return hash_bytes(all);
}

}  // namespace sennit::tune
