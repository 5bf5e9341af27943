// Each rank writes its next message where it read the last, so into lines that its cache already
// holds. An exchange then costs one trip between cores, and not two.
#include <array>
#include <cstring>

#include "comm/link.hpp"
#include "comm/slot.hpp"

namespace sennit::comm {
namespace {

/// With a flag in each, all the lines of a short message travel at once.
struct Line {
  std::array<std::byte, cache_line_bytes - sizeof(std::uint64_t)> contents;
  std::atomic<std::uint64_t> flag;
};

constexpr std::int64_t most_lines = 6;
constexpr std::int64_t line_contents = sizeof(Line::contents);
constexpr std::int64_t most_in_lines = most_lines * line_contents;

/// A look that ran ahead of this rank's own message would take the line that the peer is about to
/// write.
void let_stores_land() {
#if defined(__x86_64__)
  asm volatile("mfence" : : : "memory");
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

class SwappingLink final : public Link {
 public:
  SwappingLink(std::byte* own, std::byte* peers) : sides_{own, peers} {}

  std::byte* try_reserve(std::int64_t bytes) override {
    reserved_ = bytes;
    if (bytes <= line_contents) return lines(sent_)->contents.data();
    return bytes <= most_in_lines ? packed_.data() : slot(sent_).contents(bytes);
  }

  void post(std::uint64_t fingerprint) override {
    if (reserved_ > most_in_lines) {
      slot(sent_).post(sent_ + 1, fingerprint);
    } else {
      Line* line = lines(sent_);
      for (std::int64_t at = 0; at == 0 || at < reserved_; at += line_contents, ++line) {
        if (reserved_ > line_contents)
          std::memcpy(line->contents.data(), &packed_[at], line_contents);
        line->flag.store(fingerprint + sent_ + 1, std::memory_order_release);
      }
    }
    ++sent_;
    let_stores_land();
  }

  std::byte* try_take(std::int64_t bytes, std::uint64_t fingerprint) override {
    if (bytes > most_in_lines) return slot(taken_ + 1).try_take(taken_ + 1, bytes, fingerprint);
    std::uint64_t missing = 0;
    Line* line = lines(taken_ + 1);
    for (std::int64_t at = 0; at == 0 || at < bytes; at += line_contents, ++line)
      missing |= line->flag.load(std::memory_order_acquire) ^ (fingerprint + taken_ + 1);
    if (missing != 0) return nullptr;
    line = lines(taken_ + 1);
    if (bytes <= line_contents) return line->contents.data();
    for (std::int64_t at = 0; at < bytes; at += line_contents, ++line)
      std::memcpy(&packed_[at], line->contents.data(), line_contents);
    return packed_.data();
  }

  void release() override { ++taken_; }

 private:
  [[nodiscard]] Line* lines(std::uint32_t turn) const {
    return reinterpret_cast<Line*>(sides_[turn % 2]);
  }
  [[nodiscard]] Slot slot(std::uint32_t turn) const {
    return Slot(sides_[turn % 2] + most_lines * sizeof(Line));
  }

  alignas(cache_line_bytes) std::array<std::byte, most_in_lines> packed_{};
  std::array<std::byte*, 2> sides_;
  std::int64_t reserved_ = 0;
  std::uint32_t sent_ = 0;
  std::uint32_t taken_ = 0;
};

}  // namespace

std::int64_t swapping_side_bytes(std::int64_t message_bytes) {
  return most_lines * std::int64_t{sizeof(Line)} + line_pair + message_bytes;
}

std::unique_ptr<Link> make_swapping_link(std::byte* own_side, std::byte* peers_side) {
  return std::make_unique<SwappingLink>(own_side, peers_side);
}

}  // namespace sennit::comm
