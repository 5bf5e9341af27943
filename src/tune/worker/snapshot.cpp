#include "tune/worker/snapshot.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backend/cuda/run/outside_memory.hpp"
#include "support/process/limits.hpp"
#include "support/rounding.hpp"

namespace sennit::tune {
namespace {

constexpr std::int64_t page_bytes = 4096;
constexpr double bytes_per_second = 5e8;  // into fresh pages
constexpr std::int64_t bytes_for_compiler = 64 << 20;
constexpr std::int64_t bytes_for_gpu_driver = 1 << 30;
/// There, each worker has a copy even of what is only read.
constexpr std::int64_t most_bytes_for_several_on_gpu = 256 << 20;

}  // namespace

Snapshot::Snapshot(std::span<detail::Storage* const> storages, Job& job, double seconds)
    : bytes_for_worker(bytes_for_compiler), gpu(job.defaults.gpu) {
  const auto address_of = [&](std::size_t k) { return storages[k]->place(); };
  for (detail::Storage* storage : storages) {
    if (storage->address() && !storage->is_on_gpu()) storage->for_host(false);
  }
  for (std::size_t k = 0; k < job.buffers.size(); ++k) {
    const graph::Buffer& buffer = job.program.buffers[k];
    if (std::cmp_not_equal(buffer.home, k)) continue;
    const bool has_contents = !buffer.fresh && address_of(k) && buffer.bytes > 0;
    if (job.buffers[k].written || !has_contents) bytes_for_worker += buffer.bytes;
    if (!has_contents) continue;
    job.buffers[k].in_snapshot =
        bytes + reinterpret_cast<std::intptr_t>(address_of(k)) % page_bytes;
    bytes = round_up(job.buffers[k].in_snapshot + buffer.bytes, page_bytes) + page_bytes;
  }
  const std::int64_t room = available_memory_bytes() / 4 * 3;
  if (bytes + bytes_for_worker > room) {
    fail("copies of its data need {} MiB, and only {} MiB can be spared",
         (bytes + bytes_for_worker) >> 20, room >> 20);
  }
  const double to_copy =
      static_cast<double>(bytes + bytes_for_worker - bytes_for_compiler) / bytes_per_second;
  if (to_copy > seconds)
    fail("copying its data would use up the budget; try {:.0f} s", 1 + 8 * to_copy);
  workers_that_fit = static_cast<int>((room - bytes) / bytes_for_worker);
  if (job.defaults.has_own_memory) {
    if (bytes + bytes_for_worker > most_bytes_for_several_on_gpu) workers_that_fit = 1;
    bytes_for_driver = bytes_for_gpu_driver;
  }

  file = Descriptor(memfd_create("sennit-snapshot", MFD_CLOEXEC | MFD_ALLOW_SEALING)).raised();
  bool is_whole = static_cast<bool>(file);
  const auto write_at = [&](std::int64_t at, const void* from, std::int64_t count) {
    is_whole = is_whole && lseek(file.get(), at, SEEK_SET) == at &&
               file.write_all({static_cast<const char*>(from), static_cast<std::size_t>(count)});
  };
  for (std::size_t k = 0; k < job.buffers.size(); ++k) {
    if (job.buffers[k].in_snapshot < 0) continue;
    const std::int64_t count = job.program.buffers[k].bytes;
    std::vector<std::byte> copy(storages[k]->is_on_gpu() ? count : 0);
    if (!copy.empty()) backend::cuda::read_outside_memory(*storages[k], 0, copy);
    write_at(job.buffers[k].in_snapshot, copy.empty() ? address_of(k) : copy.data(), count);
  }
  write_at(bytes, "", 1);
  if (!is_whole || fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK) != 0)
    fail("its data cannot be copied: {}", last_system_error());
}

}  // namespace sennit::tune
