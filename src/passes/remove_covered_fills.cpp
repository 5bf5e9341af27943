// remove_dead_stores knows only runs of bytes, and so misses a store to the interior of a grid.
#include <algorithm>
#include <map>
#include <utility>

#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

/// The elements that an exact access touches.
struct Lattice {
  Lattice(const ir::Access& access, const ir::Box& range) : first(access.first) {
    for (int d = 0; d < range.rank; ++d) {
      if (access.step[d] != 0) counts[access.step[d]] += range.extent(d) - 1;
    }
  }

  [[nodiscard]] bool holds(const Lattice& inner) const {
    std::int64_t offset = inner.first.lo - first.lo;
    std::size_t matched = 0;
    for (const auto& [step, count] : counts) {
      const bool shared = inner.counts.contains(step);
      if (step < 0 || offset < 0 || offset / step + (shared ? inner.counts.at(step) : 0) > count)
        return false;
      offset %= step;
      matched += shared ? 1 : 0;
    }
    return offset == 0 && matched == inner.counts.size() &&
           inner.first.hi - inner.first.lo == first.hi - first.lo;
  }

  ir::Interval first;
  std::map<std::int64_t, std::int64_t, std::greater<>> counts;  // of steps, by their size
};

struct Temporary {
  const std::vector<Step>* body = nullptr;  // that holds its fill
  std::optional<Lattice> written;
  bool needs_fill = false;
};

void follow(const std::vector<Step>& steps, std::map<int, Temporary>& temporaries,
            const Schedule& schedule) {
  for (const Step& step : steps) {
    const auto* launch = std::get_if<Launch>(&step);
    if (!launch) {
      follow(*body_of(step), temporaries, schedule);
      continue;
    }
    for (const ir::Access& access : launch->analyse().accesses) {
      if (!schedule.buffers[access.buffer].is_array || schedule.buffers[access.buffer].kept)
        continue;
      Temporary& temporary = temporaries[access.buffer];
      if (launch->role == Role::Fill) {
        temporary.needs_fill |= std::exchange(temporary.body, &steps) != nullptr;
      } else if (!access.write) {
        temporary.needs_fill |= !access.exact || !temporary.written ||
                                !temporary.written->holds({access, launch->range});
      } else if (!temporary.written && access.exact && access.certain && temporary.body == &steps) {
        temporary.written.emplace(access, launch->range);
      }
    }
  }
}

void drop_fills(std::vector<Step>& steps, const std::map<int, Temporary>& temporaries) {
  std::erase_if(steps, [&](const Step& step) {
    const auto* launch = std::get_if<Launch>(&step);
    if (!launch || launch->role != Role::Fill || launch->views.empty()) return false;
    const auto found = temporaries.find(launch->views[0].buffer);
    return found != temporaries.end() && !found->second.needs_fill;
  });
  for (Step& step : steps) {
    if (auto* body = body_of(step)) drop_fills(*body, temporaries);
  }
}

}  // namespace

void remove_covered_fills(Schedule& schedule) {
  std::map<int, Temporary> temporaries;
  follow(schedule.steps, temporaries, schedule);
  drop_fills(schedule.steps, temporaries);
}

}  // namespace sennit::passes
