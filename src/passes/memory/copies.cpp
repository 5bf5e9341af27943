#include "passes/memory/copies.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "ir/analysis/element_box.hpp"
#include "ir/boxes.hpp"

namespace sennit::passes {
namespace {

/// The array that a loop walks, if its steps are those of one.
std::optional<ir::Layout> array_walked(const Access& access, Type type, std::int64_t bytes) {
  auto steps = access.step;
  std::ranges::sort(steps, std::greater());
  ir::Layout array{.type = type};
  for (const std::int64_t step : steps) {
    if (step == 0) continue;
    if (step < 0 || bytes % step != 0 || step % ir::size_of(type) != 0) return std::nullopt;
    array.extents[array.rank] = std::exchange(bytes, step) / step;
    array.strides[array.rank++] = step / ir::size_of(type);
  }
  return array.rank > 0 && bytes == ir::size_of(type) ? std::optional(array) : std::nullopt;
}

bool names(const Step& step, int buffer) {
  bool is_named = false;
  for_each_launch(std::span(&step, 1),
                  [&](const Launch& launch) { is_named |= launch.views_of(buffer) > 0; });
  return is_named;
}

}  // namespace

std::vector<CopiedElement> elements_copied(const Step& step, const Schedule& schedule) {
  const auto* launch = std::get_if<KernelStep>(&step);
  const auto is_plain = [](const Instr& instr) {
    return ir::is_pure(instr.kind) || instr.kind == Kind::Load || instr.kind == Kind::Store;
  };
  if (!launch || launch->role != Role::Loop || !launch->order.empty() || !launch->results.empty() ||
      !std::ranges::all_of(launch->kernel.body, is_plain))
    return {};
  const std::vector<Access> accesses = launch->analyse().accesses;
  std::vector<CopiedElement> copied;
  for (const Access& store : accesses) {
    if (std::ranges::count(accesses, store.buffer, &Access::buffer) > 1) return {};
    if (!store.write) continue;
    const Instr& instr = launch->kernel.body[store.instr];
    const auto load = std::ranges::find(accesses, instr.args[0], &Access::instr);
    const auto array = array_walked(store, instr.type, schedule.buffers[store.buffer].bytes);
    if (load == accesses.end() || !array || !store.certain || !store.exact || !load->exact ||
        std::ranges::any_of(copied,
                            [&](const auto& each) { return each.load.instr == load->instr; }))
      return {};
    const auto [box, is_full] = ir::elements_touched(store, launch->range, *array);
    if (!is_full || 4 * box.size() < 3 * array->size()) return {};
    copied.push_back({*load, store, *array, box});
  }
  return copied;
}

std::vector<Copy> copies_in(const Step& step, const Schedule& schedule) {
  std::vector<Copy> copies;
  for (const auto& [load, store, array, box] : elements_copied(step, schedule)) {
    if (load.step != store.step || load.first != store.first ||
        schedule.buffers[load.buffer].bytes != schedule.buffers[store.buffer].bytes)
      return {};
    copies.push_back({load.buffer, store.buffer, array, box});
  }
  return copies;
}

Fate fate_of(int buffer, const Copy& copy, std::span<const Step> later) {
  const auto user =
      std::ranges::find_if(later, [&](const Step& step) { return names(step, buffer); });
  if (user == later.end()) return {};
  const auto* launch = std::get_if<KernelStep>(&*user);
  if (!launch || !launch->is_open()) return {Fate::Kind::Read};
  Fate fate{Fate::Kind::Read};
  for (const Access& access : launch->analyse().accesses) {
    if (access.buffer != buffer) continue;
    if (!access.write || access.atomic) return {Fate::Kind::Read};
    const auto [box, is_full] = ir::elements_touched(access, launch->range, copy.array);
    if (access.exact && access.certain && is_full && 4 * box.size() >= 3 * copy.array.size())
      fate = {Fate::Kind::Overwritten, box};
  }
  return fate;
}

ir::Box box_touched(std::span<const Step> steps, int buffer, const ir::Layout& array, bool write,
                    const ir::Box& within) {
  ir::Box all{.rank = array.rank};
  for_each_launch(steps, [&](const Launch& launch) {
    if (launch.views_of(buffer) == 0) return;
    for (const Access& access : launch.analyse().accesses) {
      if (access.buffer != buffer || (access.write != write && !access.atomic)) continue;
      const ir::Box box =
          ir::intersection(ir::elements_touched(access, launch.range, array).box, within);
      if (box.size() > 0) all = all.size() > 0 ? ir::hull_of(all, box) : box;
    }
  });
  return all;
}

bool stay_inside(std::span<const Step> steps, int buffer, const Copy& copy, bool write) {
  const ir::Box all = box_touched(steps, buffer, copy.array, write, copy.whole());
  return ir::intersection(all, copy.box).size() == all.size();
}

}  // namespace sennit::passes
