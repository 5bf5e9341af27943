#include "passes/dependences.hpp"

#include <algorithm>

namespace sennit::passes {

bool conflict(std::span<const ir::Footprint> a, std::span<const ir::Footprint> b) {
  return std::ranges::any_of(a, [&](const ir::Footprint& one) {
    return std::ranges::any_of(b, [&](const ir::Footprint& other) {
      return one.buffer == other.buffer && (one.write || other.write) &&
             one.hull.overlaps(other.hull);
    });
  });
}

std::vector<int> Dependences::add(const Step& step) {
  const int self = count_++;
  std::vector<int> after;
  for (const ir::Footprint& footprint : footprints_of(step)) {
    const ir::Interval bytes = footprint.hull;
    const auto follow = [&](std::vector<Access>& earlier) {
      std::erase_if(earlier, [&](const Access& access) {
        if (!access.bytes.overlaps(bytes)) return false;
        if (access.step != self) after.push_back(access.step);
        return footprint.write &&
               bytes.joined(access.bytes) == bytes;  // this write now stands for it
      });
    };
    if (bytes.empty()) continue;
    History& history = by_buffer_[footprint.buffer];
    follow(history.writes);
    if (footprint.write) follow(history.reads);
    std::vector<Access>& list = footprint.write ? history.writes : history.reads;
    if (!list.empty() && list.back().step == self && list.back().bytes.overlaps(bytes)) {
      list.back().bytes = list.back().bytes.joined(bytes);
    } else {
      list.push_back({self, bytes});
    }
  }
  std::ranges::sort(after);
  after.erase(std::ranges::unique(after).begin(), after.end());
  return after;
}

}  // namespace sennit::passes
