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
// Only 1 and 3 change how a sum of floats rounds. So those choices go by the program alone, and
// never by the machine, the settings or the knobs.
#include <ranges>

#include "passes/collisions/colliding_loop.hpp"
#include "ir/builder.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

using ir::Id;
using ir::Instr;
using ir::Kind;

constexpr double cycles_per_part = 20000;
constexpr int most_parts = 64;
constexpr std::int64_t most_bytes_copied = std::int64_t{256} << 20;
/// Updates for each element of a copy, so that combining the copies is a small share of the work.
constexpr double updates_per_copied_element = 8;
/// With fewer for each element of the view, the indices may well have no repeats.
constexpr double least_updates_per_element = 2;
/// Beside this many cycles of other work for each, updates cost little even on one thread.
constexpr double heavy_cycles_per_update = 30;
constexpr double least_cycles_inspected = 20000;

/// Other code may use atomics on wrapped memory too.
void mark_shared_views(Launch& launch, const Schedule& schedule) {
  for (const Instr& instr : launch.kernel.body) {
    if (instr.kind == Kind::Atomic)
      launch.kernel.views[instr.imm].shared = schedule.buffers[launch.views[instr.imm].buffer].wrapped;
  }
}

void order_inner_loops(Launch& launch) {
  if (!launch.kernel.has_inner_loop()) return;
  const ir::LoopFacts facts(launch.kernel, launch.range, launch.views, launch.known, launch.sizes);
  for (Id id = 0; id < launch.kernel.size(); ++id) {
    Instr& loop = launch.kernel.body[id];
    if (loop.is_inner() && loop.imm == ir::inner_in_any_order && ir::passes_collide(facts, id))
      loop.imm = ir::inner_in_order;
  }
}

/// A vector makes one access lane by lane, in order; but all of one access before the next.
bool has_one_access_to_each_view(const CollidingLoop& loop, int accesses_in_one = 1) {
  const auto involved = [&](const ir::Access& access) {
    return loop.is_involved(loop.launch.kernel.body[access.instr]);
  };
  const auto is_repeated = [&](const ir::Access& access) {
    return involved(access) && loop.is_in_loop(access.instr);
  };
  return std::ranges::count_if(loop.accesses, involved) ==
             accesses_in_one * std::ssize(loop.collisions.found) &&
         std::ranges::none_of(loop.accesses, is_repeated);
}

Ordering ordering_of(const CollidingLoop& loop, const Schedule& schedule) {
  const ir::Box& range = loop.launch.range;
  Ordering ordering{.why = describe_collision(loop, schedule)};
  for (int d = 0; d < range.rank; ++d) ordering.free |= range.extent(d) > 1 ? 1U << d : 0;
  for (const ir::Collision& collision : loop.collisions.found) {
    ordering.carried |= collision.carried;
    ordering.free &= ~collision.differing;
  }
  ordering.needs_scalar_code =
      ordering.stepped_dimensions() == range.rank && !loop.launch.kernel.has_inner_loop() &&
      !has_one_access_to_each_view(loop);
  return ordering;
}

bool has_long_free_dimension(const Ordering& ordering, const ir::Box& range, const Config& config) {
  constexpr std::int64_t least_rows = 16, least_columns = 4 * least_columns_for_thread;
  std::int64_t rows = 1, size = 1;
  for (int d = 0; d < range.rank; ++d) {
    if ((ordering.free >> d & 1) == 0) continue;
    size *= range.extent(d);
    if (d + 1 < range.rank) rows = size;
  }
  return size >= least_columns || (rows >= least_rows && !config.gpu);
}

/// A loop all of whose collisions are between updates, with one operation for each view.
struct Updates {
  explicit Updates(const CollidingLoop& loop) {
    for (const ir::Collision& collision : loop.collisions.found) {
      const ir::Bits view = loop.launch.kernel.body[collision.write].imm;
      const ir::Layout& layout = loop.launch.views[view].layout;
      const std::vector<ir::Update> own = ir::find_updates(loop.facts, loop.accesses, view);
      if (own.empty() || std::ranges::count(own, own[0].op, &ir::Update::op) != std::ssize(own)) {
        all.clear();
        return;
      }
      all.insert(all.end(), own.begin(), own.end());
      parts.views.push_back({loop.launch.views[view].buffer, layout.offset,
                             ir::reduction_like({.type = layout.type, .atomic = own[0].op})
                                 .value_or(ir::Reduction{})});
      elements += layout.size();
      are_exact &= !ir::is_float(layout.type);
      can_be_copied &= ir::is_contiguous(layout) && loop.launch.kernel.scan == ir::Scan::None;
    }
    const auto has_one_term = [](const ir::Update& update) { return update.terms.size() == 1; };
    suit_vectors = has_one_access_to_each_view(loop, 2) && std::ranges::all_of(all, has_one_term);
    as_atomics = with_updates_as(UpdateForm::Atomic, loop.launch, all);
    cost = estimate_cost(as_atomics, as_atomics.analyse(), Config{});
    plan_parts(loop.launch);
  }

