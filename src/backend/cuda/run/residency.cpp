#include "backend/cuda/run/residency.hpp"

#include <algorithm>
#include <bit>
#include <ranges>

#include "backend/cuda/driver/stream.hpp"
#include "backend/cuda/run/outside_memory.hpp"
#include "sennit/detail/handle.hpp"
#include "support/threads/first_exception.hpp"

namespace sennit::backend::cuda {

Residency::Residency(const Schedule& schedule)
    : schedule_(schedule), entries_(schedule.buffers.size()) {
  for (const int buffer : passes::buffers_used(schedule.steps)) {
    if (schedule.buffers[buffer].memory == buffer) memories_.push_back(buffer);
  }
  passes::for_each_launch(schedule.steps, [&](const Launch& launch) {
    const auto* transfer = launch.as<TransferStep>();
    if (launch.batch != passes::no_batch || (transfer && transfer->transfer->on_gpu)) return;
    for (const ir::ViewBinding& view : launch.views) entries_[view.buffer].is_used_on_host = true;
  });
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

/// 0 unless other code holds it there.
api::Address Residency::home_on_gpu(int buffer) const {
  return storages_[buffer] ? std::bit_cast<api::Address>(storages_[buffer]->gpu_address()) : 0;
}

std::byte* Residency::host_address(int buffer) {
  if (home_on_gpu(buffer) == 0) return storages_[buffer]->materialise();
  Entry& entry = entries_[buffer];
  if (entry.host || !entry.is_used_on_host) return entry.host;
  const std::int64_t bytes = schedule_.buffers[buffer].bytes;
  entry.host_memory = std::make_unique<Allocation>();
  std::byte* const memory = entry.host_memory->allocate(bytes + cache_line_bytes);
  if (!memory) fail(storages_[buffer]->source(), "out of memory: cannot allocate {} bytes", bytes);
  return entry.host = memory + home_on_gpu(buffer) % cache_line_bytes;
}

Mirror& Residency::operator[](int buffer) {
  buffer = schedule_.buffers[buffer].memory;
  Entry& entry = entries_[buffer];
  if (entry.mirror) return *entry.mirror;
  const passes::BufferInfo& info = schedule_.buffers[buffer];
  std::byte* const host = host_address(buffer);
  if (const api::Address home = home_on_gpu(buffer); home != 0) {
    entry.shadow = std::make_unique<Mirror>(host, info.bytes, DeviceMemory::borrowed(home));
    return *(entry.mirror = entry.shadow.get());
  }
  if (is_shadowed(buffer)) {
    // The parts of a merged buffer may be aligned more strictly than its start.
    const auto skew = static_cast<std::int64_t>(
        info.is_merged ? reinterpret_cast<std::uintptr_t>(host) % sizeof(ir::Bits) : 0);
    entry.shadow = std::make_unique<Mirror>(host, info.bytes, skew);
    return *(entry.mirror = entry.shadow.get());
  }
  return *(entry.mirror = &Mirror::of(*storages_[buffer]));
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

void Residency::claim_from_other_gpus() {
  for (const int buffer : memories_) {
    if (is_shadowed(buffer)) continue;
    detail::Storage& storage = *storages_[buffer];
    const passes::BufferInfo& info = schedule_.buffers[buffer];
    if (!info.is_array || info.fresh) Mirror::claim(storage, {0, storage.bytes()});
    for (const ir::Layout& view : elements_of(buffer).views)
      Mirror::claim(storage, ir::bytes_of(view));
  }
}

void Residency::begin() {
  drop_shadows();  // a view may have been pinned, or freed of its pin
  ++detail::work_epoch;
  bool is_any_on_gpu = false;
  for (int buffer = 0; buffer < std::ssize(storages_); ++buffer) {
    if (home_on_gpu(buffer) != 0) {
      is_any_on_gpu = true;
    } else if (storages_[buffer] && is_shadowed(buffer)) {
      prepare_shadow(buffer);
    }
  }
  if (is_any_on_gpu) order_streams(nullptr, this_stream());
  if (Device::are_several()) claim_from_other_gpus();
  for (const int buffer : memories_) {
    if (home_on_gpu(buffer) != 0) continue;
    if (is_shadowed(buffer)) {
      if (elements_of(buffer).is_sparse()) (*this)[buffer].keep_only(elements_of(buffer).views);
    } else if (schedule_.buffers[buffer].fresh && storages_[buffer]->address()) {
      (*this)[buffer].discard();
    }
  }
}

/// A rotation may have left its memory with another buffer, and a step its contents on the host.
void Residency::bring_home_on_gpu(int buffer) {
  Mirror& own = (*this)[buffer];
  const std::int64_t bytes = schedule_.buffers[buffer].bytes;
  if (const api::Address home = home_on_gpu(buffer); own.address() != home) {
    const auto holds_home = [&](int other) {
      return schedule_.buffers[other].rotates && (*this)[other].address() == home;
    };
    Mirror& holder = (*this)[*std::ranges::find_if(memories_, holds_home)];
    own.swap_memory(holder);
    exchange_bytes(home, holder.address(), bytes);
  }
  own.give_to_device(std::array{ir::Interval{0, bytes}});
}

void Residency::finish() {
  FirstException failure;
  failure.attempt([] { synchronise(); });
  for (const int buffer : memories_) {
    Mirror* const shadow = entries_[buffer].shadow.get();
    if (!shadow) continue;
    if (home_on_gpu(buffer) != 0) {
      failure.attempt([&] { bring_home_on_gpu(buffer); });
      continue;
    }
    if (elements_of(buffer).written.empty()) continue;
    failure.attempt([&] {
      for (const ir::Layout& view : elements_of(buffer).written)
        shadow->lend_to_host(view, Intent::Read);
      wait_for_stream();
    });
  }
  drop_shadows();
  for (Entry& entry : entries_) {
    if (!schedule_.config.replays) entry = {.is_used_on_host = entry.is_used_on_host};
  }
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
