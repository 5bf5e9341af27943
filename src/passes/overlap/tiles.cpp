#include "passes/overlap/tiles.hpp"

#include <algorithm>
#include <numeric>

#include "ir/reduction.hpp"

namespace sennit::passes {
namespace {

/// So that places, which add up extents, cannot overflow.
constexpr std::int64_t max_iterations = std::int64_t{1} << 40;
constexpr std::int64_t max_blocks = 1 << 26;
constexpr double least_cycles_split_for_wire = 5000;
/// Within a node there is only the peers' lateness to hide.
constexpr double least_cycles_split_for_node = 50000;

/// A run of bytes, repeated along some axes.
class Pattern {
 public:
  explicit Pattern(const ir::Layout& view)
      : run_{view.offset, view.offset + (view.size() > 0 ? ir::element_bytes(view) : 0)} {
    for (int d = 0; d < view.rank; ++d)
      axes_[d] = {view.strides[d] * ir::element_bytes(view), view.extents[d]};
  }

  /// What `tile` of `range` may touch.
  Pattern(const Footprint& access, const ir::Box& range, const ir::Box& tile) : run_(access.first) {
    for (int d = 0; d < range.rank; ++d) {
      const std::int64_t step = access.step[d];
      const std::int64_t lowest = step * ((step < 0 ? tile.hi[d] - 1 : tile.lo[d]) - range.lo[d]);
      run_ = {run_.lo + lowest, run_.hi + lowest};
      axes_[d] = {std::abs(step), tile.extent(d)};
    }
  }

  /// Of the axes that are not multiples of `pitch`.
  [[nodiscard]] ir::Interval hull(std::int64_t pitch = 0) const {
    ir::Interval bytes = run_;
    for (const auto& [step, extent] : axes_) {
      if (!run_.empty() && extent > 1 && (pitch == 0 || step % pitch != 0))
        bytes.hi += step * (extent - 1);
    }
    return bytes;
  }

  [[nodiscard]] bool may_meet(const Pattern& other) const {
    const auto keeps_apart = [&](const Axis& axis) {
      if (axis.step == 0) return false;
      const ir::Interval mine = hull(axis.step);
      const ir::Interval theirs = other.hull(axis.step);
      const std::int64_t back = round_down(theirs.lo - mine.lo, axis.step);
      return theirs.lo - back >= mine.hi && theirs.hi - back <= mine.lo + axis.step;
    };
    return hull().overlaps(other.hull()) && std::ranges::none_of(axes_, keeps_apart) &&
           std::ranges::none_of(other.axes_, keeps_apart);
  }

 private:
  struct Axis {
    std::int64_t step = 0;
    std::int64_t extent = 1;
  };

  ir::Interval run_;
  std::array<Axis, ir::max_rank> axes_{};
};

/// Whether `matches(view, written)` for one of its views, but for its communicator's.
template <class Matches>
bool any_view(const TransferStep& transfer, const Matches& matches) {
  for (std::size_t v = 0; v + 1 < transfer.views.size(); ++v) {
    if (matches(transfer.views[v], transfer.foreign.uses[v].write)) return true;
  }
  return false;
}

}  // namespace

const char* why_not_tiled(const Launch& launch) {
  const auto* native = launch.role == Role::Native ? launch.as<CallbackStep>() : nullptr;
  const auto* traced = launch.as<KernelStep>();
  if (native && !native->foreign.has_reach)
    return launch.range.rank == 0 ? "a native kernel runs whole"
                                  : "a native kernel declares no reach";
  if (native && native->foreign.programmatic) return "a native kernel does its own waiting";
  if (launch.end) return "its cost depends on data";
  if (traced && traced->ordering) return "its iterations may collide";
  if (launch.strategy.serial ||
      (traced && (traced->kernel.scan != ir::Scan::None || traced->kernel.has(Kind::Atomic))))
    return "it scans, prints or uses atomics";
  const std::int64_t size = launch.range.size();
  if (size == 0 || size > max_iterations) return "a range is empty or enormous";
  const std::int64_t blocks = ir::count_runs(launch.range, ir::reduction_block);
  if (!launch.results.empty() && blocks > std::clamp<std::int64_t>(size / 64, 4096, max_blocks)) {
    return "a reduction would keep too many partial results";
  }
  return nullptr;
}

std::int64_t grain_of(const Launch& launch, int dimension) {
  if (dimension + 1 < launch.range.rank) return 1;
  if (!launch.results.empty()) return ir::reduction_block;
  const auto* traced = launch.as<KernelStep>();
  return traced && traced->kernel.has_inner_loop() ? 1 : launch.strategy.lanes;
}

bool transfers_conflict(const TransferStep& a, const TransferStep& b) {
  return any_view(a, [&](const ir::ViewBinding& one, bool one_written) {
    return any_view(b, [&](const ir::ViewBinding& other, bool other_written) {
      return one.buffer == other.buffer && (one_written || other_written) &&
             Pattern(one.layout).may_meet(Pattern(other.layout));
    });
  });
}

bool Tiler::conflicts(const ir::Box& tile, const TransferStep& transfer) const {
  return any_view(transfer, [&](const ir::ViewBinding& view, bool written) {
    return std::ranges::any_of(accesses_, [&](const Access& access) {
      return access.buffer == view.buffer && (written || access.write) &&
             access.hull.overlaps(ir::bytes_of(view.layout)) &&
             Pattern(access, launch_.range, tile).may_meet(Pattern(view.layout));
    });
  });
}

std::optional<ir::Box> Tiler::trimmed(const ir::Box& box, const TransferStep& transfer) const {
  if (!conflicts(box, transfer)) return box;
  std::optional<ir::Box> best;
  for (int d = 0; d < box.rank; ++d) {
    const std::int64_t grain = grain_of(launch_, d);
    const std::int64_t grains = ceil_div(box.extent(d), grain);
    for (const bool low_side : {true, false}) {
      const auto less = [&](std::int64_t cut) {
        ir::Box rest = box;
        (low_side ? rest.lo : rest.hi)[d] = box.lo[d] + (low_side ? cut : grains - cut) * grain;
        return rest;
      };
      std::int64_t too_few = 0;
      std::int64_t enough = grains;
      while (enough - too_few > 1) {
        const std::int64_t cut = std::midpoint(too_few, enough);
        (conflicts(less(cut), transfer) ? too_few : enough) = cut;
      }
      const std::int64_t least = best ? best->size() : launch_.range.size() / 2;
      if (enough < grains && less(enough).size() > least) best = less(enough);
    }
  }
  return best;
}

std::int64_t Tiler::bytes_before(const ir::Box& tile, const ir::ViewBinding& view) const {
  const ir::Interval whole = ir::bytes_of(view.layout);
  std::int64_t first = whole.hi;
  for (const Access& access : accesses_) {
    const ir::Interval touched = Pattern(access, launch_.range, tile).hull().within(access.hull);
    if (access.buffer == view.buffer && touched.overlaps(whole))
      first = std::min(first, touched.lo);
  }
  return std::max<std::int64_t>(first - whole.lo, 0);
}

bool is_worth_splitting(const Launch& kernel, const ir::Box& interior,
                        std::int64_t cycles_on_wire) {
  if (cycles_on_wire > 0) return kernel.strategy.cycles >= least_cycles_split_for_wire;
  const int last = interior.rank - 1;
  const bool cuts_rows = last > 0 && interior.extent(last) != kernel.range.extent(last);
  return !cuts_rows && kernel.strategy.cycles >= least_cycles_split_for_node;
}

}  // namespace sennit::passes