  void plan_parts(const Launch& launch) {
    const auto size = static_cast<double>(launch.range.size());
    const auto count = static_cast<double>(std::max<std::int64_t>(elements, 1));
    are_dense = cost.atomics * size >= least_updates_per_element * count;
    double each = updates_per_copied_element * count / cost.atomics;
    if (are_dense && !launch.end) each = std::min(each, std::floor(size / 2));
    each = std::clamp(each, std::min(cycles_per_part / cost.as_scalar, size), size);
    parts.least_iterations = std::max<std::int64_t>(static_cast<std::int64_t>(each), 1);
    parts.most = static_cast<int>(std::min<std::int64_t>(
        {most_parts, launch.range.size() / parts.least_iterations,
         most_bytes_copied / ir::size_of(ir::Type::F64) / std::max<std::int64_t>(elements, 1)}));
    parts.reduces = !launch.results.empty();
  }

  [[nodiscard]] bool are_light() const {
    return cost.as_scalar < heavy_cycles_per_update * cost.atomics;
  }

  std::vector<ir::Update> all;  // empty if the loop is no such loop
  Launch as_atomics;
  Cost cost;
  Parts parts;
  std::int64_t elements = 0;
  bool are_exact = true;
  bool can_be_copied = true;
  bool are_dense = false;
  bool suit_vectors = false;  // as atomics, vectors would make them in order
};

/// Whether an inspector could only confirm the collision.
bool is_certain(const CollidingLoop& loop) {
  const auto access = [&](Id id) { return *std::ranges::find(loop.accesses, id, &ir::Access::instr); };
  return std::ranges::any_of(loop.collisions.found, [&](const ir::Collision& collision) {
    const ir::Access write = access(collision.write), other = access(collision.other);
    const ir::Layout& layout = loop.launch.views[loop.launch.kernel.body[write.instr].imm].layout;
    return write.certain && (loop.launch.range.size() > layout.size() ||
                             (write.affine && other.affine && other.certain));
  });
}

Launch set_flag(const Launch& loop, int flag, bool value, std::optional<int> unless = {}) {
  Launch launch = make_companion(loop, {});
  ir::Builder out(launch.kernel);
  const ir::Layout layout{.type = ir::Type::Bool};
  const Id given = unless ? out.apply(ir::Op::Not, {out.load(add_view(launch, {*unless, layout}), {})})
                          : out.constant(ir::Type::Bool, value ? 1 : 0);
  out.store(add_view(launch, {flag, layout}), {}, given);
  return launch;
}

