// After `u = next`, the two arrays may as well have changed places, if nothing reads `next` until
// it has been written again. Only the edges that the copy or that writer leaves out must be moved.
// Two such exchanges cancel, and then the steps between them just use the other names.
#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "ir/analysis/element_box.hpp"
#include "ir/boxes.hpp"
#include "passes/memory/edge_loop.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

/// A smaller array is copied in the time that its edges would take.
constexpr std::int64_t least_bytes_rotated = 16 << 10;

struct Copy {
  int from = 0;
  int to = 0;
  ir::Layout array;  // of both
  ir::Box box;

  [[nodiscard]] ir::Box whole() const { return {.hi = array.extents, .rank = array.rank}; }
  bool operator==(const Copy&) const = default;
};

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

/// None, unless the kernel does nothing else, and each array is in only one of them.
std::vector<Copy> copies_in(const Step& step, const Schedule& schedule) {
  const auto* launch = std::get_if<KernelStep>(&step);
  const auto is_plain = [](const Instr& instr) {
    return ir::is_pure(instr.kind) || instr.kind == Kind::Load || instr.kind == Kind::Store;
  };
  if (!launch || launch->role != Role::Loop || !launch->order.empty() || !launch->results.empty() ||
      !std::ranges::all_of(launch->kernel.body, is_plain))
    return {};
  const std::vector<Access> accesses = launch->analyse().accesses;
  std::vector<Copy> copies;
  for (const Access& store : accesses) {
    if (std::ranges::count(accesses, store.buffer, &Access::buffer) > 1) return {};
    if (!store.write) continue;
    const Instr& instr = launch->kernel.body[store.instr];
    const auto load = std::ranges::find(accesses, instr.args[0], &Access::instr);
    const std::int64_t bytes = schedule.buffers[store.buffer].bytes;
    const auto array = array_walked(store, instr.type, bytes);
    if (load == accesses.end() || !array || !store.certain || !store.exact || !load->exact ||
        load->step != store.step || load->first != store.first ||
        schedule.buffers[load->buffer].bytes != bytes)
      return {};
    const auto [box, is_full] = ir::elements_touched(store, launch->range, *array);
    if (!is_full || 4 * box.size() < 3 * array->size()) return {};
    copies.push_back({load->buffer, store.buffer, *array, box});
  }
  return copies;
}

bool names(const Step& step, int buffer) {
  return std::ranges::binary_search(buffers_used({&step, 1}), buffer);
}

/// What becomes of the source after a copy.
struct Fate {
  enum class Kind : std::uint8_t { Read, Untouched, Overwritten };

  Kind kind = Kind::Untouched;
  ir::Box box;  // that is overwritten
};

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

/// The least box that holds all that `steps` may write of `within`, or all that they may read.
ir::Box box_touched(std::span<const Step> steps, int buffer, const ir::Layout& array, bool write,
                    const ir::Box& within) {
  ir::Box all{.rank = array.rank};
  for_each_launch(steps, [&](const Launch& launch) {
    if (std::ranges::count(launch.views, buffer, &ir::ViewBinding::buffer) == 0) return;
    for (const Access& access : launch.analyse().accesses) {
      if (access.buffer != buffer || (access.write != write && !access.atomic)) continue;
      const ir::Box box =
          ir::intersection(ir::elements_touched(access, launch.range, array).box, within);
      if (box.size() > 0) all = all.size() > 0 ? ir::hull_of(all, box) : box;
    }
  });
  return all;
}

/// Whether `steps` write, or read, none of the array's edges.
bool stay_inside(std::span<const Step> steps, int buffer, const Copy& copy, bool write) {
  const ir::Box all = box_touched(steps, buffer, copy.array, write, copy.whole());
  return ir::intersection(all, copy.box).size() == all.size();
}

class CopyRotator {
 public:
  explicit CopyRotator(Schedule& schedule) : schedule_(schedule) {
    for_each_launch(schedule.steps, [&](const Launch& launch) {
      for (const ir::ViewBinding& view : launch.views) {
        ++uses_[view.buffer];
        is_held_[view.buffer] |= !launch.is_open();
      }
      may_stop_ |= launch.may_fail() || graph::is_foreign(launch.role);
    });
  }

  /// Returns the steps that must follow the last pass.
  std::vector<Step> run(std::vector<Step>& body, const Control* around) {
    std::vector<Step> afterwards;
    for (std::size_t at = 0; at < body.size(); ++at) {
      std::vector<Step> more;
      if (auto* control = std::get_if<Control>(&body[at])) more = run(control->body, control);
      const std::size_t added = more.size();
      insert(body, at + 1, std::move(more));
      if (added == 0) rotate(body, at, around, afterwards);
      at += added;
    }
    return afterwards;
  }

 private:
  /// How one copy is done away with.
  struct Plan {
    Copy copy;
    ir::Box dead;             // of the source
    bool is_made_up = false;  // after the last pass, by a copy the other way
  };

