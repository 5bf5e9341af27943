#include "benchmarks/cuda/driver.hpp"

#include <dlfcn.h>

#include <stdexcept>
#include <string>
#include <utility>

#include "benchmarks/cuda/sources.hpp"

namespace sennit::bench::gpu {
namespace {

using Handle = void*;

constexpr int multiprocessor_count = 16;
constexpr int compute_capability_major = 75;
constexpr int compute_capability_minor = 76;
constexpr int programmatic_stream_serialization = 6;
constexpr unsigned stream_non_blocking = 1;
constexpr int capture_relaxed = 2;

struct LaunchAttribute {
  int id;
  alignas(8) std::array<int, 16> value;
};

struct LaunchConfig {
  std::array<int, 3> grid;
  std::array<int, 3> block;
  int shared_bytes;
  Handle stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

[[noreturn]] void fail(const std::string& why) {
  throw std::runtime_error("the CUDA baselines cannot run: " + why);
}

/// It is never closed, since the driver's threads may still be in it.
void* open_library(const char* name) { return dlopen(name, RTLD_NOW | RTLD_LOCAL); }

template <class... Parameters>
auto* symbol(void* library, const char* name) {
  void* found = dlsym(library, name);
  if (!found) fail(std::string("there is no ") + name);
  return reinterpret_cast<int (*)(Parameters...)>(found);
}

/// A bare name's symbol has its oldest signature, so each is asked for by the version of its own.
void* driver_function(const char* name, int version) {
  static void* const library = open_library("libcuda.so.1");
  if (!library) fail("there is no libcuda.so.1");
  void* found = nullptr;
  const int status = symbol<const char*, void**, int, std::uint64_t, int*>(
      library, "cuGetProcAddress_v2")(name, &found, version, 0, nullptr);
  if (status != 0 || !found) fail(std::string("the driver does not offer ") + name);
  return found;
}

[[noreturn]] void fail_in(const char* function, int status) {
  const char* name = nullptr;
  reinterpret_cast<int (*)(int, const char**)>(driver_function("cuGetErrorName", 6000))(status,
                                                                                        &name);
  fail(function + (" gave " + (name ? name : std::to_string(status))));
}

template <class... Parameters>
struct Call {
  void operator()(Parameters... arguments) const {
    if (const int status = unchecked(arguments...)) fail_in(name, status);
  }

