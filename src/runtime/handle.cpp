// Making, copying and slicing handles, and the host's access to their memory.
#include "sennit/detail/handle.hpp"

#include "runtime/body_scope.hpp"
#include "runtime/callback.hpp"
#include "runtime/flights.hpp"
#include "runtime/recorder.hpp"

namespace sennit::detail {
namespace {

using runtime::BodyScope;
using runtime::Recorder;
using runtime::Window;

constexpr std::int64_t max_bytes = std::int64_t{1} << 56;

Layout row_major(const Source& source, Type type, std::span<const Bound> extents) {
  Layout layout{.rank = static_cast<int>(extents.size()), .type = type};
  std::int64_t stride = 1;
  for (int d = layout.rank - 1; d >= 0; --d) {
    const std::int64_t extent = extents[d].value;
    if (extent < 0) fail(source, "the extent {} of dimension {} is negative", extent, d);
    if (extent > max_bytes / ir::size_of(type) / stride)
      fail(source, "the view is too large to address");
    layout.extents[d] = extent;
    layout.strides[d] = stride;
    stride *= std::max<std::int64_t>(extent, 1);
  }
  return layout;
}

void require_value(const Handle& handle, const Source& source) {
  if (!handle.storage()) fail(source, "the View or Scalar is empty (default-constructed)");
}

void make_way(Storage& storage, bool write) {
  if (Window::any_pending() || runtime::flights::any()) runtime::wait_out_callbacks(storage, write);
  runtime::finish_conflicting({{{&storage, write}}});
  runtime::check_no_callback_uses(storage, write);
}

void check_contents(const Storage& storage) {
  if (const auto failure = storage.failure()) {
    fail("\"{}\" holds no result, because the work that writes it failed: {}",
         storage.source().label, *failure);
  }
}

}  // namespace

Handle::Handle() noexcept : born_in_(BodyScope::current_serial()) {}

Handle::Handle(Storage* storage, const Layout& layout) noexcept
    : storage_(storage), born_in_(BodyScope::current_serial()), layout_(layout) {
  if (storage_) storage_->add_handle();
  if (born_in_ != 0) BodyScope::note_construction(*this);
}

Handle::Handle(const Handle& other) noexcept : Handle(other.storage_, other.layout_) {}

Handle& Handle::operator=(const Handle& other) {
  if (this == &other) return *this;
  BodyScope::note_assignment(*this, born_in_, other);
  if (other.storage_) other.storage_->add_handle();
  layout_ = other.layout_;
  Window::drop_handle(std::exchange(storage_, other.storage_));
  return *this;
}

Handle::~Handle() {
  BodyScope::note_destruction(*this, born_in_);
  Window::drop_handle(storage_);
}

Handle Handle::allocate(const Label& label, Type type, std::span<const Bound> extents) {
  Recorder& recorder = Recorder::of_this_thread();
  Recorder::check_may_record({.call = "View's constructor"});
  Source source{"View", std::string(label.text), label.where};
  const Layout layout = row_major(source, type, extents);
  Handle view(
      new Storage(Storage::Kind::Array, std::move(source), layout.size() * ir::size_of(type)),
      layout);
  recorder.submit(
      {}, [&](runtime::Recording& recording) { recording.add_fill(view.storage_, layout); });
  return view;
}

Handle Handle::wrap(const void* data, Type type, std::span<const Bound> extents,
                    std::shared_ptr<const void> owner, Location where) {
  Source source{"wrap", {}, where};
  const Layout layout = row_major(source, type, extents);
  if (!data && layout.size() > 0) fail(source, "the pointer is null");
  if (reinterpret_cast<std::uintptr_t>(data) % ir::size_of(type) != 0) {
    fail(source, "the pointer is not aligned to its type's {} bytes", ir::size_of(type));
  }
  source.label = source.name();
  return {new Storage(std::move(source), data, layout.size() * ir::size_of(type), std::move(owner)),
          layout};
}

Handle Handle::slice(std::int64_t lo, std::int64_t hi, Location where) const {
  require_value(*this, {"slice", {}, where});
  const std::int64_t extent = layout_.extents[0];
  if (lo < 0 || hi < 0 || lo > extent || hi > extent) {
    fail({"slice", label(), where}, "[{}, {}) is out of bounds: the extent is {}", lo, hi, extent);
  }
  Layout layout = layout_;
  layout.extents[0] = std::max<std::int64_t>(hi - lo, 0);
  if (layout.size() > 0) layout.offset += lo * layout.strides[0] * ir::size_of(layout.type);
  return {storage_, layout};
}

std::int64_t Handle::extent(int dimension, int rank) const {
  if (dimension < 0 || dimension >= rank) {
    fail({"extent", label()}, "a view of rank {} has no dimension {}", rank, dimension);
  }
  return layout_.extents[dimension];
}

std::string Handle::label() const { return storage_ ? storage_->source().label : ""; }

void* Handle::look(bool write, Location where) const {
  const char* call = layout_.rank == 0 ? "get" : "host";
  require_value(*this, {call, {}, where});
  if (in_callback()) return runtime::declared_address(*this);
  Recorder& recorder = Recorder::of_this_thread();
  if (BodyScope::innermost() || trace::Tracer::active_source()) {
    Recorder::check_may_look({call, label(), where});
  }
  recorder.window().flush();
  make_way(*storage_, write);
  recorder.window().throw_failure();
  check_contents(*storage_);
  return storage_->materialise() + layout_.offset;
}

void* Handle::look_again(bool write) const {
  if (in_callback()) return runtime::declared_address(*this);
  if (BodyScope::innermost()) Recorder::check_may_look({"host", label()});
  make_way(*storage_, write);
  check_contents(*storage_);
  return storage_->address() + layout_.offset;
}

std::shared_ptr<void> Handle::pin(bool write, Location where) const {
  if (in_callback()) Recorder::check_may_record({.call = "pin"});
  void* data = look(write, where);
  storage_->pin();
  return {data, [view = *this](void* /*data*/) { view.storage_->unpin(); }};
}

void Handle::throw_out_of_bounds(int dimension, std::int64_t index) const {
  fail({"host", label()}, "out of bounds: index {} in dimension {}, whose extent is {}", index,
       dimension, layout_.extents[dimension]);
}

}  // namespace sennit::detail
