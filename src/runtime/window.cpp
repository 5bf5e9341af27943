#include "runtime/window.hpp"

#include "records/record.hpp"
#include "runtime/wrapped_watch.hpp"

namespace sennit {

std::atomic<std::uint64_t> detail::work_epoch{0};

namespace runtime {
namespace {

constexpr std::size_t max_pending_nodes = 256;
constexpr std::int64_t max_dropped_bytes = std::int64_t{256} << 20;
constexpr std::size_t max_nodes_in_plans = 16384;
constexpr std::size_t max_plans = 1024;  // each keeps its kernels loaded
/// How often a call is made between looks may vary, and must not cost a compile each time.
constexpr int max_copies_of_a_body = 8;

std::atomic<Window*> first_window{nullptr};

}  // namespace

Window& Window::acquire() {
  for (Window* window = first_window; window; window = window->next_) {
    if (window->in_use_.exchange(true)) continue;
    window->owner_ = std::this_thread::get_id();
    return *window;
  }
  auto* window = new Window;
  window->owner_ = std::this_thread::get_id();
  window->next_ = first_window;
  while (!first_window.compare_exchange_weak(window->next_, window)) {
  }
  return *window;
}

void Window::release() {
  flush();
  leave_for_fence(take_failure());
  in_use_ = false;
}

const detail::InChild Window::in_child(recover_all);

void Window::recover_all() {
  for (Window* window = first_window; window; window = window->next_) window->recover_in_child();
}

/// Work that had not begun stays pending, since any thread can run it.
void Window::recover_in_child() {
  const std::thread::id self = std::this_thread::get_id();
  if (owner_ != self) owner_ = std::thread::id();
  if (runner_ == self) return;  // a callback has forked
  std::construct_at(&run_mutex_);
  if (runner_.exchange({}) == std::thread::id()) return;
  for (const Slot& slot : recording_.slots()) slot.storage().abandon_in_child(slot.written);
  // These may be half changed, so they are leaked.
  std::construct_at(&recording_, false);
  std::construct_at(&plans_);
  std::construct_at(&heats_);
  std::construct_at(&signature_words_);
  nodes_in_plans_ = 0;
  end_run(owner_ == self ? Failure::of_fork() : Failure());
  ++detail::work_epoch;
}

void Window::add(detail::FunctionRef<void(Recording&)> change) {
  const std::lock_guard run_lock(run_mutex_);
  const std::lock_guard slots_lock(slots_mutex_);
  change(recording_);
  if (!pending_.load(std::memory_order_relaxed)) {
    pending_.store(true, std::memory_order_release);
    ++pending_windows;
  }
  ++detail::work_epoch;
}

void Window::edit(detail::FunctionRef<void(Recording&)> change) {
  if (!pending_.load(std::memory_order_acquire)) return;
  const std::lock_guard run_lock(run_mutex_);
  const std::lock_guard slots_lock(slots_mutex_);
  if (pending_.load(std::memory_order_relaxed)) change(recording_);
}

bool Window::is_running(const Touch* touch) {
  for (Window* window = first_window; window; window = window->next_) {
    if (window->runner_ != std::thread::id() && (!touch || window->conflicts_with(*touch)))
      return true;
  }
  return false;
}

void Window::flush_if_full() {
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

bool Window::has_too_many_plans() const {
  return nodes_in_plans_ > max_nodes_in_plans || plans_.size() >= max_plans;
}

/// Calls whose sizes never repeat should not cost the others their plans.
void Window::forget_idle_plans() {
  for (auto each = plans_.begin(); each != plans_.end();) {
    const bool stays = std::exchange(each->second.was_reused, false);
    if (!stays) nodes_in_plans_ -= each->second.nodes;
    each = stays ? std::next(each) : plans_.erase(each);
  }
}

Window::Planned& Window::plan_for_recording() {
  const Hash signature = graph::signature_of(recording_.program(), signature_words_);
  if (const auto found = plans_.find(signature); found != plans_.end()) {
    found->second.was_reused = true;
    return found->second;
  }
  while (has_too_many_plans()) forget_idle_plans();
  passes::Config config = config_for({});
  config.max_copies = max_copies_of_a_body;
  config.replays = false;
  std::shared_ptr<Heat> heat;
  if (const Heat fresh = apply_stored_knobs(recording_, config); fresh.is_followed()) {
    if (heats_.size() > max_nodes_in_plans) heats_.clear();
    const records::Key key = records::key_of(recording_.program(), config);
    heat =
        heats_
            .try_emplace(key.graph + std::to_string(key.size_class), std::make_shared<Heat>(fresh))
            .first->second;
  }
  Planned planned{std::make_unique<Plan>(recording_, config), heat, recording_.node_count()};
  nodes_in_plans_ += planned.nodes;
  return plans_.emplace(signature, std::move(planned)).first->second;
}

Failure Window::run() {
  try {
    recording_.describe_buffers();
    const std::vector<Storage*> exposed = WrappedWatch::exposed_and_written(recording_);
    const WrappedWatch::Writing writing(exposed);
    Planned& planned = plan_for_recording();
    planned.plan->unbind();
    if (!planned.heat || !planned.heat->is_followed()) return planned.plan->run(recording_);
    if (const auto config = planned.heat->search_if_hot(recording_, planned.plan->schedule()))
      planned.plan = std::make_unique<Plan>(recording_, *config);
    return planned.heat->follow([&] { return planned.plan->run(recording_); });
  } catch (const std::exception&) {
    Failure failure = Failure::current();
    for (const Slot& slot : recording_.slots()) {
      if (slot.written) slot.storage().set_failure(failure.message);
    }
    return failure;
  }
}

void Window::run_pending() noexcept {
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

void Window::end_run(const Failure& failure) {
  if (failure && !failure_) {
    failure_ = failure;
    failed_ = true;
    ++failed_windows;
  }
  runner_.store({}, std::memory_order_relaxed);
  --pending_windows;
  pending_.store(false, std::memory_order_release);
}

Failure Window::take_failure() {
  if (!failed_.load(std::memory_order_acquire)) return {};
  const std::lock_guard lock(slots_mutex_);
  failed_ = false;
  --failed_windows;
  return std::exchange(failure_, {});
}

bool Window::conflicts_with(Touch touch) const {
  if (!pending_.load(std::memory_order_acquire)) return false;
  const std::lock_guard lock(slots_mutex_);
  return recording_.conflicts_with(touch);
}

bool Window::find_pending(const Window* except) {
  for (const Window* window = first_window; window; window = window->next_) {
    if (window != except && window->pending_.load(std::memory_order_acquire)) return true;
  }
  return false;
}

void Window::flush_conflicting(Touch touch, const Window* except) {
  if (pending_windows.load(std::memory_order_acquire) == 0) return;
  for (Window* window = first_window; window; window = window->next_) {
    if (window != except && window->conflicts_with(touch)) window->flush();
  }
}

void Window::drop_handle(Storage* storage) {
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

void Window::flush_all() {
  for (Window* window = first_window; window; window = window->next_) window->flush();
}

}  // namespace runtime
}  // namespace sennit
