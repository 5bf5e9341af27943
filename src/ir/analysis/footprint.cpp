#include "ir/analysis/footprint.hpp"

#include <algorithm>
#include <cstdlib>

#include "ir/evaluate.hpp"
#include "support/rounding.hpp"

namespace sennit::ir {
namespace {

/// No buffer is this large. Below it, sums of a few offsets cannot overflow.
constexpr std::int64_t far_away = std::int64_t{1} << 60;

/// The range's dimensions, then the counters of nested fixed-length serial loops.
constexpr int symbol_count = 2 * max_rank;
using PerSymbol = std::array<std::int64_t, symbol_count>;

/// An integer of the form constant + sum(coefficient * symbol), where each symbol runs from 0.
struct Affine {
  std::int64_t constant = 0;
  PerSymbol coefficients{};

  [[nodiscard]] bool is_constant() const { return coefficients == PerSymbol{}; }
};

/// Empty where a value is not affine, or where working it out would overflow.
using MaybeAffine = std::optional<Affine>;

/// a + factor * b
MaybeAffine add_scaled(const MaybeAffine& a, std::int64_t factor, const MaybeAffine& b) {
  if (!a || !b) return std::nullopt;
  bool overflow = false;
  const auto add = [&](std::int64_t& sum, std::int64_t term) {
    overflow |= __builtin_mul_overflow(term, factor, &term);
    overflow |= __builtin_add_overflow(sum, term, &sum);
  };
  Affine result = *a;
  add(result.constant, b->constant);
  for (int s = 0; s < symbol_count; ++s) {
    if (b->coefficients[s] != 0) add(result.coefficients[s], b->coefficients[s]);
  }
  return overflow ? std::nullopt : MaybeAffine(result);
}

/// The least and greatest values, both of which occur.
struct Extremes {
  std::int64_t least;
  std::int64_t greatest;
};

/// Symbol s runs up to `extents[s] - 1`; those before `from` stay at 0.
std::optional<Extremes> extremes_of(const MaybeAffine& value, const PerSymbol& extents,
                                    int from = 0) {
  if (!value) return std::nullopt;
  Extremes result{value->constant, value->constant};
  for (int s = from; s < symbol_count; ++s) {
    if (value->coefficients[s] == 0) continue;
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(value->coefficients[s], extents[s] - 1, &reach)) return std::nullopt;
    std::int64_t& side = reach < 0 ? result.least : result.greatest;
    if (__builtin_add_overflow(side, reach, &side)) return std::nullopt;
  }
  return result;
}

bool keeps_affine(Op op) {
  return op == Op::Cast || op == Op::Neg || op == Op::Add || op == Op::Sub || op == Op::Mul ||
         op == Op::Shl;
}

bool clamps(const Instr& instr) {
  return instr.kind == Kind::Apply && (instr.op == Op::Min || instr.op == Op::Max) &&
         is_signed(instr.type);
}

bool fits(const Extremes& values, Type type) {
  const int bits = 8 * size_of(type);
  if (bits == 64) return true;  // both 64-bit types wrap alike, and an index is read as signed
  const std::int64_t top = std::int64_t{1} << (is_signed(type) ? bits - 1 : bits);
  return values.least >= (is_signed(type) ? -top : 0) && values.greatest < top;
}

struct Axis {
  std::int64_t step;  // its magnitude
  std::int64_t extent;
};

/// The axes that have more than one point, by increasing step.
template <std::size_t N, class Extent>
std::span<Axis> sorted_axes(const std::array<std::int64_t, N>& steps, Extent extent,
                            std::array<Axis, N>& axes) {
  std::size_t count = 0;
  for (std::size_t s = 0; s < N; ++s) {
    const Axis axis{std::abs(steps[s]), extent(static_cast<int>(s))};
    if (axis.extent <= 1) continue;
    std::size_t at = count++;
    for (; at > 0 && axes[at - 1].step > axis.step; --at) axes[at] = axes[at - 1];
    axes[at] = axis;
  }
  return {axes.data(), count};
}

class Analyser {
 public:
  Analyser(const Kernel& kernel, const Box& range, std::span<const ViewBinding> views,
           std::span<const KnownNumber> numbers, std::span<const std::int64_t> sizes, Pieces pieces)
      : kernel_(kernel),
        range_(range),
        views_(views),
        numbers_(numbers),
        sizes_(sizes),
        pieces_(pieces) {
    extents_.fill(1);
    for (int d = 0; d < range.rank; ++d) extents_[d] = range.extent(d);
    values_.reserve(kernel.body.size());
    slopes_.reserve(kernel.body.size());
    result_.accesses.reserve(kernel.body.size() / 2);
  }

