#include "plain/run/call.hpp"

#include <llvm/ADT/SmallVector.h>

#include "ir/analysis/collisions.hpp"

namespace sennit::plain {
namespace {

Hash shape_of(const Call& call) {
  llvm::SmallVector<Bits, 128> words{call.body->id.low, call.body->id.high};
  for (int d = 0; d < call.range.rank; ++d) {
    words.push_back(call.range.lo[d]);
    words.push_back(call.range.hi[d]);
  }
  for (const Call::View& view : call.views) {
    words.push_back(view.block.bytes);
    words.push_back(2 * view.offset + (view.is_at_start ? 1 : 0));
  }
  for (const int k : call.body->numbers_in_addresses) words.push_back(call.numbers[k]);
  return hash_bytes({reinterpret_cast<const char*>(words.data()), words.size_in_bytes()});
}

/// Kokkos puts a header before a View's elements, and aligns them.
bool is_at_start(std::uintptr_t root, const Block& block) {
  constexpr std::uintptr_t least_header = 128, most_header = 336, alignment = 64;
  const std::uintptr_t skipped = root - block.start;
  return block.kind != Block::Kind::Heap || skipped == 0 ||
         (skipped >= least_header && skipped <= most_header && root % alignment == 0);
}

/// Whether no iteration's index lies in the view.
bool misses(const ir::IndexMap& index, const ir::Box& range, std::int64_t extent) {
  ir::Wide least = index.first;
  ir::Wide greatest = index.first;
  for (int d = 0; d < range.rank; ++d)
    (index.step[d] < 0 ? least : greatest) += ir::Wide{index.step[d]} * (range.extent(d) - 1);
  return greatest < 0 || least >= extent;
}

}  // namespace

const char* bind(const LiftedKernel& kernel, const Evaluation& evaluation, Call& call) {
  const Loop& loop = *evaluation.loop;
  call.kernel = &kernel;
  call.body = kernel.body.get();
  call.threads = loop.threads;
  call.range.rank = loop.rank;
  std::copy_n(std::begin(loop.lo), loop.rank, call.range.lo.begin());
  std::copy_n(std::begin(loop.hi), loop.rank, call.range.hi.begin());
  call.views.resize(kernel.views.size());
  for (std::size_t v = 0; v < kernel.views.size(); ++v) {
    const ViewSource& source = kernel.views[v];
    Call::View& view = call.views[v];
    const std::uintptr_t root = evaluation.values[source.root];
    const std::uintptr_t misfit = ir::size_of(source.type) - 1;
    view.block = find_block(root, loop, evaluation.frame, &view.hint);
    if (view.block.kind == Block::Kind::Unknown)
      return "it indexes memory whose length is not known";
    if (view.block.kind == Block::Kind::Closure && call.body->writes[v])
      return "it changes its own functor";
    view.is_at_start = is_at_start(root, view.block);
    if ((root & misfit) != 0) return "its elements are not aligned";
    view.offset = static_cast<std::int64_t>((root - view.block.start) &
                                            (source.starts_at_root ? ~std::uintptr_t{0} : misfit));
  }
  call.numbers.resize(kernel.numbers.size());
  for (std::size_t k = 0; k < kernel.numbers.size(); ++k) {
    const NumberSource& source = kernel.numbers[k];
    if (source.view < 0) {
      call.numbers[k] = evaluation.values[source.slot];
    } else {
      const ViewSource& view = kernel.views[source.view];
      call.numbers[k] = (evaluation.values[view.root] - call.views[source.view].block.start) >>
                        std::countr_zero(static_cast<unsigned>(ir::size_of(view.type)));
    }
  }
  call.shape = shape_of(call);
  return nullptr;
}

Verdict judge(const Call& call) {
  const ir::Kernel& kernel = call.body->kernel;
  std::vector<ir::ViewBinding> views;
  views.reserve(call.views.size());
  for (const Call::View& view : call.views) {
    views.push_back({call.first_in_block_of(view),
                     layout_in(view.block, view.offset, kernel.views[views.size()].type)});
  }
  std::vector<ir::KnownNumber> known(call.numbers.size());
  for (const int k : call.body->numbers_in_addresses) known[k] = call.numbers[k];
  const ir::Analysis analysis = ir::analyse(kernel, call.range, views, known);
  const auto strays = [&](const ir::Access& access) {
    const ir::Layout& layout = views[kernel.body[access.instr].imm].layout;
    if (access.indices[0]) return misses(*access.indices[0], call.range, layout.extents[0]);
    return access.affine && access.hull.empty();
  };
  const auto may_stray = [&](const ir::Access& access) {
    return !access.affine && !call.views[kernel.body[access.instr].imm].is_at_start;
  };
  return {analysis.overrun || std::ranges::any_of(analysis.accesses, strays),
          std::ranges::any_of(analysis.accesses, may_stray),
          ir::may_collide(analysis.accesses, call.range)};
}

}  // namespace sennit::plain
