#include "runtime/record/wrapped_watch.hpp"

#include <algorithm>
#include <array>

#include "backend/cuda/run/outside_memory.hpp"
#include "runtime/record/view_bytes.hpp"
#include "support/hash.hpp"
#include "support/process/careful_read.hpp"

namespace sennit::runtime {
namespace {

constexpr std::size_t bytes_per_batch = std::size_t{64} << 10;

/// Which views a body uses is known only as it uses them. So to find a write before the first use,
/// each watch begins with the head of whatever this thread has wrapped lately.
constexpr std::int64_t head_bytes = std::int64_t{16} << 10;
struct RecentWrap {
  std::uint64_t serial = 0;
  const Storage* storage = nullptr;  // it may be gone, and so may its memory
  std::byte* address = nullptr;
  std::int64_t bytes = 0;
};
thread_local std::array<RecentWrap, 32> recent_wraps;
thread_local std::uint64_t wraps_made = 0;

/// Memory that has been freed gives 0.
std::uint64_t hash_of_head(const RecentWrap& wrap) {
  std::string head(std::min(wrap.bytes, head_bytes), '\0');
  return read_carefully(head.data(), wrap.address, head.size()) ? hash_bytes(head).low : 0;
}

constexpr std::string_view how_to_keep = "declare it outside the body, or use a View";

bool is_mapped(const Storage& storage, std::int64_t offset) {
  std::byte* const address = storage.place() + offset;
  if (storage.is_on_gpu()) return backend::cuda::is_gpu_memory(address);
  char byte = 0;
  return read_carefully(&byte, address, 1);
}

/// Leaves out the gaps between elements, which are the program's to write.
class ElementHasher {
 public:
  ElementHasher(const char* first, const ir::Layout& layout) : layout_(layout) { add(first, 0); }
  [[nodiscard]] std::uint64_t hash() const { return hash_ * 31 + hash_bytes(batch_).low; }

 private:
  void add(const char* first, int d) {
    const std::int64_t element = ir::element_bytes(layout_);
    if (d < layout_.rank && (d + 1 < layout_.rank || layout_.strides[d] != 1)) {
      for (std::int64_t k = 0; k < (layout_.strides[d] == 0 ? 1 : layout_.extents[d]); ++k)
        add(first + k * layout_.strides[d] * element, d + 1);
      return;
    }
    batch_.append(first, element * (d < layout_.rank ? layout_.extents[d] : 1));
    if (batch_.size() < bytes_per_batch) return;
    hash_ = hash();
    batch_.clear();
  }

  const ir::Layout& layout_;
  std::string batch_;
  std::uint64_t hash_ = 0;
};

std::uint64_t hash_of_view(const Storage& storage, const ir::Layout& layout) {
  if (storage.is_on_gpu()) return backend::cuda::hash_outside_memory(storage, layout);
  const std::byte* first = storage.address() + layout.offset;
  return ir::is_contiguous(layout)
             ? hash_in_parallel(first, ir::bytes_of(layout).hi - layout.offset).low
             : ElementHasher(reinterpret_cast<const char*>(first), layout).hash();
}

}  // namespace

WrappedWatch::WrappedWatch() {
  for (const RecentWrap& wrap : recent_wraps) {
    if (wrap.bytes > 0) heads_.push_back({wrap.serial, hash_of_head(wrap)});
  }
}

void WrappedWatch::note_wrap(const Storage& storage) {
  for (RecentWrap& wrap : recent_wraps) {
    if (wrap.storage == &storage) wrap = {};
  }
  ++wraps_made;
  recent_wraps[wraps_made % recent_wraps.size()] = {wraps_made, &storage, storage.address(),
                                                    storage.bytes()};
}

std::vector<Storage*> WrappedWatch::exposed_and_written(const Recording& recording) {
  std::vector<Storage*> storages;
  for (const Slot& slot : recording.slots()) {
    if (slot.written && slot.storage().exposed()) storages.push_back(&slot.storage());
  }
  return storages;
}

bool WrappedWatch::has_head_changed(const Storage& storage) const {
  const auto* wrap = std::ranges::find(recent_wraps, &storage, &RecentWrap::storage);
  if (wrap == recent_wraps.end() || wrap->address != storage.address()) return false;
  const auto head = std::ranges::find(heads_, wrap->serial, &Head::wrap);
  return head != heads_.end() && head->hash != hash_of_head(*wrap);
}

void WrappedWatch::watch(Storage& storage, const ir::Layout& layout) {
  if (!storage.exposed() || layout.size() == 0) return;
  const std::byte* first = storage.place() + layout.offset;
  for (auto [each, end] = watched_.equal_range(first); each != end; ++each) {
    if (each->second.layout == layout) return;
  }
  const bool is_whole = ViewBytes(storage, layout).covers_its_storage();
  watched_.emplace(first,
                   Watched{detail::StorageRef(&storage), layout, hash_of_view(storage, layout),
                           is_whole && has_head_changed(storage)});
}

void WrappedWatch::watch(const Recording& recording, std::size_t first) {
  const std::span nodes = std::span(recording.program().nodes).subspan(first);
  graph::for_each_loop(nodes, [&](const graph::Loop& loop) {
    for (const auto& [buffer, layout] : loop.views)
      watch(recording.slots()[buffer].storage(), layout);
  });
}

void WrappedWatch::check(const Source& source) const {
  for (const auto& [first, view] : watched_) {
    const auto [lo, hi] = ir::bytes_of(view.layout);
    if (!is_mapped(*view.storage, lo) || !is_mapped(*view.storage, hi - 1)) {
      fail(source, "the memory of \"{}\" was freed before the body's loops could run: {}",
           view.storage->source().label, how_to_keep);
    }
    if (!view.changed_before_use && hash_of_view(*view.storage, view.layout) == view.hash) continue;
    if (const std::uint64_t stamp = view.storage->write_stamp;
        stamp % 2 == 1 || stamp / 2 >= serial_)
      continue;
    fail(source,
         "the program wrote to the memory of \"{}\" while the body was being recorded. That write "
         "happens once, before any of the body's loops, and not on each launch or pass: make it "
         "before the call, or in a loop, a fill or an on_host step. If it was freed, {}",
         view.storage->source().label, how_to_keep);
  }
}

}  // namespace sennit::runtime
