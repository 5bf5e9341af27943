// Gives each loop whose iterations may collide the serial loop's result, in the first of these ways
// that applies:
//
// 1. Updates of an element that every iteration names become a reduction.
// 2. If a long dimension is free of collisions, threads share that one out.
// 3. Many updates of few elements become atomics, where the order cannot show, or else a
//    reduction over copies of the view (see Parts).
// 4. The loop runs in order, but for what `distribute` can take out of it. If the collisions rest
//    on data, an inspector looks first, and where it finds none, the loop runs in parallel.
//
// Only 1 and 3 change how a sum of floats rounds, so a kernel that keeps its order gets neither.
#include <ranges>

#include "ir/builder.hpp"
#include "passes/collisions/colliding_loop.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

/// Other code may use atomics on wrapped memory too.
void mark_shared_views(KernelStep& launch, const Schedule& schedule) {
  for (const Instr& instr : launch.kernel.body) {
    if (instr.kind == Kind::Atomic)
      launch.kernel.views[instr.imm].shared =
          schedule.buffers[launch.views[instr.imm].buffer].wrapped;
  }
}

void order_inner_loops(KernelStep& launch) {
  if (!launch.kernel.has_inner_loop()) return;
  const ir::LoopFacts facts(launch.kernel, launch.range, launch.views, launch.known, launch.sizes);
  for (Id id = 0; id < launch.kernel.size(); ++id) {
    Instr& loop = launch.kernel.body[id];
    if (loop.is_inner() && loop.imm == ir::inner_in_any_order && ir::passes_collide(facts, id))
      loop.imm = ir::inner_in_order;
  }
}

/// Stores `value` in the flag, or the negation of the flag `unless` if that is given.
KernelStep set_flag(const KernelStep& loop, int flag, bool value, std::optional<int> unless = {}) {
  KernelStep launch = make_companion(loop, {});
  ir::Builder out(launch.kernel);
  const ir::Layout layout{.type = Type::Bool};
  const Id given = unless ? out.apply(Op::Not, {out.load(add_view(launch, {*unless, layout}), {})})
                          : out.constant(Type::Bool, value ? 1 : 0);
  out.store(add_view(launch, {flag, layout}), {}, given);
  return launch;
}

Control run_if(int flag, const char* what, const KernelStep& loop, std::vector<Step> body) {
  return {{.source = {what, {}, loop.loops.front().where}, .limit = 1, .condition = flag},
          std::move(body)};
}

class CollisionResolver {
 public:
  explicit CollisionResolver(Schedule& schedule) : schedule_(schedule), config_(schedule.config) {}

  void visit(std::vector<Step>& steps, bool repeats) {
    std::vector<std::pair<std::size_t, std::vector<Step>>> replacements;
    levels_.push_back({&steps, repeats});
    for (std::size_t k = 0; k < steps.size(); ++k) {
      std::vector<Step> replacement;
      if (auto* launch = std::get_if<KernelStep>(&steps[k])) {
        replacement = resolve(*launch);
      } else if (auto* control = std::get_if<Control>(&steps[k])) {
        visit(control->body, control->limit != 1);
        replacement = std::exchange(levels_.back().before_control, {});
        if (!replacement.empty()) replacement.push_back(steps[k]);
      }
      if (!replacement.empty()) replacements.emplace_back(k, std::move(replacement));
    }
    levels_.pop_back();
    for (auto& [k, replacement] : std::views::reverse(replacements)) {
      const auto place = steps.erase(steps.begin() + static_cast<std::ptrdiff_t>(k));
      steps.insert(place, std::move_iterator(replacement.begin()),
                   std::move_iterator(replacement.end()));
    }
  }

 private:
  /// A body that holds the current step.
  struct Level {
    const std::vector<Step>* steps;
    bool repeats;
    std::vector<Step> before_control;  // to go before the one of its steps that is being visited
  };

  /// The steps to take its place; none if it stays, perhaps with marks.
  std::vector<Step> resolve(KernelStep& launch) {
    if (launch.role != Role::Loop || launch.range.size() == 0) return {};
    mark_shared_views(launch, schedule_);
    if (!launch.kernel.is_independent || launch.kernel.keeps_order) order_inner_loops(launch);
    if (launch.kernel.is_independent) return {};
    if (!ir::may_collide(launch.analyse().accesses, launch.range)) return {};
    const CollidingLoop loop(launch, config_);
    for (const ir::Bits view : loop.collisions.contended)
      launch.kernel.views[view].contended = true;
    if (loop.collisions.found.empty()) return {};
    std::vector<KernelStep> reduced = reduce_fixed_elements(loop, schedule_);
    if (reduced.empty()) return keep_order(loop);
    std::vector<Step> steps = resolve(reduced[0]);
    if (steps.empty()) steps.emplace_back(std::move(reduced[0]));
    steps.emplace_back(std::move(reduced[1]));
    return steps;
  }

  std::vector<Step> keep_order(const CollidingLoop& loop) {
    Forms forms = choose_forms(loop, schedule_);
    if (!forms.plain || !config_.restructures) return {std::move(forms.safe)};
    std::vector<Step> safe = distributed(std::move(forms.safe), *forms.plain);
    if (!forms.may_be_independent) return safe;
    return inspected(loop, std::move(*forms.plain), std::move(safe));
  }

