// Your own memory on the GPU as views, and your own CUDA code as steps of a graph. It needs no CUDA
// header: the handles here are the driver's own, and cudaStream_t is CUstream.
#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "sennit/detail/foreign.hpp"
#include "sennit/graph.hpp"

// NOLINTBEGIN(readability-identifier-naming)
struct CUfunc_st;
struct CUgraph_st;
struct CUstream_st;
// NOLINTEND(readability-identifier-naming)

namespace sennit {
namespace detail {

struct CudaFunction;

/// A kernel's parameter: a value, or the address on the GPU of a view's first element.
struct CudaArgument {
  template <class T>
    requires std::is_trivially_copyable_v<T>
  CudaArgument(const T& value) : bytes(sizeof value) {
    static_assert(!std::is_pointer_v<std::decay_t<T>>,
                  "pass a view as cuda::reads(x) or cuda::writes(x), and an address that is on the "
                  "GPU already as cuda::pointer(p)");
    std::memcpy(bytes.data(), static_cast<const void*>(&value), sizeof value);
  }
  CudaArgument(Use use, bool write) : views{std::move(use)}, writes(write) {}

  std::vector<unsigned char> bytes;
  std::vector<Use> views;  // none, or one
  bool writes = false;
};

SENNIT_API void record_on_stream(const Label& label, const Uses& reads, const Uses& writes,
                                 Closure closure);
SENNIT_API CUstream_st* callbacks_stream();
SENNIT_API void* device_address(const Handle& view);

}  // namespace detail

namespace cuda {

/// Memory on the GPU, used in place: `wrap(pointer, {rows, columns})`. Work on it runs there, after
/// what is on the default stream. It must outlive the view, unless `owner` keeps it alive.
/// `strides` count elements.
template <class T, std::size_t Rank>
// NOLINTNEXTLINE(modernize-avoid-c-arrays): only for those is a length deduced from braces
View<T, Rank> wrap_strided(T* data, const std::int64_t (&extents)[Rank],
                           const std::vector<std::int64_t>& strides,
                           std::shared_ptr<const void> owner = {},
                           detail::Location where = detail::Location()) {
  using Value = std::remove_const_t<T>;
  constexpr detail::ElementType element{detail::type_of<typename detail::PartOf<Value>::type>(),
                                        detail::Complex<Value> ? 2 : 1};
  const std::vector<detail::Bound> bounds(std::begin(extents), std::end(extents));
  return {detail::Adopt{},
          detail::Handle::wrap(data, element, bounds, strides, std::move(owner), where, {}, true)};
}
template <class T, std::size_t Rank>
// NOLINTNEXTLINE(modernize-avoid-c-arrays)
View<T, Rank> wrap(T* data, const std::int64_t (&extents)[Rank],
                   std::shared_ptr<const void> owner = {},
                   detail::Location where = detail::Location()) {
  return wrap_strided(data, extents, {}, std::move(owner), where);
}
template <class T, detail::HostInteger N>
View<T> wrap(T* data, N count, std::shared_ptr<const void> owner = {},
             detail::Location where = detail::Location()) {
  return wrap_strided(data, {detail::Bound(count).value}, {}, std::move(owner), where);
}

/// Runs pending work, and gives the address on the GPU of the view's first element. While that
/// lives, the view is as one that `wrap` has made.
template <class T, int Rank>
[[nodiscard]] std::shared_ptr<T> pin(const View<T, Rank>& view,
                                     detail::Location where = detail::Location()) {
  return std::static_pointer_cast<T>(detail::Inside::of(view).pin_on_gpu(where));
}

/// A handle to a `__global__` function.
class SENNIT_API Kernel {
 public:
  Kernel() = default;
  /// Compiles `source` with NVRTC, and finds the `extern "C"` function `name` in it. To call
  /// `sennit::wait_for_dependencies()` or `launch_dependents()`, it includes "sennit_ptx.cuh".
  /// `options` are NVRTC's, such as "-I/usr/local/cuda/include".
  Kernel(std::string_view source, std::string_view name,
         const std::vector<std::string>& options = {});
  /// A CUfunction of the GPU's primary context. `owner` is kept as long as anything may launch it.
  explicit Kernel(CUfunc_st* function, std::shared_ptr<const void> owner = {});

 private:
  friend detail::Inside;

  std::shared_ptr<const detail::CudaFunction> inside_;
};

struct Dim3 {
  std::int64_t x = 1;
  std::int64_t y = 1;
  std::int64_t z = 1;
};

struct LaunchConfig {
  Dim3 grid;
  Dim3 block;
  std::int64_t shared_bytes = 0;
  /// It may start before the kernels ahead of it have ended, and so must wait for them itself.
  bool programmatic_stream_serialization = false;
};

using Argument = detail::CudaArgument;

/// A View, Scalar or Variable as a pointer that the kernel only reads through.
inline Argument reads(detail::Use view) { return {std::move(view), false}; }
/// A View or Variable as a pointer that the kernel may read and write through.
inline Argument writes(detail::Use view) { return {std::move(view), true}; }

/// An address on the GPU, of memory that is no view's.
inline Argument pointer(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

/// Records a launch, unless the grid is empty: `launch("scale", kernel, {{blocks}, {256}},
/// {writes(y), reads(x), 2.0, n})`.
SENNIT_API void launch(const detail::Label& label, const Kernel& kernel, const LaunchConfig& config,
                       const std::vector<Argument>& arguments = {});

/// Records `function(stream)`, which enqueues a library's calls on that CUstream and does not wait.
/// In a graph those are captured, so it is called only when the graph is built, or rebuilt.
template <class Function>
void on_stream(const detail::Label& label, const detail::Uses& reads, const detail::Uses& writes,
               Function function) {
  detail::record_on_stream(label, reads, writes,
                           detail::closure_of<detail::callbacks_stream>(std::move(function)));
}

/// Inside `on_stream`: where the first element of something that it declared is on the GPU.
template <class T, int Rank>
T* address(const View<T, Rank>& view) {
  return static_cast<T*>(detail::device_address(detail::Inside::of(view)));
}
template <class T>
const T* address(const Scalar<T>& scalar) {
  return static_cast<const T*>(detail::device_address(detail::Inside::of(scalar)));
}
template <class T>
T* address(const Variable<T>& variable) {
  return static_cast<T*>(detail::device_address(detail::Inside::of(variable)));
}

/// While it lives, the work that this thread runs goes on `stream`, after what is there already.
class SENNIT_API StreamScope {
 public:
  explicit StreamScope(CUstream_st* stream);
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;
  /// Runs this thread's pending work first.
  ~StreamScope();

 private:
  CUstream_st* outer_ = nullptr;
  bool has_outer_ = false;
};

/// The CUDA C++ of a graph's kernels.
SENNIT_API std::string source_of(const Graph& graph);
/// The CUgraphs that it launches, to look at: one, unless the host or a transfer comes between
/// kernels. They last until it is next launched or changed.
SENNIT_API std::vector<CUgraph_st*> graphs_of(const Graph& graph);

}  // namespace cuda
}  // namespace sennit
