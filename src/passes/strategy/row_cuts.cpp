// `flat / n`, `(j + 1) % n` and `j > 0` change their course only now and then. Between those
// places, accesses through them are contiguous, and branches on them need no mask.
#include <bit>
#include <limits>

#include "ir/analysis/lanes.hpp"
#include "ir/evaluate.hpp"
#include "passes/strategy/cost.hpp"

namespace sennit::passes {
namespace {

class Cutter {
 public:
  Cutter(const KernelStep& launch, const CostModel& config)
      : launch_(launch),
        body_(launch.kernel.body),
        lanes_(vector_lanes(launch.kernel, config)),
        period_(launch.range.extent(launch.range.rank - 1)) {
    if (launch.role != Role::Loop || !config.has_vector_code ||
        launch.kernel.scan != ir::Scan::None || launch.kernel.has_inner_loop())
      return;
    spreads_.reserve(body_.size());
    for (Id id = 0; id < std::ssize(body_); ++id) spreads_.push_back(visit(id));
  }

  [[nodiscard]] bool divides() const {
    return pays() && (wraps_ || std::ssize(cuts_) > comparisons_);
  }
  [[nodiscard]] std::vector<Id> cuts() const {
    const bool branches = launch_.kernel.has(Kind::If) || launch_.kernel.has(Kind::Return);
    // With row cuts, a reduction keeps its lanes in memory, which costs more than a mask saves.
    const bool spares_masks = pays() && branches && launch_.results.empty();
    return divides() || spares_masks ? cuts_ : std::vector<Id>();
  }

 private:
  /// Each cut costs about a vector.
  [[nodiscard]] bool pays() const { return period_ >= lanes_ * (2 + comparisons_); }

  [[nodiscard]] std::optional<std::int64_t> known(Id id) const {
    const Instr& instr = body_[id];
    if (instr.kind == Kind::Const) return instr.imm;
    if (instr.kind == Kind::Size) return launch_.sizes[instr.imm];
    if (instr.kind == Kind::Number) return launch_.known[instr.imm];
    const bool converts = instr.kind == Kind::Apply && instr.op == Op::Cast &&
                          ir::is_integer(instr.operand) && ir::is_integer(instr.type);
    const std::optional<std::int64_t> before = converts ? known(instr.args[0]) : std::nullopt;
    if (!before) return std::nullopt;
    return ir::convert(*before, instr.operand, instr.type);
  }

  /// Zero unless it is known, and positive.
  [[nodiscard]] std::int64_t divisor_of(const Instr& division) const {
    const std::int64_t by = known(division.args[1]).value_or(0);
    if (division.op == Op::Shr) return by >= 0 && by < 63 ? std::int64_t{1} << by : 0;
    if (by <= 0 || by == std::numeric_limits<std::int64_t>::max()) return 0;
    if (division.op != Op::And) return by;
    return std::has_single_bit(static_cast<std::uint64_t>(by + 1)) ? by + 1 : 0;
  }

  /// Within a segment. Whatever is not made of indices and integer constants counts as varying.
  ir::Spread visit(Id id) {
    using enum ir::Spread;
    const Instr& instr = body_[id];
    if (instr.kind == Kind::Index)
      return static_cast<int>(instr.imm) == launch_.range.rank - 1 ? Rising : Uniform;
    if (ir::is_leaf(instr.kind)) return Uniform;
    if (instr.kind != Kind::Apply || ir::is_float(instr.operand)) return Varying;
    const bool is_cut = can_cut(instr);
    if (is_cut) cuts_.push_back(id);
    if (is_cut && ir::is_comparison(instr.op)) ++comparisons_;
    if (is_cut && ir::may_divide(instr.op)) period_ = std::min(period_, divisor_of(instr));
    const ir::Spread spread = ir::spread_of_apply(instr, spreads_, is_cut);
    wraps_ |=
        instr.op == Op::Select && spread == Rising && std::ranges::count(cuts_, instr.args[0]) > 0;
    return spread;
  }

  [[nodiscard]] bool can_cut(const Instr& instr) const {
    using enum ir::Spread;
    constexpr std::int64_t least_vectors_in_period = 4;
    if (instr.operand != Type::I64 || instr.count() != 2) return false;
    const std::pair spreads(spreads_[instr.args[0]], spreads_[instr.args[1]]);
    if (ir::is_comparison(instr.op))
      return spreads == std::pair(Rising, Uniform) || spreads == std::pair(Uniform, Rising);
    return spreads == std::pair(Rising, Uniform) && ir::may_divide(instr.op) &&
           divisor_of(instr) >= least_vectors_in_period * lanes_;
  }

  const KernelStep& launch_;
  const std::vector<Instr>& body_;
  std::int64_t lanes_;
  std::int64_t period_;  // of the cuts' pattern
  std::int64_t comparisons_ = 0;
  bool wraps_ = false;  // an index jumps at a cut, as `j - 1` does where it counts from the end
  std::vector<ir::Spread> spreads_;
  std::vector<Id> cuts_;
};

}  // namespace

std::vector<Id> find_row_cuts(const KernelStep& launch, const CostModel& config) {
  return launch.range.rank == 0 ? std::vector<Id>() : Cutter(launch, config).cuts();
}

bool needs_its_rows_cut(const KernelStep& launch, const CostModel& config) {
  return Cutter(launch, config).divides();
}

}  // namespace sennit::passes