Control run_if(int flag, const char* what, const Launch& loop, std::vector<Step> body) {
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
      if (auto* launch = std::get_if<Launch>(&steps[k])) {
        replacement = resolve(*launch);
      } else {
        auto& control = std::get<Control>(steps[k]);
        visit(control.body, control.limit != 1);
        replacement = std::exchange(levels_.back().before_control, {});
        if (!replacement.empty()) replacement.push_back(steps[k]);
      }
      if (!replacement.empty()) replacements.emplace_back(k, std::move(replacement));
    }
    levels_.pop_back();
    for (auto& [k, replacement] : std::views::reverse(replacements)) {
      const auto place = steps.erase(steps.begin() + static_cast<std::ptrdiff_t>(k));
      steps.insert(place, std::move_iterator(replacement.begin()), std::move_iterator(replacement.end()));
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
  std::vector<Step> resolve(Launch& launch) {
    if (launch.role != Role::Loop || launch.range.size() == 0) return {};
    mark_shared_views(launch, schedule_);
    if (launch.kernel.is_independent) return {};
    order_inner_loops(launch);
    if (!ir::may_collide(launch.analyse().accesses, launch.range)) return {};
    const CollidingLoop loop(launch, config_);
    for (const ir::Bits view : loop.collisions.contended) launch.kernel.views[view].contended = true;
    if (loop.collisions.found.empty()) return {};
    std::vector<Launch> reduced = reduce_fixed_elements(loop, schedule_);
    if (reduced.empty()) return keep_order(loop);
    std::vector<Step> steps = resolve(reduced[0]);
    if (steps.empty()) steps.emplace_back(std::move(reduced[0]));
    steps.emplace_back(std::move(reduced[1]));
    return steps;
  }

  std::vector<Step> keep_order(const CollidingLoop& loop) {
    Launch ordered = loop.launch;
    Ordering ordering = ordering_of(loop, schedule_);
    const auto as_it_is = [&] {
      ordered.ordering = ordering;
      return std::vector<Step>{ordered};
    };
    if (has_long_free_dimension(ordering, ordered.range, config_)) return as_it_is();
    const Updates updates(loop);
    const bool all_update = !updates.all.empty();
    const bool may_be_atomics = all_update && (config_.gpu || (updates.are_exact && ordering.stepped_dimensions() == ordered.range.rank));
    if (may_be_atomics && (config_.gpu || updates.are_dense)) return {updates.as_atomics};
    Launch parallel = loop.launch;
    if (may_be_atomics || (all_update && ordering.needs_scalar_code && updates.suit_vectors)) {
      parallel = with_updates_as(UpdateForm::LoadAndStore, loop.launch, updates.all);
      ordered = updates.as_atomics;
      ordering.needs_scalar_code = false;
      for (const ir::Update& update : updates.all)
        ordered.kernel.views[loop.launch.kernel.body[update.store].imm].exclusive = !may_be_atomics;
    }
    constexpr int enough_parts = 8;
    if (all_update && !may_be_atomics && updates.can_be_copied && updates.parts.most > 1 &&
        (updates.are_light() || (updates.parts.most >= enough_parts && !ordering.needs_scalar_code) ||
         !can_distribute(loop))) {
      ordering.parts = updates.parts;
      return as_it_is();
    }
    if (may_be_atomics) ordering = {};
    if (!config_.restructures || ordered.kernel.has(Kind::Print)) return as_it_is();
    std::vector<Step> in_order = may_be_atomics ? as_it_is() : distributed(ordered, parallel, ordering);
    if ((all_update && updates.are_dense) || is_certain(loop)) return in_order;
    return inspected(loop, std::move(parallel), std::move(in_order));
  }

  /// `ordered` is `plain`, perhaps with its updates as atomics.
  std::vector<Step> distributed(Launch ordered, const Launch& plain, const Ordering& ordering) {
    const std::vector<Launch> both =
        config_.gpu || ordering.free != 0 ? std::vector<Launch>() : distribute(CollidingLoop(plain, config_), ordering, schedule_);
    ordered.ordering = ordering;
    return both.empty() ? std::vector<Step>{std::move(ordered)} : std::vector<Step>(both.begin(), both.end());
  }

  /// The innermost level whose steps may change one of `inputs`; -1 if none does.
  [[nodiscard]] int level_that_changes(std::span<const ir::ViewBinding> inputs) const {
    const auto changes = [&](const Step& step) {
      bool calls_back = false;
      for_each_launch(std::span(&step, 1), [&](const Launch& launch) { calls_back |= graph::is_foreign(launch.role); });
      const std::vector<ir::Footprint> footprints = footprints_of(step);
      return std::ranges::any_of(inputs, [&](const ir::ViewBinding& input) {
        return (calls_back && schedule_.buffers[input.buffer].exposed) ||
               std::ranges::any_of(footprints, [&](const ir::Footprint& footprint) {
                 return footprint.write && footprint.buffer == input.buffer &&
                        footprint.hull.overlaps(ir::bytes_of(input.layout));
               });
      });
    };
    int level = static_cast<int>(levels_.size()) - 1;
    while (level >= 0 && std::ranges::none_of(*levels_[level].steps, changes)) --level;
    return level;
  }

  std::vector<Step> inspected(const CollidingLoop& loop, Launch parallel, std::vector<Step> in_order) {
    const Launch& launch = loop.launch;
    const double threads = config_.gpu ? config_.gpu.resident_threads() : config_.threads;
    double ordered_cycles = 0;
    for_each_launch(in_order, [&](const Launch& part) {
      const bool is_threaded = !part.ordering && in_order.size() > 1;
      ordered_cycles += estimate_cost(part, part.analyse(), config_).best() / (is_threaded ? threads : 1);
    });
    const double saved = ordered_cycles - estimate_cost(parallel, parallel.analyse(), config_).best() / threads;
    std::optional<Inspector> inspector;
    if (saved * static_cast<double>(launch.range.size()) >= least_cycles_inspected / (config_.gpu ? 100 : 1))
      inspector = make_inspector(loop, schedule_);
    if (!inspector) return in_order;

    Memo memo = memo_of(*inspector, launch);
    const int level = inspector->is_trivial ? 0 : level_that_changes(memo.inputs);
    const bool repeats = std::ranges::any_of(levels_ | std::views::drop(level + 1), &Level::repeats);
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
      steps = {run_if(memo.is_stale, "if its indices have changed, look for collisions", launch, std::move(steps))};
      if (level < 0) schedule_.memos.push_back(memo);
      if (level >= 0) levels_[level].before_control.emplace_back(set_flag(launch, memo.is_stale, true));
    }
    steps.emplace_back(run_if(memo.is_clear, "if no iterations collide", launch, {std::move(parallel)}));
    steps.emplace_back(run_if(memo.collides, "if some collide", launch, std::move(in_order)));
    return steps;
  }

  [[nodiscard]] Memo memo_of(const Inspector& inspector, const Launch& loop) const {
    Memo memo{.collides = inspector.verdict};
    if (loop.end) memo.inputs.push_back({loop.end->buffer, {.type = loop.end->type}});
    for_each_launch(inspector.steps, [&](const Launch& launch) {
      memo.numbers.insert(memo.numbers.end(), launch.numbers.begin(), launch.numbers.end());
      std::ranges::copy_if(launch.views, std::back_inserter(memo.inputs), [&](const ir::ViewBinding& view) {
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

void resolve_collisions(Schedule& schedule) { CollisionResolver(schedule).visit(schedule.steps, false); }

}  // namespace sennit::passes