  const char* name;
  int version;
  int (*unchecked)(Parameters...) =
      reinterpret_cast<int (*)(Parameters...)>(driver_function(name, version));
};

/// An address on the GPU is passed as a pointer, which has the same 64 bits.
struct Driver {
  Call<unsigned> init{"cuInit", 2000};
  Call<int*> version{"cuDriverGetVersion", 2020};
  Call<int*, int> get_device{"cuDeviceGet", 2000};
  Call<int*, int, int> attribute{"cuDeviceGetAttribute", 2000};
  Call<Handle*, int> retain_context{"cuDevicePrimaryCtxRetain", 7000};
  Call<Handle> push_context{"cuCtxPushCurrent", 4000};
  Call<Handle*> pop_context{"cuCtxPopCurrent", 4000};
  Call<void**, std::size_t> allocate{"cuMemAlloc", 3020};
  Call<void*> free{"cuMemFree", 3020};
  Call<void*, unsigned char, std::size_t, Handle> fill{"cuMemsetD8Async", 3020};
  Call<void*, const void*, std::size_t, Handle> upload{"cuMemcpyHtoDAsync", 3020};
  Call<void*, const void*, std::size_t, Handle> download{"cuMemcpyDtoHAsync", 3020};
  Call<void*, const void*, std::size_t, Handle> copy{"cuMemcpyDtoDAsync", 3020};
  Call<Handle*, unsigned> create_stream{"cuStreamCreate", 2000};
  Call<Handle> destroy_stream{"cuStreamDestroy", 4000};
  Call<Handle> synchronise{"cuStreamSynchronize", 2000};
  Call<Handle*, const void*> load_module{"cuModuleLoadData", 2000};
  Call<Handle> unload_module{"cuModuleUnload", 2000};
  Call<Handle*, Handle, const char*> get_function{"cuModuleGetFunction", 2000};
  Call<const LaunchConfig*, Handle, void* const*, void**> launch{"cuLaunchKernelEx", 11060};
  Call<Handle*, unsigned> create_graph{"cuGraphCreate", 10000};
  Call<Handle> destroy_graph{"cuGraphDestroy", 10000};
  Call<Handle, Handle, const Handle*, const void*, std::size_t, int> begin_capture{
      "cuStreamBeginCaptureToGraph", 12030};
  Call<Handle, Handle*> end_capture{"cuStreamEndCapture", 10000};
  Call<Handle*, Handle, unsigned long long> instantiate{"cuGraphInstantiateWithFlags", 11040};
  Call<Handle> destroy_executable{"cuGraphExecDestroy", 10000};
  Call<Handle, Handle> launch_graph{"cuGraphLaunch", 10000};
};

/// What `create` makes, until `destroy` is called on it.
template <class Create>
std::shared_ptr<void> own(const Call<Handle>& destroy, Create create) {
  Handle handle = nullptr;
  create(&handle);
  return {handle, destroy.unchecked};
}

std::string compile_kernels(int driver_version, int architecture) {
  // A 12.x driver cannot load what 13.x compiles.
  void* nvrtc = driver_version >= 13000 ? open_library("libnvrtc.so.13") : nullptr;
  if (!nvrtc) nvrtc = open_library("libnvrtc.so.12");
  if (!nvrtc) fail("there is no libnvrtc.so.13 or libnvrtc.so.12 that suits the driver");
  using Strings = const char* const*;
  const char* header_name = "sennit_ptx.cuh";
  Handle program = nullptr;
  if (symbol<Handle*, const char*, const char*, int, Strings, Strings>(nvrtc, "nvrtcCreateProgram")(
          &program, kernel_source, "baselines.cu", 1, &ptx_header, &header_name) != 0)
    fail("nvrtcCreateProgram failed");
  const std::unique_ptr<Handle, int (*)(Handle*)> owner(
      &program, symbol<Handle*>(nvrtc, "nvrtcDestroyProgram"));
  const auto fetch = [&](const std::string& function) {
    std::size_t size = 0;
    symbol<Handle, std::size_t*>(nvrtc, (function + "Size").c_str())(program, &size);
    std::string bytes(size, '\0');
    if (symbol<Handle, char*>(nvrtc, function.c_str())(program, bytes.data()) != 0)
      fail(function + " failed");
    return bytes;
  };
  const std::string target = "--gpu-architecture=sm_" + std::to_string(architecture);
  const std::array options{target.c_str(), "--std=c++20"};
  if (symbol<Handle, int, Strings>(nvrtc, "nvrtcCompileProgram")(program, options.size(),
                                                                 options.data()) != 0)
    fail(fetch("nvrtcGetProgramLog"));
  return fetch("nvrtcGetCUBIN");
}

/// Launches, as the driver takes them.
class Sequence {
 public:
  Sequence(const Driver& driver, Handle module, Handle stream, Launches launches)
      : driver_(driver), launches_(std::move(launches)) {
    static constexpr LaunchAttribute programmatic{programmatic_stream_serialization, {1}};
    for (Launch& launch : launches_) {
      Step& step = steps_.emplace_back();
      step.config = {{launch.grid.x, launch.grid.y, 1},
                     {launch.block.x, launch.block.y, 1},
                     launch.shared_bytes,
                     stream,
                     &programmatic,
                     launch.is_programmatic ? 1U : 0U};
      driver.get_function(&step.function, module, launch.kernel);
      for (Argument& argument : launch.arguments) step.parameters.push_back(argument.bytes.data());
    }
  }
  Sequence(const Sequence&) = delete;
  Sequence& operator=(const Sequence&) = delete;

  void enqueue() const {
    for (const Step& step : steps_)
      driver_.launch(&step.config, step.function, step.parameters.data(), nullptr);
  }

