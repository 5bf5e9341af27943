#include "runtime/bounds.hpp"

#include "ir/footprint.hpp"

namespace sennit::runtime {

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

void BoundsChecker::check(const graph::Loop& loop, const trace::Trace& trace) {
  if (loop.range.rank == 0 || loop.range.size() == 0) return;
  const Hash signature = graph::signature_of(loop, trace.numbers, signature_words_);
  Hash& remembered = passed_[signature.low % passed_.size()];
  if (remembered == signature) return;

  const std::vector<ir::KnownNumber> known(trace.numbers.begin(), trace.numbers.end());
  const ir::Kernel& kernel = loop.body->kernel;
  if (const auto overrun = ir::analyse(kernel, loop.range, loop.views, known).overrun) {
    const ir::Instr& access = kernel.body[overrun->instr];
    const trace::TracedView& view = trace.views[access.imm];
    fail(loop.source,
         "the loop {} \"{}\" out of bounds: index {} in dimension {}, whose extent is {}",
         access.kind == ir::Kind::Store ? "writes" : "reads", view.storage->source().label,
         overrun->index, overrun->dimension, view.layout.extents[overrun->dimension]);
  }
  remembered = signature;
}

}  // namespace sennit::runtime
