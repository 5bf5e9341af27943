#include "runtime/execute/failure.hpp"

#include <algorithm>

#include "support/process/fork.hpp"

namespace sennit::runtime {

namespace {

struct Orphan {
  detail::Mutex mutex;
  Failure failure;
};

Orphan& orphan() {
  static auto* const kept = new Orphan;
  return *kept;
}

}  // namespace

void leave_for_fence(const Failure& failure) {
  const std::lock_guard lock(orphan().mutex);
  if (!orphan().failure) orphan().failure = failure;
}

Failure take_for_fence() {
  const std::lock_guard lock(orphan().mutex);
  return std::exchange(orphan().failure, {});
}

Failure Failure::current() {
  try {
    throw;
  } catch (const Thrown& thrown) {
    return {std::make_shared<const std::string>(thrown.what()), thrown.original()};
  } catch (const FailedCheck& error) {
    return {.message = std::make_shared<const std::string>(error.what()),
            .is_failed_check = true,
            .is_assertion = error.is_assertion};
  } catch (const Contained& error) {
    return {std::make_shared<const std::string>(error.what()), nullptr, true};
  } catch (const std::exception& error) {
    return {std::make_shared<const std::string>(error.what())};
  }
}

void Failure::throw_it() const {
  if (original) std::rethrow_exception(original);
  throw Error(*message);
}

FailurePropagation::FailurePropagation(const Recording& recording, const backend::MadeBuffers& made)
    : recording_(recording), made_(made), parts_(recording.slots().size()) {
  const auto& buffers = recording.program().buffers;
  for (int k = 0; k < std::ssize(buffers); ++k) parts_[buffers[k].home].push_back(k);
}

/// Calls `visit(storage, whether the footprint covers all of it)` on each one that it reaches.
template <class Visit>
void FailurePropagation::for_each_storage(const ir::Footprint& footprint,
                                          const Visit& visit) const {
  if (Storage* made = made_.find(footprint.buffer)) return visit(*made, true);
  if (footprint.buffer >= std::ssize(parts_)) return;  // a stream or an event
  for (const int part : parts_[footprint.buffer]) {
    Storage& storage = recording_.slots()[part].storage();
    const std::int64_t start = recording_.program().buffers[part].offset_in_home;
    const ir::Interval bytes{start, start + storage.bytes()};
    if (!bytes.overlaps(footprint.hull)) continue;
    visit(storage,
          footprint.dense && footprint.hull.lo <= bytes.lo && footprint.hull.hi >= bytes.hi);
  }
}

Failure FailurePropagation::inherited(const std::vector<ir::Footprint>& footprints) const {
  Failure failure;
  std::vector<const Storage*> replaced;
  for (const ir::Footprint& footprint : footprints) {
    for_each_storage(footprint, [&](const Storage& storage, bool whole) {
      if (failure || !storage.failure() || std::ranges::count(replaced, &storage) > 0) return;
      if (!footprint.write) failure.message = storage.failure();
      if (whole) replaced.push_back(&storage);
    });
  }
  return failure;
}

Failure FailurePropagation::attempt(const std::vector<ir::Footprint>& footprints,
                                    detail::FunctionRef<void()> step) {
  Failure failure = skips_for_ ? skips_for_ : inherited(footprints);
  try {
    if (!failure) step();
  } catch (const std::exception&) {
    failure = Failure::current();
  }
  return mark(footprints, failure);
}

std::string FailurePropagation::list_results(const std::vector<ir::Footprint>& footprints) const {
  std::vector<std::string_view> listed;  // a reducer's results share one label
  std::string text;
  for (const ir::Footprint& footprint : footprints) {
    for_each_storage(footprint, [&](const Storage& storage, bool /*whole*/) {
      const bool is_seen = storage.has_handles() || storage.exposed();
      if (!footprint.write || !is_seen || std::ranges::count(listed, storage.source().label) > 0)
        return;
      text += fmt::format("{}\"{}\"", listed.empty() ? "" : ", ", storage.source().label);
      listed.emplace_back(storage.source().label);
    });
  }
  return text;
}

Failure FailurePropagation::mark(const std::vector<ir::Footprint>& footprints, Failure failure) {
  if (const std::string lost = failure.is_failed_check ? list_results(footprints) : "";
      !lost.empty())
    failure.message = std::make_shared<const std::string>(
        fmt::format("{}; this leaves {} unfinished", *failure.message, lost));
  if (failure.is_assertion) skip_the_rest(failure);
  for (const ir::Footprint& footprint : footprints) {
    if (!footprint.write) continue;
    for_each_storage(footprint, [&](Storage& storage, bool whole) {
      if (failure || whole) storage.set_failure(failure.message);
    });
  }
  if (failure) ++detail::work_epoch;
  return failure;
}

void forgive_exposed_memory(const Recording& recording, const Failure& failure) {
  for (const Slot& slot : recording.slots()) {
    if (slot.storage().exposed() && slot.storage().failure() == failure.message)
      slot.storage().set_failure(nullptr);
  }
}

}  // namespace sennit::runtime
