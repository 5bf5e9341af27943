// The GPU that this process uses: its driver, opened at run time, its context and its errors.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "backend/cuda/driver/api.hpp"

namespace sennit::backend::cuda {

class Device : public api::Functions {
 public:
  /// Throws, each time, while there is no GPU that will do. It is never destroyed. The first
  /// call chooses it: the one that holds the address `preferred`, if it is given.
  static const Device& get(api::Address preferred = 0);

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
  explicit Device(api::Address preferred);
  void open_driver();
  [[noreturn]] void throw_for(api::Result result, std::string_view what) const;

  api::Result (*get_proc_address_)(const char*, void**, int, std::uint64_t, int*) = nullptr;
  mutable std::mutex mutex_;
  mutable std::atomic<bool> is_broken_{false};
  mutable std::string sticky_error_;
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
  bool is_pushed_ = false;
};

/// Owns one of the driver's objects.
template <class Object, api::Result (*api::Functions::*Destroy)(Object)>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept : object_(std::exchange(other.object_, {})) {}
  Owned& operator=(Owned&& other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Owned() {
    if (object_) (InContext().operator->()->*Destroy)(object_);
  }

  [[nodiscard]] Object get() const { return object_; }
  /// For the driver to fill, once.
  Object* out() { return &object_; }
  /// For one that the driver has destroyed by itself.
  void forget() { object_ = {}; }

 private:
  Object object_{};
};

using OwnedEvent = Owned<api::Event, &api::Functions::destroy_event>;
using OwnedGraph = Owned<api::Graph, &api::Functions::destroy_graph>;
using OwnedStream = Owned<api::Stream, &api::Functions::destroy_stream>;

}  // namespace sennit::backend::cuda