  Analysis run() && {
    for (Id id = 0; id < kernel_.size(); ++id) {
      values_.push_back(visit(id));
      slopes_.push_back(slope_of(id));
    }
    return std::move(result_);
  }

 private:
  /// From `least` to `least + slack`.
  struct Near {
    MaybeAffine least;
    std::int64_t slack;
  };

  struct Construct {
    bool certain_outside;
    bool has_symbol;
  };

  MaybeAffine visit(Id id) {
    const Instr& instr = kernel_.body[id];
    if (is_access(instr.kind)) {
      result_.accesses.push_back(access(id));
    } else if (instr.kind == Kind::For) {
      return enter_for(id);
    } else if (opens(instr.kind)) {
      open_.push_back({certain_, false});
      certain_ = certain_ && instr.kind == Kind::Block;
    } else if (instr.kind == Kind::End) {
      leave();
    } else if (instr.kind == Kind::Return) {
      certain_ = false;  // until the outermost construct ends
      for (std::size_t k = 1; k < open_.size(); ++k) open_[k].certain_outside = false;
    } else if (pieces_ == Pieces::Resolved && instr.kind == Kind::Apply &&
               !keeps_affine(instr.op)) {
      return within_one_piece(instr);
    } else if (is_integer(instr.type)) {
      const MaybeAffine value = integer_value(instr);
      const auto extremes = extremes_of(value, extents_);
      if (extremes && fits(*extremes, instr.type)) return value;
    }
    return std::nullopt;
  }

  [[nodiscard]] MaybeAffine integer_value(const Instr& instr) const {
    const auto constant = [](Bits bits) { return Affine{static_cast<std::int64_t>(bits)}; };
    if (instr.kind == Kind::Const) return constant(instr.imm);
    if (instr.kind == Kind::Size) return Affine{sizes_[instr.imm]};
    if (instr.kind == Kind::Number) {
      const KnownNumber& number = numbers_[instr.imm];
      return number ? MaybeAffine(constant(*number)) : std::nullopt;
    }
    if (instr.kind == Kind::Index) {
      Affine index{range_.lo[instr.imm]};
      index.coefficients[instr.imm] = extents_[instr.imm] > 1 ? 1 : 0;
      return index;
    }
    return instr.kind == Kind::Apply && keeps_affine(instr.op) ? applied(instr) : std::nullopt;
  }

  [[nodiscard]] MaybeAffine applied(const Instr& instr) const {
    const MaybeAffine& a = values_[instr.args[0]];
    if (instr.op == Op::Cast) return a;
    if (instr.op == Op::Neg) return add_scaled(Affine{}, -1, a);
    const MaybeAffine& b = values_[instr.args[1]];
    if (!a || !b) return std::nullopt;
    if (instr.op == Op::Add || instr.op == Op::Sub) {
      return add_scaled(a, instr.op == Op::Add ? 1 : -1, b);
    }
    if (instr.op == Op::Mul && a->is_constant()) return add_scaled(Affine{}, a->constant, b);
    if (!b->is_constant()) return std::nullopt;
    if (instr.op == Op::Mul) return add_scaled(Affine{}, b->constant, a);
    const std::int64_t shift = b->constant & (8 * size_of(instr.type) - 1);
    return shift < 63 ? add_scaled(Affine{}, std::int64_t{1} << shift, a) : std::nullopt;
  }

