#include "backend/cuda/residency.hpp"

#include <algorithm>
#include <ranges>

#include "backend/cuda/stream.hpp"
#include "sennit/detail/handle.hpp"
#include "support/first_exception.hpp"

namespace sennit::backend::cuda {

Residency::Residency(const passes::Schedule& schedule)
    : schedule_(schedule), entries_(schedule.buffers.size()) {
  for (const int buffer : passes::buffers_used(schedule.steps)) {
    if (schedule.buffers[buffer].memory == buffer) memories_.push_back(buffer);
  }
  passes::for_each_launch(schedule.steps,
                          [&](const passes::Launch& launch) { note_writes(launch); });
}

void Residency::note_writes(const passes::Launch& launch) {
  const auto note = [&](const ir::ViewBinding& view) {
    std::vector<ir::Layout>& written = entries_[view.buffer].written;
    if (schedule_.buffers[view.buffer].is_array && std::ranges::count(written, view.layout) == 0)
      written.push_back(view.layout);
  };
  for (std::size_t v = 0; v < launch.foreign.uses.size(); ++v) {
    if (launch.foreign.uses[v].write) note(launch.views[v]);
  }
  for (const ir::Instr& instr : launch.kernel.body) {
    if (ir::writes(instr.kind)) note(launch.views[instr.imm]);
  }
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

void Residency::begin() {
  drop_shadows();  // a view may have been pinned, or freed of its pin
  ++detail::work_epoch;
  for (int buffer = 0; buffer < std::ssize(storages_); ++buffer) {
    if (storages_[buffer] && is_shadowed(buffer)) storages_[buffer]->for_host(true);
  }
  for (const int buffer : memories_) {
    if (schedule_.buffers[buffer].fresh && storages_[buffer]->address() && !is_shadowed(buffer))
      (*this)[buffer].discard();
  }
}

void Residency::finish() {
  FirstException failure;
  failure.attempt([] { synchronise(); });
  for (const int buffer : memories_) {
    const Entry& entry = entries_[buffer];
    if (!entry.shadow || entry.written.empty()) continue;
    failure.attempt([&] {
      for (const ir::Layout& view : entry.written) entry.shadow->lend_to_host(view, Intent::Read);
      wait_for_copies();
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
