// remove_dead_stores knows only runs of bytes, and so misses a store to the interior of a grid.
#include <algorithm>
#include <map>
#include <utility>

#include "ir/analysis/lattice.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

constexpr std::size_t most_stores_followed = 16;

struct Temporary {
  const std::vector<Step>* body = nullptr;  // that holds its fill
  std::vector<ir::Lattice> written;
  bool needs_fill = false;
};

void follow(const std::vector<Step>& steps, std::map<int, Temporary>& temporaries,
            const Schedule& schedule) {
  for (const Step& step : steps) {
    const auto* launch = step_as<Launch>(step);
    if (!launch) {
      follow(*body_of(step), temporaries, schedule);
      continue;
    }
    for (const Access& access : launch->analyse().accesses) {
      if (!schedule.buffers[access.buffer].is_array || schedule.buffers[access.buffer].kept)
        continue;
      Temporary& temporary = temporaries[access.buffer];
      if (launch->role == Role::Fill) {
        temporary.needs_fill |= std::exchange(temporary.body, &steps) != nullptr;
      } else if (!access.write || access.atomic) {
        const ir::Lattice read(access, launch->range);
        temporary.needs_fill |=
            !access.exact || std::ranges::none_of(temporary.written, [&](const ir::Lattice& box) {
              return box.holds(read);
            });
      } else if (temporary.written.size() < most_stores_followed && access.exact &&
                 access.certain && temporary.body == &steps) {
        temporary.written.emplace_back(access, launch->range);
      }
    }
  }
}

}  // namespace

void remove_covered_fills(Resolved& schedule) {
  std::map<int, Temporary> temporaries;
  follow(schedule.steps, temporaries, schedule);
  const auto is_covered = [&](const Step& step) {
    const auto* launch = step_as<Launch>(step);
    if (!launch || launch->role != Role::Fill || launch->views.empty()) return false;
    const auto found = temporaries.find(launch->views[0].buffer);
    return found != temporaries.end() && !found->second.needs_fill;
  };
  for_each_body(schedule.steps, [&](std::vector<Step>& body) { std::erase_if(body, is_covered); });
}

}  // namespace sennit::passes
