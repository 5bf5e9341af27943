#include "backend/made_buffers.hpp"

#include "backend/cuda/run/outside_memory.hpp"
#include "sennit/detail/handle.hpp"
#include "support/hash.hpp"

namespace sennit::backend {
namespace {

using detail::Storage;

/// Deferred calls keep up to a thousand compiled graphs, so each may hold on to only a little.
constexpr std::int64_t most_bytes_kept_by_deferred = 256 << 10;

/// Equal for runs in which an inspector would read the same. Sennit sees each write to a View, but
/// not to memory whose address the program holds.
Hash fingerprint(const passes::Memo& memo, const graph::Program& program,
                 detail::FunctionRef<Storage&(int)> recorded, const Schedule& schedule) {
  std::vector<std::uint64_t> words;
  words.reserve(memo.numbers.size() + 2 * memo.inputs.size());
  for (const int number : memo.numbers) words.push_back(program.numbers[number]);
  for (const auto& [buffer, layout] : memo.inputs) {
    Storage& storage = recorded(buffer);
    if (!storage.exposed() && !schedule.buffers[buffer].is_merged) {
      words.push_back(storage.version());
      continue;
    }
    if (storage.is_on_gpu()) {
      words.push_back(cuda::hash_outside_memory(storage, layout));
      continue;
    }
    const ir::Interval bytes = ir::bytes_of(layout);
    const Hash contents = hash_in_parallel(storage.for_host(false) + bytes.lo, bytes.hi - bytes.lo);
    words.insert(words.end(), {contents.low, contents.high});
  }
  return hash_bytes({reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]});
}

}  // namespace

MadeBuffers::MadeBuffers(const Schedule& schedule)
    : schedule_(schedule), seen_(schedule.memos.size()) {
  for (int buffer = schedule.first_made; buffer < std::ssize(schedule.buffers); ++buffer)
    storages_.push_back(make(buffer));
}

detail::StorageRef MadeBuffers::make(int buffer) const {
  const passes::BufferInfo& info = schedule_.buffers[buffer];
  return detail::StorageRef(new Storage(info.is_array ? Storage::Kind::Array : Storage::Kind::Value,
                                        {"View", info.label}, info.bytes));
}

std::vector<Storage*> MadeBuffers::after(std::vector<Storage*> recorded) const {
  recorded.resize(schedule_.first_made);
  for (const detail::StorageRef& storage : storages_) recorded.push_back(storage.get());
  return recorded;
}

void MadeBuffers::set(int flag, bool value) const {
  *find(flag)->for_host(true) = value ? std::byte{1} : std::byte{0};
}

void MadeBuffers::before_run(const graph::Program& program,
                             detail::FunctionRef<Storage&(int)> recorded) {
  for (std::size_t k = 0; k < seen_.size(); ++k) {
    const passes::Memo& memo = schedule_.memos[k];
    const Hash inputs = fingerprint(memo, program, recorded, schedule_);
    const bool has_changed = inputs != seen_[k].inputs;
    if (!has_changed && seen_[k].is_inspected) continue;
    seen_[k] = {inputs, !has_changed || !memo.awaits_second_run};
    set(memo.is_stale, seen_[k].is_inspected);
    set(memo.collides, true);
    set(memo.is_clear, false);
  }
  if (!seen_.empty()) ++detail::work_epoch;  // so that a kept accessor asks before it writes
}

void MadeBuffers::forget_verdicts() {
  for (const passes::Memo& memo : schedule_.memos) set(memo.is_stale, true);
}

bool MadeBuffers::after_run(bool has_failed) {
  if (has_failed) std::ranges::fill(seen_, Seen());
  bool has_released = false;
  for (std::size_t k = 0; k < storages_.size(); ++k) {
    if (has_failed) storages_[k]->set_failure(nullptr);
    if (schedule_.config.replays || storages_[k]->bytes() <= most_bytes_kept_by_deferred) continue;
    storages_[k] = make(schedule_.first_made + static_cast<int>(k));
    has_released = true;
  }
  return has_released;
}

}  // namespace sennit::backend
