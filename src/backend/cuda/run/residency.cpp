#include "backend/cuda/run/residency.hpp"

#include <ranges>

#include "backend/cuda/driver/stream.hpp"
#include "sennit/detail/handle.hpp"
#include "support/threads/first_exception.hpp"

namespace sennit::backend::cuda {

Residency::Residency(const Schedule& schedule)
    : schedule_(schedule), entries_(schedule.buffers.size()) {
  for (const int buffer : passes::buffers_used(schedule.steps)) {
    if (schedule.buffers[buffer].memory == buffer) memories_.push_back(buffer);
  }
}

const ElementsUsed& Residency::elements_of(int buffer) {
  if (elements_.empty()) elements_ = elements_used(schedule_);
  return elements_[buffer];
}

void Residency::bind(std::vector<detail::Storage*> storages) {
  drop_shadows();
  storages_ = std::move(storages);
}

bool Residency::is_shadowed(int buffer) const {
  const detail::Storage* storage = storages_[buffer];
  return schedule_.buffers[buffer].is_merged || (storage && storage->exposed());
}

Mirror& Residency::operator[](int buffer) {
  buffer = schedule_.buffers[buffer].memory;
  Entry& entry = entries_[buffer];
  if (entry.mirror) return *entry.mirror;
  const passes::BufferInfo& info = schedule_.buffers[buffer];
  detail::Storage& storage = *storages_[buffer];
  std::byte* const host = storage.materialise();
  if (is_shadowed(buffer)) {
    // The parts of a merged buffer may be aligned more strictly than its start.
    const auto skew = static_cast<std::int64_t>(
        info.is_merged ? reinterpret_cast<std::uintptr_t>(host) % sizeof(ir::Bits) : 0);
    entry.shadow = std::make_unique<Mirror>(host, info.bytes, skew);
    return *(entry.mirror = entry.shadow.get());
  }
  entry.mirror = &static_cast<Mirror&>(
      storage.mirror([&] { return std::make_unique<Mirror>(host, storage.bytes()); }));
  return *entry.mirror;
}

api::Address Residency::address(int buffer) {
  Mirror& mirror = (*this)[buffer];
  try {
    return mirror.address();
  } catch (const Error& error) {
    fail(storages_[buffer]->source(), "{}", error.what());
  }
}

/// The host's copy becomes the only one. Another thread may be using the rest of a pinned storage.
void Residency::prepare_shadow(int buffer) {
  detail::Storage& storage = *storages_[buffer];
  if (schedule_.buffers[buffer].is_merged) {
    storage.for_host(true);
    return;
  }
  for (const ir::Layout& view : elements_of(buffer).views)
    storage.for_host(view.offset, ir::bytes_of(view).hi, true);
}

void Residency::begin() {
  drop_shadows();  // a view may have been pinned, or freed of its pin
  ++detail::work_epoch;
  for (int buffer = 0; buffer < std::ssize(storages_); ++buffer) {
    if (storages_[buffer] && is_shadowed(buffer)) prepare_shadow(buffer);
  }
  for (const int buffer : memories_) {
    if (is_shadowed(buffer)) {
      if (elements_of(buffer).is_sparse()) (*this)[buffer].keep_only(elements_of(buffer).views);
    } else if (schedule_.buffers[buffer].fresh && storages_[buffer]->address()) {
      (*this)[buffer].discard();
    }
  }
}

void Residency::finish() {
  FirstException failure;
  failure.attempt([] { synchronise(); });
  for (const int buffer : memories_) {
    Mirror* const shadow = entries_[buffer].shadow.get();
    if (!shadow || elements_of(buffer).written.empty()) continue;
    failure.attempt([&] {
      for (const ir::Layout& view : elements_of(buffer).written)
        shadow->lend_to_host(view, Intent::Read);
      wait_for_stream();
    });
  }
  drop_shadows();
  ++detail::work_epoch;
  failure.rethrow();
}

/// Last first, so that the next run is given the same addresses.
void Residency::drop_shadows() noexcept {
  for (const int buffer : std::views::reverse(memories_)) {
    entries_[buffer].mirror = nullptr;
    entries_[buffer].shadow.reset();
  }
}

void Residency::permute(std::vector<int> from) {
  for (int first = 0; first < std::ssize(from); ++first) {
    int buffer = first;
    for (; from[buffer] != first; buffer = std::exchange(from[buffer], buffer))
      (*this)[buffer].swap_memory((*this)[from[buffer]]);
    from[buffer] = buffer;
  }
}

}  // namespace sennit::backend::cuda
