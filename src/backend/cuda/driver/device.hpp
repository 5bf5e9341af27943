// A GPU that this process uses: its driver, opened at run time, its context and its errors.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "backend/cuda/driver/api.hpp"

namespace sennit::backend::cuda {

class Device : public api::Functions {
 public:
  static constexpr int most = 64;

  /// For work that uses no other code's memory. Throws, each time, while there is no GPU that will
  /// do. The first call chooses it: the one that holds the address `preferred`, if that is given.
  static const Device& usual(api::Address preferred = 0);
  /// None is ever destroyed.
  static const Device& at(int ordinal);
  /// This thread's: that of the innermost OnGpu, or else the usual one.
  static const Device& get();
  static bool are_several();

  /// Of the GPU whose memory it is in.
  [[nodiscard]] std::optional<int> ordinal_of(api::Address address) const;

  /// A function by its bare name and the version of its signature. Null if the driver has none.
  [[nodiscard]] void* find(const char* function, int signature_version) const;
  /// Throws "cannot `what`: ..." unless all is well. The first sticky error is kept.
  void check(api::Result result, std::string_view what) const {
    if (result != api::success) throw_for(result, what);
  }
  /// Throws if a sticky error has been seen: only a new process can use the GPU then.
  void check_usable() const;
  [[nodiscard]] bool is_broken() const { return is_broken_.load(std::memory_order_acquire); }

  /// Whether this process was forked from one that had used the GPU. CUDA does not work then.
  static bool is_inherited();

  int ordinal = 0;
  int handle = 0;
  api::Context context = nullptr;
  std::string name;
  int version = 0;       // of the driver: 12030 for 12.3
  int architecture = 0;  // 90 for sm_90
  int multiprocessors = 0;

 private:
  Device(std::optional<int> wanted, api::Address preferred);
  void open_driver();
  [[noreturn]] void throw_for(api::Result result, std::string_view what) const;

  api::Result (*get_proc_address_)(const char*, void**, int, std::uint64_t, int*) = nullptr;
  mutable std::mutex mutex_;
  mutable std::atomic<bool> is_broken_{false};
  mutable std::string sticky_error_;
};

/// While it lives, this thread's calls are for that GPU. A negative ordinal changes nothing.
class OnGpu {
 public:
  explicit OnGpu(int ordinal)
      : outer_(ordinal < 0 ? std::nullopt : std::optional(enter(ordinal))) {}
  OnGpu(const OnGpu&) = delete;
  OnGpu& operator=(const OnGpu&) = delete;
  ~OnGpu() {
    if (outer_) enter(*outer_);
  }

 private:
  /// Returns the one before.
  static int enter(int ordinal) noexcept;

  std::optional<int> outer_;
};

/// A `T` for each GPU, made on first use and never destroyed.
template <class T>
class PerGpu {
 public:
  /// That of this thread's GPU.
  T& get() {
    std::atomic<T*>& place = all_[Device::get().ordinal];
    T* first = place.load(std::memory_order_acquire);
    if (first) return *first;
    auto made = std::make_unique<T>();
    return place.compare_exchange_strong(first, made.get()) ? *made.release() : *first;
  }

 private:
  std::array<std::atomic<T*>, Device::most> all_{};
};

/// For a lock that is held across calls to the driver, which a `fork` cannot wait for. If a child
/// inherits it locked, `lock` throws.
class DriverMutex {
 public:
  void lock() {
    if (mutex_.try_lock()) return;
    if (Device::is_inherited()) Device::get().check_usable();
    mutex_.lock();
  }
  void unlock() { mutex_.unlock(); }

 private:
  std::mutex mutex_;
};

/// Makes the context current on this thread while it lives, which every call to the driver needs.
/// It nests cheaply, and once the Device has been got it does not throw.
class InContext {
 public:
  InContext();
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext();

  const Device* operator->() const { return &device_; }

 private:
  const Device& device_;
  const Device* outer_;  // whose context was current
  bool is_pushed_ = false;
};

/// Owns one of the driver's objects.
template <class Object, api::Result (*api::Functions::*Destroy)(Object)>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept : object_(std::exchange(other.object_, {})), gpu_(other.gpu_) {}
  Owned& operator=(Owned&& other) noexcept {
    std::swap(object_, other.object_);
    std::swap(gpu_, other.gpu_);
    return *this;
  }
  ~Owned() {
    if (!object_) return;
    const OnGpu on_its_gpu(gpu_);
    (InContext().operator->()->*Destroy)(object_);
  }

  [[nodiscard]] Object get() const { return object_; }
  /// For the driver to fill, once.
  Object* out() {
    gpu_ = Device::get().ordinal;
    return &object_;
  }
  /// For one that the driver has destroyed by itself.
  void forget() { object_ = {}; }

 private:
  Object object_{};
  int gpu_ = 0;
};

using OwnedEvent = Owned<api::Event, &api::Functions::destroy_event>;
using OwnedGraph = Owned<api::Graph, &api::Functions::destroy_graph>;
using OwnedStream = Owned<api::Stream, &api::Functions::destroy_stream>;

}  // namespace sennit::backend::cuda
