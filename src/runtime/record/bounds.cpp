#include "runtime/record/bounds.hpp"

#include <limits>

#include "ir/analysis/footprint.hpp"
#include "ir/evaluate.hpp"

namespace sennit::runtime {

namespace {

/// Works out the indices of the first or the last iteration, up to its first branch. This finds
/// what is not affine: wrapped arithmetic, and `/` and `%`.
std::optional<ir::Overrun> overrun_at_corner(const graph::Loop& loop,
                                             std::span<const ir::Bits> numbers, bool last) {
  const std::vector<ir::Instr>& body = loop.body->kernel.body;
  std::vector<std::optional<ir::Bits>> values(body.size());
  for (ir::Id id = 0; id < std::ssize(body) && !ir::is_control(body[id].kind); ++id) {
    const ir::Instr& instr = body[id];
    const auto arg = [&](int k) {
      return instr.args[k] == ir::none ? 0 : values[instr.args[k]].value_or(0);
    };
    const auto known = [&](ir::Id operand) { return values[operand].has_value(); };
    if (instr.kind == ir::Kind::Const) values[id] = instr.imm;
    if (instr.kind == ir::Kind::Number) values[id] = numbers[instr.imm];
    if (instr.kind == ir::Kind::Index) {
      values[id] = last ? loop.range.hi[instr.imm] - 1 : loop.range.lo[instr.imm];
    }
    if (instr.kind == ir::Kind::Apply && std::ranges::all_of(instr.operands(), known)) {
      values[id] = ir::evaluate(instr, arg(0), arg(1), arg(2));
    }
    for (int d = 0; ir::is_access(instr.kind) && d < std::ssize(instr.indices()); ++d) {
      const auto index = static_cast<std::int64_t>(values[instr.indices()[d]].value_or(0));
      const std::int64_t extent = loop.views[instr.imm].layout.extents[d];
      if (index < (loop.body->kernel.counts_from_end ? -extent : 0) || index >= extent)
        return ir::Overrun{id, d, index};
    }
  }
  return std::nullopt;
}

}  // namespace

void check_range(const Source& source, const ir::Box& range) {
  constexpr std::int64_t most = std::int64_t{1} << 62;
  std::int64_t size = 1;
  bool too_many = false;
  for (int d = 0; d < range.rank; ++d) {
    if (range.hi[d] <= range.lo[d]) return;
    std::int64_t extent = 0;
    too_many |= __builtin_sub_overflow(range.hi[d], range.lo[d], &extent);
    too_many |= __builtin_mul_overflow(size, extent, &size);
  }
  if (too_many || size > most) fail(source, "the range has more than 2^62 iterations");
}

std::int64_t BoundsChecker::greatest_end(graph::Loop& loop, const trace::Trace& trace) {
  constexpr std::int64_t most_iterations = std::int64_t{1} << 40;
  ir::Box& range = loop.range;
  const Hash signature = graph::signature_of(loop, trace.numbers, signature_words_);
  auto& [remembered, good] = counts_[signature.low % counts_.size()];
  if (remembered != signature) {
    const std::vector<ir::KnownNumber> known(trace.numbers.begin(), trace.numbers.end());
    const std::int64_t most =
        std::min(std::max<std::int64_t>(most_iterations / range.size(), 1),
                 std::numeric_limits<std::int64_t>::max() - std::max<std::int64_t>(range.lo[0], 0));
    const auto fits = [&](std::int64_t count) {
      if (count > most) return false;
      range.hi[0] = range.lo[0] + count;
      return !ir::analyse(loop.body->kernel, range, loop.views, known).overrun;
    };
    std::int64_t bad = 1;
    for (good = 0; fits(bad); bad *= 2) good = bad;
    while (bad - good > 1) {
      const std::int64_t middle = good + (bad - good) / 2;
      (fits(middle) ? good : bad) = middle;
    }
    remembered = signature;
  }
  range.hi[0] = range.lo[0] + std::max<std::int64_t>(good, 1);
  return range.lo[0] + good;
}

void BoundsChecker::check(const graph::Loop& loop, const trace::Trace& trace) {
  if (loop.range.rank == 0 || loop.range.size() == 0) return;
  const Hash signature = graph::signature_of(loop, trace.numbers, signature_words_);
  Hash& remembered = passed_[signature.low % passed_.size()];
  if (remembered == signature) return;

  const std::vector<ir::KnownNumber> known(trace.numbers.begin(), trace.numbers.end());
  const ir::Kernel& kernel = loop.body->kernel;
  auto overrun = ir::analyse(kernel, loop.range, loop.views, known).overrun;
  for (const bool last : {false, true}) {
    if (!overrun) overrun = overrun_at_corner(loop, trace.numbers, last);
  }
  if (overrun) {
    const ir::Instr& access = kernel.body[overrun->instr];
    const trace::TracedView& view = trace.views[access.imm];
    fail(loop.source,
         "the loop {} \"{}\" out of bounds: index {} in dimension {}, whose extent is {}",
         ir::writes(access.kind) ? "writes" : "reads", view.storage->source().label, overrun->index,
         overrun->dimension, view.layout.extents[overrun->dimension]);
  }
  remembered = signature;
}

}  // namespace sennit::runtime
