#include "backend/check_failure.hpp"

#include <fmt/ranges.h>
#include <utility>

#include "ir/evaluate.hpp"
#include "support/threads/interrupt.hpp"

namespace sennit::backend {
namespace {

const graph::Loop& recorded_call(const graph::Program& program, int call) {
  const graph::Loop* found = nullptr;
  graph::for_each_loop(program.nodes, [&](const graph::Loop& loop) {
    if (call-- == 0) found = &loop;
  });
  ensure(found != nullptr, "a launch names a call that the program lacks");
  return *found;
}

std::string bad_access(const graph::Program& program, const graph::Loop& loop, std::size_t view,
                       bool write, int dimension, std::int64_t index) {
  const auto& [buffer, layout] = loop.views[view];
  return fmt::format("{} \"{}\" out of bounds: index {} in dimension {}, whose extent is {}",
                     write ? "writes" : "reads", program.buffers[buffer].label, index, dimension,
                     layout.extents[dimension]);
}

std::string name_iteration(const graph::Loop& loop, std::span<const std::int64_t> indices) {
  const std::string list = fmt::format("{}", fmt::join(indices.first(loop.range.rank), ", "));
  return fmt::format("iteration {}{}", loop.range.rank > 1 ? "(" + list + ")" : list,
                     loop.end && loop.end->is_count ? " from the range's start" : "");
}

}  // namespace

void throw_failure(const CheckFailure& failure, const KernelStep& launch,
                   const graph::Program& program) {
  const passes::CheckSite& site = launch.checks.at(failure.check);
  const graph::Loop& loop = recorded_call(program, site.call);
  std::array<std::int64_t, ir::max_rank> indices{};
  for (int d = 0; d < launch.range.rank; ++d)
    indices[launch.recorded_dimensions[d]] = failure.iteration[d];
  const std::string what =
      site.view >= 0 ? " " + bad_access(program, loop, site.view, site.write, site.dimension,
                                        static_cast<std::int64_t>(failure.values[0]))
                     : ": " + ir::format_values(loop.body->kernel.messages[site.message],
                                                site.types, failure.values);
  throw FailedCheck(
      fmt::format("{}: {}{}", loop.source.heading(), name_iteration(loop, indices), what),
      site.is_assertion);
}

void throw_overrun(ir::Bits end, const KernelStep& launch, const graph::Program& program) {
  const auto is_loop = [&](int call) { return recorded_call(program, call).end.has_value(); };
  const graph::Loop& loop = recorded_call(program, *std::ranges::find_if(launch.calls, is_loop));
  const graph::End limit = loop.end.value_or(graph::End());
  std::string text =
      fmt::format("{}: the range {} {}, but past {} the loop would go out of bounds",
                  loop.source.heading(), limit.is_count ? "has a length of" : "ends at",
                  limit.type == ir::Type::U64 ? std::to_string(end)
                                              : std::to_string(static_cast<std::int64_t>(end)),
                  limit.greatest);
  ir::Box range = loop.range;
  range.hi[0] = (range.lo[0] = limit.greatest) + 1;
  const ir::Kernel& kernel = loop.body->kernel;
  const auto numbers = std::span(program.numbers).subspan(loop.first_number, kernel.numbers);
  const std::vector<ir::KnownNumber> known(numbers.begin(), numbers.end());
  if (const auto overrun = ir::analyse(kernel, range, loop.views, known).overrun) {
    const Instr& access = kernel.body[overrun->instr];
    text += fmt::format(": at {}, it {}", limit.greatest,
                        bad_access(program, loop, access.imm, ir::writes(access.kind),
                                   overrun->dimension, overrun->index));
  }
  throw FailedCheck(text);
}

void FailureSlot::report(const CheckFailure& failure) noexcept {
  const std::lock_guard lock(mutex_);
  if (!failure_ || failure.iteration < failure_->iteration) failure_ = failure;
  is_set_.store(true, std::memory_order_release);
}

bool FailureSlot::should_stop() noexcept {
  if (interrupt::has_come_to_work()) is_set_.store(true, std::memory_order_release);
  return is_set_.load(std::memory_order_relaxed);
}

void FailureSlot::throw_it(const KernelStep& launch, const graph::Program& program) {
  const std::lock_guard lock(mutex_);
  if (!is_set_.exchange(false)) return;
  if (const auto failure = std::exchange(failure_, std::nullopt))
    throw_failure(*failure, launch, program);
  interrupt::throw_it();
}

}  // namespace sennit::backend
