#include "support/storage.hpp"

#include <span>
#include <vector>

namespace sennit::detail {
namespace {

/// What lost threads were writing when this process was forked. It grows only then.
std::vector<Storage*>& half_written() {
  static auto* const all = new std::vector<Storage*>;
  return *all;
}

}  // namespace

Storage::Storage(Kind kind, Source source, std::int64_t bytes)
    : kind_(kind), bytes_(bytes), source_(std::move(source)) {
  if (kind == Kind::Value)
    data_.store(reinterpret_cast<std::byte*>(&value_), std::memory_order_relaxed);
}

Storage::Storage(Source source, const void* data, std::int64_t bytes,
                 std::shared_ptr<const void> owner, Kind kind)
    : data_(static_cast<std::byte*>(const_cast<void*>(data))),
      kind_(kind),
      bytes_(bytes),
      source_(std::move(source)),
      owner_(std::move(owner)) {}

Storage::Storage(OnGpu gpu, Source source, const void* data, std::int64_t bytes,
                 std::shared_ptr<const void> owner)
    : Storage(std::move(source), nullptr, bytes, std::move(owner)) {
  gpu_ = gpu.ordinal;
  on_gpu_ = static_cast<std::byte*>(const_cast<void*>(data));
  has_met_gpu = true;
}

Storage::~Storage() {
  if (failure_) --failed_count;
  delete mirror_.load();
}

Mirror& Storage::mirror(FunctionRef<std::unique_ptr<Mirror>()> make) {
  if (Mirror* made = mirror_.load(std::memory_order_acquire)) return *made;
  has_met_gpu = true;
  std::unique_ptr<Mirror> made = make();
  Mirror* first = nullptr;
  return mirror_.compare_exchange_strong(first, made.get()) ? *made.release() : *first;
}

void Storage::pin_on_gpu(int ordinal, std::byte* address) {
  const std::lock_guard lock(mutex_);
  ++gpu_pins_;
  gpu_ = ordinal;
  on_gpu_ = address;
  ++move_count;
}

void Storage::unpin_on_gpu() {
  const std::lock_guard lock(mutex_);
  if (--gpu_pins_ == 0) on_gpu_ = nullptr;
  ++move_count;
  note_write();
}

void Storage::refuse_host() const {
  fail(
      "\"{}\" is {}, so the host can only read it, in a copy. Write it in a loop, or with fill or "
      "deep_copy",
      source_.label,
      kind_ == Kind::Wrapped ? "memory on the GPU" : "shared with other code on the GPU");
}

void Storage::set_producer(Producer producer) {
  producer_ = std::make_unique<Producer>(std::move(producer));
  ++version_count;
}

void Storage::take_from_producer() const {
  if (producer_ && !producer_->hand_over())
    fail(
        "the memory of \"{}\" has been moved or freed since it was wrapped, as a tensor's is by "
        "resize_() or share_memory_(): wrap it, or capture the graph, again",
        source_.label);
}

std::byte* Storage::allocate() {
  const std::lock_guard lock(mutex_);
  if (!address()) data_.store(allocation_.allocate(bytes_), std::memory_order_release);
  if (!address()) fail(source_, "out of memory: cannot allocate {} bytes", bytes_);
  return address();
}

bool Storage::overlaps(const Storage& other) const {
  if (this == &other) return true;
  const auto mine = reinterpret_cast<std::intptr_t>(place());
  const auto theirs = reinterpret_cast<std::intptr_t>(other.place());
  return mine != 0 && theirs != 0 && mine < theirs + other.bytes_ && theirs < mine + bytes_;
}

void Storage::swap_memory(Storage& other) {
  const NoFork no_fork;
  allocation_.swap(other.allocation_);
  owner_.swap(other.owner_);
  data_ = other.data_.exchange(address());
  mirror_ = other.mirror_.exchange(mirror_);  // which knows the address
  ++move_count;
}

std::uint64_t Storage::version() {
  std::uint64_t held = version_;
  if (held != 0) return held;
  const std::uint64_t next = ++version_count;
  return version_.compare_exchange_strong(held, next) ? next : held;
}

void Storage::note_resize() { last_resize_ = ++resize_count; }

std::shared_ptr<const std::string> Storage::locked_failure() const {
  std::unique_lock lock(mutex_);
  if (failure_) return failure_;
  const auto unseen = std::span(half_written()).subspan(half_written_seen_);
  lock.unlock();
  for (const Storage* other : unseen) {
    if (!overlaps(*other)) continue;
    const std::lock_guard others_lock(other->mutex_);
    if (other->failure_) return other->failure_;
  }
  return nullptr;
}

void Storage::set_failure(std::shared_ptr<const std::string> failure) {
  if (!failure && address()) {
    for (Storage* other : half_written()) {
      const bool is_covered =
          other->address() >= address() && other->address() + other->bytes_ <= address() + bytes_;
      if (is_covered) other->keep_failure(nullptr);
    }
  }
  keep_failure(std::move(failure));
}

void Storage::keep_failure(std::shared_ptr<const std::string> failure) {
  const std::lock_guard lock(mutex_);
  failed_count += (failure ? 1 : 0) - (failure_ ? 1 : 0);
  failure_ = std::move(failure);
  half_written_seen_ = half_written().size();
}

void Storage::abandon_in_child(bool writes) {
  callbacks_reading_ = callbacks_alone_ = 0;
  if (!writes) return;
  add_reference();
  if (exposed()) half_written().push_back(this);
  set_failure(std::make_shared<const std::string>(unfinished_at_fork));
}

}  // namespace sennit::detail