  static void insert(std::vector<Step>& body, std::size_t at, std::vector<Step> steps) {
    body.insert(body.begin() + static_cast<std::ptrdiff_t>(at), std::move_iterator(steps.begin()),
                std::move_iterator(steps.end()));
  }

  [[nodiscard]] bool can_move(int buffer) {
    const BufferInfo& info = schedule_.buffers[buffer];
    // After a failure, the program may look at wrapped memory.
    return info.bytes >= least_bytes_rotated && !info.is_merged && !is_held_[buffer] &&
           !(info.exposed && may_stop_);
  }

  [[nodiscard]] bool is_only_in(const std::vector<Step>& body, int buffer) {
    int uses = 0;
    for_each_launch(body, [&](const Launch& launch) {
      uses += static_cast<int>(std::ranges::count(launch.views, buffer, &ir::ViewBinding::buffer));
    });
    return !schedule_.buffers[buffer].kept && uses >= uses_[buffer];
  }

  std::optional<Plan> plan_for(const Copy& copy, const std::vector<Step>& body, std::size_t at,
                               const Control* around) {
    if (!can_move(copy.from) || !can_move(copy.to)) return std::nullopt;
    const auto later = std::span(body).subspan(at + 1);
    const Fate soon = fate_of(copy.from, copy, later);
    if (soon.kind == Fate::Kind::Read) return std::nullopt;
    // Each pass writes, or zeroes, whatever it reads of a temporary that no other body names.
    const bool is_local =
        (!around || schedule_.buffers[copy.from].fresh) && is_only_in(body, copy.from);
    if (soon.kind == Fate::Kind::Overwritten) {
      const bool edges_are_dead =
          is_local && stay_inside(later, copy.from, {.array = copy.array, .box = soon.box}, false);
      return Plan{copy, edges_are_dead ? copy.whole() : soon.box};
    }
    if (is_local) return Plan{copy, copy.whole()};
    const Fate next_pass = fate_of(copy.from, copy, body);
    const bool can_make_up = around && around->runs_for_certain() && around->limit > 2 &&
                             !may_stop_ && next_pass.kind == Fate::Kind::Overwritten &&
                             next_pass.box == copy.box &&
                             box_touched(later, copy.to, copy.array, true, copy.box).size() == 0;
    return can_make_up ? std::optional(Plan{copy, copy.box, true}) : std::nullopt;
  }

  KernelStep copying(const KernelStep& origin, const Copy& copy, const ir::Box& box,
                     bool both_ways) {
    ++uses_[copy.from], ++uses_[copy.to];
    return make_edge_loop(origin, origin.loops.back(), ir::part_of(copy.array, box),
                          {copy.from, copy.to}, [&](ir::Builder& out, std::span<const Id> at) {
                            const Id old = both_ways ? out.load(1, at) : ir::none;
                            out.store(1, at, out.load(0, at));
                            if (both_ways) out.store(0, at, old);
                          });
  }

  /// Makes each array hold what the other should hold after the copy.
  void add_edges(std::vector<Step>& steps, const KernelStep& origin, const Plan& plan) {
    const Copy& copy = plan.copy;
    const Copy back{copy.to, copy.from, copy.array};
    const bool source_is_dead = plan.dead == copy.whole();
    for (const ir::Box& edge : ir::rim_of(copy.whole(), copy.box))
      steps.emplace_back(copying(origin, back, edge, !source_is_dead));
    for (const ir::Box& edge : ir::rim_of(copy.box, ir::intersection(copy.box, plan.dead)))
      steps.emplace_back(copying(origin, copy, edge, false));
  }

  KernelStep rotation(const KernelStep& origin, const Copy& copy) {
    KernelStep step = copying(origin, copy, copy.whole(), true);
    step.role = Role::Rotate;
    step.exchanges_addresses = true;
    step.sites.clear();
    BufferInfo &from = schedule_.buffers[copy.from], &to = schedule_.buffers[copy.to];
    from.rotates = to.rotates = true;
    // Either may already change places with others.
    if (from.aligned != to.aligned) {
      for (BufferInfo& buffer : schedule_.buffers) buffer.aligned &= !buffer.rotates;
    }
    return step;
  }

  /// The next step that makes the same copies, if only open kernels come between.
  std::optional<std::size_t> find_twin(const std::vector<Step>& body, std::size_t at,
                                       const std::vector<Copy>& copies) {
    const std::size_t end = std::min<std::size_t>(body.size(), at + schedule_.config.lookback);
    for (std::size_t next = at + 1; next < end; ++next) {
      const auto* launch = std::get_if<KernelStep>(&body[next]);
      if (!launch || !launch->is_open()) break;
      if (copies_in(body[next], schedule_) == copies) return next;
    }
    return std::nullopt;
  }

