#include "comm/gpu/connection.hpp"

#include <algorithm>

#include "backend/cuda/driver/device_memory.hpp"
#include "backend/cuda/driver/stream.hpp"
#include "comm/session.hpp"
#include "comm/transport/backoff.hpp"

namespace sennit::comm::gpu {
namespace {

/// How far the host may run ahead of the GPU.
constexpr std::size_t most_operations = 64;
constexpr std::int64_t most_bytes_kept = std::int64_t{256} << 20;

/// The groups that a thread has used since its stream was last idle.
struct InUse {
  std::vector<CommunicatorRef> groups;
  const Connection* last_connection = nullptr;
  std::shared_ptr<Operation> last_operation;
};

/// A plain pointer, since pending work runs as a thread's objects are destroyed.
thread_local InUse* in_use = nullptr;

cuda::OwnedEvent make_event() {
  const cuda::InContext device;
  cuda::OwnedEvent event;
  device->check(device->create_event(event.out(), api::event_without_timing), "make an event");
  return event;
}

bool has_happened(const cuda::OwnedEvent& event) {
  const cuda::InContext device;
  const api::Result result = Peering::get().query_event(event.get());
  if (result != api::not_ready) device->check(result, "finish a transfer");
  return result == api::success;
}

void make_wait(api::Stream stream, const cuda::OwnedEvent& event) {
  const cuda::InContext device;
  device->check(device->wait_for_event(stream, event.get(), 0), "order a transfer");
}

/// Leaves nothing in flight, and then throws if what was may be wrong.
void finish_all() {
  std::exception_ptr failure;
  try {
    close_exchanges();
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  const std::unique_ptr<InUse> used(std::exchange(in_use, nullptr));
  Lock lock(Session::get().mutex);
  for (const auto& group : used->groups) {
    group->gpu->drain(lock);
    group->listen();
    group->gpu->forget_operations();
  }
  if (failure) std::rethrow_exception(failure);
  for (const auto& group : used->groups) group->throw_if_failed(group->gpu->last_source);
}

void check_while_waiting(bool is_idle) {
  if (!in_use) return;
  if (is_idle) return finish_all();
  const Lock lock(Session::get().mutex);
  Session::get().advance();
  for (const auto& group : in_use->groups) group->listen();
}

void note_use(CommunicatorState& group) {
  if (!in_use) {
    cuda::watch_while_waiting(check_while_waiting);
    in_use = new InUse;
  }
  if (auto shared = group.shared_from_this(); std::ranges::count(in_use->groups, shared) == 0)
    in_use->groups.push_back(std::move(shared));
}

}  // namespace

void close_exchanges(const Connection* except) {
  for (std::size_t k = 0; in_use && k < in_use->groups.size(); ++k) {
    if (Connection& connection = *in_use->groups[k]->gpu; &connection != except)
      connection.exchange.close();
  }
}

Address Operation::scratch(std::int64_t bytes) {
  const auto memory = std::make_shared<cuda::DeviceMemory>(std::max<std::int64_t>(bytes, 1));
  kept.push_back(memory);
  bytes_kept += bytes;
  return memory->address();
}

bool Connection::is_busy() const {
  return stream() && cuda::InContext()->query_stream(stream()) == api::not_ready;
}

void Connection::retire() {
  while (!operations_.empty() && operations_.front()->is_enqueued &&
         has_happened(operations_.front()->done)) {
    operations_.front()->kept.clear();
    operations_.pop_front();
  }
}

void Connection::forget_operations() {
  exchange.forget();
  for (const auto& operation : std::exchange(operations_, {})) operation->kept.clear();
}

/// The time limit is `listen`'s, since this rank's own kernels may rightly take any time.
void Connection::wait_until(Lock& lock, detail::FunctionRef<bool()> is_over) {
  for (Backoff backoff; !is_over(); lock.lock()) {
    Session::get().advance();
    group.listen();
    lock.unlock();
    backoff.pause(true);
  }
}

void Connection::drain(Lock& lock) {
  wait_until(lock, [&] { return !is_busy(); });
}

std::shared_ptr<Operation> Connection::begin(Lock& lock, const Source& source, std::string what) {
  if (!comm_) fail(source, "NCCL has been shut down, since the program is ending");
  note_use(group);
  last_source = source;
  wait_until(lock, [&] {
    retire();
    std::int64_t bytes = 0;
    for (const auto& operation : operations_) bytes += operation->bytes_kept;
    return (operations_.size() < most_operations && bytes < most_bytes_kept) ||
           !operations_.front()->is_enqueued || group.has_failed();
  });
  group.throw_if_failed(source);
  auto operation =
      std::make_shared<Operation>(Operation{source, std::move(what), make_event(), make_event()});
  mark_ready(*operation);
  return operations_.emplace_back(std::move(operation));
}

void Connection::mark_ready(Operation& operation) {
  const cuda::InContext device;
  device->check(device->record_event(operation.ready.get(), cuda::this_stream()),
                "order a transfer");
}

void Connection::let_begin(const Operation& operation) const {
  make_wait(stream(), operation.ready);
}

void Connection::enqueue(const std::shared_ptr<Operation>& operation,
                         detail::FunctionRef<void()> work) {
  const cuda::InContext device;
  note_use(group);
  let_begin(*operation);
  // NCCL needs one order on a GPU, across communicators too.
  if (in_use->last_connection && in_use->last_connection != this)
    make_wait(stream(), in_use->last_operation->done);
  work();
  device->check(device->record_event(operation->done.get(), stream()), "order a transfer");
  operation->is_enqueued = true;
  in_use->last_connection = this;
  in_use->last_operation = operation;
}

void Connection::order_after(const Operation& operation) {
  make_wait(cuda::this_stream(), operation.done);
}

void Connection::launch_graph(const Source& source, detail::FunctionRef<void()> enqueue_graph) {
  Lock lock = group.enter(source);
  const auto earlier = begin(lock, source, "its transfers");
  enqueue(earlier, [] {});
  order_after(*earlier);
  lock.unlock();
  enqueue_graph();
  lock.lock();
  enqueue(begin(lock, source, earlier->what), [] {});  // so that it is watched, and waited for
}

void Connection::call(Lock& lock, const Source& source,
                      detail::FunctionRef<Nccl::Result(Nccl::Comm)> ask) {
  group.throw_if_failed(source);
  Nccl::Result result = ask(comm_);
  if (result == Nccl::in_progress) {
    const auto is_over = [&] { return (result = state()) != Nccl::in_progress; };
    const auto what = [&] { return source.name() + ", for NCCL to connect the ranks"; };
    group.wait(lock, source, {is_over, what});
  }
  if (result != Nccl::success) fail(source, "NCCL failed: {}", describe(result));
}

void Connection::pass(Lock& lock, const Source& source, std::span<const Passage> passages,
                      api::Stream on) {
  if (std::ranges::all_of(passages, [](const Passage& passage) { return passage.bytes == 0; }))
    return;
  call(lock, source, [&](Nccl::Comm comm) {
    Nccl::Result result = nccl.start_group();
    if (result != Nccl::success) return result;
    const auto goes_well = [&] { return result == Nccl::success || result == Nccl::in_progress; };
    for (const auto& [sends, peer, address, bytes] : passages) {
      if (bytes > 0 && goes_well())
        result = (sends ? nccl.send : nccl.receive)(address, bytes, Nccl::U8, peer, comm, on);
    }
    const Nccl::Result ended = nccl.end_group();
    return goes_well() ? ended : result;
  });
}

std::optional<std::string> Connection::listen() {
  exchange.listen();
  if (!comm_) return {};
  const cuda::InContext device;
  retire();
  if (const Nccl::Result now = state(); now != Nccl::success && now != Nccl::in_progress)
    return fmt::format("rank {} failed: NCCL failed: {}", group.wiring.rank, describe(now));
  if (operations_.empty() || group.timeout_seconds == 0) return {};
  Operation& first = *operations_.front();
  if (!first.is_enqueued || !has_happened(first.ready)) return {};
  const auto now = std::chrono::steady_clock::now();
  if (!first.first_seen_running) first.first_seen_running = now;
  const std::chrono::duration<double> waited = now - *first.first_seen_running;
  if (waited.count() <= group.timeout_seconds) return {};
  return fmt::format("rank {} timed out after {} s in {}, on the GPU", group.wiring.rank,
                     group.timeout_seconds, describe_call(first.source, first.what));
}

}  // namespace sennit::comm::gpu
