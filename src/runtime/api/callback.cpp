// sennit/native.hpp and sennit/detail/foreign.hpp.
#include "runtime/api/callback.hpp"

#include <unistd.h>
#include <algorithm>
#include <cstring>
#include <thread>

#include "runtime/record/body_scope.hpp"
#include "runtime/record/recorder.hpp"
#include "runtime/record/view_bytes.hpp"
#include "sennit/cuda.hpp"
#include "sennit/native.hpp"
#include "support/for_bindings.hpp"
#include "support/process/fork.hpp"
#include "support/settings.hpp"
#include "support/threads/interrupt.hpp"
#include "support/threads/other_threads.hpp"

namespace sennit {
namespace runtime {
namespace {

constexpr std::string_view helper_advice =
    "call host() in the callback itself, and hand the accessor to its threads";

class UserCallback;

/// Makes a call this thread's running one.
struct Running {
  Running(const UserCallback& called, const graph::Call& with);
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running();
  void count(int change) const;

  const UserCallback& callback;
  const graph::Call& call;
  const Running* outer;
  bool was_updated;
};

thread_local const Running* running = nullptr;
thread_local bool has_launched_async = false;
std::atomic<std::uint64_t> calls_begun{0};
std::atomic<std::uint64_t> calls_ended{0};
/// The threads that are in a callback, each at its id modulo the size; 0 elsewhere.
std::array<std::atomic<pid_t>, 256> calling_threads;
thread_local pid_t own_thread = 0;

void note_calling(bool is_calling) {
  if (own_thread == 0) own_thread = gettid();
  calling_threads[own_thread % calling_threads.size()].store(is_calling ? own_thread : 0,
                                                             std::memory_order_relaxed);
}

/// A callback that is merely slow is no reason for an error.
bool a_callback_may_await_thread() {
  return std::ranges::any_of(calling_threads,
                             [](pid_t thread) { return thread != 0 && may_await_thread(thread); });
}

void forget_other_threads() {
  std::ranges::fill(calling_threads, 0);
  own_thread = 0;
  calls_ended = calls_begun.load();
  for (const Running* each = running; each; each = each->outer) --calls_ended;
}
const detail::InChild forgets_other_threads(forget_other_threads);

class UserCallback final : public graph::Callback {
 public:
  /// As the function names it. After `Graph::update`, its contents are somewhere else.
  struct Declared {
    detail::StorageRef alive;
    ViewBytes place;
    bool write;
    int handles_in_closure = 0;
  };

  UserCallback(Source named, bool native, detail::Closure closure)
      : source(std::move(named)), is_native(native), closure_(std::move(closure)) {}

  /// A capture that throws makes its graph run call by call, and this is then not asked twice.
  void call(const graph::Call& call) const override {
    if (!call.stream) return run(call);
    if (const auto thrown = thrown_in_capture_.exchange(nullptr); thrown && !call.is_capturing)
      throw Thrown(*thrown);
    try {
      run(call);
    } catch (const Thrown& thrown) {
      if (call.is_capturing) thrown_in_capture_ = std::make_shared<Thrown>(thrown);
      throw;
    }
  }

  /// Equal bytes hold equal numbers, and the same handles and pointers.
  [[nodiscard]] bool does_same_as(const Callback& other) const override {
    const auto* user = dynamic_cast<const UserCallback*>(&other);
    return user == this ||
           (user && closure_.call == user->closure_.call && closure_.constant_bytes > 0 &&
            std::memcmp(closure_.object.get(), user->closure_.object.get(),
                        closure_.constant_bytes) == 0);
  }

  [[nodiscard]] int handles_to(const Storage& storage) const override {
    const auto found = std::ranges::find(declared, &storage,
                                         [](const Declared& each) { return each.place.storage; });
    return found == declared.end() ? 0 : found->handles_in_closure;
  }

  void note_update() const override { was_updated = true; }
  [[nodiscard]] std::string_view remark() const override { return for_explain; }

  /// Moving a handle copies it, so moving the closure shows how many it has.
  void count_handles_in_closure() {
    for (Declared& each : declared) each.handles_in_closure = -each.alive->handles();
    std::shared_ptr<void> moved = closure_.move(closure_.object.get());
    for (Declared& each : declared) each.handles_in_closure += each.alive->handles();
    closure_.object = std::move(moved);
  }

  Source source;
  bool is_native;
  std::string for_explain;
  std::vector<Declared> declared;
  mutable std::atomic<bool> was_updated{false};

 private:
  void run(const graph::Call& call) const {
    const Running context(*this, call);
    try {
      const std::vector<Hash> before = settings().check ? hash_inputs(call) : std::vector<Hash>();
      closure_.call(closure_.object.get(), call.tile);
      if (settings().check) check_inputs(before, call);
    } catch (const std::exception& error) {
      throw Thrown(fmt::format("{} threw: {}", source.heading(), error.what()),
                   std::current_exception());
    } catch (...) {
      throw Thrown(source.heading() + " threw", std::current_exception());
    }
  }