 private:
  struct Step {
    LaunchConfig config;
    Handle function;
    std::vector<void*> parameters;  // into launches_
  };

  const Driver& driver_;
  Launches launches_;
  std::vector<Step> steps_;
};

}  // namespace

struct Gpu::Session {
  explicit Session(int ordinal) {
    driver.init(0);
    driver.get_device(&device, ordinal);
    architecture = 10 * attribute(compute_capability_major) + attribute(compute_capability_minor);
    Handle context = nullptr;
    driver.retain_context(&context, device);  // for good: the last release would reset it
    driver.push_context(context);
    current = {context, [pop = driver.pop_context.unchecked](Handle popped) { pop(&popped); }};
    int version = 0;
    driver.version(&version);
    const std::string cubin = compile_kernels(version, architecture);
    module = own(driver.unload_module, [&](Handle* out) { driver.load_module(out, cubin.data()); });
    stream = own(driver.destroy_stream,
                 [&](Handle* out) { driver.create_stream(out, stream_non_blocking); });
  }

  [[nodiscard]] int attribute(int which) const {
    int value = 0;
    driver.attribute(&value, which, device);
    return value;
  }
  void wait() const { driver.synchronise(stream.get()); }

  Driver driver;
  int device = 0;
  int architecture = 0;
  std::shared_ptr<void> current;  // the context is this thread's while it lives
  std::shared_ptr<void> module;
  std::shared_ptr<void> stream;
};

Gpu::Gpu(int ordinal) : session_(std::make_unique<Session>(ordinal)) {}
Gpu::~Gpu() = default;

int Gpu::multiprocessors() const { return session_->attribute(multiprocessor_count); }
bool Gpu::has_programmatic_launch() const { return session_->architecture >= 90; }

std::shared_ptr<void> Gpu::allocate(std::size_t bytes) const {
  const Driver& driver = session_->driver;
  std::shared_ptr<void> memory = own(driver.free, [&](void** out) { driver.allocate(out, bytes); });
  driver.fill(memory.get(), 0, bytes, session_->stream.get());
  session_->wait();
  return memory;
}

void Gpu::upload(void* device, const void* host, std::size_t bytes) const {
  session_->driver.upload(device, host, bytes, session_->stream.get());
  session_->wait();
}

void Gpu::download(void* host, const void* device, std::size_t bytes) const {
  session_->driver.download(host, device, bytes, session_->stream.get());
  session_->wait();
}

std::function<void()> Gpu::as_copy(std::size_t bytes) const {
  return [&session = *session_, to = allocate(bytes), from = allocate(bytes), bytes] {
    session.driver.copy(to.get(), from.get(), bytes, session.stream.get());
    session.wait();
  };
}

std::function<void()> Gpu::on_stream(Launches launches) const {
  const Session& session = *session_;
  return
      [&session, sequence = std::make_shared<Sequence>(session.driver, session.module.get(),
                                                       session.stream.get(), std::move(launches))] {
        sequence->enqueue();
        session.wait();
      };
}

std::function<void()> Gpu::as_graph(Launches launches) const {
  const Session& session = *session_;
  const Driver& driver = session.driver;
  Handle stream = session.stream.get();
  const Sequence sequence(driver, session.module.get(), stream, std::move(launches));
  const auto graph = own(driver.destroy_graph, [&](Handle* out) { driver.create_graph(out, 0); });
  driver.begin_capture(stream, graph.get(), nullptr, nullptr, 0, capture_relaxed);
  Handle captured = nullptr;
  try {
    sequence.enqueue();
  } catch (...) {
    driver.end_capture.unchecked(stream, &captured);
    throw;
  }
  driver.end_capture(stream, &captured);
  const auto executable =
      own(driver.destroy_executable, [&](Handle* out) { driver.instantiate(out, captured, 0); });
  return [&session, executable] {
    session.driver.launch_graph(executable.get(), session.stream.get());
    session.wait();
  };
}

}  // namespace sennit::bench::gpu
