#include "backend/cuda/codegen/emit_kernel.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "backend/cuda/codegen/kernel_text.hpp"
#include "ir/reduction.hpp"

namespace sennit::backend::cuda {
namespace {

using Form = GpuShape::Form;
using passes::Trigger;

constexpr std::int64_t word_bytes = 8;
constexpr std::string_view trigger = "launch_dependents();\n";

/// The struct that holds a value of each reduction.
std::string totals_of(const ir::Kernel& kernel) {
  std::string members;
  std::string identities;
  std::vector<std::string> earlier;
  std::vector<std::string> later;
  const std::vector<ir::Bits> bits = ir::identities_of(kernel);
  for (std::size_t r = 0; r < bits.size(); ++r) {
    const ir::Type type = kernel.reductions[r].type;
    members += fmt::format("{} r{};\n", ir::name_of(type), r);
    identities += (r > 0 ? ", " : "") + literal(type, bits[r]);
    earlier.push_back(fmt::format("earlier.r{}", r));
    later.push_back(fmt::format("later.r{}", r));
  }
  std::string join;
  int values = 0;
  ir::combine<std::string>(kernel, earlier, later,
                           [&](const Instr& instr, const std::vector<std::string>& operands) {
                             join += fmt::format("const {} t{} = {};\n", ir::name_of(instr.type),
                                                 values, expression(instr, operands));
                             return fmt::format("t{}", values++);
                           });
  const auto is_wide = [](ir::Reduction reduction) {
    return ir::size_of(reduction.type) == word_bytes;
  };
  return fmt::format(
      "struct {}Totals {{\n{}SENNIT_INLINE static Totals identity() {{ return {{{}}}; }}\n"
      "SENNIT_INLINE static Totals join(Totals earlier, Totals later) {{\n{}return "
      "{{{}}};\n}}\n}};\n",
      std::ranges::any_of(kernel.reductions, is_wide) ? "" : "alignas(4) ", members, identities,
      join, fmt::join(earlier, ", "));
}

/// The range's first extent is taken once, since the loop may change the Variable that gives it.
KernelText emit_end(const KernelStep& launch, const graph::End& end, std::int64_t extent,
                    ScratchPlan& scratch) {
  KernelText text{.body = std::string(trigger)};
  text.add_parameter(fmt::format("const {}* end", stored_type(end.type)),
                     {{Word::Kind::Buffer, end.buffer}});
  text.add_parameter("i64 lo", {Word::of(launch.range.lo[0])});
  text.add_parameter("i64 hi", {Word::of(launch.range.hi[0])});
  text.add_parameter("i64* extent", {Word::in_scratch(extent)});
  if (scratch.status) {
    text.add_parameter("Status* status", {Word::in_scratch(*scratch.status)});
    text.body += "if (status->failed != 0) return;\n";
  }
  if (launch.may_overrun()) {
    scratch.failures.push_back({&launch, true});
    text.add_parameter("i64 most", {Word::of(end.greatest)});
    text.add_parameter("i64 overrun", {Word::of(std::ssize(scratch.failures))});
    text.body +=
        fmt::format("if (i64(*end) > most{}) status->report({{u64(overrun), 0, {{u64(*end)}}}});\n",
                    end.type == ir::Type::U64 ? " || i64(*end) < 0" : "");
  }
  text.body += "*extent = i64(*end) > lo ? minus(least(i64(*end), hi), lo) : 0;\n";
  return text;
}

class KernelWriter {
 public:
  KernelWriter(const KernelStep& launch, const Schedule& schedule, ScratchPlan& scratch)
      : launch_(launch),
        schedule_(schedule),
        scratch_(scratch),
        shape_(shape_for_gpu(launch, schedule)),
        totals_bytes_(word_bytes * std::ssize(launch.kernel.reductions)),
        warps_(std::max(shape_.block / warp_threads, 1)) {}

  std::vector<KernelText> write() && {
    std::vector<KernelText> kernels;
    if (launch_.end) {
      extent_ = scratch_.reserve(word_bytes);
      kernels.push_back(emit_end(launch_, *launch_.end, extent_, scratch_));
      kernels.back().merged_block = std::min(shape_.merged_block, 1);
    }
    if (launch_.kernel.has_checks()) {
      scratch_.failures.push_back({&launch_, false});
      own_failure_ = std::ssize(scratch_.failures);
    }
    if (shape_.form >= Form::Reduce) {
      const std::int64_t partials = shape_.form == Form::Reduce ? shape_.blocks
                                    : shape_.form == Form::ExactScan
                                        ? std::int64_t{shape_.blocks} * (warps_ + 1)
                                        : 1;
      own_ = scratch_.reserve(3 * word_bytes + partials * totals_bytes_);
    }
    if (shape_.form == Form::ExactScan) kernels.push_back(kernel(&KernelWriter::total_stretches));
    kernels.push_back(kernel(shape_.form == Form::InOrder  ? &KernelWriter::in_order
                             : shape_.form <= Form::Each   ? &KernelWriter::each
                             : shape_.form == Form::Reduce ? &KernelWriter::reduce
                                                           : &KernelWriter::scan));
    return kernels;
  }

