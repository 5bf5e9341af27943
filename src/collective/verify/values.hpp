// What each cell holds, as a tree of sums over input cells. Equal trees have equal numbers.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "collective/verify/progress.hpp"

namespace sennit::collective {

class Values {
 public:
  static constexpr int unset = -1;

  /// Reports reads of what nobody wrote, and packets that change.
  Values(const Events& events, const Run& run, Report& report);

  [[nodiscard]] int at(int cell) const { return cells_[cell]; }
  /// The last event that wrote it, or -1.
  [[nodiscard]] int writer_of(int cell) const { return writers_[cell]; }
  [[nodiscard]] int input(int rank, int offset) const { return rank * input_cells_ + offset; }
  /// The rank of a value that is one input cell, or else -1.
  [[nodiscard]] int owner_of(int value) const;
  int sum(int a, int b, bool unordered = false);
  /// Its input cells, sorted; none if they are far too many.
  [[nodiscard]] std::vector<int> terms(int value) const;
  [[nodiscard]] std::string describe(const std::vector<int>& terms) const;

 private:
  struct Sum {
    int left;
    int right;
    int terms;  // saturates
  };

  [[nodiscard]] int count_of(int value) const;
  void move(int id, Report& report);

  const Events& events_;
  int input_cells_;
  int leaves_;
  std::vector<Sum> sums_;
  std::unordered_map<std::uint64_t, int> known_;
  std::vector<int> cells_;
  std::vector<int> writers_;
};

}  // namespace sennit::collective
