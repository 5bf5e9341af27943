// sennit/cuda.hpp, but for `on_stream`, which is a callback.
#include "sennit/cuda.hpp"

#include "backend/cuda/codegen/kernel_text.hpp"
#include "backend/cuda/driver/module.hpp"
#include "backend/cuda/driver/stream.hpp"
#include "backend/cuda/plan/gpu_shape.hpp"
#include "backend/cuda/run/batch.hpp"
#include "backend/cuda/run/user_kernel.hpp"
#include "runtime/api/callback.hpp"
#include "runtime/api/names.hpp"
#include "runtime/execute/captured_graph.hpp"
#include "support/text.hpp"

namespace sennit {

struct detail::CudaFunction {
  backend::cuda::api::Function function;
  std::shared_ptr<const void> owner;
  mutable backend::cuda::DriverMutex mutex;
};

namespace cuda {
namespace {

namespace api = backend::cuda::api;
using backend::cuda::InContext;

api::Dimensions checked_dimensions(const Source& source, const LaunchConfig& config) {
  constexpr std::int64_t most_threads = 1024;
  const auto checked = [&](const char* what, const Dim3& size, int least, const Dim3& most) {
    if (std::min({size.x, size.y, size.z}) < least || size.x > most.x || size.y > most.y ||
        size.z > most.z)
      fail(source, "the {} is {} x {} x {}, but each must be from {} up to {} x {} x {}", what,
           size.x, size.y, size.z, least, most.x, most.y, most.z);
    return std::array{static_cast<unsigned>(size.x), static_cast<unsigned>(size.y),
                      static_cast<unsigned>(size.z)};
  };
  const api::Dimensions dimensions{
      checked("grid", config.grid, 0, {(1LL << 31) - 1, 65535, 65535}),
      checked("block", config.block, 1, {most_threads, most_threads, 64}),
      static_cast<unsigned>(config.shared_bytes)};
  if (const std::int64_t threads = config.block.x * config.block.y * config.block.z;
      threads > most_threads)
    fail(source, "a block has at most {} threads, not {}", most_threads, threads);
  if (config.shared_bytes < 0 || config.shared_bytes > (1 << 30))
    fail(source, "it cannot have {} bytes of shared memory", config.shared_bytes);
  return dimensions;
}

/// A wrong count or size would otherwise be read as junk.
void check_arguments(const Source& source, api::Function function,
                     const std::vector<Argument>& arguments) {
  const InContext device;
  if (!device->parameter_info) return;
  std::vector<std::size_t> sizes;
  for (std::size_t offset = 0, size = 0;; sizes.push_back(size)) {
    const api::Result result = device->parameter_info(function, sizes.size(), &offset, &size);
    if (result == api::invalid_value) break;  // there are no more
    if (result != api::success) device->check(result, "look at the CUfunction of " + source.name());
  }
  if (sizes.size() != arguments.size())
    fail(source, "the kernel takes {}, but is given {}",
         counted(std::ssize(sizes), "argument", "arguments"), arguments.size());
  for (std::size_t k = 0; k < sizes.size(); ++k) {
    const std::size_t given =
        arguments[k].views.empty() ? arguments[k].bytes.size() : sizeof(api::Address);
    if (given != sizes[k])
      fail(source, "argument {} has {} bytes, but the kernel's parameter has {}", k + 1, given,
           sizes[k]);
  }
}

/// Code for an older architecture has had its wait compiled away, whatever it now runs on.
bool can_wait(api::Function function) {
  const InContext device;
  int architecture = 0;
  device->check(device->function_attribute(&architecture, api::ptx_version, function),
                "look at a CUfunction");
  return backend::cuda::has_programmatic_edges(architecture);
}

/// What a kernel may have unasked depends on its static shared memory.
void allow_shared_memory(const Source& source, const detail::CudaFunction& kernel,
                         std::int64_t bytes) {
  if (bytes == 0) return;
  const std::lock_guard lock(kernel.mutex);
  const InContext device;
  int allowed = 0;
  device->check(
      device->function_attribute(&allowed, api::max_dynamic_shared_bytes, kernel.function),
      "look at a CUfunction");
  if (bytes <= allowed) return;
  device->check(device->set_function_attribute(kernel.function, api::max_dynamic_shared_bytes,
                                               static_cast<int>(bytes)),
                fmt::format("give {} bytes of shared memory to {}", bytes, source.name()));
}

backend::cuda::Inspection inspect(const char* call, const Graph& graph) {
  const Source source{.call = call};
  Recorder::check_may_record(source);
  const auto& inside = detail::Inside::of(graph);
  if (!inside) fail(source, "the Graph is empty (default-constructed or moved from)");
  if (inside->schedule()->config.backend != BackendKind::Cuda)
    fail(source, "the graph does not run on the GPU");
  backend::cuda::Inspection inspection{.source = std::string(backend::cuda::module_preamble())};
  inside->prepare(&inspection);
  return inspection;
}

}  // namespace

Kernel::Kernel(std::string_view source, std::string_view name,
               const std::vector<std::string>& options) {
  using backend::cuda::Module;
  runtime::require_gpu({"cuda::Kernel", std::string(name)});
  const auto module = std::make_shared<const Module>(std::string(source), options);
  *this = Kernel(module->function(std::string(name)), module);
}

Kernel::Kernel(CUfunc_st* function, std::shared_ptr<const void> owner)
    : inside_(new detail::CudaFunction{function, std::move(owner)}) {
  if (!function) fail({.call = "cuda::Kernel"}, "the CUfunction is null");
}

void launch(const detail::Label& label, const Kernel& kernel, const LaunchConfig& config,
            const std::vector<Argument>& arguments) {
  graph::Loop loop{.role = Role::Native,
                   .source = {"cuda::launch", std::string(label.text), label.where},
                   .foreign = {.place = graph::Foreign::Place::GpuKernel}};
  const Source& source = loop.source;
  Recorder::check_may_record(source);
  runtime::require_gpu(source);
  const auto& function = detail::Inside::of(kernel);
  if (!function) fail(source, "the Kernel is empty (default-constructed or moved from)");
  const auto recorded = std::make_shared<backend::cuda::UserKernel>();
  recorded->function = function->function;
  recorded->owner = function;
  recorded->dimensions = checked_dimensions(source, config);
  check_arguments(source, function->function, arguments);
  allow_shared_memory(source, *function, config.shared_bytes);
  std::vector<Touch> touches;
  for (const Argument& argument : arguments) {
    recorded->arguments.push_back(argument.bytes);
    for (const detail::Use& use : argument.views) {
      require_value(use.handle, source);
      if (argument.writes && !use.writable)
        fail(source, "it writes \"{}\", which is a Scalar or a read-only View", use.handle.label());
      loop.views.push_back({0, use.handle.layout()});
      loop.foreign.uses.push_back({argument.writes});
      touches.push_back({use.handle.storage(), argument.writes});
    }
  }
  if (std::ranges::count(recorded->dimensions.grid, 0U) > 0) return;
  loop.foreign.programmatic =
      config.programmatic_stream_serialization && can_wait(function->function);
  Recorder::of_this_thread().submit(touches, [&](Recording& recording) {
    recording.add_callback(std::move(loop), touches, recorded);
  });
}

StreamScope::StreamScope(CUstream_st* stream) {
  const Source source{.call = "cuda::StreamScope"};
  runtime::require_gpu(source);
  Recorder::check_may_record(source);
  const std::optional<api::Stream> outer = backend::cuda::lent_stream();
  has_outer_ = outer.has_value();
  outer_ = outer.value_or(nullptr);
  Recorder::of_this_thread().queue().flush();
  backend::cuda::lend_stream(stream);
}

StreamScope::~StreamScope() {  // NOLINT(bugprone-exception-escape): the recorder exists by now
  Recorder::of_this_thread().queue().flush();
  backend::cuda::lend_stream(has_outer_ ? std::optional(outer_) : std::nullopt);
}

std::string source_of(const Graph& graph) { return inspect("cuda::source_of", graph).source; }

std::vector<CUgraph_st*> graphs_of(const Graph& graph) {
  return inspect("cuda::graphs_of", graph).graphs;
}

}  // namespace cuda
}  // namespace sennit
