// The untyped handle under View, Scalar and Variable.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "sennit/detail/arguments.hpp"
#include "sennit/detail/export.hpp"
#include "sennit/detail/types.hpp"

namespace sennit::detail {

class Storage;

struct ElementType {
  Type type;
  int parts = 1;
};

/// Some indices of one dimension, or just `lo` if it `drops` the dimension.
struct Selection {
  std::int64_t lo = 0;
  std::int64_t hi = 0;
  std::int64_t step = 1;
  bool drops = false;
};

/// Moving copies, so that a handle never turns empty behind its owner's back.
class SENNIT_API Handle {
 public:
  Handle() noexcept;
  Handle(Storage* storage, const Layout& layout) noexcept;
  Handle(const Handle& other) noexcept;
  Handle& operator=(const Handle& other);
  ~Handle();

  static Handle allocate(const Label& label, ElementType element, std::span<const Bound> extents,
                         bool column_major = false);
  /// With no `strides`, it is row-major.
  static Handle wrap(const void* data, ElementType element, std::span<const Bound> extents,
                     std::span<const std::int64_t> strides, std::shared_ptr<const void> owner,
                     Location where, std::string_view name = {}, bool is_on_gpu = false);

  [[nodiscard]] Handle slice(std::int64_t lo, std::int64_t hi, Location where) const;
  [[nodiscard]] Handle select(std::span<const Selection> selections) const;
  [[nodiscard]] Handle transposed() const;
  void resize(ElementType element, std::span<const Bound> extents);

  [[nodiscard]] std::int64_t extent(int dimension, int rank) const;
  [[nodiscard]] std::int64_t stride(int dimension, int rank) const;
  void require_contiguous() const;
  [[nodiscard]] std::string label() const;

  /// Runs pending work, and gives the address of the first element.
  [[nodiscard]] void* look(bool write, Location where) const;
  /// Runs only the work that conflicts: for an accessor that has already looked once.
  [[nodiscard]] void* look_again(bool write) const;
  /// Looks, then makes calls on this memory finish before they return while the result lives.
  [[nodiscard]] std::shared_ptr<void> pin(bool write, Location where) const;
  /// The same for its address on the GPU.
  [[nodiscard]] std::shared_ptr<void> pin_on_gpu(Location where) const;
  [[noreturn]] void throw_out_of_bounds(int dimension, std::int64_t index) const;

  [[nodiscard]] Storage* storage() const { return storage_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }

 private:
  Storage* storage_ = nullptr;
  std::uint64_t born_in_;  // the graph body that was being recorded, if any
  Layout layout_;
};

/// Whether this thread is running a host step or a native kernel.
SENNIT_API bool in_callback();

/// Changes whenever a host accessor might have become stale.
extern SENNIT_API std::atomic<std::uint64_t> work_epoch;

}  // namespace sennit::detail
