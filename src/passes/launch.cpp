#include "passes/launch.hpp"

#include <algorithm>

namespace sennit::passes {
namespace {

/// Keeps the items that instructions of a wanted kind name, in order of first use.
template <class Wanted, class... Lists>
void compact(std::vector<Instr>& body, Wanted wanted, std::size_t count, Lists&... lists) {
  std::vector<int> renamed(count, -1);
  std::vector<std::size_t> used;
  for (Instr& instr : body) {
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

/// A tile's indices name the leading dimensions of a view; the others may be touched anywhere.
Access declared_access(const ir::ViewBinding& view, const graph::Foreign::Use& use,
                       const ir::Box& range) {
  const ir::Layout& layout = view.layout;
  const ir::Interval whole = ir::bytes_of(layout);
  Access access{{.buffer = view.buffer, .write = use.write, .first = whole, .hull = whole}};
  if (use.reach < 0 || range.rank == 0 || layout.rank < range.rank) return access;
  for (int d = 0; d < range.rank; ++d) {
    const std::int64_t extent = layout.extents[d];
    // A much longer view is likely a grid laid flat, whose indices are not the tile's.
    if (extent / 2 - use.reach > range.hi[d]) return access;
    if (use.reach > extent || range.lo[d] < -extent || range.hi[d] > 2 * extent) return access;
  }
  const std::int64_t element = ir::element_bytes(layout);
  access.first = {layout.offset, layout.offset + element};
  std::int64_t travel = 0;
  for (int d = 0; d < layout.rank; ++d) {
    const std::int64_t stride = layout.strides[d] * element;
    if (d >= range.rank) {
      access.first.hi += (layout.extents[d] - 1) * stride;
      continue;
    }
    access.first.lo += (range.lo[d] - use.reach) * stride;
    access.first.hi += (range.lo[d] + use.reach) * stride;
    access.step[d] = range.extent(d) > 1 ? stride : 0;
    travel += (range.extent(d) - 1) * stride;
  }
  access.hull = {std::max(whole.lo, access.first.lo), std::min(whole.hi, access.first.hi + travel)};
  return access;
}

}  // namespace

std::string Launch::name() const {
  std::string text;
  for (const Source& loop : loops) {
    text += text.empty() ? "" : " + ";
    text += loop.label.empty() ? loop.call : loop.label;
  }
  return text;
}

bool Launch::renames() const {
  return role == Role::Rotate && as<KernelStep>()->exchanges_addresses;
}

bool Launch::is_device_kernel() const {
  const auto* callback = as<CallbackStep>();
  return batch != no_batch &&
         (callback ? callback->foreign.place == graph::Foreign::Place::GpuKernel
                   : is_open() || is_compiled());
}

bool Launch::may_fail() const {
  return may_overrun() || (as<KernelStep>() && as<KernelStep>()->kernel.has_checks());
}

ir::Analysis Launch::analyse() const {
  if (const auto* traced = as<KernelStep>()) return traced->analyse(traced->kernel);
  ir::Analysis analysis;
  for (std::size_t v = 0; range.size() > 0 && v < views.size(); ++v) {
    const auto [write, reach, overwrites] = as<ForeignStep>()->foreign.uses[v];
    if (overwrites && ir::is_contiguous(views[v].layout)) {
      analysis.accesses.push_back(declared_access(views[v], {true}, range));
      analysis.accesses.back().dense = true;
      continue;
    }
    analysis.accesses.push_back(
        declared_access(views[v], {false, reach}, range));  // even if it is written
    if (write)
      analysis.accesses.push_back(
          declared_access(views[v], {true, std::min<std::int64_t>(reach, 0)}, range));
  }
  return analysis;
}

ir::Analysis KernelStep::analyse(const ir::Kernel& code) const {
  if (range.size() == 0) return {};
  ir::Analysis analysis = ir::analyse(code, range, views, known, sizes);
  for (Access& access : analysis.accesses) {
    if (end || ordering) access.dense = access.certain = false;
  }
  return analysis;
}

std::vector<bool> KernelStep::find_read_only(const ir::Analysis& analysis) const {
  std::vector<bool> read_only(views.size(), true);
  for (const Access& access : analysis.accesses) {
    for (std::size_t v = 0; access.write && v < views.size(); ++v) {
      if (kernel.body[access.instr].imm == v ||
          (access.buffer == views[v].buffer && access.hull.overlaps(ir::bytes_of(views[v].layout))))
        read_only[v] = false;
    }
  }
  return read_only;
}

void KernelStep::drop_unused_arguments() {
  compact(kernel.body, ir::is_access, views.size(), views, kernel.views);
  const auto is_number = [](Kind kind) { return kind == Kind::Number; };
  compact(kernel.body, is_number, numbers.size(), numbers, known);
  kernel.numbers = static_cast<int>(numbers.size());
}

}  // namespace sennit::passes
