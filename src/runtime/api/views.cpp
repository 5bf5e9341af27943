// Making views, and views of views.
#include "runtime/api/views.hpp"

#include <algorithm>

#include "backend/cuda/run/outside_memory.hpp"
#include "runtime/api/callback.hpp"
#include "runtime/api/names.hpp"
#include "support/rounding.hpp"

namespace sennit::detail {
namespace {

constexpr std::int64_t max_bytes = std::int64_t{1} << 56;

void check_dimension(const Handle& view, const char* call, int dimension, int rank) {
  if (dimension < 0 || dimension >= rank)
    fail({call, view.label()}, "a view of rank {} has no dimension {}", rank, dimension);
}

Layout selected(const Layout& whole, std::span<const Selection> selections, const Source& source) {
  Layout layout{.offset = whole.offset, .type = whole.type, .parts = whole.parts};
  std::int64_t first = 0;
  for (int d = 0; d < whole.rank; ++d) {
    const std::int64_t extent = whole.extents[d];
    const auto [lo, hi, step, drops] =
        d < std::ssize(selections) ? selections[d] : Selection{0, extent};
    const std::string in =
        whole.rank > 1 && selections.size() > 1 ? fmt::format(" of dimension {}", d) : "";
    if (drops && (lo < 0 || lo >= extent))
      fail(source, "index {} is out of bounds: the extent{} is {}", lo, in, extent);
    if (lo < 0 || hi < 0 || lo > extent || hi > extent)
      fail(source, "[{}, {}) is out of bounds: the extent{} is {}", lo, hi, in, extent);
    if (step < 1) fail(source, "the step {} is not positive", step);
    first += lo * whole.strides[d];
    if (drops) continue;
    layout.extents[layout.rank] = ceil_div(std::max<std::int64_t>(hi - lo, 0), step);
    layout.strides[layout.rank] = whole.strides[d] * (layout.extents[layout.rank] > 1 ? step : 1);
    ++layout.rank;
  }
  if (layout.size() > 0) layout.offset += first * ir::element_bytes(layout);
  return layout;
}

}  // namespace

Handle Handle::allocate(const Label& label, ElementType element, std::span<const Bound> extents,
                        bool column_major) {
  Recorder::check_may_record({.call = "View's constructor"});
  Recorder& recorder = Recorder::of_this_thread();
  Source source{"View", std::string(label.text), label.where};
  const Layout layout = runtime::packed_layout(source, element, extents, column_major);
  Handle view(new Storage(Storage::Kind::Array, std::move(source), ir::bytes_of(layout).hi),
              layout);
  view.storage_->made_column_major = column_major;
  recorder.submit({}, [&](Recording& recording) { recording.add_fill(view.storage_, layout); });
  return view;
}

Handle Handle::wrap(const void* data, ElementType element, std::span<const Bound> extents,
                    std::span<const std::int64_t> strides, std::shared_ptr<const void> owner,
                    Location where, std::string_view name, bool is_on_gpu) {
  Source source{is_on_gpu ? "cuda::wrap" : "wrap", std::string(name), where};
  Layout layout = runtime::packed_layout(source, element, extents, false);
  if (!strides.empty() && strides.size() != extents.size())
    fail(source, "it has {} extents, but {} strides", extents.size(), strides.size());
  for (int d = 0; d < std::ssize(strides); ++d) {
    if (strides[d] < 0) fail(source, "the stride {} of dimension {} is negative", strides[d], d);
    if (strides[d] >
        max_bytes / ir::element_bytes(layout) / std::max<std::int64_t>(layout.extents[d], 1))
      fail(source, "the view is too large to address");
    layout.strides[d] = strides[d];
  }
  if (!data && layout.size() > 0) fail(source, "the pointer is null");
  if (reinterpret_cast<std::uintptr_t>(data) % ir::size_of(element.type) != 0) {
    fail(source, "the pointer is not aligned to its type's {} bytes", ir::size_of(element.type));
  }
  if (name.empty()) source.label = source.name();
  const std::int64_t bytes = ir::bytes_of(layout).hi;
  if (is_on_gpu && bytes > 0) {
    runtime::require_gpu(source);
    const int gpu = backend::cuda::gpu_holding(source, data, bytes);
    return {new Storage(Storage::OnGpu{gpu}, std::move(source), data, bytes, std::move(owner)),
            layout};
  }
  Handle view(new Storage(std::move(source), is_on_gpu ? nullptr : data, bytes, std::move(owner)),
              layout);
  if (ir::is_contiguous(layout)) runtime::WrappedWatch::note_wrap(*view.storage_);
  return view;
}

Handle Handle::slice(std::int64_t lo, std::int64_t hi, Location where) const {
  require_value(*this, {"slice", {}, where});
  return {storage_, selected(layout_, {{{lo, hi}}}, {"slice", label(), where})};
}

Handle Handle::select(std::span<const Selection> selections) const {
  require_value(*this, {.call = "subview"});
  return {storage_, selected(layout_, selections, {"subview", label()})};
}

Handle Handle::transposed() const {
  Layout layout = layout_;
  std::reverse(layout.extents.begin(), layout.extents.begin() + layout.rank);
  std::reverse(layout.strides.begin(), layout.strides.begin() + layout.rank);
  return {storage_, layout};
}

void Handle::resize(ElementType element, std::span<const Bound> extents) {
  const Source source{"resize", label()};
  Recorder::check_may_record(source);
  if (const BodyScope* scope = BodyScope::innermost()) {
    fail(source,
         "a view cannot change size while the body of {} is being recorded; resize it between "
         "launches, and capture again",
         scope->source().name());
  }
  if (!storage_) {
    *this = allocate({"", nullptr, 0}, element, extents);
    return;
  }
  if (storage_->kind() == Storage::Kind::Wrapped || !ViewBytes(*this).covers_its_storage()) {
    fail(source,
         "only a whole view that owns its memory can change size, and not a part of one or wrapped "
         "memory");
  }
  if (std::ranges::equal(extents, std::span(layout_.extents).first(layout_.rank), {},
                         &Bound::value))
    return;
  const Location made = storage_->source().where;
  const std::int64_t first = layout_.strides[0], last = layout_.strides[layout_.rank - 1];
  const Handle larger = allocate({source.label, made.file, made.line}, element, extents,
                                 first == last ? storage_->made_column_major : first < last);
  std::vector<Selection> common;
  common.reserve(extents.size());
  for (int d = 0; d < layout_.rank; ++d)
    common.push_back({0, std::min(layout_.extents[d], extents[d].value)});
  record_copy(larger.select(common), select(common), made);
  storage_->note_resize();
  *this = larger;
}

std::int64_t Handle::extent(int dimension, int rank) const {
  check_dimension(*this, "extent", dimension, rank);
  return layout_.extents[dimension];
}

std::int64_t Handle::stride(int dimension, int rank) const {
  check_dimension(*this, "stride", dimension, rank);
  return layout_.strides[dimension];
}

void Handle::require_contiguous() const {
  if (!ir::is_contiguous(layout_))
    fail({"host", label()},
         "this view has gaps, so it has no begin() or end(); index it, or deep_copy it to a new "
         "one");
}

}  // namespace sennit::detail

