// A graph's communication with one group, as it is compared between ranks.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/transfer.hpp"

namespace sennit::comm {

class Listing {
 public:
  Listing(std::span<const graph::Listed> lines, int rank);

  /// Equal on ranks whose collectives match.
  [[nodiscard]] std::uint64_t collectives_digest() const { return collectives_digest_; }
  /// Sums to 0 over ranks whose messages plainly pair up.
  [[nodiscard]] std::uint64_t balance() const { return balance_; }
  /// Equal on ranks that would merge the same all-reduces.
  [[nodiscard]] std::uint64_t merges_digest() const { return merges_digest_; }
  [[nodiscard]] std::uint64_t ways_digest() const { return ways_digest_; }
  [[nodiscard]] const std::string& text() const { return text_; }

  /// Of each rank's `text`.
  static std::optional<std::string> first_difference(const std::vector<std::string>& texts);

 private:
  void add_collective_line(std::uint64_t digest, const std::string& description);

  std::uint64_t collectives_digest_ = 0;
  std::uint64_t balance_ = 0;
  std::uint64_t merges_digest_ = 0;
  std::uint64_t ways_digest_ = 0;
  std::string text_;
};

}  // namespace sennit::comm