  [[nodiscard]] std::vector<Hash> hash_inputs(const graph::Call& call) const {
    std::vector<Hash> hashes(declared.size());
    for (std::size_t v = 0; v < declared.size(); ++v) {
      bool written = false;
      for (std::size_t w = 0; w < declared.size(); ++w) {
        written = written ||
                  (declared[w].write && call.views[w] < call.views[v] + declared[v].place.size() &&
                   call.views[v] < call.views[w] + declared[w].place.size());
      }
      if (!written)
        hashes[v] = hash_bytes({reinterpret_cast<const char*>(call.views[v]),
                                static_cast<std::size_t>(declared[v].place.size())});
    }
    return hashes;
  }

  void check_inputs(const std::vector<Hash>& before, const graph::Call& call) const {
    const std::size_t changed =
        std::ranges::mismatch(before, hash_inputs(call)).in1 - before.begin();
    if (changed == before.size()) return;
    fail(source, "it changed \"{}\", which is not among its writes",
         declared[changed].place.storage->source().label);
  }

  detail::Closure closure_;
  mutable std::atomic<std::shared_ptr<Thrown>> thrown_in_capture_;
};

Running::Running(const UserCallback& called, const graph::Call& with)
    : callback(called),
      call(with),
      outer(std::exchange(running, this)),
      was_updated(called.was_updated) {
  ++calls_begun;
  note_calling(true);
  count(1);
}

Running::~Running() {
  count(-1);
  ++calls_ended;
  note_calling(outer != nullptr);
  running = outer;
}

/// Anyone may use the rest of a storage that it has a slice of, or a view that an update has
/// replaced. But after a `rotate`, or in a rolled-up pass, no part of the storage has the contents.
void Running::count(int change) const {
  for (std::size_t v = 0; !call.stream && v < callback.declared.size(); ++v) {
    const UserCallback::Declared& each = callback.declared[v];
    const std::byte* home = each.alive->address();
    const bool is_at_home = home && call.views[v] == home + each.place.layout.offset;
    if (is_at_home ? each.place.size() == each.alive->bytes() : !was_updated)
      each.alive->count_callback(each.write, change);
  }
}

void record_callback(graph::Loop loop, const detail::Uses& reads, const detail::Uses& writes,
                     detail::Closure closure, std::int64_t reach, std::string remark = {}) {
  Recorder::check_may_record(loop.source);
  Recorder& recorder = Recorder::of_this_thread();
  check_range(loop.source, loop.range);
  const auto callback = std::make_shared<UserCallback>(
      loop.source,
      loop.role == graph::Role::Native && loop.foreign.place == graph::Foreign::Place::Host,
      std::move(closure));
  callback->for_explain = std::move(remark);
  std::vector<Touch> touches;
  for (const bool write : {true, false}) {
    for (const detail::Use& use : (write ? writes : reads).list) {
      Storage* storage = use.handle.storage();
      if (!storage)
        fail(loop.source, "one of its {} is an empty (default-constructed) View or Scalar",
             write ? "writes" : "reads");
      if (write && !use.writable)
        fail(loop.source, "\"{}\" is among its writes, but is a Scalar or a read-only View",
             use.handle.label());

      callback->declared.push_back({detail::StorageRef(storage), ViewBytes(use.handle), write});
      loop.views.push_back({0, use.handle.layout()});
      loop.foreign.uses.push_back({write, use.anywhere ? -1 : reach, use.overwrites});
      touches.push_back({storage, write});
    }
  }
  if (BodyScope::innermost() || recorder.is_deferring()) callback->count_handles_in_closure();
  recorder.submit(
      touches,
      [&](Recording& recording) { recording.add_callback(std::move(loop), touches, callback); },
      true);
}

std::byte* find_declared(const detail::Handle& view, bool must_be_written) {
  if (const auto address = DeclaredViews().find(view, must_be_written)) return *address;
  fail(running->callback.source, "it uses \"{}\", which is not among its {}, or is only in part",
       view.label(), must_be_written ? "writes" : "reads or writes");
}

graph::Signals* signals_for(const char* call) {
  if (!running || !running->callback.is_native)
    fail("{} can be called only inside a native kernel, on the thread that runs it", call);
  return running->call.signals;
}

}  // namespace

void wait_out_callbacks(std::string_view awaited, detail::FunctionRef<bool()> must_wait) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::seconds patience(3);
  constexpr std::chrono::milliseconds first_look(100);
  constexpr std::chrono::microseconds longest_pause(1000);
  std::uint64_t ended = calls_ended;
  if (has_launched_async || running || calls_begun == ended) return;
  auto last_end = Clock::now();
  for (std::chrono::microseconds pause(10); calls_begun != ended && must_wait();
       pause = std::min(2 * pause, longest_pause)) {
    if (Clock::now() - last_end > first_look && !a_callback_may_await_thread())
      last_end = Clock::now();
    if (Clock::now() - last_end > patience) {
      fail(
          "this thread has waited {} s for \"{}\", which a callback on another thread is holding "
          "up. "
          "If this thread works for that callback, {}. If not, wait for the launch before this "
          "call",
          patience.count(), awaited, helper_advice);
    }
    interrupt::throw_if_any();
    std::this_thread::sleep_for(pause);
    if (const std::uint64_t now_ended = calls_ended; std::exchange(ended, now_ended) != now_ended)
      last_end = Clock::now();
  }
}

DeclaredViews::DeclaredViews() : running_(running) {}

std::optional<std::byte*> DeclaredViews::find(const detail::Handle& view,
                                              bool must_be_written) const {
  const auto& context = *static_cast<const Running*>(running_);
  const std::vector<UserCallback::Declared>& declared = context.callback.declared;
  for (std::size_t v = 0; v < declared.size(); ++v) {
    const auto offset = ViewBytes(view).offset_in(declared[v].place);
    if (offset && (declared[v].write || !must_be_written)) return context.call.views[v] + *offset;
  }
  return std::nullopt;
}

void record_host_step(const Source& source, const detail::Uses& reads, const detail::Uses& writes,
                      detail::Closure closure, std::string remark) {
  record_callback({.role = graph::Role::Host, .source = source}, reads, writes, std::move(closure),
                  -1, std::move(remark));
}

void note_async_launch() { has_launched_async = true; }

void check_no_callback_uses(const Storage& storage, bool write) {
  if (!storage.is_busy_in_callback(write)) return;
  fail(
      "\"{}\" is in use by a callback on another thread. If this thread works for that callback, "
      "{}",
      storage.source().label, helper_advice);
}

const Source* running_callback() { return running ? &running->callback.source : nullptr; }

std::byte* declared_address(const detail::Handle& view, bool must_be_written) {
  if (running->call.stream)
    fail(running->callback.source,
         "there, \"{}\" is on the GPU; pass cuda::address() of it to the calls", view.label());
  return find_declared(view, must_be_written);
}

void require_gpu(const Source& source) {
  if (backend_in_force() == BackendKind::Reference)
    fail(source,
         "it needs the GPU, but SENNIT_CHECK and the reference backend run all on the host");
}

}  // namespace runtime

