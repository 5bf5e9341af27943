// The ring is written only while the overflow is empty, so all that it holds comes first.
#include "comm/local/message_queue.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "support/error.hpp"
#include "support/process/descriptor.hpp"
#include "support/rounding.hpp"

namespace sennit::comm {
namespace {

constexpr std::int64_t header_bytes = sizeof(MessageQueue::Header);
/// So much of an overflow keeps its pages, since fresh ones cost more than the copy.
constexpr std::int64_t overflow_kept = 32 << 20;
constexpr std::int64_t page_bytes = 4096;

std::int64_t room_for(const MessageQueue::Header& header) {
  return header_bytes + round_up(header.bytes, header_bytes);
}

/// `call` is pread or pwrite, which may do a part.
template <class Call, class Byte>
void transfer(Call call, int file, Byte* data, std::int64_t bytes, std::int64_t offset) {
  for (std::int64_t done = 0; done < bytes;) {
    const ssize_t count = call(file, data + done, bytes - done, offset + done);
    if (count <= 0 && errno != EINTR)
      fail("cannot pass a message of {} bytes: {}", bytes, last_system_error());
    done += std::max<ssize_t>(count, 0);
  }
}

}  // namespace

void MessageQueue::copy_in(std::int64_t position, const void* from, std::int64_t bytes) const {
  if (bytes == 0) return;
  const std::int64_t first = std::min(bytes, ring_bytes_ - position % ring_bytes_);
  std::memcpy(ring_ + position % ring_bytes_, from, first);
  std::memcpy(ring_, static_cast<const std::byte*>(from) + first, bytes - first);
}

void MessageQueue::copy_out(std::int64_t position, void* to, std::int64_t bytes) const {
  const std::int64_t first = std::min(bytes, ring_bytes_ - position % ring_bytes_);
  std::memcpy(to, ring_ + position % ring_bytes_, first);
  std::memcpy(static_cast<std::byte*>(to) + first, ring_, bytes - first);
}

std::int64_t MessageQueue::offset_of(std::int64_t overflow_position) const {
  return overflow_.offset + overflow_position - at_.overflow_start;
}

std::int64_t MessageQueue::backlog() const { return at_.overflow_written - at_.overflow_read; }

void MessageQueue::push(const Header& header, const void* data) {
  const std::int64_t room = room_for(header);
  if (backlog() == 0) {
    if (const std::int64_t end = at_.written; end + room - at_.read <= ring_bytes_) {
      copy_in(end, &header, header_bytes);
      copy_in(end + header_bytes, data, header.bytes);
      at_.written.store(end + room, std::memory_order_release);
      return;
    }
    at_.overflow_start = at_.overflow_written.load();
  }
  const std::int64_t offset = offset_of(at_.overflow_written);
  if (offset + room > overflow_.offset + overflow_.bytes)
    fail("a message of {} bytes would pass the limit on the size of files", header.bytes);
  transfer(pwrite, overflow_.file, reinterpret_cast<const char*>(&header), header_bytes, offset);
  transfer(pwrite, overflow_.file, static_cast<const char*>(data), header.bytes,
           offset + header_bytes);
  at_.overflow_written += room;
}

std::optional<MessageQueue::Header> MessageQueue::peek() {
  const bool has_overflowed = backlog() > 0;  // first, so that no message in the ring is missed
  has_next_overflowed_ = at_.read == at_.written;
  if (!has_next_overflowed_) {
    copy_out(at_.read, &next_, header_bytes);
  } else if (has_overflowed) {
    transfer(pread, overflow_.file, reinterpret_cast<char*>(&next_), header_bytes,
             offset_of(at_.overflow_read));
  } else {
    return {};
  }
  return next_;
}

void MessageQueue::pop(void* to) {
  const std::int64_t room = room_for(next_);
  if (!has_next_overflowed_) {
    if (to) copy_out(at_.read + header_bytes, to, next_.bytes);
    at_.read.store(at_.read + room, std::memory_order_release);
    return;
  }
  const std::int64_t offset = offset_of(at_.overflow_read);
  if (to)
    transfer(pread, overflow_.file, static_cast<char*>(to), next_.bytes, offset + header_bytes);
  const std::int64_t first =
      std::max(round_down(offset, page_bytes), overflow_.offset + overflow_kept);
  if (const std::int64_t end = round_down(offset + room, page_bytes); first < end)
    fallocate(overflow_.file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, first, end - first);
  at_.overflow_read += room;
}

}  // namespace sennit::comm