namespace sennit::runtime {

ir::Layout packed_layout(const Source& source, detail::ElementType element,
                         std::span<const detail::Bound> extents, bool column_major) {
  ir::Layout layout{.rank = static_cast<int>(extents.size()),
                    .type = element.type,
                    .parts = static_cast<std::uint8_t>(element.parts)};
  std::int64_t stride = 1;
  for (int k = 0; k < layout.rank; ++k) {
    const int d = column_major ? k : layout.rank - 1 - k;
    const std::int64_t extent = extents[d].value;
    if (extent < 0) fail(source, "the extent {} of dimension {} is negative", extent, d);
    if (extent > detail::max_bytes / ir::element_bytes(layout) / stride)
      fail(source, "the view is too large to address");
    layout.extents[d] = extent;
    layout.strides[d] = stride;
    stride *= std::max<std::int64_t>(extent, 1);
  }
  return layout;
}

detail::Handle in_words(const detail::Handle& view) {
  ir::Layout layout = view.layout();
  if (layout.parts <= 2) return view;
  for (std::int64_t& stride : layout.strides) stride *= layout.parts;
  layout.extents[layout.rank] = std::exchange(layout.parts, 1);
  layout.strides[layout.rank++] = 1;
  return {view.storage(), layout};
}

}  // namespace sennit::runtime