 private:
  KernelText kernel(std::string (KernelWriter::*work)(BodyWriter&)) {
    BodyWriter writer(launch_, schedule_, shape_);
    std::string opening(shape_.trigger == Trigger::Early ? trigger : "");
    if (scratch_.status) {
      writer.declare("Status*", "status", {Word::in_scratch(*scratch_.status)});
      writer.declare("u64", "own_failure", {Word::of(own_failure_)});
      opening += "if (status->stops(own_failure)) return;\n";
    }
    if (launch_.range.rank > 0) declare_range(writer);
    if (launch_.end) {
      writer.declare("const i64*", "extent", {Word::in_scratch(extent_)});
      opening += "range.extent[0] = *extent;\n";
    }
    if (shape_.form >= Form::Reduce) writer.declare("u64*", "scratch", {Word::in_scratch(own_)});
    if (!launch_.kernel.texts.empty()) declare_log(writer);
    if (totals_bytes_ > 0) opening += totals_of(launch_.kernel);
    const std::string statements = (this->*work)(writer);
    writer.text.body = opening + writer.invariants + statements;
    const std::int64_t shared_totals = shape_.form == Form::Reduce        ? warps_
                                       : shape_.form == Form::BlockedScan ? shape_.block
                                                                          : 0;
    writer.text.dimensions = {
        .grid = {static_cast<unsigned>(shape_.blocks), 1, 1},
        .block = {static_cast<unsigned>(shape_.block), 1, 1},
        .shared_bytes = static_cast<unsigned>(
            shared_totals > 0 ? word_bytes + shared_totals * totals_bytes_ : 0)};
    writer.text.merged_block = shape_.merged_block;
    writer.text.takes_epilogue = shape_.takes_epilogue;
    writer.text.shared_bytes_a_warp =
        shape_.form == Form::Reduce ? static_cast<int>(totals_bytes_) : 0;
    return std::move(writer.text);
  }

  void declare_range(BodyWriter& writer) const {
    const ir::Box& range = launch_.range;
    std::vector<Word> words(2L * range.rank);
    for (int d = 0; d < range.rank; ++d) {
      words[d] = Word::of(range.lo[d]);
      words[range.rank + d] = Word::of(range.size() == 0 ? 0 : range.extent(d));
    }
    writer.declare(fmt::format("Range<{}>", range.rank), "range", words);
    writer.specialise("range.lo", std::span(words).first(range.rank));
    writer.specialise("range.extent", std::span(words).last(range.rank));
  }

  void declare_log(BodyWriter& writer) {
    const std::int64_t log = scratch_.log
                                 ? *scratch_.log
                                 : scratch_.reserve(word_bytes + log_capacity * sizeof(LoggedLine));
    scratch_.log = log;
    const std::size_t first = scratch_.texts.size();
    for (const std::string& text : launch_.kernel.texts)
      scratch_.texts.emplace_back(text, ir::Type::Bool);
    for (const Instr& instr : launch_.kernel.body) {
      if (instr.kind == Kind::Print) scratch_.texts[first + instr.imm].second = instr.type;
    }
    writer.declare(fmt::format("Log<{}>*", log_capacity), "printed", {Word::in_scratch(log)});
    writer.declare("u64", "first_text", {Word::of(static_cast<std::int64_t>(first))});
  }

  [[nodiscard]] std::string_view late() const {
    return shape_.trigger == Trigger::Late ? trigger : "";
  }

  static std::string lambda(BodyWriter& writer, const ir::Kernel& kernel, std::string_view name) {
    const char* accumulators = kernel.scan != ir::Scan::None ? ", Totals& running, Totals& shadow"
                               : kernel.reductions.empty()   ? ""
                                                             : ", Totals* lanes";
    const bool is_unrolled = writer.shape.unroll > 1;
    return fmt::format("const auto {} = [&]{}(const Group<{}>& at{}{}) {{\n{}}};\n", name,
                       is_unrolled ? "<class Next = Nothing>" : "", kernel.rank, accumulators,
                       is_unrolled ? ", Next meanwhile = {}" : "", writer.statements(kernel));
  }

  /// In the thread where `condition` holds.
  std::string deliver(BodyWriter& writer, std::string_view condition,
                      std::string_view totals) const {
    std::string text = fmt::format("const bool has_result = {};\nif (has_result) {{\n", condition);
    for (std::size_t r = 0; r < launch_.results.size(); ++r) {
      writer.declare(fmt::format("{}*", stored_type(launch_.kernel.reductions[r].type)),
                     fmt::format("result{}", r), {{Word::Kind::Buffer, launch_.results[r]}});
      text += fmt::format("*result{0} = {1}.r{0};\n", r, totals);
    }
    return text + "}\n";
  }

