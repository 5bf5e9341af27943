#include "passes/schedule.hpp"

#include <algorithm>

namespace sennit::passes {
namespace {

/// Keeps the items that instructions of a wanted kind name, in order of first use.
template <class Wanted, class... Lists>
void compact(std::vector<ir::Instr>& body, Wanted wanted, std::size_t count, Lists&... lists) {
  std::vector<int> renamed(count, -1);
  std::vector<std::size_t> used;
  for (ir::Instr& instr : body) {
    if (!wanted(instr.kind)) continue;
    if (renamed[instr.imm] < 0) {
      renamed[instr.imm] = static_cast<int>(used.size());
      used.push_back(instr.imm);
    }
    instr.imm = renamed[instr.imm];
  }
  const auto pick = [&]<class List>(List& list) {
    List picked;
    picked.reserve(used.size());
    for (const std::size_t k : used) picked.push_back(list[k]);
    list = std::move(picked);
  };
  (pick(lists), ...);
}

void add_buffers(std::span<const Step> steps, std::vector<int>& buffers) {
  for (const Step& step : steps) {
    if (const auto* launch = std::get_if<Launch>(&step)) {
      for (const ir::ViewBinding& view : launch->views) buffers.push_back(view.buffer);
      buffers.insert(buffers.end(), launch->results.begin(), launch->results.end());
    } else {
      const auto& control = std::get<Control>(step);
      if (control.condition) buffers.push_back(*control.condition);
      if (control.passes) buffers.push_back(*control.passes);
      add_buffers(control.body, buffers);
    }
  }
}

}  // namespace

ir::Analysis Launch::analyse() const {
  return range.size() == 0 ? ir::Analysis{} : ir::analyse(kernel, range, views, known);
}

void Launch::drop_unused_arguments() {
  compact(kernel.body, ir::is_access, views.size(), views, kernel.views);
  const auto is_number = [](ir::Kind kind) { return kind == ir::Kind::Number; };
  compact(kernel.body, is_number, numbers.size(), numbers, known);
  kernel.numbers = static_cast<int>(numbers.size());
}

ir::Footprint value_footprint(int buffer, ir::Type type, bool write) {
  const ir::Interval bytes{0, ir::size_of(type)};
  return {.buffer = buffer, .write = write, .dense = true, .first = bytes, .hull = bytes};
}

std::vector<ir::Footprint> footprints_of(const Step& step) {
  std::vector<ir::Footprint> all;
  if (const auto* launch = std::get_if<Launch>(&step)) {
    const std::vector<ir::Access> accesses = launch->analyse().accesses;
    all.assign(accesses.begin(), accesses.end());
    for (std::size_t r = 0; r < launch->results.size(); ++r) {
      all.push_back(value_footprint(launch->results[r], launch->kernel.reductions[r].type, true));
    }
    return all;
  }
  const auto& control = std::get<Control>(step);
  if (control.condition) all.push_back(value_footprint(*control.condition, ir::Type::Bool, false));
  for (const Step& inner : control.body) {
    for (ir::Footprint footprint : footprints_of(inner)) {
      footprint.dense = footprint.dense && control.runs_for_certain();
      all.push_back(footprint);
    }
  }
  if (control.passes) all.push_back(value_footprint(*control.passes, ir::Type::I64, true));
  return all;
}

std::vector<int> buffers_used(std::span<const Step> steps) {
  std::vector<int> buffers;
  add_buffers(steps, buffers);
  std::ranges::sort(buffers);
  buffers.erase(std::ranges::unique(buffers).begin(), buffers.end());
  return buffers;
}

}  // namespace sennit::passes
