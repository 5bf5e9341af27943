// How a finished kernel becomes vector code. No choice here changes a result.
#pragma once

#include "backend/names.hpp"

namespace sennit::backend::cpu {

/// How vector code runs the few iterations at an end of a row.
enum class Ends : std::uint8_t {
  Masked,
  Redone,    // as a whole vector that overlaps its neighbour
  InHalves,  // masked, but a store is made of plain ones: half a vector, a quarter, and so on
};

/// How vector code loads from scattered addresses, where no mask guards them. It is faster to load
/// each index again than to take their vector apart.
enum class Gathers : std::uint8_t {
  ByLane,
  ByLaneIfReloaded,  // with the CPU's own gather where the indices cannot be loaded again
  Whole,             // always with that
};

struct ViewPlan {
  bool read_only = false;   // no store in the kernel reaches it, through any view
  bool streaming = false;   // its one store is aligned, and should bypass the cache
  bool exclusive = false;   // only one thread touches it, so its atomics need no lock
  bool prefetched = false;  // serial loops walk it, and it is too large to stay in the cache
};

inline constexpr int usual_prefetch_distance = 512;

struct AccessPlan {
  int stride = 0;  // if it would gather: the elements from one lane's to the next's, if known
  bool needs_no_guard = false;  // any iteration may make this load, whatever branch it is in
  int prefetch_distance = 0;    // in elements; 0 for none
  bool streams_bundle = false;  // it leads stores that fill cache lines, and bypass the cache
};

/// One of a *bundle*: loads, or stores, of neighbouring elements, that whole vectors serve
/// together. The loads are all made at the first of them, and the stores at the last.
struct Bundled {
  Id instr = ir::none;
  Id leader = ir::none;  // that first load, or last store
  int offset = 0;        // in elements, from the leader's
  int stride = 1;        // from one iteration to the next
};

struct CodePlan {
  int lanes = 1;
  Ends ends = Ends::Masked;
  Gathers gathers = Gathers::ByLane;
  int collapsed = 0;   // see passes::CollapsedRows::dimensions
  int used_lanes = 0;  // of a reduction whose rows are too short to fill them all; else 0
  bool reduces_in_any_order = false;  // its reductions are exact, so one total serves a tile
  Id aligned = ir::none;  // a store: a row starts with a short vector, so that its others align
  std::vector<ViewPlan> views;
  std::vector<AccessPlan> accesses;  // by instruction
  std::vector<Id> row_cuts;          // see ir::Lanes::cuts_rows
  std::vector<Bundled> bundled;

  [[nodiscard]] bool streams() const {
    return std::ranges::any_of(views, &ViewPlan::streaming) ||
           std::ranges::any_of(accesses, &AccessPlan::streams_bundle);
  }
  /// Every field must appear in the text, because the code cache uses the text as part of its key.
  [[nodiscard]] std::string text() const;
};

/// `kernel` is the launch's own, or another that takes the same arguments.
CodePlan plan_code(const KernelStep& launch, const ir::Kernel& kernel, int lanes,
                   const Schedule& schedule);
inline CodePlan plan_code(const KernelStep& launch, const Schedule& schedule) {
  return plan_code(launch, launch.kernel, launch.strategy.lanes, schedule);
}

/// Part of that: finds the accesses to neighbouring elements that can share their vectors.
std::vector<Bundled> find_bundles(const KernelStep& launch, std::span<const ir::Access> accesses,
                                  const CodePlan& plan, const passes::CostModel& model);

/// A pass. Spares atomics their locks, by giving each thread a copy of their views or by using one
/// thread.
void choose_atomics(passes::Costed& schedule, KernelStep& launch);

}  // namespace sennit::backend::cpu
