// NVRTC, opened at run time.

#include "backend/cuda/driver/module.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <span>

#include "support/error.hpp"
#include "support/files/disk_cache.hpp"
#include "support/settings.hpp"

namespace sennit::backend::cuda {
namespace {

// Defines `header_names` and `header_texts`, from headers/.
#include "cuda_headers.inc"

/// A driver runs the code of its own major version and of earlier ones.
void* open_library(int driver_version) {
  constexpr int oldest = 12;
  std::vector<std::string> folders{""};
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* home = std::getenv(variable)) folders.push_back(fmt::format("{}/lib64/", home));
  }
  folders.emplace_back("/usr/local/cuda/lib64/");
  for (const std::string& folder : folders) {
    for (int major = driver_version / 1000; major >= oldest; --major) {
      const std::string path = fmt::format("{}libnvrtc.so.{}", folder, major);
      if (void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    }
  }
  fail(
      "the CUDA backend needs NVRTC, and finds no libnvrtc.so.{}{} on the library path, under "
      "CUDA_HOME or in /usr/local/cuda",
      driver_version / 1000, driver_version / 1000 > oldest ? " or earlier" : "");
}

class Compiler {
 public:
  static const Compiler& get() {
    static PerGpu<Compiler> compilers;
    return compilers.get();
  }

  [[nodiscard]] std::string compile(const std::string& source,
                                    std::span<const std::string> more) const {
    void* made = nullptr;
    check(call("nvrtcCreateProgram", &made, source.c_str(), "kernels.cu",
               static_cast<int>(header_texts.size()), header_texts.data(), header_names.data()));
    const auto destroy = [this](void* program) { call("nvrtcDestroyProgram", &program); };
    const std::unique_ptr<void, decltype(destroy)> program(made, destroy);
    const std::string target = "--gpu-architecture=" + target_;
    std::vector options{target.c_str(), "--std=c++20"};
    if (has_own_cache_) options.push_back("--no-cache");  // the result goes in ours
    for (const std::string& option : more) options.push_back(option.c_str());
    if (call("nvrtcCompileProgram", made, static_cast<int>(options.size()), options.data()) != 0)
      fail("the CUDA source does not compile:\n{}", fetch(made, "ProgramLog").c_str());
    return fetch(made, target_.starts_with("sm_") ? "CUBIN" : "PTX");
  }

  std::string identity;
  std::filesystem::path file;

  explicit Compiler(const Device& device = Device::get()) : library_(open_library(device.version)) {
    int major = 0;
    int minor = 0;
    int count = 0;
    check(call("nvrtcVersion", &major, &minor));
    if (std::pair(major, minor) < std::pair(12, 3))
      fail("NVRTC is {}.{}, and the CUDA backend needs 12.3 or later", major, minor);
    has_own_cache_ = std::pair(major, minor) >= std::pair(12, 9);
    Dl_info found{};
    if (dladdr(dlsym(library_, "nvrtcVersion"), &found) != 0) file = found.dli_fname;
    // NVRTC opens this by its bare name, so off the library path it finds it only if it is loaded.
    dlopen((file.parent_path() / fmt::format("libnvrtc-builtins.so.{}.{}", major, minor)).c_str(),
           RTLD_NOW | RTLD_LOCAL);
    check(call("nvrtcGetNumSupportedArchs", &count));
    std::vector<int> known(count);
    check(call("nvrtcGetSupportedArchs", known.data()));
    std::erase_if(known, [&](int architecture) { return architecture > device.architecture; });
    if (known.empty())
      fail("NVRTC {}.{} cannot compile for {} (sm_{}); use an older one", major, minor, device.name,
           device.architecture);
    const int nearest = std::ranges::max(known);
    target_ = fmt::format("{}_{}", nearest == device.architecture ? "sm" : "compute", nearest);
    identity = fmt::format("NVRTC {}.{} {}", major, minor, target_);
  }

 private:
  template <class... Parameters>
  int call(const std::string& name, Parameters... arguments) const {
    const auto function = reinterpret_cast<int (*)(Parameters...)>(dlsym(library_, name.c_str()));
    if (!function) fail("NVRTC has no {}", name);
    return function(arguments...);
  }

  static void check(int result) {
    if (result != 0) fail("NVRTC failed, with error {}", result);
  }

  [[nodiscard]] std::string fetch(void* program, std::string_view what) const {
    std::size_t size = 0;
    check(call(fmt::format("nvrtcGet{}Size", what), program, &size));
    std::string bytes(size, '\0');
    check(call(fmt::format("nvrtcGet{}", what), program, bytes.data()));
    return bytes;
  }

  void* library_;
  std::string target_;
  bool has_own_cache_ = false;
};

/// From the disk cache if it is there. A cubin; or PTX, for a GPU newer than NVRTC knows.
std::string compile(const std::string& source, std::span<const std::string> options) {
  const Compiler& compiler = Compiler::get();
  std::string key = compiler.identity + compiler.file.string() + '\0' + source;
  for (const char* header : header_texts) key += header;
  bool reads_files = source.find("#include \"/") != std::string::npos;  // which may change unseen
  for (const std::string& option : options) {
    key += '\0' + option;
    reads_files |= option.starts_with("-I") || option.find("include") != std::string::npos;
  }
  const Hash name = hash_bytes(key);
  const DiskCache disk(reads_files ? "" : settings().cache_dir);
  if (auto image = disk.load(name)) return *std::move(image);
  std::string image = compiler.compile(source, options);
  disk.store(name, image);
  return image;
}

}  // namespace

std::string compiler_identity() { return Compiler::get().identity; }

Module::Module(const std::string& source, const std::vector<std::string>& options) {
  const std::string image = compile(source, options);
  const InContext device;
  device->check(device->load_module(module_.out(), image.c_str()), "load code onto the GPU");
}

api::Function Module::function(const std::string& name) const {
  const InContext device;
  api::Function function = nullptr;
  device->check(device->get_function(&function, module_.get(), name.c_str()),
                fmt::format(R"(find an extern "C" __global__ function called "{}")", name));
  return function;
}

}  // namespace sennit::backend::cuda
