// A graph's communication with one group, as it is compared between ranks.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/transfer.hpp"

namespace sennit::comm {

struct Listing {
  Listing(std::span<const graph::Listed> lines, int rank);

  /// Compares the ranks' `text`s.
  static std::optional<std::string> first_difference(const std::vector<std::string>& texts);

  std::uint64_t collectives_digest = 0;  // equal on ranks whose collectives match
  std::uint64_t balance = 0;             // sums to 0 over ranks whose messages plainly pair up
  std::uint64_t merges_digest = 0;       // equal on ranks that would merge the same all-reduces
  std::uint64_t ways_digest = 0;
  std::string text;
};

}  // namespace sennit::comm
