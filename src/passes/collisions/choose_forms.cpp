// Chooses among ways 2 to 4 of resolve_collisions.cpp. That can change how a sum of floats rounds,
// so it goes by the program and the backend alone, and never by the machine, settings or knobs.
#include <cmath>

#include "ir/reduction.hpp"
#include "passes/collisions/colliding_loop.hpp"

namespace sennit::passes {
namespace {

constexpr double cycles_per_part = 20000;
constexpr int most_parts = 64;
constexpr std::int64_t most_bytes_copied = std::int64_t{256} << 20;
/// Updates for each element of a copy, so that combining the copies is a small share of the work.
constexpr double updates_per_copied_element = 8;
/// With fewer for each element of the view, the indices may well have no repeats.
constexpr double least_updates_per_element = 2;
/// Beside this many cycles of other work for each, updates cost little even on one thread.
constexpr double heavy_cycles_per_update = 30;
constexpr int enough_parts = 8;

/// Vector code runs one access for all lanes in order before it starts the next access. So it keeps
/// the serial order only if each colliding view is accessed just once.
bool has_one_access_to_each_memory(const CollidingLoop& loop, int accesses_in_one = 1) {
  const KernelStep& launch = loop.launch;
  const auto view_of = [&](Id access) { return launch.views[launch.kernel.body[access].imm]; };
  return std::ranges::all_of(loop.collisions.found, [&](const ir::Collision& collision) {
    int count = 0;
    for (const Access& access : loop.accesses) {
      if (!ir::share_bytes(view_of(collision.write), view_of(access.instr))) continue;
      if (loop.is_in_loop(access.instr)) return false;
      ++count;
    }
    return count == accesses_in_one;
  });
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
      ordering.stepped_dimensions() == range.rank && !has_one_access_to_each_memory(loop);
  return ordering;
}

bool has_long_free_dimension(const Ordering& ordering, const ir::Box& range,
                             const CostModel& model) {
  constexpr std::int64_t least_rows = 16, least_columns = 4 * least_columns_for_thread;
  std::int64_t rows = 1, size = 1;
  for (int d = 0; d < range.rank; ++d) {
    if ((ordering.free >> d & 1) == 0) continue;
    size *= range.extent(d);
    if (d + 1 < range.rank) rows = size;
  }
  return size >= least_columns || (rows >= least_rows && model.has_vector_code);
}

/// A loop all of whose collisions are between updates, with one operation for each view.
struct Updates {
  explicit Updates(const CollidingLoop& loop) {
    for (const ir::Collision& collision : loop.collisions.found) {
      const ir::Layout& layout = loop.launch.views[collision.view].layout;
      const std::vector<ir::Update> own =
          ir::find_updates(loop.facts, loop.accesses, collision.view);
      if (own.empty() || std::ranges::count(own, own[0].op, &ir::Update::op) != std::ssize(own)) {
        all.clear();
        return;
      }
      all.insert(all.end(), own.begin(), own.end());
      parts.views.push_back({loop.launch.views[collision.view].buffer, layout.offset,
                             ir::reduction_like({.type = layout.type, .atomic = own[0].op})
                                 .value_or(ir::Reduction{})});
      elements += layout.size();
      are_exact &= !ir::is_float(layout.type);
      can_be_copied &= !ir::needs_its_order(layout.type, own[0].op) && ir::is_contiguous(layout) &&
                       loop.launch.kernel.scan == ir::Scan::None;
    }
    const auto has_one_term = [](const ir::Update& update) { return update.terms.size() == 1; };
    suit_vectors = has_one_access_to_each_memory(loop, 2) && std::ranges::all_of(all, has_one_term);
    as_atomics = with_updates_as(UpdateForm::Atomic, loop.launch, all);
    cost = estimate_cost(as_atomics, as_atomics.analyse(), CostModel{});
    plan_parts(loop.launch);
  }

