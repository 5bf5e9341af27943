#include "collective/verify/values.hpp"

#include <map>

#include "collective/limits.hpp"
#include "collective/verify/checks.hpp"

namespace sennit::collective {
namespace {

constexpr int most_terms = 4 * most::ranks;
constexpr int most_listed = 16;

}  // namespace

Values::Values(const Events& events, const Run& run, Report& report)
    : events_(events),
      input_cells_(events.plan.input_chunks * events.geometry.cells),
      leaves_(events.plan.size() * input_cells_),
      cells_(events.cell_count(), unset),
      writers_(events.cell_count(), -1) {
  for (int rank = 0; rank < events.plan.size(); ++rank) {
    const int first = events.first_cell({rank, Buffer::Input});
    for (int k = 0; k < input_cells_; ++k) cells_[first + k] = input(rank, k);
  }
  for (const int event : run.sequence) move(event, report);
}

void Values::move(int id, Report& report) {
  const Event& event = events_[id];
  for (int k = 0; k < event.cells; ++k) {
    int value = cells_[event.sources[0] + k];
    for (std::size_t s = 0; s < event.sources.size(); ++s) {
      const int cell = event.sources[s] + k;
      if (cells_[cell] == unset && writers_[cell] < 0 && wants(report, Kind::UnsetRead)) {
        note(report, Kind::UnsetRead, "{} reads {}, which nothing has written", events_.place(id),
             events_.describe_cell(cell));
      }
      if (s > 0) value = sum(value, cells_[cell], event.unordered_sum);
    }
    for (const int first : event.targets) {
      const int cell = first + k;
      if (events_.is_packet(cell) && writers_[cell] >= 0 && cells_[cell] != value &&
          wants(report, Kind::Race)) {
        note(report, Kind::Race, "{} and {} both write {}; a reader cannot tell which it has",
             events_.place(writers_[cell]), events_.place(id), events_.describe_cell(cell));
      }
      cells_[cell] = value;
      writers_[cell] = id;
    }
  }
}

int Values::owner_of(int value) const {
  return value != unset && value < leaves_ ? value / input_cells_ : -1;
}

int Values::count_of(int value) const { return value < leaves_ ? 1 : sums_[value - leaves_].terms; }

int Values::sum(int a, int b, bool unordered) {
  if (a == unset || b == unset) return unset;
  if (a > b) std::swap(a, b);  // floating-point addition commutes
  const std::uint64_t key =
      (std::uint64_t{unordered} << 63) | (static_cast<std::uint64_t>(a) << 32) | b;
  const auto [at, is_new] = known_.try_emplace(key, leaves_ + static_cast<int>(sums_.size()));
  if (is_new) sums_.push_back({a, b, std::min(count_of(a) + count_of(b), most_terms + 1)});
  if (std::ssize(sums_) > most::cells) too_large("distinct sums", most::cells);
  return at->second;
}

std::vector<int> Values::terms(int value) const {
  std::vector<int> found;
  if (value == unset || count_of(value) > most_terms) return found;
  for (std::vector<int> stack{value}; !stack.empty();) {
    const int top = stack.back();
    stack.pop_back();
    if (top < leaves_) {
      found.push_back(top);
    } else {
      stack.insert(stack.end(), {sums_[top - leaves_].left, sums_[top - leaves_].right});
    }
  }
  std::ranges::sort(found);
  return found;
}

std::string Values::describe(const std::vector<int>& terms) const {
  if (terms.empty()) return fmt::format("a sum of over {} terms", most_terms);
  std::map<int, std::vector<int>> ranks;  // by offset
  for (const int term : terms) ranks[term % input_cells_].push_back(term / input_cells_);
  std::vector<std::string> parts;
  const int cells = events_.geometry.cells;
  for (auto& [offset, list] : ranks) {
    if (std::ssize(parts) == most_listed) return fmt::format("{} + ...", fmt::join(parts, " + "));
    const std::string part = cells > 1 ? fmt::format(" (part {})", offset % cells + 1) : "";
    parts.push_back(fmt::format("input[{}]{} of {} {}", offset / cells, part,
                                list.size() > 1 ? "ranks" : "rank", fmt::join(list, "+")));
  }
  return fmt::to_string(fmt::join(parts, " + "));
}

}  // namespace sennit::collective
