// After `u = next`, the two arrays may as well have changed places, if nothing reads `next` until
// it has been written again. Only the edges that the copy or that writer leaves out must be moved.
// Two such exchanges cancel, and then the steps between them just use the other names.
#include <algorithm>
#include <map>

#include "ir/boxes.hpp"
#include "passes/memory/copies.hpp"
#include "passes/memory/edge_loop.hpp"
#include "passes/memory/spare_arrays.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

/// A smaller array is copied in the time that its edges would take.
constexpr std::int64_t least_bytes_rotated = 16 << 10;
// Each copy looks along its body, so these keep the pass from taking quadratic time.
constexpr std::size_t longest_body = 1024;
constexpr std::size_t most_steps_analysed = 256;

class CopyRotator {
 public:
  explicit CopyRotator(Schedule& schedule)
      : schedule_(schedule), uses_(count_views(schedule.steps)) {
    for_each_launch(schedule.steps, [&](const Launch& launch) {
      for (const ir::ViewBinding& view : launch.views) is_held_[view.buffer] |= !launch.is_open();
      may_stop_ |= launch.may_fail() || graph::is_foreign(launch.role);
    });
  }

  /// Returns the steps that must follow the last pass.
  std::vector<Step> run(std::vector<Step>& body, const Control* around) {
    std::vector<Step> afterwards;
    const bool is_short = body.size() <= longest_body;
    const bool was_conditional =
        std::exchange(is_conditional_, is_conditional_ || (around && around->condition));
    // With vector code, a pipeline keeps such a temporary in the cache instead.
    if (is_short && !schedule_.config.has_vector_code) {
      const auto movable = [&](int buffer) { return can_move(buffer); };
      for (const Copy& copy : move_to_spare_arrays(body, schedule_, uses_, movable))
        from_spares_.push_back(copy);
    }
    for (std::size_t at = 0; at < body.size(); ++at) {
      std::vector<Step> more;
      if (auto* control = std::get_if<Control>(&body[at])) more = run(control->body, control);
      const std::size_t added = more.size();
      insert(body, at + 1, std::move(more));
      if (added == 0 && is_short) rotate(body, at, around, afterwards);
      at += added;
    }
    is_conditional_ = was_conditional;
    return afterwards;
  }

 private:
  /// How one copy is done away with.
  struct Plan {
    Copy copy;
    ir::Box dead;                 // of the source
    bool is_copied_back = false;  // the source gets its contents after the last pass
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
    for_each_launch(body, [&](const Launch& launch) { uses += launch.views_of(buffer); });
    return !schedule_.buffers[buffer].kept && uses >= uses_[buffer];
  }

  [[nodiscard]] bool is_from_spare(const Copy& copy) const {
    return std::ranges::count(from_spares_, copy) > 0;
  }

  /// Whether an earlier pair of exchanges has left the target's edges in the spare array.
  [[nodiscard]] bool has_edges_already(const Plan& plan, std::span<const Step> before) const {
    const Copy& copy = plan.copy;
    const auto since = has_edges_since_.find(copy.from);
    return is_from_spare(copy) && plan.dead == copy.whole() && since != has_edges_since_.end() &&
           stay_inside(before.subspan(since->second), copy.to, copy, true);
  }

  /// A device must know the addresses before a run, and builds a graph for each set of them.
  [[nodiscard]] bool can_exchange(const Copy& copy, const Control* around) const {
    const BufferInfo &from = schedule_.buffers[copy.from], &to = schedule_.buffers[copy.to];
    return !schedule_.config.fixes_addresses ||
           (around && around->limit > 2 && !is_conditional_ && !from.is_unaligned_on_gpu() &&
            !to.is_unaligned_on_gpu());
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
          is_local && later.size() <= most_steps_analysed &&
          stay_inside(later, copy.from, {.array = copy.array, .box = soon.box}, false);
      return Plan{copy, edges_are_dead ? copy.whole() : soon.box};
    }
    if (is_local) return Plan{copy, copy.whole()};
    const Fate next_pass = fate_of(copy.from, copy, body);
    const bool can_copy_back = around && around->runs_for_certain() && around->limit > 2 &&
                               !may_stop_ && next_pass.kind == Fate::Kind::Overwritten &&
                               next_pass.box == copy.box &&
                               box_touched(later, copy.to, copy.array, true, copy.box).size() == 0;
    return can_copy_back ? std::optional(Plan{copy, copy.box, true}) : std::nullopt;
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
    const bool cancels = twin && !twins.empty();
    const auto exchanges = [&](const Copy& copy) { return can_exchange(copy, around); };
    if (!cancels && !std::ranges::all_of(copies, exchanges)) return;
    const auto pays = [&](const Copy& copy) { return cancels || pays_to_rotate(copy, around); };
    if (!schedule_.decide(Knob::Rotate, origin, std::ranges::all_of(copies, pays))) return;

    // This copy's source may be an earlier one's target, and so must be restored first.
    for (const auto& [copy, dead, is_copied_back] : cancels ? twins : plans) {
      if (is_copied_back)
        afterwards.emplace(afterwards.begin(),
                           copying(origin, {copy.to, copy.from, copy.array}, copy.box, false));
    }
    std::vector<Step> steps;
    for (const Plan& plan : plans) {
      if (!has_edges_already(plan, std::span(body).first(at))) add_edges(steps, origin, plan);
      has_edges_since_.erase(plan.copy.from);
    }
    if (cancels) {
      cancel(body, at, *twin, plans, twins);
    } else {
      for (const Copy& copy : copies) steps.emplace_back(rotation(origin, copy));
    }
    replace(body, at, std::move(steps));
  }

  /// Replaces the second of two exchanges, and renames the arrays back to the first.
  void cancel(std::vector<Step>& body, std::size_t first, std::size_t second,
              const std::vector<Plan>& earlier, const std::vector<Plan>& plans) {
    std::vector<Step> edges;
    const auto between = std::span(body).subspan(first + 1, second - first - 1);
    for (std::size_t k = 0; k < plans.size(); ++k) {
      const Copy& copy = plans[k].copy;
      schedule_.notes.push_back(fmt::format(
          R"(no copy is made for {}: "{}" and "{}" go by each other's names until the next)",
          step_as<Launch>(body[first])->loops.back().name(), schedule_.buffers[copy.from].label,
          schedule_.buffers[copy.to].label));
      const bool edges_are_in_place =
          earlier[k].dead == copy.whole() && plans[k].dead == copy.whole() &&
          stay_inside(between, copy.from, copy, true) && stay_inside(between, copy.to, copy, true);
      if (!edges_are_in_place) add_edges(edges, std::get<KernelStep>(body[second]), plans[k]);
      if (edges_are_in_place && is_from_spare(copy)) has_edges_since_[copy.from] = first;
    }
    const std::size_t count = second - first - 1 + edges.size();
    replace(body, second, std::move(edges));
    for_each_launch(std::span(body).subspan(first + 1, count), [&](Launch& launch) {
      for (ir::ViewBinding& view : launch.views) {
        --uses_[view.buffer];
        for (const auto& [copy, dead, is_copied_back] : plans) {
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
  std::vector<Copy> from_spares_;
  std::map<int, std::size_t> has_edges_since_;  // by spare array: a step of its body
  bool may_stop_ = false;
  bool is_conditional_ = false;  // a condition says how often the present body runs
};

}  // namespace

void rotate_copies(Resolved& schedule) { CopyRotator(schedule).run(schedule.steps, nullptr); }

}  // namespace sennit::passes