  /// What an integer gains from one iteration of a row to the next, if that is fixed.
  [[nodiscard]] std::optional<std::int64_t> slope_of(Id id) const {
    const Instr& instr = kernel_.body[id];
    if (range_.rank == 0 || instr.kind == Kind::For || !is_integer(instr.type)) return std::nullopt;
    if (const MaybeAffine& value = values_[id]; value && (is_leaf(instr.kind) || open_.empty()))
      return value->coefficients[range_.rank - 1];
    if (is_leaf(instr.kind)) return instr.kind == Kind::Index ? std::nullopt : std::optional(0L);
    if (instr.kind != Kind::Apply || instr.count() != 2) return std::nullopt;
    const auto a = slopes_[instr.args[0]], b = slopes_[instr.args[1]];
    if (a == 0 && b == 0) return 0;
    std::int64_t slope = 0;
    const bool is_fixed = a && b && instr.type == Type::I64 &&
                          ((instr.op == Op::Add && !__builtin_add_overflow(*a, *b, &slope)) ||
                           (instr.op == Op::Sub && !__builtin_sub_overflow(*a, *b, &slope)));
    return is_fixed ? std::optional(slope) : std::nullopt;
  }

  /// A condition that is the same throughout the range is 0 or 1.
  [[nodiscard]] MaybeAffine within_one_piece(const Instr& instr) const {
    const MaybeAffine& a = values_[instr.args[0]];
    if (!a || is_float(instr.operand)) return std::nullopt;
    if (instr.op == Op::Select) return values_[instr.args[a->constant != 0 ? 1 : 2]];
    const MaybeAffine& b = values_[instr.operands().back()];
    if (b && a->is_constant() && b->is_constant())
      return Affine{static_cast<std::int64_t>(evaluate(instr, a->constant, b->constant, 0))};
    const auto own = extremes_of(a, extents_);
    const auto above = extremes_of(add_scaled(a, -1, b), extents_);
    if (!b || !own || !above || !is_signed(instr.operand)) return std::nullopt;

    if (instr.op == Op::Min || instr.op == Op::Max) {
      if (above->least < 0 && above->greatest > 0) return std::nullopt;
      return (above->greatest <= 0) == (instr.op == Op::Min) ? a : b;
    }
    if (is_comparison(instr.op)) {
      const auto holds = [&](std::int64_t difference) {
        return static_cast<std::int64_t>(evaluate(instr.op, Type::I64, difference, 0));
      };
      const std::int64_t nearest = std::clamp<std::int64_t>(0, above->least, above->greatest);
      const bool is_settled =
          holds(above->least) == holds(nearest) && holds(nearest) == holds(above->greatest);
      return is_settled ? MaybeAffine(Affine{holds(nearest)}) : std::nullopt;
    }
    if (!b->is_constant() || b->constant <= 0 || b->constant > far_away) return std::nullopt;
    const bool masks = instr.op == Op::And && (b->constant & (b->constant + 1)) == 0;
    const std::int64_t period = b->constant + (masks ? 1 : 0);
    const bool has_one_sign = masks || (instr.op == Op::Mod && own->least >= 0);
    if (!has_one_sign || floor_div(own->least, period) != floor_div(own->greatest, period))
      return std::nullopt;
    return add_scaled(a, -1, Affine{round_down(own->least, period)});
  }

  /// An affine value, or one held within constants, as a stencil's index is at the edges.
  [[nodiscard]] std::optional<Near> near_affine(Id id, int clamps_left = 2) const {
    const Instr& instr = kernel_.body[id];
    if (values_[id]) return Near{values_[id], 0};
    const bool widens = instr.kind == Kind::Apply && instr.op == Op::Cast &&
                        instr.type == Type::I64 && is_signed(instr.operand);
    if (widens) return near_affine(instr.args[0], clamps_left);
    if (!clamps(instr) || clamps_left == 0) return std::nullopt;
    const auto is_constant = [&](Id arg) { return values_[arg] && values_[arg]->is_constant(); };
    const int side = is_constant(instr.args[1]) ? 1 : 0;
    auto near = is_constant(instr.args[side]) ? near_affine(instr.args[1 - side], clamps_left - 1)
                                              : std::nullopt;
    const auto beyond =
        near ? extremes_of(add_scaled(near->least, -1, values_[instr.args[side]]), extents_)
             : std::nullopt;
    if (!near || !beyond || beyond->least < -far_away || beyond->greatest > far_away)
      return std::nullopt;
    if (instr.op == Op::Max) return Near{near->least, std::max(near->slack, -beyond->least)};
    const std::int64_t excess = std::max<std::int64_t>(beyond->greatest, 0);
    return Near{add_scaled(near->least, -1, Affine{excess}), near->slack + excess};
  }

