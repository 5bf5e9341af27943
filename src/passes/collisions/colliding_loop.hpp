// What the files of this folder share. resolve_collisions.cpp says how they fit together.
#pragma once

#include "ir/analysis/collisions.hpp"
#include "ir/analysis/updates.hpp"
#include "passes/schedule.hpp"
#include "passes/strategy/cost.hpp"

namespace sennit::passes {

/// A loop as it stands, with what is known of it. The launch must outlive this, unchanged.
struct CollidingLoop {
  CollidingLoop(const KernelStep& loop, const Config& config);

  /// Whether an access reaches a view in which iterations collide.
  [[nodiscard]] bool is_involved(const Instr& instr) const;
  /// Whether it is in a loop of the body; or only in an inner one.
  [[nodiscard]] bool is_in_loop(Id id, bool inner_only = false) const;

  const KernelStep& launch;
  std::vector<Access> accesses;
  ir::LoopFacts facts;
  ir::Premises premises;
  ir::Collisions collisions;
};

/// Which two accesses collide, in words.
std::string describe_collision(const CollidingLoop& loop, const Schedule& schedule);

/// A launch with an empty kernel that stands where `loop` does: over `range`, or if that has rank
/// 0, as Scalar arithmetic.
KernelStep make_companion(const KernelStep& loop, const ir::Box& range);
/// Returns its number.
ir::Bits add_view(KernelStep& launch, const ir::ViewBinding& view);
/// A row-major array, in a buffer of its own.
ir::ViewBinding make_array(Schedule& schedule, std::string label, Type type,
                           std::span<const std::int64_t> extents);

// choose_forms.cpp

/// Loops that all give the same bits.
struct Forms {
  KernelStep safe;  // right however the iterations collide: it has an ordering, or atomics
  /// With neither, and so right only if they do not. Empty if `safe` has to stay whole.
  std::optional<KernelStep> plain;
  bool may_be_independent = false;
};
Forms choose_forms(const CollidingLoop& loop, const Schedule& schedule);

// rewrite_updates.cpp

enum class UpdateForm : std::uint8_t { Atomic, LoadAndStore };
/// Either form rounds a product before adding it.
KernelStep with_updates_as(UpdateForm form, const KernelStep& launch,
                           std::span<const ir::Update> updates);
/// Makes a reduction of the updates of each element that every iteration names. Returns that loop,
/// and then the step that combines its results into the elements. Empty if there are none.
std::vector<KernelStep> reduce_fixed_elements(const CollidingLoop& loop, Schedule& schedule);

// distribute.cpp

/// Whether its code allows `distribute`, whatever it would cost.
bool can_distribute(const CollidingLoop& loop);
/// Two loops that do what this one does: a parallel one, which leaves in new arrays what the
/// colliding accesses need, and one that makes only those, in order. Empty if that would not pay.
std::vector<KernelStep> distribute(const CollidingLoop& loop, const Ordering& ordering,
                                   Schedule& schedule);

// inspectors.cpp

/// Steps that find out from the data whether a loop's iterations collide.
struct Inspector {
  std::vector<Step> steps;
  int verdict = 0;          // a bool that they set if so, and otherwise leave alone
  double cycles_each = 0;   // for each of the loop's iterations
  bool is_trivial = false;  // it costs no more than finding out whether its inputs have changed
};
/// Empty if that cannot be known before the loop runs.
std::optional<Inspector> make_inspector(const CollidingLoop& loop, Schedule& schedule);

}  // namespace sennit::passes
