// Runs a small all-reduce, whose time is all latency. Its plan has one cell, so its rounds come
// down to two kinds of step, and a packet is summed where it lands.
#pragma once

#include <cstring>
#include <span>
#include <vector>

#include "collective/rounds.hpp"
#include "comm/combine.hpp"
#include "comm/wiring.hpp"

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
  bool advance(int patience = 1) {
    for (; next_ < steps_.size(); ++next_) {
      const Step& step = steps_[next_];
      Link& link = *(bytes_ <= most_shared_bytes_ ? step.link : step.mpi_link);
      if (step.sends) {
        std::byte* const to = link.try_reserve(bytes_);
        if (!to) return false;
        if (bytes_ > 0) std::memcpy(to, data_, bytes_);
        link.post(fingerprint_);
        continue;
      }
      const std::byte* from = nullptr;
      for (int looks = patience; !from; from = link.try_take(bytes_, fingerprint_)) {
        if (looks-- == 0) return false;
      }
      for (const auto& [offset, bytes, combine] : segments_)
        combine(data_ + offset, nullptr, data_ + offset, from + offset, bytes);
      link.release();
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
  };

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
