#include "passes/print.hpp"

#include <fmt/ranges.h>

#include "ir/print.hpp"
#include "support/text.hpp"

namespace sennit::passes {
namespace {

class Printer {
 public:
  explicit Printer(const DescribeCode& code) : code_(code) {}

  std::string run(const Schedule& schedule) && {
    for (int k = 0; k < std::ssize(schedule.buffers); ++k) {
      const BufferInfo& buffer = schedule.buffers[k];
      if (buffer.bytes == 0 && buffer.label.empty())
        continue;  // it stands for a stream or an event
      line("buffer{} {}: {} bytes", k, json_string(buffer.label), buffer.bytes);
      note(!buffer.is_array, "scalar");
      note(!buffer.kept, "temporary");
      note(buffer.exposed, "exposed");
      note(buffer.rotates, "rotates");
      note(buffer.rolls, "rolls");
      note(buffer.memory != k, "in buffer{}", buffer.memory);
    }
    add_steps(schedule.steps);
    return text_;
  }

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += std::string(2 * depth_, ' ') + fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  /// Adds to the last line.
  template <class... Args>
  void note(bool applies, fmt::format_string<Args...> format, Args&&... args) {
    if (applies)
      text_.insert(text_.size() - 1, ", " + fmt::format(format, std::forward<Args>(args)...));
  }

  void add_steps(std::span<const Step> steps) {
    for (const Step& step : steps) {
      const std::size_t depth = depth_;
      std::visit([this](const auto& alternative) { this->add(alternative); }, step);
      depth_ = depth + 1;
      if (const auto* body = body_of(step)) add_steps(*body);
      depth_ = depth;
    }
  }

  /// Calls `note_view` after each view's line.
  void add_launch(const Launch& launch, const std::function<void(std::size_t)>& note_view) {
    const Strategy& strategy = launch.strategy;
    line("{} {}{}", name_of(launch.role), json_string(launch.name()),
         launch.range.rank > 0 ? " over " + to_string(launch.range) : "");
    note(launch.end.has_value(), "ends at buffer{}", launch.end.value_or(graph::End()).buffer);
    note(launch.renames(), "renames");
    note(launch.ties.needs != 0, "needs {:#b}", launch.ties.needs);
    note(launch.ties.feeds != 0, "feeds {:#b}", launch.ties.feeds);
    for (const Footprint& token : launch.order)
      note(true, "{} token{}", token.write ? "writes" : "reads", token.buffer);
    note(strategy.cycles > 0, "lanes {}, threads {}, cycles {:.0f}", strategy.lanes,
         strategy.threads, strategy.cycles);
    note(strategy.serial, "serial");
    note(launch.batch != no_batch, "batch {}", launch.batch);
    note(launch.starts_early, "starts early");
    ++depth_;
    for (int v = 0; v < std::ssize(launch.views); ++v) {
      const auto& [buffer, layout] = launch.views[v];
      line("view{}: buffer{} {}[{}]", v, buffer, ir::name_of(layout.type),
           fmt::join(std::span(layout.extents).first(layout.rank), ", "));
      note(layout.rank > 1 || (layout.rank == 1 && layout.strides[0] != 1), "strides [{}]",
           fmt::join(std::span(layout.strides).first(layout.rank), ", "));
      note(layout.offset != 0, "offset {}", layout.offset);
      note(std::ranges::count(strategy.privatised, v) > 0, "privatised");
      note(std::ranges::count(strategy.kept_in_cache, v) > 0, "kept in cache");
      note_view(v);
    }
  }

