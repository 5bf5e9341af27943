#include "backend/cuda/driver/device.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <vector>

#include "support/error.hpp"
#include "support/process/fork.hpp"
#include "support/process/limits.hpp"
#include "support/settings.hpp"

namespace sennit::backend::cuda {
namespace {

/// For programmatic edges and conditional nodes.
constexpr int least_driver = 12030;
/// For shuffles among part of a warp, and blocks that wait for each other.
constexpr int least_architecture = 70;
constexpr std::size_t most_log_bytes = 25600;
constexpr std::array sticky_errors{226, 700, 702, 714, 715, 716, 717, 718, 719, 721, 810, 911};

thread_local int chosen_gpu = -1;
thread_local const Device* in_context = nullptr;
std::atomic<bool> has_several{false};

std::atomic<bool> has_started_driver{false};
bool has_inherited_driver = false;
const detail::InChild notes_inheritance([] { has_inherited_driver = has_started_driver; });

std::string_view last_line_of(std::string_view text) {
  text = text.substr(0, text.find_last_not_of('\n') + 1);
  return text.substr(text.rfind('\n') + 1);
}

[[noreturn]] void no_gpu(std::string_view why) {
  fail("{}, but there is no GPU to use: {}",
       settings().backend == BackendKind::Cuda ? "SENNIT_BACKEND=cuda" : "this needs CUDA", why);
}

}  // namespace

const Device& Device::usual(api::Address preferred) {
  static const auto* const device = new Device(settings().gpu, preferred);
  return *device;
}

const Device& Device::at(int ordinal) {
  static std::array<std::atomic<const Device*>, most> others{};
  static auto* const mutex = new DriverMutex;
  if (ordinal == usual().ordinal) return usual();
  if (ordinal >= most) fail("Sennit can use the GPUs up to {}, and not {}", most - 1, ordinal);
  if (const Device* device = others[ordinal].load(std::memory_order_acquire)) return *device;
  const std::lock_guard lock(*mutex);
  has_several = true;
  if (!others[ordinal]) others[ordinal] = new Device(ordinal, 0);
  return *others[ordinal];
}

const Device& Device::get() { return chosen_gpu < 0 ? usual() : at(chosen_gpu); }

bool Device::are_several() { return has_several; }

int OnGpu::enter(int ordinal) noexcept { return std::exchange(chosen_gpu, ordinal); }

std::optional<int> Device::ordinal_of(api::Address address) const {
  unsigned memory = 0;
  int found = 0;
  std::array which{api::pointer_memory_type, api::pointer_device_ordinal};
  std::array<void*, 2> answers{&memory, &found};
  check(pointer_attributes(which.size(), which.data(), answers.data(), address),
        "look at an address");
  return memory == api::memory_on_device ? std::optional(found) : std::nullopt;
}

bool Device::is_inherited() { return has_inherited_driver; }

void Device::open_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) no_gpu(fmt::format("NVIDIA's driver cannot be loaded ({})", dlerror()));
  const auto start = reinterpret_cast<decltype(init)>(dlsym(library, "cuInit"));
  const api::Result started = start ? start(0) : api::stub_library;
  if (started == api::stub_library) no_gpu("libcuda.so.1 is the toolkit's stub, and not a driver");
  if (started == api::no_device) no_gpu("the driver finds none");
  if (started != api::success) no_gpu(fmt::format("the driver cannot start (error {})", started));
  has_started_driver = true;

  get_proc_address_ =
      reinterpret_cast<decltype(get_proc_address_)>(dlsym(library, "cuGetProcAddress_v2"));
  const auto ask_version =
      reinterpret_cast<decltype(driver_version)>(dlsym(library, "cuDriverGetVersion"));
  if (!get_proc_address_ || !ask_version || ask_version(&version) != api::success ||
      version < least_driver) {
    no_gpu(fmt::format("the driver is for CUDA {}.{}, and Sennit needs 12.3 or later",
                       version / 1000, version % 1000 / 10));
  }
#define SENNIT_FIND(member, function, signature, parameters) \
  member = reinterpret_cast<decltype(member)>(find(#function, signature));
#define SENNIT_REQUIRE(member, function, signature, parameters) \
  if (!(member)) no_gpu("the driver has no " #function);
  SENNIT_CUDA_FUNCTIONS(SENNIT_FIND)
  SENNIT_CUDA_OPTIONAL_FUNCTIONS(SENNIT_FIND)
  SENNIT_CUDA_FUNCTIONS(SENNIT_REQUIRE)
}

Device::Device(std::optional<int> wanted, api::Address preferred) {
  open_driver();
  int count = 0;
  check(device_count(&count), "count the GPUs");
  if (count == 0) no_gpu("the driver finds none");
  count = std::min(count, most);
  ordinal = std::max(rank_on_node(), 0) % count;
  if (preferred != 0) ordinal = ordinal_of(preferred).value_or(ordinal);
  ordinal = wanted.value_or(ordinal);
  if (ordinal >= count) fail("SENNIT_GPU={}: the GPUs are 0 to {}", ordinal, count - 1);
  check(get_device(&handle, ordinal), "open the GPU");
  std::array<char, 256> text{};
  check(device_name(text.data(), text.size() - 1, handle), "open the GPU");
  name = text.data();
  const auto attribute = [&](int which) {
    int value = 0;
    check(device_attribute(&value, which, handle), "open the GPU");
    return value;
  };
  architecture =
      10 * attribute(api::compute_capability_major) + attribute(api::compute_capability_minor);
  multiprocessors = attribute(api::multiprocessor_count);
  if (architecture < least_architecture)
    no_gpu(fmt::format("{} is sm_{}, and Sennit needs sm_{} or later", name, architecture,
                       least_architecture));
  check(retain_context(&context, handle), "open the GPU");
}

void* Device::find(const char* function, int signature_version) const {
  void* address = nullptr;
  const bool found =
      signature_version <= version &&
      get_proc_address_(function, &address, signature_version, 0, nullptr) == api::success;
  return found ? address : nullptr;
}

void Device::check_usable() const {
  if (is_inherited())
    fail(
        "CUDA does not work in a child that is forked after the GPU has been used; fork first, or "
        "start a new process");
  if (!is_broken()) return;
  fail("the GPU is of no more use to this process, after an earlier failure: {}", sticky_error_);
}

void Device::throw_for(api::Result result, std::string_view what) const {
  check_usable();
  const char* code = nullptr;
  const char* meaning = nullptr;
  error_name(result, &code);
  error_string(result, &meaning);
  std::string message = fmt::format("cannot {}: {} ({})", what, meaning ? meaning : "unknown error",
                                    code ? code : std::to_string(result));
  std::vector<char> log(most_log_bytes + 1);
  std::size_t length = log.size() - 1;
  if (dump_log && dump_log(nullptr, log.data(), &length, 0) == api::success && log[0] != 0)
    message += fmt::format("\nThe driver's latest log entry, which may be older: {}",
                           last_line_of(log.data()));
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(sticky_errors, result) > 0 && !is_broken_) {
    sticky_error_ = message;
    is_broken_.store(true, std::memory_order_release);
  }
  throw Error(message);
}

// A failure here shows in the calls that follow.
InContext::InContext() : device_(Device::get()), outer_(std::exchange(in_context, &device_)) {
  if (outer_ != &device_) is_pushed_ = device_.push_context(device_.context) == api::success;
}

InContext::~InContext() {
  in_context = outer_;
  api::Context popped = nullptr;
  if (is_pushed_) device_.pop_context(&popped);
}

}  // namespace sennit::backend::cuda
