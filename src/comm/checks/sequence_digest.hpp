#pragma once

#include <cstdint>

namespace sennit::comm {

/// A polynomial hash of a sequence, modulo a Mersenne prime. Appending a part many times gives the
/// same as appending its items one by one, in logarithmic time. It is 0 for no items.
class SequenceDigest {
 public:
  SequenceDigest() = default;

  void append(std::uint64_t item) { append_once({item % (prime - 1) + 1, base}); }
  void append(SequenceDigest part, std::int64_t times) {
    for (; times > 0; times /= 2) {
      if (times % 2 == 1) append_once(part);
      part.append_once(part);
    }
  }
  [[nodiscard]] std::uint64_t value() const { return value_; }

 private:
  static constexpr std::uint64_t prime = (std::uint64_t{1} << 61) - 1;
  static constexpr std::uint64_t base = 0x1e3779b97f4a7c15;

  SequenceDigest(std::uint64_t value, std::uint64_t scale) : value_(value), scale_(scale) {}

  static std::uint64_t product(std::uint64_t a, std::uint64_t b) {
    return static_cast<std::uint64_t>(static_cast<__uint128_t>(a) * b % prime);
  }
  void append_once(SequenceDigest part) {
    value_ = (product(value_, part.scale_) + part.value_) % prime;
    scale_ = product(scale_, part.scale_);
  }

  std::uint64_t value_ = 0;
  std::uint64_t scale_ = 1;  // the base, to the power of the length
};

}  // namespace sennit::comm