  std::string in_order(BodyWriter& writer) {
    const ir::Kernel& kernel = launch_.kernel;
    if (launch_.range.rank == 0) return writer.statements(kernel);
    std::string text = lambda(writer, kernel, "body");
    if (kernel.reductions.empty()) return text + "for_each_in_order(range, body);\n";
    if (kernel.scan == ir::Scan::None) {
      text += "const Totals totals = reduce_in_order<Totals>(range, body);\n";
      return text + deliver(writer, "true", "totals");
    }
    return text + "Totals totals;\n" +
           deliver(writer,
                   fmt::format("scan_in_order<{}>(range, totals, body)",
                               kernel.scan == ir::Scan::Blocked),
                   "totals");
  }

  std::string each(BodyWriter& writer) {
    if (shape_.form == Form::Strands || shape_.form == Form::InSteps) {
      const passes::Ordering& ordering = launch_.ordering;
      return lambda(writer, launch_.kernel, "body") +
             (shape_.form == Form::Strands
                  ? fmt::format("for_each_strand<{}>(range, body);\n", ordering.free)
                  : fmt::format("for_each_step<{}>(range, body);\n",
                                ordering.stepped_dimensions()));
    }
    const std::string loop = shape_.unroll > 1
                                 ? fmt::format("for_each_tile<{}, {}>", shape_.items, shape_.unroll)
                                 : fmt::format("for_each_group<{}, {}>", shape_.items, shape_.team);
    return fmt::format("{}{}(range, body);\n{}", lambda(writer, launch_.kernel, "body"), loop,
                       late());
  }

  std::string reduce(BodyWriter& writer) {
    const std::string text = fmt::format(
        "{}auto partial = reduce_in_block<Totals, {}, {}, {}>(range, body);\n{}",
        lambda(writer, launch_.kernel, "body"), shape_.items, shape_.team, shape_.unroll, late());
    return text + deliver(writer, "reduce_in_grid(partial, scratch)", "partial.totals");
  }

  std::string total_stretches(BodyWriter& writer) {
    return fmt::format("{}total_stretches<Totals, {}>(range, scratch, add);\n{}",
                       lambda(writer, launch_.scan_plan->totals, "add"), shape_.items, late());
  }

  std::string scan(BodyWriter& writer) {
    std::string text = lambda(writer, launch_.scan_plan->totals, "add");
    text += lambda(writer, launch_.kernel, "body") + "Totals totals;\n";
    const char* function = shape_.form == Form::ExactScan ? "scan_stretches" : "scan_runs";
    text += deliver(
        writer, fmt::format("{}<{}>(range, scratch, totals, add, body)", function, shape_.items),
        "totals");
    return text.append(late());
  }

  const KernelStep& launch_;
  const Schedule& schedule_;
  ScratchPlan& scratch_;
  GpuShape shape_;
  std::int64_t totals_bytes_;  // at most
  int warps_;
  std::int64_t own_failure_ = 0;  // see Status
  std::int64_t extent_ = 0;       // these two are in scratch
  std::int64_t own_ = 0;
};

}  // namespace

std::int64_t ScratchPlan::reserve(std::int64_t more) {
  constexpr std::int64_t line_bytes = 128;
  return std::exchange(bytes, bytes + round_up(more, line_bytes));
}

std::vector<KernelText> emit_launch(const KernelStep& launch, const Schedule& schedule,
                                    ScratchPlan& scratch) {
  return KernelWriter(launch, schedule, scratch).write();
}

KernelText emit_test(const Control& control, std::int64_t limit, int condition,
                     std::int64_t counter, bool is_first, const Schedule& schedule,
                     const ScratchPlan& scratch) {
  const auto buffer = [](std::optional<int> index) {
    return index ? Word{Word::Kind::Buffer, *index} : Word();
  };
  KernelText text{
      .body =
          "const bool has_stopped = status && *status != 0;\n"
          "const i64 done = *counter = is_first ? 0 : *counter + 1;\n"
          "if (passes && !has_stopped) *passes = done;\n"
          "cudaGraphSetConditional(handle, !has_stopped && done < limit && (!holds || *holds));\n",
      .merged_block = merges_kernels(schedule.config) ? 1 : 0,
      .outlives_failures = scratch.status.has_value()};
  text.add_parameter("u64 handle", {{Word::Kind::Condition, condition}});
  text.add_parameter("const u8* holds", {buffer(control.condition)});
  text.add_parameter("i64* passes", {buffer(control.passes)});
  text.add_parameter("i64* counter", {Word::in_scratch(counter)});
  text.add_parameter("i64 limit", {Word::of(limit)});
  text.add_parameter("bool is_first", {Word::of(is_first ? 1 : 0)});
  text.add_parameter("const i64* status",
                     {scratch.status ? Word::in_scratch(*scratch.status) : Word()});
  return text;
}

}  // namespace sennit::backend::cuda
