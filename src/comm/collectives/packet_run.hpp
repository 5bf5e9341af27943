// Runs a small all-reduce, whose time is all latency. Its plan has one cell, so its rounds come
// down to two kinds of step, and a packet is summed where it lands.
#pragma once

#include <span>
#include <vector>

#include "collective/rounds.hpp"
#include "comm/collectives/combine.hpp"
#include "comm/transport/wiring.hpp"

namespace sennit::comm {

/// Part of a message, which several all-reduces may share.
struct Segment {
  std::int64_t offset;
  std::int64_t bytes;
  CombineFunction combine;
};

class PacketRun {
 public:
  void prepare(const collective::Rounds& plan, Wiring& wiring);

  /// With no segments, it is a barrier.
  void begin(std::byte* data, std::span<const Segment> segments, std::uint64_t fingerprint) {
    data_ = data;
    segments_ = segments;
    bytes_ = segments.empty() ? 0 : segments.back().offset + segments.back().bytes;
    fingerprint_ = fingerprint;
    next_ = 0;
  }
  void begin(std::byte* data, std::int64_t bytes, CombineFunction combine,
             std::uint64_t fingerprint) {
    whole_ = {0, bytes, combine};
    begin(data, {&whole_, 1}, fingerprint);
  }

  /// True once it has ended. Looks up to `patience` times for each packet.
  [[gnu::always_inline]] bool advance(int patience = 1) {
    for (; next_ < steps_.size(); ++next_) {
      const Step& step = steps_[next_];
      const bool swaps = step.swapping && bytes_ <= most_shared_bytes_;
      if (!(swaps ? swap(step, patience) : pass(step, patience))) return false;
    }
    return true;
  }

  [[nodiscard]] std::uint64_t fingerprint() const { return fingerprint_; }
  [[nodiscard]] int awaited() const { return next_ < steps_.size() ? steps_[next_].peer : -1; }

 private:
  struct Step {
    bool sends;  // or else it adds what the peer sends
    int peer;
    Link* link;
    Link* mpi_link;
    SwappingLink* swapping = nullptr;  // in place of `link`
  };

  /// Of a packet's bytes from `at` on.
  void add(std::int64_t at, const std::byte* from, std::int64_t count) const {
    for (const auto& [offset, bytes, combine] : segments_) {
      const std::int64_t lo = std::max(at, offset);
      const std::int64_t hi = std::min(at + count, offset + bytes);
      if (lo < hi) combine.run(data_ + lo, nullptr, data_ + lo, from + (lo - at), hi - lo);
    }
  }

  [[gnu::always_inline]] bool swap(const Step& step, int patience) {
    if (step.sends) {
      step.swapping->send(data_, bytes_, fingerprint_);
      return true;
    }
    const std::byte* from = nullptr;
    while (!(from = step.swapping->try_take(bytes_, fingerprint_))) {
      if (--patience <= 0) return false;
    }
    if (!SwappingLink::is_in_lines(bytes_)) {
      add(0, from, bytes_);
    } else if (segments_.size() == 1 && bytes_ > 0) {
      segments_[0].combine.from_lines(data_, from, bytes_);
    } else {
      for (std::int64_t at = 0; at < bytes_; at += line_contents, from += cache_line_bytes)
        add(at, from, std::min(line_contents, bytes_ - at));
    }
    return true;
  }

  bool pass(const Step& step, int patience);

  std::vector<Step> steps_;
  std::int64_t most_shared_bytes_ = 0;
  std::size_t next_ = 0;
  std::byte* data_ = nullptr;
  std::int64_t bytes_ = 0;
  std::span<const Segment> segments_;
  Segment whole_{};
  std::uint64_t fingerprint_ = 0;
};

}  // namespace sennit::comm
