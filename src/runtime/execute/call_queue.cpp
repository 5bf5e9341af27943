#include "runtime/execute/call_queue.hpp"

#include "runtime/record/wrapped_watch.hpp"

std::atomic<std::uint64_t> sennit::detail::work_epoch{0};

namespace sennit::runtime {
namespace {

constexpr std::size_t max_pending_nodes = 256;
constexpr std::int64_t max_dropped_bytes = std::int64_t{256} << 20;
constexpr std::size_t max_nodes_cached = 16384;
constexpr std::size_t max_graphs_cached = 1024;  // each keeps its kernels loaded

std::atomic<CallQueue*> first_queue{nullptr};

}  // namespace

CallQueue& CallQueue::acquire() {
  for (CallQueue* queue = first_queue; queue; queue = queue->next_) {
    if (queue->in_use_.exchange(true)) continue;
    queue->owner_ = std::this_thread::get_id();
    return *queue;
  }
  auto* queue = new CallQueue;
  queue->owner_ = std::this_thread::get_id();
  queue->next_ = first_queue;
  while (!first_queue.compare_exchange_weak(queue->next_, queue)) {
  }
  return *queue;
}

void CallQueue::release() {
  flush();
  leave_for_fence(take_failure());
  {
    const std::lock_guard run_lock(run_mutex_);
    scratch_ = {};
  }
  in_use_ = false;
}

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): the lambda is only stored
const detail::InChild CallQueue::in_child([]() noexcept {
  for (CallQueue* queue = first_queue; queue; queue = queue->next_) queue->recover_in_child();
});

/// Work that had not begun stays pending, since any thread can run it.
void CallQueue::recover_in_child() {
  const std::thread::id self = std::this_thread::get_id();
  if (owner_ != self) owner_ = std::thread::id();
  if (runner_ == self) return;  // a callback has forked
  std::construct_at(&run_mutex_);
  if (runner_.exchange({}) == std::thread::id()) return;
  for (const Slot& slot : recording_.slots()) slot.storage().abandon_in_child(slot.written);
  // These may be half changed, so they are leaked.
  std::construct_at(&recording_, false);
  std::construct_at(&compiled_graphs_);
  std::construct_at(&trackers_);
  std::construct_at(&scratch_);
  std::construct_at(&signature_words_);
  nodes_cached_ = 0;
  end_run(owner_ == self ? Failure::of_fork() : Failure());
  ++detail::work_epoch;
}

void CallQueue::add(detail::FunctionRef<void(Recording&)> change) {
  const std::lock_guard run_lock(run_mutex_);
  const std::lock_guard slots_lock(slots_mutex_);
  change(recording_);
  if (!pending_.load(std::memory_order_relaxed)) {
    preferred_ = backend_in_force();
    pending_.store(true, std::memory_order_release);
    ++pending_queues;
  }
  ++detail::work_epoch;
}

void CallQueue::edit(detail::FunctionRef<void(Recording&)> change) {
  if (!pending_.load(std::memory_order_acquire)) return;
  const std::lock_guard run_lock(run_mutex_);
  const std::lock_guard slots_lock(slots_mutex_);
  if (pending_.load(std::memory_order_relaxed)) change(recording_);
}

bool CallQueue::is_running(const Touch* touch) {
  for (CallQueue* queue = first_queue; queue; queue = queue->next_) {
    if (queue->runner_ != std::thread::id() && (!touch || queue->conflicts_with(*touch)))
      return true;
  }
  return false;
}

void CallQueue::flush_if_full() {
  bool full = false;
  {
    const std::lock_guard lock(slots_mutex_);
    std::int64_t room = max_dropped_bytes;
    for (const Slot& slot : recording_.slots()) {
      if (room >= 0 && !slot.storage().has_handles()) room -= slot.storage().bytes();
    }
    full = room < 0 || recording_.node_count() >= max_pending_nodes;
  }
  if (full) flush();
}

/// Calls whose sizes never repeat should not cost the others their compiled graphs.
void CallQueue::forget_idle_graphs() {
  for (auto each = compiled_graphs_.begin(); each != compiled_graphs_.end();) {
    const bool stays = std::exchange(each->second.was_reused, false);
    if (!stays) nodes_cached_ -= each->second.nodes;
    each = stays ? std::next(each) : compiled_graphs_.erase(each);
  }
}

