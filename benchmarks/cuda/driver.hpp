// The baselines' own way to the GPU. It shares no code with Sennit's, and needs no toolkit to
// build.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <vector>

namespace sennit::bench::gpu {

/// A kernel's parameter.
struct Argument {
  template <class T>
  Argument(const T& value) : bytes(sizeof(T)) {
    std::memcpy(bytes.data(), static_cast<const void*>(&value), sizeof(T));
  }

  std::vector<std::byte> bytes;
};

struct Extent {
  int x = 1;
  int y = 1;
};

struct Launch {
  const char* kernel;
  Extent grid;
  Extent block;
  std::vector<Argument> arguments;
  int shared_bytes = 0;
  bool is_programmatic = false;  // it may start before the kernel ahead of it has ended
};

using Launches = std::vector<Launch>;

/// A GPU, with the kernels loaded and a stream. It belongs to the thread that made it, and
/// outlives what it gives out. Every call throws if the driver fails.
class Gpu {
 public:
  explicit Gpu(int ordinal);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu();

  [[nodiscard]] int multiprocessors() const;
  [[nodiscard]] bool has_programmatic_launch() const;

  /// Zero-filled.
  [[nodiscard]] std::shared_ptr<void> allocate(std::size_t bytes) const;
  void upload(void* device, const void* host, std::size_t bytes) const;
  void download(void* host, const void* device, std::size_t bytes) const;

  /// Each gives a function that runs them all and waits, with all else done beforehand.
  [[nodiscard]] std::function<void()> on_stream(Launches launches) const;
  [[nodiscard]] std::function<void()> as_graph(Launches launches) const;
  /// The same for the driver's own copy, between two new arrays on the GPU.
  [[nodiscard]] std::function<void()> as_copy(std::size_t bytes) const;

 private:
  struct Session;

  std::unique_ptr<Session> session_;
};

}  // namespace sennit::bench::gpu