  void add(const KernelStep& launch) {
    constexpr std::array scans{"", "exact", "blocked", "serial"};
    const ir::Kernel& kernel = launch.kernel;
    add_launch(launch, [&](std::size_t v) {
      note(kernel.views[v].shared, "shared");
      note(kernel.views[v].contended, "contended");
      note(kernel.views[v].in_order, "in order");
    });
    for (std::size_t r = 0; r < launch.results.size(); ++r) {
      line("result{}: buffer{} {} {}", r, launch.results[r], ir::name_of(kernel.reductions[r].type),
           ir::name_of(kernel.reductions[r].combine));
      note(kernel.scan != ir::Scan::None, "{} scan", scans.at(static_cast<int>(kernel.scan)));
    }
    if (!launch.sizes.empty()) line("sizes: {}", fmt::join(launch.sizes, ", "));
    std::vector<std::string> numbers;
    numbers.reserve(launch.known.size());
    for (const ir::KnownNumber& number : launch.known)
      numbers.push_back(number ? std::to_string(static_cast<std::int64_t>(*number)) : "?");
    if (!numbers.empty()) line("numbers: {}", fmt::join(numbers, ", "));
    if (const Ordering& ordering = launch.ordering) {
      line("ordering: carried {:#b}, free {:#b}", ordering.carried, ordering.free);
      note(ordering.has_parts(), "parts {}", ordering.parts.most);
    }
    if (code_ && launch.is_compiled() && launch.range.size() > 0) line("code: {}", code_(launch));
    text_ += ir::to_string(kernel, depth_);
  }

  void add(const ForeignStep& launch) {
    add_launch(launch, [&](std::size_t v) {
      note(launch.foreign.uses[v].write, "written");
      note(launch.foreign.uses[v].reach >= 0, "reach {}", launch.foreign.uses[v].reach);
    });
    if (const auto* transfer = launch.as<TransferStep>();
        transfer && transfer->phase != Phase::Whole) {
      line("only its {}", transfer->phase == Phase::Start ? "start" : "wait");
      note(transfer->joins_next, "merged with the next");
    }
  }

  void add(const MarkerStep& marker) { add_launch(marker, {}); }

  void add(const Control& control) {
    line("repeat");
    note(control.limit.has_value(), "limit {}", control.limit.value_or(0));
    note(control.condition.has_value(), "while buffer{}", control.condition.value_or(0));
    note(control.batch != no_batch, "batch {}", control.batch);
    note(control.is_unrolled, "unrolled");
  }

  void add(const Pipeline& pipeline) {
    line("pipeline, passes {}, rows {}, columns {}, seams [{}], threads {}", pipeline.passes,
         pipeline.rows, pipeline.columns, fmt::join(pipeline.seams, ", "), pipeline.threads);
    for (const Stage& stage : pipeline.stages) {
      line("  stage: step {}, pass {}, lag {}, back {}", stage.step, stage.pass, stage.wave.lag,
           stage.wave.back);
      note(stage.wave.scale > 1, "scale {}", stage.wave.scale);
      note(stage.is_early, "early");
      note(!stage.is_early && stage.core != ir::Interval{0, stage.wave.steps}, "core [{}, {})",
           stage.core.lo, stage.core.hi);
    }
  }

  void add(const Dependents& /*group*/) { line("dependents"); }
  void add(const Branches& branches) {
    line("branches, threads {}, after {}", branches.threads, branches.after);
  }

  void add(const Split& split) {
    constexpr std::array kinds{"rim last", "rim first", "chunks"};
    line("split, {}", kinds.at(static_cast<int>(split.kind)));
    for (std::size_t k = 0; k < split.parts.size(); ++k) {
      for (const ir::Box& box : split.parts[k].boxes) line("  part{}: {}", k, to_string(box));
    }
  }

  const DescribeCode& code_;
  std::string text_;
  std::size_t depth_ = 0;
};

}  // namespace

std::string to_string(const Schedule& schedule, const DescribeCode& code) {
  return Printer(code).run(schedule);
}

std::string to_string(const ir::Box& range, bool ends_at_scalar) {
  std::string text;
  for (int d = 0; d < range.rank; ++d) {
    text += fmt::format("{}[{}, {})", d > 0 ? " x " : "", range.lo[d],
                        d == 0 && ends_at_scalar ? "a Scalar" : std::to_string(range.hi[d]));
  }
  return text;
}

}  // namespace sennit::passes
