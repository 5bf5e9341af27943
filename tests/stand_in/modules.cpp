// Loading a stand-in cubin, by compiling its text for the host, and launching its kernels.
#include <dlfcn.h>
#include <unistd.h>

#include <cstring>
#include <utility>

#include "streams.hpp"

namespace stand_in {
namespace {

/// Modules are never freed, since work and the race checker's records point to their kernels.
struct Module {
  std::deque<Kernel> kernels;
};

Kernel& find_kernel(CUfunction handle) {
  return Handles<Kernel>::get(reinterpret_cast<Kernel*>(handle));
}

std::deque<Kernel> parse_kernels(const std::string& lines) {
  std::deque<Kernel> kernels;
  for (std::size_t start = 0; start < lines.size(); start = lines.find('\n', start) + 1) {
    const std::size_t space = lines.find(' ', start);
    Kernel& kernel = kernels.emplace_back(Kernel{.name = lines.substr(start, space - start)});
    char* next = nullptr;
    kernel.most_threads = std::strtoul(&lines[space], &next, 10);
    kernel.static_shared_bytes = std::strtoul(next, nullptr, 10);
    kernel.most_shared_bytes = (48 << 10) - kernel.static_shared_bytes;
  }
  return kernels;
}

/// Null, with the reason in `log`, if it fails.
void* compile_for_host(const std::vector<std::string>& cubin, long architecture, std::string& log) {
  // -Og keeps wide accesses whole and barriers in one place, and compiles as fast as -O0.
  // clang-format off
  std::vector<std::string> command{
      STAND_IN_COMPILER, "-std=c++20", "-Og", "-w", "-pipe", "-c", "-fPIC", "-nostdinc", "-fno-plt",
      "-fno-builtin", "-fno-exceptions", "-fno-rtti", "-fno-asynchronous-unwind-tables",
      "-fno-stack-protector", "-fno-strict-aliasing", "-ffp-contract=off",
      "-fsanitize=thread,alignment", "-fno-sanitize-recover=alignment",
      "--param=tsan-distinguish-volatile=1", "--param=tsan-instrument-func-entry-exit=0",
      text("-D__CUDA_ARCH__=%ld0", architecture)};
  // clang-format on
  std::string source = read_file(STAND_IN_SHIM) + "#line 1 \"module.cu\"\n" + cubin[Source] + '\n';
  const std::string path = cache_path(pack({pack(command), pack(cubin), source}), "so");
  if (access(path.c_str(), R_OK) != 0) {
    Scratch scratch;
    for (std::size_t k = FirstHeader; k + 1 < cubin.size(); k += 2) {
      scratch.write(cubin[k], cubin[k] == "sennit_ptx.cuh" ? "" : cubin[k + 1]);
    }
    for (const Kernel& kernel : parse_kernels(cubin[Kernels])) {
      source += "STAND_IN_KERNEL(" + kernel.name + ")\n";
    }
    const std::string object = scratch.path("module.o");
    command.insert(command.end(),
                   {"-I", scratch.path(""), scratch.write("module.cpp", source), "-o", object});
    if (!scratch.run(command, log) ||
        !scratch.run({"ld", "-shared", "-Bsymbolic", "-z", "noseparate-code", "-z", "norelro",
                      object, library_path(), "-o", scratch.path("module.so")},
                     log)) {
      return nullptr;
    }
    scratch.publish("module.so", path);
  }
  void* library = dlopen(path.c_str(), RTLD_NOW);
  if (!library) log = dlerror();
  return library;
}

void bind_kernel(Kernel& kernel, void* library) {
  kernel.entry = static_cast<Entry*>(dlsym(library, ("stand_in_entry_" + kernel.name).c_str()));
  kernel.image = static_cast<const char* const*>(dlsym(library, "stand_in_image"));
  kernel.context = current_context();
  std::size_t end = 0;
  for (const unsigned* layout = kernel.entry->layout; *layout != 0; ++layout) {
    const std::size_t alignment = *layout & 0xff;
    const std::size_t offset = (end + alignment - 1) / alignment * alignment;
    kernel.parameters.push_back({offset, *layout >> 8});
    end = offset + (*layout >> 8);
  }
}

Module* load_module(const void* image) {
  const std::vector<std::string> cubin = unpack(static_cast<const char*>(image));
  if (cubin.size() < FirstHeader) throw CUDA_ERROR_INVALID_IMAGE;
  const std::string& target = cubin[Architecture];
  const long architecture = std::strtol(&target[target.find('_') + 1], nullptr, 10);
  require(architecture <= settings().architecture &&
              (target.starts_with("compute") || architecture / 10 == settings().architecture / 10),
          "D8", "the code is for another architecture", CUDA_ERROR_NO_BINARY_FOR_GPU);
  std::string log;
  unlock_driver();
  void* library = compile_for_host(cubin, architecture, log);
  lock_driver();
  if (!library)
    refuse(CUDA_ERROR_INVALID_IMAGE, "T2", "the host cannot compile the module:\n" + log);
  const auto module = std::make_shared<Module>(Module{parse_kernels(cubin[Kernels])});
  lasting<std::vector<std::shared_ptr<Module>>>().push_back(module);
  for (Kernel& kernel : module->kernels) {
    bind_kernel(kernel, library);
    kernel.architecture = static_cast<int>(architecture);
    Handles<Kernel>::add({module, &kernel});
  }
  return Handles<Module>::add(module);
}

void enqueue_launch(CUstream handle, Action action, bool is_programmatic) {
  Stream& stream = find_stream(handle);
  require(action.launch.kernel->context == stream.context, "D5",
          "the function and the stream have different contexts", CUDA_ERROR_INVALID_HANDLE);
  if (is_programmatic) check_can_wait(*action.launch.kernel);
  enqueue(stream, std::move(action), is_programmatic);
}

}  // namespace

Action make_launch(CUfunction function, Dimensions grid, Dimensions block, unsigned shared_bytes,
                   void** parameters, void** extra) {
  const Kernel& kernel = find_kernel(function);
  if (grid.count() == 0 || grid.x > INT32_MAX || grid.y > 65535 || grid.z > 65535 ||
      block.count() == 0 || block.count() > kernel.most_threads || block.z > 64 ||
      shared_bytes > kernel.most_shared_bytes) {
    refuse(
        CUDA_ERROR_INVALID_VALUE, "D10",
        text("%s cannot have (%u, %u, %u) blocks of (%u, %u, %u) threads and %u shared bytes",
             kernel.name.c_str(), grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes));
  }
  require(!extra, "T1", "`extra` is not modelled");
  require(parameters || kernel.parameters.empty(), "D9", "the parameters are missing");
  std::string values;
  for (const Kernel::Parameter& parameter : kernel.parameters) {
    values.resize(parameter.offset);
    values.append(static_cast<const char*>(*parameters++), parameter.size);
  }
  return {CU_GRAPH_NODE_TYPE_KERNEL, {&kernel, grid, block, shared_bytes, std::move(values)}};
}

void check_can_wait(const Kernel& kernel) {
  require(settings().architecture >= 90 || !kernel.name.starts_with("sennit_"), "P6",
          "a programmatic launch needs sm_90");
}

}  // namespace stand_in

