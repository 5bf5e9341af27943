#include "passes/dependences.hpp"

#include <algorithm>

namespace sennit::passes {

bool conflict(std::span<const Footprint> a, std::span<const Footprint> b) {
  return std::ranges::any_of(a, [&](const Footprint& one) {
    return std::ranges::any_of(b, [&](const Footprint& other) {
      return one.buffer == other.buffer && (one.write || other.write) &&
             one.hull.overlaps(other.hull);
    });
  });
}

Dependences::Runs::iterator Dependences::split_at(Runs& runs, std::int64_t byte) {
  const auto next = runs.lower_bound(byte);
  if (next != runs.end() && next->first == byte) return next;
  return runs.emplace_hint(next, byte, next == runs.begin() ? History() : std::prev(next)->second);
}

std::vector<int> Dependences::add(std::span<const Footprint> footprints) {
  const int self = count_++;
  std::vector<int> after;
  for (const Footprint& footprint : footprints) {
    if (footprint.hull.empty()) continue;
    Runs& runs = by_buffer_[footprint.buffer];
    const auto first = split_at(runs, footprint.hull.lo);
    const auto end = split_at(runs, footprint.hull.hi);
    for (auto run = first; run != end; ++run) {
      auto& [writer, readers] = run->second;
      after.push_back(writer);
      if (footprint.write) after.insert(after.end(), readers.begin(), readers.end());
      if (readers.empty() || readers.back() != self) readers.push_back(self);
    }
    if (!footprint.write) continue;
    runs.erase(std::next(first), end);
    first->second = {self, {}};
  }
  std::erase_if(after, [&](int earlier) { return earlier < 0 || earlier == self; });
  std::ranges::sort(after);
  after.erase(std::ranges::unique(after).begin(), after.end());
  return after;
}

}  // namespace sennit::passes