  MaybeAffine enter_for(Id id) {
    const auto& args = kernel_.body[id].args;
    MaybeAffine counter = values_[args[0]];
    const MaybeAffine trips = add_scaled(values_[args[1]], -1, counter);
    const bool fixed = trips && trips->is_constant() && trips->constant > 0;
    if (fixed) result_.trip_counts.emplace_back(id, trips->constant);
    const bool has_symbol = fixed && counter && next_symbol_ < symbol_count;
    open_.push_back({certain_, has_symbol});
    certain_ = certain_ && has_symbol && !contains_exit(id);
    if (!has_symbol) return std::nullopt;
    extents_[next_symbol_] = trips->constant;
    counter->coefficients[next_symbol_++] = trips->constant > 1 ? 1 : 0;
    return counter;
  }

  void leave() {
    certain_ = open_.back().certain_outside;
    if (open_.back().has_symbol) extents_[--next_symbol_] = 1;
    open_.pop_back();
  }

  [[nodiscard]] bool contains_exit(Id construct) const {
    for (Id id = construct + 1, depth = 1; depth > 0; ++id) {
      const Kind kind = kernel_.body[id].kind;
      if (is_exit(kind)) return true;
      depth += (opens(kind) ? 1 : 0) - (kind == Kind::End ? 1 : 0);
    }
    return false;
  }

  void check_bounds(Id id, int dimension, Extremes reach, std::int64_t extent) {
    if (!certain_ || result_.overrun) return;
    if (reach.least < (kernel_.counts_from_end ? -extent : 0)) {
      result_.overrun = {id, dimension, reach.least};
    } else if (reach.greatest >= extent) {
      result_.overrun = {id, dimension, reach.greatest};
    }
  }

  static std::optional<IndexMap> map_of(const MaybeAffine& index) {
    const auto is_zero = [](std::int64_t coefficient) { return coefficient == 0; };
    if (!index || !std::ranges::all_of(std::span(index->coefficients).subspan(max_rank), is_zero))
      return std::nullopt;
    IndexMap map{index->constant};
    std::copy_n(index->coefficients.begin(), max_rank, map.step.begin());
    return map;
  }

  Access access(Id id) {
    const Instr& instr = kernel_.body[id];
    const ViewBinding& view = views_[instr.imm];
    const Layout& layout = view.layout;
    const std::int64_t element = size_of(layout.type);

    MaybeAffine address = Affine{layout.offset};
    std::int64_t slack = 0;  // what the indices that are not affine may add
    bool all_affine = true, all_within = true;
    decltype(Access::indices) maps;
    for (int d = 0; d < layout.rank; ++d) {
      const MaybeAffine& index = values_[instr.indices()[d]];
      const auto reach = extremes_of(index, extents_);
      check_bounds(id, d, reach.value_or(Extremes{0, 0}), layout.extents[d]);
      all_affine = all_affine && index;
      maps[d] = map_of(index);
      all_within = all_within && reach && reach->least >= 0 && reach->greatest < layout.extents[d];
      // In a later dimension, staying within the row says more.
      const auto near = d == 0 && !index ? near_affine(instr.indices()[d]) : std::nullopt;
      if (index) {
        address = add_scaled(address, layout.strides[d] * element, index);
      } else if (near && near->slack < layout.extents[d] / 2) {
        address = add_scaled(address, layout.strides[d] * element, near->least);
        slack += near->slack * layout.strides[d] * element;
      } else {
        slack += std::max<std::int64_t>(layout.extents[d] - 1, 0) * layout.strides[d] * element;
      }
    }

    const Interval whole = bytes_of(layout);
    Access result{
        {.buffer = view.buffer, .write = writes(instr.kind), .first = whole, .hull = whole}, id};
    result.atomic = instr.kind == Kind::Atomic;
    result.indices = maps;
    const auto all = extremes_of(address, extents_);
    const auto first = extremes_of(address, extents_, max_rank);
    if (!address || !all || !first || all->least < -far_away || all->greatest > far_away) {
      return result;
    }
    std::copy_n(address->coefficients.begin(), max_rank, result.step.begin());
    result.first = {first->least, first->greatest + slack + element};
    result.hull = {std::max(whole.lo, all->least),
                   std::min(whole.hi, all->greatest + slack + element)};
    result.exact = result.first.hi - result.first.lo == element;
    result.affine = all_affine;
    result.step_along_row = all_affine && range_.rank > 0 ? result.step[range_.rank - 1]
                                                          : step_along_row(instr, layout);
    result.within = all_within;
    result.certain = certain_ && !result.atomic;
    result.dense = result.certain && slack == 0 && leaves_no_gaps(*address, element);
    return result;
  }

