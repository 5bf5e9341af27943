// The memory behind a View, Scalar or Variable, and who still refers to it.
#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "sennit/detail/function_ref.hpp"
#include "support/error.hpp"
#include "support/memory.hpp"
#include "support/process/fork.hpp"

namespace sennit::detail {

inline constexpr const char* unfinished_at_fork =
    "this process was forked while the work was unfinished on another thread; wait for it before "
    "forking";

/// A copy of a Storage's contents on a GPU, which may be newer than the host's.
class Mirror {
 public:
  virtual ~Mirror() = default;
  /// Brings the host's copy of bytes [lo, hi) up to date. After a `write`, that is the only good
  /// one.
  virtual void give_to_host(std::int64_t lo, std::int64_t hi, bool write) = 0;
};

/// Counts two kinds of owner. *Handles* can still read the contents, so those must be kept up to
/// date. *References*, from recorded work, only keep the object alive.
class Storage {
 public:
  enum class Kind : std::uint8_t { Array, Wrapped, Value };

  Storage(Kind kind, Source source, std::int64_t bytes);
  Storage(Source source, const void* data, std::int64_t bytes, std::shared_ptr<const void> owner,
          Kind kind = Kind::Wrapped);
  struct OnGpu {
    int ordinal;
  };
  Storage(OnGpu gpu, Source source, const void* data, std::int64_t bytes,
          std::shared_ptr<const void> owner);
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] const Source& source() const { return source_; }
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

  /// Whether other code has its address on the GPU, so that the contents are there and only there.
  [[nodiscard]] bool is_on_gpu() const { return gpu_address() != nullptr; }
  [[nodiscard]] std::byte* gpu_address() const { return on_gpu_.load(std::memory_order_acquire); }
  /// Which, if it is.
  [[nodiscard]] int gpu() const { return gpu_; }
  /// The address that aliasing is judged by. The host and a GPU never use the same one.
  [[nodiscard]] std::byte* place() const { return is_on_gpu() ? gpu_address() : address(); }
  /// Of a View's memory, whose mirror has all its contents at `address`.
  void pin_on_gpu(int ordinal, std::byte* address);
  void unpin_on_gpu();

  /// In the host's memory. Null until something needs that.
  [[nodiscard]] std::byte* address() const { return data_.load(std::memory_order_acquire); }
  /// Allocates if need be, or throws.
  std::byte* materialise() {
    std::byte* data = address();
    return data ? data : allocate();
  }
  /// That, with the latest contents in it, or in bytes [lo, hi) of it.
  std::byte* for_host(bool write) { return for_host(0, bytes_, write); }
  std::byte* for_host(std::int64_t lo, std::int64_t hi, bool write) {
    if (is_on_gpu()) refuse_host();
    std::byte* data = materialise();
    if (write) note_write();
    if (Mirror* copy = mirror_.load(std::memory_order_acquire)) copy->give_to_host(lo, hi, write);
    return data;
  }
  /// The same, but it allocates nothing.
  void leave_gpu(bool write) {
    if (mirror_.load(std::memory_order_acquire)) for_host(write);
  }
  [[noreturn]] void refuse_host() const;
  /// Until then, all contents are in the host's memory.
  static bool any_has_met_gpu() { return has_met_gpu.load(std::memory_order_acquire); }
  /// Calls `make` for one, the first time.
  Mirror& mirror(FunctionRef<std::unique_ptr<Mirror>()> make);
  [[nodiscard]] bool overlaps(const Storage& other) const;
  /// Whether it is `other`, or both wrap the same bytes.
  [[nodiscard]] bool is_same_memory(const Storage& other) const {
    return this == &other || (kind_ == Kind::Wrapped && other.kind_ == Kind::Wrapped &&
                              place() == other.place() && bytes_ == other.bytes_);
  }
  /// Both are allocated, of one size, not exposed, and have their contents on the host.
  void swap_memory(Storage& other);
  /// Of wrapped memory with no owner, which no work is using: it now wraps other bytes.
  void shift(std::ptrdiff_t bytes) {
    data_.store(std::bit_cast<std::byte*>(std::bit_cast<std::ptrdiff_t>(address()) + bytes),
                std::memory_order_release);
    if (failure()) set_failure(nullptr);
  }
  /// Changes whenever some storage's address does.
  static std::uint64_t moves() { return move_count.load(std::memory_order_acquire); }

  /// A number that no other storage has, and that this one keeps until `note_write`.
  std::uint64_t version();
  void note_write() {
    if (version_.load(std::memory_order_relaxed) != 0) version_ = 0;
  }
  /// Until then, nothing needs to call `note_write` or `tell_producer`.
  static bool any_has_version() { return version_count.load(std::memory_order_relaxed) > 0; }

  /// Calls into the library that wrapped memory belongs to.
  struct Producer {
    std::function<bool()> hand_over;  // on the user's thread; false if the memory has moved
    std::function<void()> on_write;   // after a run that may have written it; may be null
  };
  void set_producer(Producer producer);
  [[nodiscard]] bool has_producer() const { return producer_ != nullptr; }
  /// Before each use. Throws if the memory is gone.
  void take_from_producer() const;
  void tell_producer() const {
    if (producer_ && producer_->on_write) producer_->on_write();
  }

