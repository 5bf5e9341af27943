#include "runtime/record/retarget.hpp"

#include <algorithm>
#include <map>

#include "runtime/record/target.hpp"
#include "runtime/record/view_bytes.hpp"

namespace sennit::runtime {
namespace {

void check_pairs(const Source& source, std::span<const detail::Retarget> views) {
  for (std::size_t k = 0; k < views.size(); ++k) {
    const auto& [from, to, writable] = views[k];
    if (!from.storage() || !to.storage()) fail(source, "a View is empty (default-constructed)");
    ViewBytes(from).check_has_shape_of(ViewBytes(to), source);
    if (from.layout().strides != to.layout().strides)
      fail(source, R"("{}" and "{}" differ in their strides; capture again)", from.label(),
           to.label());
    for (const detail::Retarget& earlier : views.first(k)) {
      if (ViewBytes(from).overlaps(ViewBytes(earlier.from)))
        fail(source, "\"{}\" is replaced twice", from.label());
    }
  }
}

/// Refuses a loop that now mixes devices, and a copy or a rotate whose views now overlap: recording
/// it would have refused it, or recorded it in another way.
void check_loops(const Source& source, const Recording& recording) {
  graph::for_each_loop(recording.program().nodes, [&](const graph::Loop& loop) {
    if (loop.body && Storage::any_has_met_gpu()) {
      std::vector<Touch> touches;
      touches.reserve(loop.views.size());
      for (const ir::ViewBinding& view : loop.views)
        touches.push_back({&recording.slots()[view.buffer].storage(), false});
      check_one_device(loop.source, touches);
    }
    if (loop.role != graph::Role::Rotate && std::string_view(loop.source.call) != graph::copy_call)
      return;
    const auto place = [&](std::size_t v) {
      return ViewBytes(recording.slots()[loop.views[v].buffer].storage(), loop.views[v].layout);
    };
    for (std::size_t v = 0; v < loop.views.size(); ++v) {
      for (std::size_t other = 0; other < v; ++other) {
        if (place(v).overlaps(place(other)))
          fail(source, "the views of {} would overlap", loop.source.name());
      }
    }
  });
}

void check_writes(const Source& source, const graph::Loop& loop, const Recording& recording,
                  std::span<const detail::Retarget> views) {
  for (std::size_t v = 0; v < loop.views.size(); ++v) {
    const ViewBytes place(recording.slots()[loop.views[v].buffer].storage(), loop.views[v].layout);
    for (const auto& [from, to, writable] : views) {
      if (loop.writes(v) && !writable && place.overlaps(ViewBytes(from))) {
        fail(source, "{} writes \"{}\", so that cannot become a read-only View", loop.source.name(),
             from.label());
      }
    }
  }
}

}  // namespace

Recording retarget(const Source& source, const Recording& recording,
                   std::span<const detail::Retarget> views, bool new_temporaries) {
  check_pairs(source, views);
  graph::for_each_loop(recording.program().nodes, [&](const graph::Loop& loop) {
    check_writes(source, loop, recording, views);
  });

  std::vector<bool> used(views.size());
  std::map<const Storage*, detail::StorageRef> copies;
  Recording moved = recording.moved([&](const Slot& slot, ir::Layout& layout) {
    Storage& storage = slot.storage();
    if (slot.is_local() && new_temporaries) {
      if (!copies.contains(&storage))
        copies.emplace(&storage, new Storage(storage.kind(), storage.source(), storage.bytes()));
      return copies.at(&storage).get();
    }
    const ViewBytes place(storage, layout);
    for (std::size_t k = 0; k < views.size() && storage.kind() != Storage::Kind::Value; ++k) {
      const auto& [from, to, writable] = views[k];
      if (const auto offset = place.offset_in(ViewBytes(from))) {
        used[k] = true;
        layout.offset = to.layout().offset + *offset;
        return to.storage();
      }
      if (place.overlaps(ViewBytes(from)))
        fail(source,
             "the graph uses a view that is only partly inside \"{}\"; replace the whole of it",
             from.label());
    }
    return &storage;
  });
  for (std::size_t k = 0; k < views.size(); ++k) {
    if (!used[k])
      fail(source, "the graph does not use \"{}\"; after an update, it uses the new view",
           views[k].from.label());
  }
  check_loops(source, moved);
  return moved;
}

Recording move_storages(const Recording& recording, std::span<const detail::Handle> from,
                        std::span<const detail::Handle> to) {
  Recording moved = recording.moved([&](const Slot& slot, ir::Layout& layout) {
    const auto found = std::ranges::find(from, &slot.storage(), &detail::Handle::storage);
    if (found == from.end()) return &slot.storage();
    const detail::Handle& target = to[found - from.begin()];
    if (layout.size() > 0) layout.offset += target.layout().offset - found->layout().offset;
    return target.storage();
  });
  check_loops({.call = "update"}, moved);
  return moved;
}

}  // namespace sennit::runtime