std::shared_ptr<void> detail::allocate_closure(std::size_t bytes, std::size_t alignment) {
  const std::align_val_t aligned{alignment};
  return {std::memset(::operator new(bytes, aligned), 0, bytes),
          [aligned](void* memory) { ::operator delete(memory, aligned); }};
}

bool detail::in_callback() { return runtime::running != nullptr; }

std::span<std::byte* const> detail::declared_addresses() {
  return runtime::running->call.views.first(runtime::running->callback.declared.size());
}

void detail::record_host(const Label& label, const Uses& reads, const Uses& writes,
                         Closure closure) {
  runtime::record_host_step({"on_host", std::string(label.text), label.where}, reads, writes,
                            std::move(closure));
}

void detail::record_native(const Label& label, const Box& range, const Uses& reads,
                           const Uses& writes, Closure closure, std::int64_t reach,
                           bool programmatic) {
  graph::Loop loop{.role = graph::Role::Native,
                   .source = {"launch_native", std::string(label.text), label.where},
                   .range = range,
                   .foreign = {.has_reach = reach >= 0, .programmatic = programmatic}};
  if (reach >= 0 && range.rank == 0)
    fail(loop.source, "a reach needs a range, and a function of a Tile");
  runtime::record_callback(std::move(loop), reads, writes, std::move(closure), reach);
}

void detail::record_on_stream(const Label& label, const Uses& reads, const Uses& writes,
                              Closure closure) {
  graph::Loop loop{.role = graph::Role::Native,
                   .source = {"cuda::on_stream", std::string(label.text), label.where},
                   .foreign = {.place = graph::Foreign::Place::GpuStream}};
  runtime::require_gpu(loop.source);
  runtime::record_callback(std::move(loop), reads, writes, std::move(closure), -1);
}

CUstream_st* detail::callbacks_stream() {
  return static_cast<CUstream_st*>(runtime::running->call.stream.value_or(nullptr));
}

void* detail::device_address(const Handle& view) {
  const Source source{.call = "cuda::address"};
  if (!runtime::running || !runtime::running->call.stream)
    fail(source, "it can be used only inside cuda::on_stream");
  runtime::require_value(view, source);
  return runtime::find_declared(view, false);
}

void detail::throw_no_such_dimension(int dimension, int rank) {
  fail("a Tile of rank {} has no dimension {}", rank, dimension);
}

void launch_dependents() {
  if (graph::Signals* signals = runtime::signals_for("launch_dependents"))
    signals->launch_dependents();
}

void wait_for_dependencies() {
  if (graph::Signals* signals = runtime::signals_for("wait_for_dependencies"))
    signals->wait_for_dependencies();
}

}  // namespace sennit
