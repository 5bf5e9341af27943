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
  static auto* const idle = new IdleStreams;
  return *idle;
}

// These have no destructors: a thread's pending work runs as it ends.
thread_local api::Stream own_stream = nullptr;
thread_local std::optional<api::Stream> lent;
thread_local Checks* checks = nullptr;

struct ReturnsStream {
  // NOLINTNEXTLINE(bugprone-exception-escape): the lock throws only if it is inherited
  ~ReturnsStream() {
    if (Device::is_inherited()) return;
    const std::lock_guard lock(idle_streams().mutex);
    idle_streams().streams.push_back(own_stream);
  }
};

api::Stream create_stream() {
  const InContext device;
  api::Stream stream = nullptr;
  device->check(device->create_stream(&stream, api::stream_non_blocking), "make a stream");
  return stream;
}

void take_a_stream() {
  IdleStreams& idle = idle_streams();
  const std::lock_guard lock(idle.mutex);
  if (idle.streams.empty()) idle.streams.push_back(create_stream());
  own_stream = idle.streams.back();
  idle.streams.pop_back();
  thread_local const ReturnsStream at_thread_end;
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
  if (lent) return *lent;
  if (!own_stream) take_a_stream();
  return own_stream;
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