  void plan_parts(const KernelStep& launch) {
    const auto size = static_cast<double>(launch.range.size());
    const auto count = static_cast<double>(std::max<std::int64_t>(elements, 1));
    are_dense = cost.atomics * size >= least_updates_per_element * count;
    double each = updates_per_copied_element * count / cost.atomics;
    if (are_dense && !launch.end) each = std::min(each, std::floor(size / 2));
    each = std::clamp(each, std::min(cycles_per_part / std::max(cost.on_floats, 1.0), size), size);
    parts.least_iterations = std::max<std::int64_t>(static_cast<std::int64_t>(each), 1);
    parts.most = static_cast<int>(std::min<std::int64_t>(
        {most_parts, launch.range.size() / parts.least_iterations,
         most_bytes_copied / ir::size_of(Type::F64) / std::max<std::int64_t>(elements, 1)}));
    parts.reduces = !launch.results.empty();
  }

  [[nodiscard]] bool are_light() const {
    return cost.on_floats < heavy_cycles_per_update * cost.atomics;
  }

  /// Scattered updates of a large view wait on memory, and a second thread halves the wait.
  [[nodiscard]] bool pay_for_one_copy(const KernelStep& launch) const {
    constexpr std::int64_t least_elements = 1 << 17, most_elements_per_update = 2;
    return can_be_copied && are_light() && !launch.end && elements >= least_elements &&
           elements * ir::size_of(Type::F64) <= most_bytes_copied &&
           static_cast<double>(elements) <=
               most_elements_per_update * cost.atomics * static_cast<double>(launch.range.size());
  }

  std::vector<ir::Update> all;  // empty if the loop is no such loop
  KernelStep as_atomics;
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
  const auto access = [&](Id id) { return *std::ranges::find(loop.accesses, id, &Access::instr); };
  return std::ranges::any_of(loop.collisions.found, [&](const ir::Collision& collision) {
    const Access write = access(collision.write), other = access(collision.other);
    const ir::Layout& layout = loop.launch.views[loop.launch.kernel.body[write.instr].imm].layout;
    return write.certain && (loop.launch.range.size() > layout.size() ||
                             (write.affine && other.affine && other.certain));
  });
}

}  // namespace

Forms choose_forms(const CollidingLoop& loop, const Schedule& schedule) {
  const KernelStep& launch = loop.launch;
  const bool is_relaxed = schedule.config.relaxes_collisions;
  Forms forms{.safe = launch};
  Ordering ordering = ordering_of(loop, schedule);
  if (launch.kernel.keeps_order ||
      has_long_free_dimension(ordering, launch.range, schedule.config)) {
    forms.safe.ordering = ordering;
    return forms;
  }
  const Updates updates(loop);
  const bool all_update = !updates.all.empty();
  const bool may_be_atomics =
      all_update &&
      (is_relaxed || (updates.are_exact && ordering.stepped_dimensions() == launch.range.rank));
  if (may_be_atomics && (is_relaxed || updates.are_dense)) return {.safe = updates.as_atomics};

  KernelStep plain = launch;
  const bool updates_once =
      all_update && ordering.forbids_vectors(launch.kernel) && updates.suit_vectors;
  if (may_be_atomics || updates_once) {
    plain = with_updates_as(UpdateForm::LoadAndStore, launch, updates.all);
    forms.safe = updates.as_atomics;
    ordering.needs_scalar_code = false;
    for (const ir::Update& update : updates.all)
      forms.safe.kernel.views[launch.kernel.body[update.store].imm].in_order = !may_be_atomics;
  }
  if (all_update && !may_be_atomics && updates.can_be_copied && updates.parts.most > 1 &&
      (updates.are_light() ||
       (updates.parts.most >= enough_parts && !ordering.forbids_vectors(launch.kernel)) ||
       !can_distribute(loop)))
    ordering.parts = updates.parts;
  const bool stays_in_parts = ordering.has_parts();
  // With no repeats, an element's one update gives the same bits through a copy as without.
  if (!stays_in_parts && updates_once && !may_be_atomics && updates.pay_for_one_copy(launch)) {
    ordering.parts = updates.parts;
    ordering.parts.least_iterations = launch.range.size() / 2;
    ordering.parts.most = 2;
  }
  if (!may_be_atomics) forms.safe.ordering = ordering;
  if (stays_in_parts || launch.kernel.has(Kind::Print)) return forms;
  forms.plain = std::move(plain);
  forms.may_be_independent = !(all_update && updates.are_dense) && !is_certain(loop);
  return forms;
}

}  // namespace sennit::passes