CallQueue::Cached& CallQueue::compiled_for_recording() {
  const Target target = target_of(recording_, {preferred_});
  Hash signature = graph::signature_of(recording_.program(), signature_words_);
  signature.high += static_cast<std::uint64_t>(target.backend);
  signature.low += target.gpu;
  if (const auto found = compiled_graphs_.find(signature); found != compiled_graphs_.end()) {
    found->second.was_reused = true;
    return found->second;
  }
  while (nodes_cached_ > max_nodes_cached || compiled_graphs_.size() >= max_graphs_cached)
    forget_idle_graphs();
  passes::Config config = config_for({}, target);
  config.max_copies = max_copies_of_a_body;
  config.replays = false;
  std::shared_ptr<HotnessTracker> hotness;
  if (const auto [fresh, key] = apply_stored_knobs(recording_, config); fresh.is_followed()) {
    if (trackers_.size() > max_nodes_cached) trackers_.clear();
    std::shared_ptr<HotnessTracker>& shared = trackers_[key.graph + std::to_string(key.size_class)];
    if (!shared) shared = std::make_shared<HotnessTracker>(fresh);
    hotness = shared;
  }
  Cached cached{std::make_unique<CompiledGraph>(recording_, config), hotness,
                recording_.node_count()};
  nodes_cached_ += cached.nodes;
  return compiled_graphs_.emplace(signature, std::move(cached)).first->second;
}

Failure CallQueue::run() {
  try {
    recording_.describe_buffers();
    const std::vector<Storage*> exposed = WrappedWatch::exposed_and_written(recording_);
    const WrappedWatch::Writing writing(exposed);
    Cached& cached = compiled_for_recording();
    cached.compiled->unbind();
    cached.compiled->share(scratch_);
    if (!cached.hotness || !cached.hotness->is_followed()) return cached.compiled->run(recording_);
    if (const auto config = cached.hotness->search_if_hot(recording_, cached.compiled->schedule()))
      cached.compiled = std::make_unique<CompiledGraph>(recording_, *config);
    return cached.hotness->follow([&] { return cached.compiled->run(recording_); });
  } catch (const std::exception&) {
    Failure failure = Failure::current();
    for (const Slot& slot : recording_.slots()) {
      if (slot.written) slot.storage().set_failure(failure.message);
    }
    return failure;
  }
}

void CallQueue::run_pending() noexcept {
  Recording::Released released;  // these outlive the locks: a user's destructor may call back in
  Failure failure;
  const std::lock_guard run_lock(run_mutex_);
  if (!pending_.load(std::memory_order_relaxed)) return;
  runner_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  failure = run();
  const std::lock_guard slots_lock(slots_mutex_);
  released = recording_.clear();
  end_run(failure);
}

void CallQueue::end_run(const Failure& failure) {
  if (failure && !failure_) {
    failure_ = failure;
    failed_ = true;
    ++failed_queues;
  }
  runner_.store({}, std::memory_order_relaxed);
  --pending_queues;
  pending_.store(false, std::memory_order_release);
}

Failure CallQueue::take_failure() {
  if (!failed_.load(std::memory_order_acquire)) return {};
  const std::lock_guard lock(slots_mutex_);
  failed_ = false;
  --failed_queues;
  return std::exchange(failure_, {});
}

bool CallQueue::conflicts_with(Touch touch) const {
  if (!pending_.load(std::memory_order_acquire)) return false;
  const std::lock_guard lock(slots_mutex_);
  return recording_.conflicts_with(touch);
}

bool CallQueue::find_pending(const CallQueue* except) {
  for (const CallQueue* queue = first_queue; queue; queue = queue->next_) {
    if (queue != except && queue->pending_.load(std::memory_order_acquire)) return true;
  }
  return false;
}

void CallQueue::flush_conflicting(Touch touch, const CallQueue* except) {
  if (pending_queues.load(std::memory_order_acquire) == 0) return;
  for (CallQueue* queue = first_queue; queue; queue = queue->next_) {
    if (queue != except && queue->conflicts_with(touch)) queue->flush();
  }
}

void CallQueue::drop_handle(Storage* storage) {
  if (!storage) return;
  if (storage->kind() != Storage::Kind::Wrapped) {
    storage->drop_handle();
    return;
  }
  // Without a handle the caller may free the memory, so nothing may stay pending on it.
  const detail::StorageRef alive(storage);
  storage->drop_handle();
  if (!storage->has_handles() && !detail::in_callback()) flush_conflicting({storage, true});
}

void CallQueue::flush_all() {
  for (CallQueue* queue = first_queue; queue; queue = queue->next_) queue->flush();
}

}  // namespace sennit::runtime
