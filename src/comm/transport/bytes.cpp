#include "comm/transport/bytes.hpp"

#include <sys/mman.h>

#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <vector>

#include "support/error.hpp"
#include "support/memory.hpp"
#include "support/process/fork.hpp"

namespace sennit::comm {
namespace {

constexpr std::int64_t least_room = 256;
constexpr std::int64_t huge_page = 2 << 20;
constexpr std::int64_t most_kept = std::int64_t{512} << 20;

struct Pool {
  detail::Mutex mutex;
  std::array<std::vector<std::byte*>, 64> spare;  // by the power of two
  std::int64_t kept = 0;

  std::vector<std::byte*>& of(std::int64_t room) {
    return spare[std::countr_zero(static_cast<std::uint64_t>(room))];
  }
};

Pool& pool() {
  static auto* const shared = new Pool;
  return *shared;
}

template <int Size>
void copy_strided(std::byte* to, std::int64_t to_step, const std::byte* from,
                  std::int64_t from_step, std::int64_t count) {
  for (; count > 0; --count, to += to_step, from += from_step) std::memcpy(to, from, Size);
}

void copy(std::byte* to, std::int64_t to_step, const std::byte* from, std::int64_t from_step,
          std::int64_t count, std::int64_t size) {
  if (to_step == size && from_step == size) {
    std::memcpy(to, from, count * size);
    return;
  }
  constexpr std::array by_size{copy_strided<1>, copy_strided<2>, copy_strided<4>, copy_strided<8>,
                               copy_strided<16>};
  by_size[std::countr_zero(static_cast<std::uint64_t>(size))](to, to_step, from, from_step, count);
}

/// Calls `visit(address, step, elements, bytes before)` for each stretch of a row.
template <class Visit>
void for_each_row(const Elements& view, std::int64_t first, std::int64_t count,
                  const Visit& visit) {
  ir::Layout layout = *view.layout;
  const std::int64_t size = ir::element_bytes(layout);
  if (count == 0) return;
  if (is_packed(layout)) return visit(view.data + first, size, count / size, 0);
  while (layout.extents[layout.rank - 1] == 1) --layout.rank;  // a column is one long row
  const int last = layout.rank - 1;
  for (std::int64_t at = first / size, end = (first + count) / size; at < end;) {
    std::int64_t offset = 0;
    for (std::int64_t d = last, rest = at; d >= 0; rest /= layout.extents[d--])
      offset += rest % layout.extents[d] * layout.strides[d];
    const std::int64_t length =
        std::min(layout.extents[last] - at % layout.extents[last], end - at);
    visit(view.data + offset * size, layout.strides[last] * size, length, at * size - first);
    at += length;
  }
}

}  // namespace

Bytes::Bytes(std::int64_t size)
    : room_(static_cast<std::int64_t>(
          std::bit_ceil(static_cast<std::uint64_t>(std::max(size, least_room))))) {
  const std::lock_guard lock(pool().mutex);
  if (std::vector<std::byte*>& spare = pool().of(room_); !spare.empty()) {
    data_ = spare.back();
    spare.pop_back();
    pool().kept -= room_;
    return;
  }
  data_ = static_cast<std::byte*>(
      std::aligned_alloc(room_ < huge_page ? cache_line_bytes : huge_page, room_));
  if (!data_) fail("out of memory: cannot allocate {} bytes for a message", size);
  if (room_ >= huge_page) madvise(data_, room_, MADV_HUGEPAGE);  // only a hint
}

void Bytes::give_back() noexcept {
  try {
    const std::lock_guard lock(pool().mutex);
    if (pool().kept + room_ <= most_kept) {
      pool().of(room_).push_back(data_);
      pool().kept += room_;
      return;
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is freed instead
  }
  std::free(data_);
}

bool Elements::overlaps(const Elements& other) const {
  const auto span_of = [](const Elements& view) {
    const auto start = reinterpret_cast<std::intptr_t>(view.data);
    return ir::Interval{start, start + ir::bytes_of(*view.layout).hi - view.layout->offset};
  };
  return span_of(*this).overlaps(span_of(other));
}

void Elements::pack(std::byte* to, std::int64_t first, std::int64_t count) const {
  const std::int64_t size = ir::element_bytes(*layout);
  for_each_row(*this, first, count,
               [&](std::byte* row, std::int64_t step, std::int64_t length, std::int64_t before) {
                 copy(to + before, size, row, step, length, size);
               });
}

void Elements::unpack(const std::byte* from, std::int64_t first, std::int64_t count) const {
  const std::int64_t size = ir::element_bytes(*layout);
  for_each_row(*this, first, count,
               [&](std::byte* row, std::int64_t step, std::int64_t length, std::int64_t before) {
                 copy(row, step, from + before, size, length, size);
               });
}

}  // namespace sennit::comm
