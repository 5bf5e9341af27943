#include "passes/report.hpp"

#include <algorithm>

namespace sennit::passes {
namespace {

std::vector<const BufferInfo*> temporaries_removed(const Schedule& schedule) {
  const std::vector<int> used = buffers_used(schedule.steps);
  std::vector<const BufferInfo*> removed;
  for (int buffer = 0; buffer < std::ssize(schedule.buffers); ++buffer) {
    const BufferInfo& info = schedule.buffers[buffer];
    if (info.is_array && !info.kept && !std::ranges::binary_search(used, buffer)) {
      removed.push_back(&info);
    }
  }
  return removed;
}

std::string counted(std::int64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string describe(const ir::Box& range) {
  std::string text;
  for (int d = 0; d < range.rank; ++d) {
    text += fmt::format("{}[{}, {})", d > 0 ? " x " : "", range.lo[d], range.hi[d]);
  }
  return text;
}

class Explainer {
 public:
  explicit Explainer(const Schedule& schedule) : schedule_(schedule) {}

  std::string run() && {
    const GraphStats stats = stats_of(schedule_);
    line(0, fmt::format("{} in {}{}", counted(stats.loops, "loop", "loops"),
                        counted(stats.kernels, "kernel", "kernels"),
                        schedule_.config.fuse ? "" : " (fusion is off)"));
    add(schedule_.steps, 0);
    std::string names;
    for (const BufferInfo* buffer : temporaries_removed(schedule_)) {
      names += fmt::format("{}\"{}\"", names.empty() ? "" : ", ", buffer->label);
    }
    if (!names.empty()) line(0, "temporaries never allocated: " + names);
    for (const Source& loop : schedule_.loops_removed) {
      line(0, fmt::format("removed {}: nothing can see what it writes", loop.name()));
    }
    return std::move(text_);
  }

 private:
  void line(int depth, std::string_view text) {
    text_ += fmt::format("{:{}}{}\n", "", 2 * depth, text);
  }

  void add(const std::vector<Step>& steps, int depth) {
    for (const Step& step : steps) {
      std::visit([&](const auto& alternative) { this->add(alternative, depth); }, step);
    }
  }

  void add(const Launch& launch, int depth) {
    if (launch.role == Role::Fill && launch.range.rank > 0 && !launch.views.empty()) {
      line(depth, fmt::format("zero-fill \"{}\"", schedule_.buffers[launch.views[0].buffer].label));
    }
    if (launch.role != Role::Loop) return;
    const int lanes = launch.strategy.lanes;
    line(depth, fmt::format("kernel {} over {}, {}{}", ++kernels_, describe(launch.range),
                            lanes > 1 ? fmt::format("vectors of {}", lanes) : "scalar code",
                            launch.loops.size() > 1 ? ", fused from:" : ":"));
    for (const Source& loop : launch.loops)
      line(depth + 1, fmt::format("{} {}", loop.call, loop.name()));
    if (!launch.why_apart.empty()) line(depth + 1, launch.why_apart);
  }

  void add(const Control& control, int depth) {
    const bool counts = control.limit && !control.condition;
    line(depth, fmt::format("{}{}:", control.source.name(),
                            counts ? ", " + counted(*control.limit, "pass", "passes") : ""));
    add(control.body, depth + 1);
  }

  const Schedule& schedule_;
  std::string text_;
  int kernels_ = 0;
};

}  // namespace

GraphStats stats_of(const Schedule& schedule) {
  GraphStats stats{.loops = schedule.loops_recorded,
                   .temporaries_removed = static_cast<int>(temporaries_removed(schedule).size())};
  for_each_launch(schedule.steps, [&](const Launch& launch) {
    if (launch.role == Role::Loop) ++stats.kernels;
  });
  return stats;
}

std::string explain(const Schedule& schedule) { return Explainer(schedule).run(); }

}  // namespace sennit::passes