  std::vector<Plan> plans_for(const std::vector<Copy>& copies, const std::vector<Step>& body,
                              std::size_t at, const Control* around) {
    std::vector<Plan> plans;
    for (const Copy& copy : copies) {
      const std::optional<Plan> plan = plan_for(copy, body, at, around);
      if (!plan) return {};
      plans.push_back(*plan);
    }
    return plans;
  }

  /// Memory that the program can see must get its contents back in the end, which is a copy too.
  /// And one copy of a grid is cheaper within a pipeline than the loops over its edges would be.
  [[nodiscard]] bool pays_to_rotate(const Copy& copy, const Control* around) const {
    const BufferInfo &from = schedule_.buffers[copy.from], &to = schedule_.buffers[copy.to];
    if (around && around->limit != 1) return true;
    return !from.exposed && !to.exposed && schedule_.config.replays &&
           (copy.array.rank == 1 || copy.box == copy.whole());
  }

  void rotate(std::vector<Step>& body, std::size_t at, const Control* around,
              std::vector<Step>& afterwards) {
    const std::vector<Copy> copies = copies_in(body[at], schedule_);
    const std::vector<Plan> plans = plans_for(copies, body, at, around);
    if (plans.empty()) return;
    const KernelStep origin = std::get<KernelStep>(body[at]);
    const std::optional<std::size_t> twin = find_twin(body, at, copies);
    const std::vector<Plan> twins =
        twin ? plans_for(copies, body, *twin, around) : std::vector<Plan>();
    if (twins.empty() && schedule_.config.fixes_addresses) return;
    const bool pays = !twins.empty() || std::ranges::all_of(copies, [&](const Copy& copy) {
      return pays_to_rotate(copy, around);
    });
    if (!schedule_.decide(Knob::Rotate, origin, pays)) return;

    for (const Plan& plan : twins.empty() ? plans : twins) {
      const Copy back{plan.copy.to, plan.copy.from, plan.copy.array};
      if (plan.is_made_up) afterwards.emplace_back(copying(origin, back, plan.copy.box, false));
    }
    for (const Copy& copy : twins.empty() ? std::vector<Copy>() : copies) {
      schedule_.notes.push_back(fmt::format(
          "no copy is made for {}: \"{}\" and \"{}\" go by each other's names until the next",
          origin.loops.back().name(), schedule_.buffers[copy.from].label,
          schedule_.buffers[copy.to].label));
    }
    if (twin && !twins.empty()) cancel(body, at, *twin, plans, twins);
    std::vector<Step> steps;
    for (const Plan& plan : plans) add_edges(steps, origin, plan);
    for (const Copy& copy : twins.empty() ? copies : std::vector<Copy>())
      steps.emplace_back(rotation(origin, copy));
    replace(body, at, std::move(steps));
  }

  /// Replaces the second of two exchanges, and renames the arrays back to the first.
  void cancel(std::vector<Step>& body, std::size_t first, std::size_t second,
              const std::vector<Plan>& earlier, const std::vector<Plan>& plans) {
    std::vector<Step> edges;
    const auto between = std::span(body).subspan(first + 1, second - first - 1);
    for (std::size_t k = 0; k < plans.size(); ++k) {
      const Copy& copy = plans[k].copy;
      const bool edges_are_in_place =
          earlier[k].dead == copy.whole() && plans[k].dead == copy.whole() &&
          stay_inside(between, copy.from, copy, true) && stay_inside(between, copy.to, copy, true);
      if (!edges_are_in_place) add_edges(edges, std::get<KernelStep>(body[second]), plans[k]);
    }
    const std::size_t count = second - first - 1 + edges.size();
    replace(body, second, std::move(edges));
    for_each_launch(std::span(body).subspan(first + 1, count), [&](Launch& launch) {
      for (ir::ViewBinding& view : launch.views) {
        --uses_[view.buffer];
        for (const auto& [copy, dead, is_made_up] : plans) {
          if (view.buffer == copy.from || view.buffer == copy.to)
            view.buffer = copy.from + copy.to - view.buffer;
        }
        ++uses_[view.buffer];
      }
    });
  }

  void replace(std::vector<Step>& body, std::size_t at, std::vector<Step> steps) {
    for (const ir::ViewBinding& view : std::get<KernelStep>(body[at]).views) --uses_[view.buffer];
    body.erase(body.begin() + static_cast<std::ptrdiff_t>(at));
    insert(body, at, std::move(steps));
  }

  Schedule& schedule_;
  std::map<int, int> uses_;      // by buffer: the views that name it
  std::map<int, bool> is_held_;  // by code that is not ours, or by the program's own rotation
  bool may_stop_ = false;
};

}  // namespace

void rotate_copies(Resolved& schedule) { CopyRotator(schedule).run(schedule.steps, nullptr); }

}  // namespace sennit::passes
