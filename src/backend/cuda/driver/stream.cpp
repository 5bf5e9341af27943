#include "backend/cuda/driver/stream.hpp"

#include <thread>
#include <vector>

#include "support/threads/polling.hpp"

namespace sennit::backend::cuda {
namespace {

using Checks = std::vector<std::function<void(bool)>>;

/// Of threads that have ended.
struct IdleStreams {
  DriverMutex mutex;
  std::vector<api::Stream> streams;
};

IdleStreams& idle_streams() {
  static PerGpu<IdleStreams> idle;
  return idle.get();
}

// These have no destructors: a thread's pending work runs as it ends.
thread_local std::array<api::Stream, Device::most> own_streams{};
thread_local std::optional<api::Stream> lent;
thread_local Checks* checks = nullptr;

struct ReturnsStream {
  // NOLINTNEXTLINE(bugprone-exception-escape): the lock throws only if it is inherited
  ~ReturnsStream() {
    if (Device::is_inherited()) return;
    for (int gpu = 0; gpu < Device::most; ++gpu) {
      if (!own_streams[gpu]) continue;
      const OnGpu on_it(gpu);
      const std::lock_guard lock(idle_streams().mutex);
      idle_streams().streams.push_back(own_streams[gpu]);
    }
  }
};

api::Stream create_stream() {
  const InContext device;
  api::Stream stream = nullptr;
  device->check(device->create_stream(&stream, api::stream_non_blocking), "make a stream");
  return stream;
}

void take_a_stream(api::Stream& own) {
  IdleStreams& idle = idle_streams();
  const std::lock_guard lock(idle.mutex);
  if (idle.streams.empty()) idle.streams.push_back(create_stream());
  own = idle.streams.back();
  idle.streams.pop_back();
  thread_local const ReturnsStream at_thread_end;
}

/// With one GPU in use, a stream of another is the caller's mistake, which the driver reports.
bool is_of_this_gpu(api::Stream stream) {
  if (!Device::are_several()) return true;
  const InContext device;
  api::Context context = nullptr;
  device->check(device->context_of_stream(stream, &context), "look at a stream");
  return context == device->context;
}

/// `watched` may be null.
void wait_until_idle(const Checks* watched) {
  constexpr int yields_before_sleeping = 1 << 14;
  const InContext device;
  api::Result result = api::not_ready;
  for (int yields = 0; watched || polling::is_wanted();) {
    result = device->query_stream(this_stream());
    if (result != api::not_ready) break;
    polling::poll();
    for (std::size_t k = 0; watched && k < watched->size(); ++k) (*watched)[k](false);
    if (yields < yields_before_sleeping) {
      ++yields;
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }
  if (result == api::not_ready) result = device->synchronise(this_stream());
  device->check(result, "finish the work on the GPU");
}

}  // namespace

OwnedStream make_stream() {
  OwnedStream stream;
  *stream.out() = create_stream();
  return stream;
}

api::Stream this_stream() {
  if (lent && is_of_this_gpu(*lent)) return *lent;
  api::Stream& own = own_streams[Device::get().ordinal];
  if (!own) take_a_stream(own);
  return own;
}

std::optional<api::Stream> lent_stream() { return lent; }
void lend_stream(std::optional<api::Stream> stream) { lent = stream; }

void watch_while_waiting(std::function<void(bool)> check) {
  if (!checks) checks = new Checks;
  checks->push_back(std::move(check));
}

void wait_for_stream() { wait_until_idle(checks); }

void wait_before_copy() {
  if (checks || polling::is_wanted()) wait_for_stream();
}

void synchronise() {
  const std::unique_ptr<Checks> watched(std::exchange(checks, nullptr));
  std::exception_ptr first;
  const auto attempt = [&](const auto& action) {
    try {
      action();
    } catch (const std::exception&) {
      if (!first) first = std::current_exception();
    }
  };
  attempt([&] { wait_until_idle(watched.get()); });
  for (std::size_t k = 0; watched && k < watched->size(); ++k)
    attempt([&] { (*watched)[k](true); });
  if (first) std::rethrow_exception(first);
}

}  // namespace sennit::backend::cuda