  std::vector<Step> distributed(KernelStep safe, const KernelStep& plain) {
    if (safe.ordering && safe.ordering.free == 0 && !safe.ordering.has_parts() &&
        config_.has_vector_code) {
      const std::vector<KernelStep> both =
          distribute(CollidingLoop(plain, config_), safe.ordering, schedule_);
      if (!both.empty()) return {both.begin(), both.end()};
    }
    return {std::move(safe)};
  }

  /// The innermost level whose steps may change one of `inputs`; -1 if none does.
  [[nodiscard]] int level_that_changes(std::span<const ir::ViewBinding> inputs) const {
    const auto changes = [&](const Step& step) {
      bool calls_back = false;
      for_each_launch<CallbackStep>(std::span(&step, 1),
                                    [&](const Launch& /*callback*/) { calls_back = true; });
      const std::vector<Footprint> footprints = footprints_of(step);
      return std::ranges::any_of(inputs, [&](const ir::ViewBinding& input) {
        return (calls_back && schedule_.buffers[input.buffer].exposed) ||
               std::ranges::any_of(footprints, [&](const Footprint& footprint) {
                 return footprint.write && footprint.buffer == input.buffer &&
                        footprint.hull.overlaps(ir::bytes_of(input.layout));
               });
      });
    };
    int level = static_cast<int>(levels_.size()) - 1;
    while (level >= 0 && std::ranges::none_of(*levels_[level].steps, changes)) --level;
    return level;
  }

  std::vector<Step> inspected(const CollidingLoop& loop, KernelStep parallel,
                              std::vector<Step> in_order) {
    const KernelStep& launch = loop.launch;
    const double threads = std::max(config_.resident_threads, config_.threads);
    double ordered_cycles = 0;
    for_each_launch<KernelStep>(in_order, [&](const KernelStep& part) {
      const bool is_threaded = !part.ordering && in_order.size() > 1;
      ordered_cycles +=
          estimate_cost(part, part.analyse(), config_).best() / (is_threaded ? threads : 1);
    });
    const double saved =
        ordered_cycles - estimate_cost(parallel, parallel.analyse(), config_).best() / threads;
    std::optional<Inspector> inspector;
    if (saved * static_cast<double>(launch.range.size()) >= config_.least_cycles_inspected)
      inspector = make_inspector(loop, schedule_);
    if (!inspector) return in_order;

    Memo memo = memo_of(*inspector, launch);
    const int level = inspector->is_trivial ? 0 : level_that_changes(memo.inputs);
    const bool repeats =
        std::ranges::any_of(levels_ | std::views::drop(level + 1), &Level::repeats);
    const bool is_remembered = !inspector->is_trivial && (level < 0 || repeats);
    const bool pays_at_once = inspector->cycles_each / threads < saved;
    if (!is_remembered && !pays_at_once) return in_order;

    memo.is_clear = schedule_.add_flag("no iterations collide");
    std::vector<Step> steps{set_flag(launch, memo.collides, false)};
    std::ranges::move(inspector->steps, std::back_inserter(steps));
    steps.emplace_back(set_flag(launch, memo.is_clear, true, memo.collides));
    if (is_remembered) {
      memo.is_stale = schedule_.add_flag("the indices have changed");
      memo.awaits_second_run = !pays_at_once && !repeats;
      steps.emplace_back(set_flag(launch, memo.is_stale, false));
      steps = {run_if(memo.is_stale, "if its indices have changed, look for collisions", launch,
                      std::move(steps))};
      if (level < 0) schedule_.memos.push_back(memo);
      if (level >= 0)
        levels_[level].before_control.emplace_back(set_flag(launch, memo.is_stale, true));
    }
    steps.emplace_back(
        run_if(memo.is_clear, "if no iterations collide", launch, {std::move(parallel)}));
    steps.emplace_back(run_if(memo.collides, "if some collide", launch, std::move(in_order)));
    return steps;
  }

  [[nodiscard]] Memo memo_of(const Inspector& inspector, const KernelStep& loop) const {
    Memo memo{.collides = inspector.verdict};
    if (loop.end) memo.inputs.push_back({loop.end->buffer, {.type = loop.end->type}});
    for_each_launch<KernelStep>(inspector.steps, [&](const KernelStep& launch) {
      memo.numbers.insert(memo.numbers.end(), launch.numbers.begin(), launch.numbers.end());
      std::ranges::copy_if(
          launch.views, std::back_inserter(memo.inputs), [&](const ir::ViewBinding& view) {
            return !schedule_.is_made(view.buffer) && std::ranges::count(memo.inputs, view) == 0;
          });
    });
    return memo;
  }

  Schedule& schedule_;
  const Config& config_;
  std::vector<Level> levels_;  // the outermost first
};

}  // namespace

void resolve_collisions(Checked& schedule) {
  CollisionResolver(schedule).visit(schedule.steps, false);
}

}  // namespace sennit::passes
