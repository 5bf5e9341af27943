// What every entry point shares: the lock, errors, settings, contexts and handles.
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>

#include "support.hpp"

// Defines the driver function `name`, whose signature must be the one in cuda.h. The body follows,
// runs under the lock, and fails by throwing a CUresult.
#define DRIVER_API(needs, name, parameters, ...)                           \
  extern "C" CUresult name parameters {                                    \
    return stand_in::call(#name, stand_in::Needs::needs, [&] __VA_ARGS__); \
  }

namespace stand_in {

/// Each level includes those before it. A healthy driver has no sticky error.
enum class Needs : std::uint8_t { Nothing, Init, Health, Context };
enum class Schedule : std::uint8_t { Serial, Reversed, Random, ConsumerFirst, OneBlock, Any };
enum class Mutation : std::uint8_t { None, DropWait, DropEdge, DropEvent };

struct Settings {
  std::int64_t architecture = number_setting("ARCH", 90);
  std::int64_t driver_version = number_setting("DRIVER_VERSION", 13000);
  std::int64_t devices = number_setting("DEVICES", 8);
  std::int64_t multiprocessors = number_setting("MULTIPROCESSORS", 2);
  std::int64_t memory = number_setting("MEMORY", std::int64_t{16} << 30);
  std::int64_t patience_ms = number_setting("PATIENCE_MS", 30000);
  int most_shared_bytes = (architecture >= 90 ? 227 : 163) << 10;
  bool multicast = number_setting("MULTICAST", 1) != 0 && architecture >= 90;
  bool peer_access = number_setting("PEER_ACCESS", 1) != 0;
  bool refuse_programmatic = number_setting("REFUSE_PROGRAMMATIC", 0) != 0;
  bool races = number_setting("RACES", 1) != 0;
  Schedule schedule = Schedule::Any;
  Mutation mutation = Mutation::None;
};
const Settings& settings();

struct Counts {
  std::uint64_t bytes_to_device = 0;
  std::uint64_t bytes_to_host = 0;
  std::uint64_t kernels_run = 0;
  std::uint64_t programmatic_edges_run = 0;
  std::uint64_t wide_accesses = 0;
};
inline Counts counts;
inline CUresult sticky_error = CUDA_SUCCESS;
inline thread_local bool is_in_host_function = false;

/// Seeded, and below `limit`.
std::uint32_t random_below(std::size_t limit);
std::int64_t nanoseconds();

/// Reports the broken rule, and throws `code`.
[[noreturn]] void refuse(CUresult code, const char* rule, const std::string& message);
inline void require(bool holds, const char* rule, const char* complaint,
                    CUresult code = CUDA_ERROR_INVALID_VALUE) {
  if (!holds) refuse(code, rule, complaint);
}
/// Reports a rule that work on the device broke. The first such error stays.
void device_fault(CUresult code, const char* rule, const std::string& message);

void lock_driver();
void unlock_driver();
/// Lets other threads call the driver for a while.
void pause_unlocked(int microseconds);

CUresult call_erased(const char* name, Needs needs, void (*run)(const void*), const void* body);
template <class Body>
CUresult call(const char* name, Needs needs, const Body& body) {
  return call_erased(name, needs, [](const void* b) { (*static_cast<const Body*>(b))(); }, &body);
}

CUcontext current_context();
void check_device(CUdevice device);

/// State that is never destroyed, since threads call the driver while the process exits.
template <class T>
T& lasting() {
  static T& object = *new T;
  return object;
}

/// The live objects of one kind. Work in flight may share them beyond `remove`.
template <class T>
class Handles {
 public:
  static T* add(std::shared_ptr<T> object = std::make_shared<T>()) {
    T* handle = object.get();
    all()[handle] = std::move(object);
    return handle;
  }
  static const std::shared_ptr<T>& share(const T* handle) {
    const auto found = all().find(handle);
    require(found != all().end(), "T1", "a handle is null, destroyed or of another kind",
            CUDA_ERROR_INVALID_HANDLE);
    return found->second;
  }
  static T& get(const T* handle) { return *share(handle); }
  static void remove(const T* handle) { all().erase(&get(handle)); }
  static auto& all() { return lasting<std::unordered_map<const T*, std::shared_ptr<T>>>(); }
};

}  // namespace stand_in

struct CUctx_st {  // NOLINT(readability-identifier-naming)
  CUdevice device = 0;
  int retains = 0;
  CUstream legacy_stream = nullptr;
};
