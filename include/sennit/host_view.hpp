// Access to a view's memory from ordinary host code.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <type_traits>

#include "sennit/detail/handle.hpp"

namespace sennit {

/// From `View::host()` and `host_read()`. Stays in program order with loops recorded after it was
/// made; a pointer or reference taken from it lasts until the next recorded call on that memory.
template <class T, int Rank = 1>
class HostView {
 public:
  HostView(const detail::Handle& view, detail::Location where)
      : view_(view),
        seen_(detail::work_epoch.load()),
        data_(static_cast<T*>(view.look(writes, where))),
        in_callback_(detail::in_callback()) {}
  HostView(const HostView& other)
      : view_(other.view_),
        seen_(other.seen_.load()),
        data_(other.data_.load()),
        in_callback_(other.in_callback_) {}
  HostView& operator=(const HostView& other) {
    if (this == &other) return *this;
    view_ = other.view_;
    seen_ = other.seen_.load();
    data_ = other.data_.load();
    in_callback_ = other.in_callback_;
    return *this;
  }
  ~HostView() = default;

  /// Checks its bounds.
  template <detail::HostInteger... I>
    requires(sizeof...(I) == Rank)
  T& operator()(I... indices) const {
    const detail::Layout& layout = view_.layout();
    const std::array<std::int64_t, Rank> at{static_cast<std::int64_t>(indices)...};
    std::int64_t offset = 0;
    for (int d = 0; d < Rank; ++d) {
      if (at[d] < 0 || at[d] >= layout.extents[d]) view_.throw_out_of_bounds(d, at[d]);
      offset += at[d] * layout.strides[d];
    }
    return data()[offset];
  }

  [[nodiscard]] T* data() const {
    if (in_callback_) return data_.load(std::memory_order_relaxed);
    const std::uint64_t now = detail::work_epoch.load(std::memory_order_relaxed);
    if (now != seen_.load(std::memory_order_acquire)) [[unlikely]] {
      T* data = static_cast<T*>(view_.look_again(writes));
      if (detail::in_callback()) return data;
      data_.store(data, std::memory_order_relaxed);
      seen_.store(now, std::memory_order_release);
    }
    return data_.load(std::memory_order_relaxed);
  }
  /// In the order of memory. These throw if the view has gaps.
  [[nodiscard]] T* begin() const {
    view_.require_contiguous();
    return data();
  }
  [[nodiscard]] T* end() const { return begin() + size(); }
  [[nodiscard]] std::int64_t size() const { return view_.layout().size(); }
  [[nodiscard]] std::int64_t extent(int dimension) const { return view_.extent(dimension, Rank); }

 private:
  static constexpr bool writes = !std::is_const_v<T>;

  detail::Handle view_;
  mutable std::atomic<std::uint64_t> seen_;
  mutable std::atomic<T*> data_;  // `rotate` may move it
  bool in_callback_;              // made there, and so good until that returns
};

/// From `View::pin()`: a stable pointer. While a Pin lives, its view behaves as wrapped memory.
template <class T>
class Pin {
 public:
  Pin(const detail::Handle& view, detail::Location where)
      : data_(view.pin(!std::is_const_v<T>, where)), size_(view.layout().size()) {}

  [[nodiscard]] T* data() const { return static_cast<T*>(data_.get()); }
  [[nodiscard]] std::int64_t size() const { return size_; }

 private:
  std::shared_ptr<void> data_;
  std::int64_t size_;
};

}  // namespace sennit