using namespace stand_in;

DRIVER_API(Context, cuModuleLoadData, (CUmodule * module, const void* image),
           { *module = reinterpret_cast<CUmodule>(load_module(image)); })

DRIVER_API(Health, cuModuleUnload, (CUmodule handle), {
  Module& module = Handles<Module>::get(reinterpret_cast<Module*>(handle));
  for (Kernel& kernel : module.kernels) {
    kernel.is_loaded = false;
    Handles<Kernel>::remove(&kernel);
  }
  Handles<Module>::remove(&module);
})

DRIVER_API(Health, cuModuleGetFunction, (CUfunction * function, CUmodule handle, const char* name),
           {
             std::deque<Kernel>& kernels =
                 Handles<Module>::get(reinterpret_cast<Module*>(handle)).kernels;
             const auto found = std::ranges::find(kernels, name, &Kernel::name);
             if (found == kernels.end()) throw CUDA_ERROR_NOT_FOUND;
             *function = reinterpret_cast<CUfunction>(&*found);
           })

DRIVER_API(Health, cuFuncGetAttribute,
           (int* value, CUfunction_attribute which, CUfunction function), {
             const Kernel& kernel = find_kernel(function);
             const bool is_of_shared = which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
             require(is_of_shared || which == CU_FUNC_ATTRIBUTE_PTX_VERSION, "T1",
                     "the attribute is not modelled");
             *value =
                 is_of_shared ? static_cast<int>(kernel.most_shared_bytes) : kernel.architecture;
           })

DRIVER_API(Health, cuFuncSetAttribute, (CUfunction function, CUfunction_attribute which, int value),
           {
             require(which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, "T1",
                     "the attribute is not modelled");
             Kernel& kernel = find_kernel(function);
             if (value < 0 ||
                 std::cmp_greater(value + kernel.static_shared_bytes, settings().most_shared_bytes))
               throw CUDA_ERROR_INVALID_VALUE;
             kernel.most_shared_bytes = value;
           })

DRIVER_API(Health, cuFuncGetParamInfo,
           (CUfunction function, size_t index, size_t* offset, size_t* size), {
             const Kernel& kernel = find_kernel(function);
             if (index >= kernel.parameters.size()) throw CUDA_ERROR_INVALID_VALUE;
             *offset = kernel.parameters[index].offset;
             if (size) *size = kernel.parameters[index].size;
           })

DRIVER_API(Context, cuLaunchKernel,
           (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
            unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
            CUstream stream, void** parameters, void** extra),
           {
             enqueue_launch(
                 stream,
                 make_launch(function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z},
                             shared_bytes, parameters, extra),
                 false);
           })

DRIVER_API(Context, cuLaunchKernelEx,
           (const CUlaunchConfig* config, CUfunction function, void** parameters, void** extra), {
             bool is_programmatic = false;
             for (unsigned k = 0; k < config->numAttrs; ++k) {
               const CUlaunchAttribute& attribute = config->attrs[k];
               if (attribute.id == CU_LAUNCH_ATTRIBUTE_IGNORE) continue;
               require(attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, "T1",
                       "the launch attribute is not modelled");
               is_programmatic = attribute.value.programmaticStreamSerializationAllowed != 0;
             }
             enqueue_launch(
                 config->hStream,
                 make_launch(function, {config->gridDimX, config->gridDimY, config->gridDimZ},
                             {config->blockDimX, config->blockDimY, config->blockDimZ},
                             config->sharedMemBytes, parameters, extra),
                 is_programmatic);
           })