  /// Only the last index may move.
  [[nodiscard]] std::optional<std::int64_t> step_along_row(const Instr& access,
                                                           const Layout& layout) const {
    const std::span<const Id> indices = access.indices();
    const auto stays = [&](Id index) { return slopes_[index] == 0; };
    if (indices.empty() || !std::ranges::all_of(indices.first(indices.size() - 1), stays))
      return std::nullopt;
    const std::optional<std::int64_t> slope = slopes_[indices.back()];
    std::int64_t step = 0;
    if (!slope || __builtin_mul_overflow(
                      *slope, layout.strides[layout.rank - 1] * size_of(layout.type), &step))
      return std::nullopt;
    return step;
  }

  [[nodiscard]] bool leaves_no_gaps(const Affine& address, std::int64_t covered) const {
    std::array<Axis, symbol_count> axes{};
    for (const Axis& axis :
         sorted_axes(address.coefficients, [&](int s) { return extents_[s]; }, axes)) {
      if (axis.step > covered) return false;
      covered += axis.step * (axis.extent - 1);
    }
    return true;
  }

  const Kernel& kernel_;
  const Box& range_;
  std::span<const ViewBinding> views_;
  std::span<const KnownNumber> numbers_;
  std::span<const std::int64_t> sizes_;
  Pieces pieces_;
  std::vector<MaybeAffine> values_;
  std::vector<std::optional<std::int64_t>> slopes_;
  PerSymbol extents_{};
  int next_symbol_ = max_rank;
  std::vector<Construct> open_;
  bool certain_ = true;  // that every iteration gets here, for every value of every symbol
  Analysis result_;
};

}  // namespace

Analysis analyse(const Kernel& kernel, const Box& range, std::span<const ViewBinding> views,
                 std::span<const KnownNumber> numbers, std::span<const std::int64_t> sizes,
                 Pieces pieces) {
  return Analyser(kernel, range, views, numbers, sizes, pieces).run();
}

bool meet_across_iterations(const Footprint& a, const Footprint& b, const Box& range) {
  if (a.buffer != b.buffer || !a.hull.overlaps(b.hull)) return false;
  if (a.step != b.step) return true;
  // Iterations stay apart if each axis steps over all that the smaller axes cover.
  std::int64_t covered = std::max(a.first.hi, b.first.hi) - std::min(a.first.lo, b.first.lo);
  std::array<Axis, max_rank> axes{};
  for (const Axis& axis : sorted_axes(a.step, [&](int d) { return range.extent(d); }, axes)) {
    if (axis.step < covered) return true;
    covered += axis.step * (axis.extent - 1);
  }
  return false;
}

bool meet_within_iteration(const Footprint& a, const Footprint& b) {
  return a.buffer == b.buffer && a.hull.overlaps(b.hull) &&
         (a.step != b.step || a.first.overlaps(b.first));
}

}  // namespace sennit::ir