  bool is_table = false;  // wrapped numbers of the library's own, which may be copied to any device
  bool is_freed = false;  // wrapped memory that its owner has given up, so nothing reads it later
  bool made_column_major = false;  // which the strides of a single row do not show

  /// A handle has left it for memory of another size. Resizes are numbered from 1.
  void note_resize();
  [[nodiscard]] std::uint64_t last_resize() const { return last_resize_; }
  static std::uint64_t resizes() { return resize_count.load(std::memory_order_acquire); }

  /// Whether the program may look at this memory without asking first.
  [[nodiscard]] bool exposed() const { return kind_ == Kind::Wrapped || pins_ > 0 || is_on_gpu(); }
  void pin() { ++pins_; }
  void unpin() { --pins_; }

  /// When Sennit last wrote to it, if it is exposed: see runtime::WrappedWatch.
  std::atomic<std::uint64_t> write_stamp{0};

  /// Counts the callbacks that are running on it; `alone` if no other thread may even read it.
  void count_callback(bool alone, int change) {
    (alone ? callbacks_alone_ : callbacks_reading_) += change;
  }
  [[nodiscard]] bool is_busy_in_callback(bool write) const {
    return callbacks_alone_ > 0 || (write && callbacks_reading_ > 0);
  }

  /// Why the contents are not what the program asked for; null if they are.
  [[nodiscard]] std::shared_ptr<const std::string> failure() const {
    return any_has_failed() ? locked_failure() : nullptr;
  }
  void set_failure(std::shared_ptr<const std::string> failure);
  /// For a forked child, where the thread that was using it is gone. If that thread `writes` it,
  /// it has failed, and so has any other Storage of the same memory, until overwritten.
  void abandon_in_child(bool writes);
  static bool any_has_failed() { return failed_count.load(std::memory_order_acquire) > 0; }

  [[nodiscard]] bool has_handles() const { return owners_ >= one_handle; }
  [[nodiscard]] int handles() const { return static_cast<int>(owners_ >> 32); }
  void add_handle() { owners_.fetch_add(one_handle, std::memory_order_relaxed); }
  void drop_handle() { drop(one_handle); }
  void add_reference() { owners_.fetch_add(1, std::memory_order_relaxed); }
  void drop_reference() { drop(1); }

 private:
  static constexpr std::uint64_t one_handle = std::uint64_t{1} << 32;

  static inline std::atomic<bool> has_met_gpu{false};
  static inline std::atomic<int> failed_count{0};
  static inline std::atomic<std::uint64_t> move_count{0};
  static inline std::atomic<std::uint64_t> resize_count{0};
  static inline std::atomic<std::uint64_t> version_count{0};

  ~Storage();
  [[nodiscard]] std::shared_ptr<const std::string> locked_failure() const;
  void keep_failure(std::shared_ptr<const std::string> failure);
  std::byte* allocate();
  void drop(std::uint64_t count) {
    if (owners_.fetch_sub(count, std::memory_order_acq_rel) == count) delete this;
  }

  std::atomic<std::uint64_t> owners_{0};
  std::atomic<std::byte*> data_{nullptr};
  std::atomic<std::byte*> on_gpu_{nullptr};
  std::atomic<Mirror*> mirror_{nullptr};  // owned
  std::atomic<int> pins_{0};
  std::atomic<int> gpu_{0};
  int gpu_pins_ = 0;  // under `mutex_`
  std::atomic<int> callbacks_reading_{0};
  std::atomic<int> callbacks_alone_{0};
  std::atomic<std::uint64_t> last_resize_{0};
  std::atomic<std::uint64_t> version_{0};  // 0 until one is asked for
  Kind kind_;
  std::int64_t bytes_;
  std::uint64_t value_ = 0;  // the memory of Kind::Value
  Source source_;
  Allocation allocation_;
  std::shared_ptr<const void> owner_;
  std::unique_ptr<const Producer> producer_;
  mutable Mutex mutex_;
  std::shared_ptr<const std::string> failure_;
  std::size_t half_written_seen_ = 0;  // how many there were when `failure_` was last set
};

/// Owns a reference to a Storage.
class StorageRef {
 public:
  explicit StorageRef(Storage* storage) : storage_(storage) { storage_->add_reference(); }
  StorageRef(StorageRef&& other) noexcept : storage_(std::exchange(other.storage_, nullptr)) {}
  StorageRef& operator=(StorageRef&& other) noexcept {
    std::swap(storage_, other.storage_);
    return *this;
  }
  ~StorageRef() {
    if (storage_) storage_->drop_reference();
  }

  [[nodiscard]] Storage* get() const { return storage_; }
  Storage* operator->() const { return storage_; }
  Storage& operator*() const { return *storage_; }

 private:
  Storage* storage_;
};

}  // namespace sennit::detail
