// Copying handles, and the host's access to their memory.
#include "sennit/detail/handle.hpp"

#include "backend/cuda/run/outside_memory.hpp"
#include "runtime/api/callback.hpp"
#include "runtime/api/names.hpp"

namespace sennit::detail {
namespace {

void make_way(Storage& storage, bool write) {
  runtime::finish_conflicting({{{&storage, write}}});
  runtime::check_no_callback_uses(storage, write);
}

void check_contents(const Storage& storage) {
  if (const auto failure = storage.failure()) {
    fail("\"{}\" holds no result, because the work that writes it failed: {}",
         storage.source().label, *failure);
  }
}

std::byte* first_element(Storage& storage, const Layout& layout, bool write) {
  const ir::Interval bytes = ir::bytes_of(layout);
  if (storage.is_on_gpu() && !write) {
    std::byte* const copy = storage.materialise();
    backend::cuda::read_outside_memory(storage, bytes.lo, {copy + bytes.lo, copy + bytes.hi});
    return copy + layout.offset;
  }
  return storage.for_host(bytes.lo, bytes.hi, write) + layout.offset;
}

}  // namespace

Handle::Handle() noexcept : born_in_(BodyScope::current_serial()) {}

Handle::Handle(Storage* storage, const Layout& layout) noexcept
    : storage_(storage), born_in_(BodyScope::current_serial()), layout_(layout) {
  if (storage_) storage_->add_handle();
  if (born_in_ != 0) BodyScope::note_construction(*this);
}

Handle::Handle(const Handle& other) noexcept : Handle(other.storage_, other.layout_) {
  if (born_in_ != 0) BodyScope::note_copy(other, *this);
}

Handle& Handle::operator=(const Handle& other) {
  if (this == &other) return *this;
  BodyScope::note_assignment(*this, born_in_, other);
  if (other.storage_) other.storage_->add_handle();
  layout_ = other.layout_;
  CallQueue::drop_handle(std::exchange(storage_, other.storage_));
  return *this;
}

Handle::~Handle() {
  BodyScope::note_destruction(*this, born_in_);
  CallQueue::drop_handle(storage_);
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
  storage_->take_from_producer();
  recorder.queue().flush();
  make_way(*storage_, write);
  recorder.queue().throw_failure();
  check_contents(*storage_);
  return first_element(*storage_, layout_, write);
}

void* Handle::look_again(bool write) const {
  if (in_callback()) return runtime::declared_address(*this);
  if (BodyScope::innermost()) Recorder::check_may_look({"host", label()});
  make_way(*storage_, write);
  check_contents(*storage_);
  return first_element(*storage_, layout_, write);
}

std::shared_ptr<void> Handle::pin(bool write, Location where) const {
  if (in_callback()) Recorder::check_may_record({.call = "pin"});
  if (storage_ && storage_->is_on_gpu()) storage_->refuse_host();
  void* data = look(write, where);
  storage_->pin();
  return {data, [view = *this](void* /*data*/) { view.storage_->unpin(); }};
}

std::shared_ptr<void> Handle::pin_on_gpu(Location where) const {
  require_value(*this, {"cuda::pin", {}, where});
  const Source source{"cuda::pin", label(), where};
  Recorder::check_may_look(source);
  runtime::require_gpu(source);
  storage_->take_from_producer();
  Recorder& recorder = Recorder::of_this_thread();
  recorder.queue().flush();
  make_way(*storage_, true);
  recorder.queue().throw_failure();
  check_contents(*storage_);
  if (storage_->exposed() && !storage_->is_on_gpu())
    fail(source,
         "it must stay on the host, where other code has its address; deep_copy it to a new View");
  ++work_epoch;
  const std::shared_ptr<void> pinned =
      storage_->kind() == Storage::Kind::Wrapped ? nullptr : backend::cuda::pin_on_gpu(*storage_);
  return {storage_->gpu_address() + layout_.offset, [view = *this, pinned](void* /*data*/) {}};
}

void Handle::throw_out_of_bounds(int dimension, std::int64_t index) const {
  fail({"host", label()}, "out of bounds: index {} in dimension {}, whose extent is {}", index,
       dimension, layout_.extents[dimension]);
}

}  // namespace sennit::detail
