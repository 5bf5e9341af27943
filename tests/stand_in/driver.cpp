#include "driver.hpp"

#include <cudaTypedefs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <mutex>

#include "entry_points.hpp"

namespace stand_in {
namespace {

struct Injection {
  std::string function;
  std::uint64_t nth = 0;
  CUresult code = CUDA_SUCCESS;
};

Injection read_injection() {
  const std::string setting = text_setting("FAIL");
  if (setting.empty()) return {};
  const std::size_t first = setting.find(':');
  const std::size_t last = setting.rfind(':');
  if (first == last) report("T1", "STAND_IN_FAIL is not function:nth:code");
  return {setting.substr(0, first), std::strtoull(&setting[first + 1], nullptr, 10),
          static_cast<CUresult>(std::strtol(&setting[last + 1], nullptr, 10))};
}

struct Driver {
  std::mutex mutex;
  bool is_initialised = false;
  std::unordered_map<std::string_view, std::uint64_t> calls;
  Injection injection = read_injection();
  std::string counts_file = text_setting("COUNTS");
  std::vector<CUctx_st> contexts = std::vector<CUctx_st>(settings().devices);
  std::uint64_t random_state = number_setting("SEED", 0);
  std::string log;
};
Driver& driver() { return lasting<Driver>(); }

// Plain data, so that other thread-local objects may call the driver from their destructors.
thread_local std::array<CUcontext, 64> context_stack;
thread_local std::size_t context_depth = 0;
thread_local const char* current_call = "";

int choice(const char* setting, std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find(names, text_setting(setting));
  if (found != names.end()) return static_cast<int>(found - names.begin());
  report("T1", text("STAND_IN_%s has an unknown value", setting));
  return 0;
}

bool is_sticky(int code) {
  return code == 226 || code == 700 || code == 702 || (code >= 714 && code <= 719) || code == 721 ||
         code == 810 || code == 911;
}

void write_counts() {
  const std::lock_guard lock(driver().mutex);
  std::FILE* file = std::fopen(driver().counts_file.c_str(), "w");
  if (!file) return report("T1", "cannot write " + driver().counts_file);
  std::fputs("{", file);
  for (const auto& [name, count] : driver().calls) {
    std::fprintf(file, "\"%s\": %lu, ", name.data(), count);
  }
  std::fprintf(file,
               "\"bytes_to_device\": %lu, \"bytes_to_host\": %lu, \"kernels_run\": %lu, "
               "\"programmatic_edges_run\": %lu, \"wide_accesses\": %lu}\n",
               counts.bytes_to_device, counts.bytes_to_host, counts.kernels_run,
               counts.programmatic_edges_run, counts.wide_accesses);
  std::fclose(file);
}

void admit(const char* name, Needs needs) {
  Driver& state = driver();
  if (state.calls.empty() && !state.counts_file.empty()) std::atexit(write_counts);
  current_call = name;
  if (++state.calls[name] == state.injection.nth && state.injection.function == name) {
    if (is_sticky(state.injection.code)) sticky_error = state.injection.code;
    state.log += text("%s failed as STAND_IN_FAIL asked\n", name);
    throw CUresult{state.injection.code};
  }
  if (needs == Needs::Nothing) return;
  require(!is_in_host_function, "G9", "a host function called CUDA", CUDA_ERROR_NOT_PERMITTED);
  require(state.is_initialised, "D1", "cuInit has not succeeded", CUDA_ERROR_NOT_INITIALIZED);
  if (needs >= Needs::Health && sticky_error != CUDA_SUCCESS) throw CUresult{sticky_error};
  if (needs == Needs::Context) current_context();
}

void push(CUcontext context) {
  const bool is_ours = std::ranges::any_of(
      driver().contexts, [&](const CUctx_st& c) { return &c == context && c.retains > 0; });
  require(is_ours, "D5", "the context is not a retained one", CUDA_ERROR_INVALID_CONTEXT);
  require(context_depth < context_stack.size(), "D5", "contexts are pushed but never popped");
  context_stack[context_depth++] = context;
}

int attribute(CUdevice_attribute which, CUdevice device) {
  const auto architecture = static_cast<int>(settings().architecture);
  switch (which) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return architecture / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return architecture % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      return static_cast<int>(settings().multiprocessors);
    case CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED: return settings().multicast;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return 32;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return 2048;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return 48 << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return settings().most_shared_bytes;
    case CU_DEVICE_ATTRIBUTE_MAX_PITCH: return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID: return device;
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED: return 1;
    default: refuse(CUDA_ERROR_INVALID_VALUE, "T1", text("attribute %d is not modelled", which));
  }
}

struct ErrorText {
  CUresult code;
  const char* name;
  const char* description;
};

const ErrorText& error_text(CUresult code) {
#define STAND_IN_ERROR(name, description) \
  ErrorText { CUDA_##name, "CUDA_" #name, description }
  static constexpr std::array texts{
      STAND_IN_ERROR(SUCCESS, "no error"),
      STAND_IN_ERROR(ERROR_INVALID_VALUE, "invalid argument"),
      STAND_IN_ERROR(ERROR_OUT_OF_MEMORY, "out of memory"),
      STAND_IN_ERROR(ERROR_NOT_INITIALIZED, "initialization error"),
      STAND_IN_ERROR(ERROR_STUB_LIBRARY, "CUDA driver is a stub library"),
      STAND_IN_ERROR(ERROR_NO_DEVICE, "no CUDA-capable device is detected"),
      STAND_IN_ERROR(ERROR_INVALID_DEVICE, "invalid device ordinal"),
      STAND_IN_ERROR(ERROR_INVALID_IMAGE, "device kernel image is invalid"),
      STAND_IN_ERROR(ERROR_INVALID_CONTEXT, "invalid device context"),
      STAND_IN_ERROR(ERROR_NO_BINARY_FOR_GPU, "no kernel image is available for the device"),
      STAND_IN_ERROR(ERROR_PEER_ACCESS_UNSUPPORTED, "peer access is not supported"),
      STAND_IN_ERROR(ERROR_INVALID_HANDLE, "invalid resource handle"),
      STAND_IN_ERROR(ERROR_NOT_FOUND, "named symbol not found"),
      STAND_IN_ERROR(ERROR_NOT_READY, "device not ready"),
      STAND_IN_ERROR(ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"),
      STAND_IN_ERROR(ERROR_LAUNCH_TIMEOUT, "the launch timed out and was terminated"),
      STAND_IN_ERROR(ERROR_MISALIGNED_ADDRESS, "misaligned address"),
      STAND_IN_ERROR(ERROR_LAUNCH_FAILED, "unspecified launch failure"),
      STAND_IN_ERROR(ERROR_NOT_PERMITTED, "operation not permitted"),
      STAND_IN_ERROR(ERROR_NOT_SUPPORTED, "operation not supported"),
      STAND_IN_ERROR(ERROR_STREAM_CAPTURE_UNSUPPORTED, "operation not permitted when capturing"),
      STAND_IN_ERROR(ERROR_STREAM_CAPTURE_INVALIDATED, "a previous error ended the capture"),
      STAND_IN_ERROR(ERROR_GRAPH_EXEC_UPDATE_FAILURE, "the graph update was not performed"),
      STAND_IN_ERROR(ERROR_UNKNOWN, "unknown error")};
#undef STAND_IN_ERROR
  const auto* found = std::ranges::find(texts, code, &ErrorText::code);
  return found == texts.end() ? texts.back() : *found;
}

void* find_entry_point(std::string_view wanted, int wanted_version) {
  struct EntryPoint {
    const char* name;
    int version;
    void* address;
  };
#define STAND_IN_ROW(name, version) \
  {#name, version, reinterpret_cast<void*>(static_cast<PFN_##name##_v##version>(name))},
  const std::initializer_list<EntryPoint> table{STAND_IN_ENTRY_POINTS(STAND_IN_ROW)};
#undef STAND_IN_ROW
  int modelled = 0;
  for (const EntryPoint& row : table) {
    if (row.name != wanted) continue;
    if (row.version == wanted_version) return row.address;
    modelled = row.version;
  }
  if (modelled == 0) return nullptr;
  refuse(CUDA_ERROR_INVALID_VALUE, "D3",
         text("%s was asked for at version %d, but the modelled signature is that of %d",
              wanted.data(), wanted_version, modelled));
}

}  // namespace

const Settings& settings() {
  static const Settings values{
      .schedule = static_cast<Schedule>(
          choice("SCHEDULE", {"serial", "reversed", "random", "consumer_first", "one_block", ""})),
      .mutation =
          static_cast<Mutation>(choice("MUTATE", {"", "drop_wait", "drop_edge", "drop_event"}))};
  return values;
}

std::uint32_t random_below(std::size_t limit) {
  std::uint64_t bits = driver().random_state += 0x9e3779b97f4a7c15;  // SplitMix64
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return (bits >> 32) * limit >> 32;
}

std::int64_t nanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

void refuse(CUresult code, const char* rule, const std::string& message) {
  report(rule, current_call + (": " + message));
  driver().log += message + '\n';
  throw CUresult{code};
}

void device_fault(CUresult code, const char* rule, const std::string& message) {
  if (sticky_error != CUDA_SUCCESS) return;
  report(rule, message);
  driver().log += message + '\n';
  sticky_error = code;
}

void lock_driver() { driver().mutex.lock(); }
void unlock_driver() { driver().mutex.unlock(); }

void pause_unlocked(int microseconds) {
  unlock_driver();
  usleep(microseconds);
  lock_driver();
}

CUresult call_erased(const char* name, Needs needs, void (*run)(const void*), const void* body) {
  const std::lock_guard lock(driver().mutex);
  try {
    admit(name, needs);
    run(body);
    return CUDA_SUCCESS;
  } catch (CUresult code) {
    return code;
  }
}

CUcontext current_context() {
  require(context_depth > 0, "D5", "this thread has no current context",
          CUDA_ERROR_INVALID_CONTEXT);
  CUcontext context = context_stack[context_depth - 1];
  require(context->retains > 0, "D5", "the context was released", CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return context;
}

void check_device(CUdevice device) {
  if (device < 0 || device >= settings().devices) throw CUDA_ERROR_INVALID_DEVICE;
}

}  // namespace stand_in

using namespace stand_in;

DRIVER_API(Nothing, cuInit, (unsigned flags), {
  require(flags == 0, "D1", "the flags must be 0");
  if (settings().devices == 0) throw CUDA_ERROR_NO_DEVICE;
  driver().is_initialised = true;
})

DRIVER_API(Nothing, cuDriverGetVersion, (int* version),
           { *version = static_cast<int>(settings().driver_version); })

DRIVER_API(Nothing, cuGetProcAddress,
           (const char* name, void** address, int version, cuuint64_t flags,
            CUdriverProcAddressQueryResult* status),
           {
             *address = nullptr;
             require(flags <= CU_GET_PROC_ADDRESS_LEGACY_STREAM, "T1", "the flag is not modelled");
             if (version > settings().driver_version) throw CUDA_ERROR_INVALID_VALUE;
             *address = find_entry_point(name, version);
             if (!status) return;
             *status =
                 *address ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
           })

DRIVER_API(Nothing, cuGetErrorName, (CUresult code, const char** name),
           { *name = error_text(code).name; })

DRIVER_API(Nothing, cuGetErrorString, (CUresult code, const char** description),
           { *description = error_text(code).description; })

DRIVER_API(Nothing, cuLogsDumpToMemory,
           (CUlogIterator * from, char* buffer, size_t* size, unsigned), {
             const std::string& log = driver().log;
             if (*size == 0) throw CUDA_ERROR_INVALID_VALUE;
             *size = log.copy(buffer, *size - 1, from ? std::min<size_t>(*from, log.size()) : 0);
             buffer[*size] = '\0';
             if (from) *from = log.size();
           })

DRIVER_API(Init, cuDeviceGetCount, (int* count), { *count = static_cast<int>(settings().devices); })

DRIVER_API(Init, cuDeviceGet, (CUdevice * device, int ordinal), {
  check_device(ordinal);
  *device = ordinal;
})

DRIVER_API(Init, cuDeviceGetName, (char* name, int size, CUdevice device), {
  check_device(device);
  std::snprintf(name, size, "Stand-in sm_%ld", settings().architecture);
})

DRIVER_API(Init, cuDeviceGetAttribute, (int* value, CUdevice_attribute which, CUdevice device), {
  check_device(device);
  *value = attribute(which, device);
})

DRIVER_API(Init, cuDeviceGetUuid, (CUuuid * uuid, CUdevice device), {
  check_device(device);
  std::memcpy(uuid->bytes, text("stand-in-%07d", device).data(), sizeof uuid->bytes);
})

DRIVER_API(Init, cuDeviceTotalMem, (size_t* bytes, CUdevice device), {
  check_device(device);
  *bytes = settings().memory;
})

DRIVER_API(Init, cuDeviceCanAccessPeer, (int* can, CUdevice device, CUdevice peer), {
  check_device(device);
  check_device(peer);
  *can = settings().peer_access && device != peer;
})

DRIVER_API(Init, cuDevicePrimaryCtxRetain, (CUcontext * context, CUdevice device), {
  check_device(device);
  *context = &driver().contexts[device];
  (*context)->device = device;
  ++(*context)->retains;
})

DRIVER_API(Init, cuDevicePrimaryCtxRelease, (CUdevice device), {
  check_device(device);
  require(driver().contexts[device].retains > 0, "D5", "the context is not retained");
  --driver().contexts[device].retains;
})

DRIVER_API(Init, cuCtxPushCurrent, (CUcontext context), { push(context); })

DRIVER_API(Init, cuCtxPopCurrent, (CUcontext * context), {
  require(context_depth > 0, "D5", "no context is pushed", CUDA_ERROR_INVALID_CONTEXT);
  --context_depth;
  if (context) *context = context_stack[context_depth];
})

DRIVER_API(Init, cuCtxGetCurrent, (CUcontext * context),
           { *context = context_depth > 0 ? context_stack[context_depth - 1] : nullptr; })

DRIVER_API(Init, cuCtxSetCurrent, (CUcontext context), {
  if (context_depth > 0) --context_depth;
  if (context) push(context);
})

DRIVER_API(Init, cuCtxGetDevice, (CUdevice * device), {
  if (context_depth == 0)
    throw CUDA_ERROR_INVALID_CONTEXT;  // a fair way to ask whether there is one
  *device = current_context()->device;
})
