#include "report/explain.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "backend/backend.hpp"
#include "passes/strategy/cost.hpp"
#include "report/costliest.hpp"
#include "report/outline.hpp"
#include "support/text.hpp"

namespace sennit::report {
namespace {

using namespace passes;

/// Their labels.
std::vector<std::string_view> temporaries_removed(const Schedule& schedule) {
  const std::vector<int> used = buffers_used(schedule.steps);
  std::vector<std::string_view> removed;
  for (int buffer = 0; buffer < schedule.first_made; ++buffer) {
    const BufferInfo& info = schedule.buffers[buffer];
    if (info.is_array && !info.kept && !std::ranges::binary_search(used, buffer))
      removed.emplace_back(info.label);
  }
  return removed;
}

const char* kind_of_callback(const CallbackStep& launch) {
  constexpr std::array by_place{"native kernel", "CUDA kernel", "calls on a stream"};
  return launch.role == Role::Host ? "host step"
                                   : by_place.at(static_cast<int>(launch.foreign.place));
}

std::string describe_ordering(const KernelStep& launch) {
  const Ordering& ordering = launch.ordering;
  if (ordering.has_parts())
    return fmt::format("its updates go to up to {} copies, which are combined in order: {}",
                       ordering.parts.most, ordering.why);
  std::string dimensions;
  for (int d = 0; d < launch.range.rank; ++d) {
    const bool is_ordered =
        ordering.free != 0 ? (ordering.free >> d & 1) == 0 : d < ordering.stepped_dimensions();
    if (is_ordered)
      dimensions += fmt::format("{}{}", dimensions.empty() ? "" : " and ", ir::index_names[d]);
  }
  return fmt::format("{} runs in order: {}",
                     launch.range.rank == 1 ? "it" : "along " + dimensions + ", it", ordering.why);
}

constexpr int most_kernels_unranked = 8;

std::string short_name(const Launch& launch) {
  const std::size_t more = launch.loops.size() - 1;
  return launch.loops.front().name() + (more > 0 ? fmt::format(" and {} more", more) : "");
}

class Explainer {
 public:
  explicit Explainer(const Schedule& schedule) : schedule_(schedule), outline_(schedule) {
    for (int node = 0; node < std::ssize(outline_.steps); ++node) {
      if (const auto* launch = step_as<Launch>(*outline_.steps[node])) nodes_[launch] = node;
    }
  }

  std::string run() && {
    const GraphStats stats = stats_of(schedule_);
    line(0, fmt::format("{} in {}{}", counted(stats.loops, "loop", "loops"),
                        counted(stats.kernels, "kernel", "kernels"),
                        schedule_.config.fuse ? "" : " (fusion is off)"));
    if (!schedule_.config.origin.empty()) line(0, schedule_.config.origin);
    if (stats.kernels > most_kernels_unranked) add_costliest();
    if (!schedule_.before_overlap.empty()) {
      line(0, "before overlap:");
      list(schedule_.before_overlap, 1);
      line(0, "after overlap:");
    }
    add(schedule_.steps, schedule_.before_overlap.empty() ? 0 : 1);
    if (const auto labels = temporaries_removed(schedule_); !labels.empty())
      line(0, fmt::format("temporaries never allocated: \"{}\"", fmt::join(labels, "\", \"")));
    for (const std::string& note : schedule_.notes) line(0, note);
    for (const Source& loop : schedule_.loops_removed) {
      line(0, fmt::format("removed {}: nothing can see what it writes", loop.name()));
    }
    return std::move(text_);
  }

 private:
  void line(int depth, std::string_view text) {
    text_ += fmt::format("{:{}}{}\n", "", 2 * depth, text);
  }

  void add_costliest() {
    line(0, "the costliest kernels, by estimate:");
    for (const Costly& each : find_costliest(outline_)) {
      line(1, fmt::format("{:.0f}% in kernel {}, {}: {}", 100 * each.share, each.node,
                          backend::of(schedule_.config).summarise(*each.launch, schedule_),
                          short_name(*each.launch)));
      add_why_scalar(*each.launch, 2);
      if (each.later) {
        line(2, fmt::format("kernel {} was not fused with it: {}", nodes_.at(each.later),
                            each.later->apart.why));
      } else {
        add_why_apart(*each.launch, 2);
      }
    }
    line(0, "in order:");
  }

  void add_why_scalar(const KernelStep& launch, int depth) {
    if (schedule_.config.has_vector_code && launch.strategy.lanes == 1 && launch.range.size() > 1)
      line(depth, "it is scalar because " + why_scalar(launch, schedule_));
  }

  void add_why_apart(const Launch& launch, int depth) {
    if (is_apart(launch))
      line(depth, fmt::format("not fused with {}: {}", launch.apart.other, launch.apart.why));
  }

  /// Only their names.
  void list(const std::vector<Step>& steps, int depth) {
    for (const Step& step : steps) {
      if (const auto* control = std::get_if<Control>(&step)) {
        line(depth, control->source.name() + ":");
        list(control->body, depth + 1);
      } else if (const auto* transfer = std::get_if<TransferStep>(&step)) {
        line(depth, fmt::format("{} of {}", transfer->loops[0].call, transfer->transfer->what));
      } else if (const auto* launch = step_as<Launch>(step);
                 launch && (launch->role == Role::Loop || graph::is_foreign(launch->role))) {
        line(depth, launch->name());
      }
    }
  }

  void add(std::span<const Step> steps, int depth) {
    for (const Step& step : steps) {
      std::visit([&](const auto& alternative) { this->add(alternative, depth); }, step);
    }
  }

  void add(const Launch& launch, int depth) {
    if (launch.role == Role::Fill && launch.range.rank > 0 && !launch.views.empty()) {
      line(depth, fmt::format("zero-fill \"{}\"", schedule_.buffers[launch.views[0].buffer].label));
    }
    if (launch.role == Role::Rotate) {
      const auto is_exposed = [&](const ir::ViewBinding& view) {
        return schedule_.buffers[view.buffer].exposed;
      };
      const char* how = std::ranges::any_of(launch.views, is_exposed)
                            ? ", by exchanging addresses, and contents when the launch ends"
                            : ", by exchanging addresses";
      line(depth, launch.loops[0].name() + (launch.renames() ? how : ", by copying"));
    }
    if (const auto* callback = launch.as<CallbackStep>()) {
      const std::string over = launch.range.rank > 0 ? " over " + describe(launch) : "";
      line(depth,
           fmt::format("{} {}{}", kind_of_callback(*callback), launch.loops[0].name(), over));
    }
    if (const auto* transfer = launch.as<TransferStep>()) add_transfer(*transfer, depth);
    if (launch.role == Role::Loop) add_kernel(*launch.as<KernelStep>(), depth);
    if (!launch.why_full_edge.empty()) line(depth + 1, launch.why_full_edge);
  }

  void add_transfer(const TransferStep& launch, int depth) {
    const Source& source = launch.loops[0];
    const std::string name = Source{source.call, {}, source.where}.name();
    if (launch.phase == Phase::Wait) {
      line(depth, fmt::format("wait for {} of {}", name, launch.transfer->what));
      return;
    }
    line(depth,
         fmt::format("{}{} of {}{}", launch.phase == Phase::Start ? "start " : "", name,
                     launch.transfer->what, launch.joins_next ? ", merged with the next" : ""));
    if (!launch.transfer->how.empty()) line(depth + 1, launch.transfer->how);
  }

  void add_kernel(const KernelStep& launch, int depth) {
    const std::string how = backend::of(schedule_.config).summarise(launch, schedule_);
    line(depth, fmt::format("kernel {} over {}, {}{}", nodes_.at(&launch), describe(launch), how,
                            launch.loops.size() > 1 ? ", fused from:" : ":"));
    for (const Source& loop : launch.loops)
      line(depth + 1,
           loop.label.empty() ? loop.name() : fmt::format("{} {}", loop.call, loop.name()));
    for (const std::string& note : launch.notes) line(depth + 1, note);
    if (launch.ordering) line(depth + 1, describe_ordering(launch));
    if (launch.kernel.scan != ir::Scan::None && !launch.scan_plan && !launch.ordering &&
        launch.range.size() > 0)
      line(depth + 1, "it runs in order: each iteration needs the result so far");
    add_why_scalar(launch, depth + 1);
    add_why_apart(launch, depth + 1);
  }

  void add(const Control& control, int depth) {
    const bool counts = control.limit && !control.condition;
    line(depth, fmt::format("{}{}:", control.source.name(),
                            counts ? ", " + counted(*control.limit, "pass", "passes") : ""));
    add(control.body, depth + 1);
    if (control.may_capture_transfers)
      line(depth + 1,
           "its transfers are captured in a CUDA graph if all ranks can; if not, the host drives "
           "it");
    else if (control.why_on_host)
      line(depth + 1, fmt::format("the host drives it, since {}", control.why_on_host));
    if (control.batch != no_batch && !control.is_unrolled)
      line(depth + 1, "it is a conditional node, inside which every edge is full");
    if (!control.why_passes_apart.empty())
      line(depth + 1, "its passes are not pipelined: " + control.why_passes_apart);
  }

  void add(const Pipeline& pipeline, int depth) {
    std::string text = "pipeline";
    if (pipeline.passes > 1) text += fmt::format(" of {} passes at a time", pipeline.passes);
    if (pipeline.is_one_tile()) {
      text += ", small enough to be one tile";
    } else {
      text += fmt::format(", in {}, with tiles of {}",
                          counted(std::ssize(pipeline.seams) + 1, "band", "bands"),
                          counted(pipeline.rows, "row", "rows"));
      if (pipeline.has_strips()) text += fmt::format(" by {} columns", pipeline.columns);
    }
    line(depth, text + ":");
    add(pipeline.body, depth + 1);
    const auto has_rim = [](const Stage& stage) {
      return !stage.is_early && stage.core != ir::Interval{0, stage.wave.steps};
    };
    if (!pipeline.is_one_tile() && std::ranges::any_of(pipeline.stages, has_rim))
      line(depth + 1, "the parts that wait for the far edge, or for a result, run after the rest");
    for (const RollingWindow& window : pipeline.windows) {
      line(depth + 1, fmt::format("\"{}\" is kept in a rolling window",
                                  schedule_.buffers[window.buffer].label));
    }
  }

  void add(const Dependents& group, int depth) {
    line(depth, "programmatic dependents, each of the one before:");
    add(group.body, depth + 1);
  }

  void add(const Branches& branches, int depth) {
    line(depth, fmt::format("overlapped where independent, on {} threads:", branches.threads));
    add(branches.body, depth + 1);
  }

  void add(const Split& split, int depth) {
    if (split.kind == Split::Kind::Chunks) {
      line(depth, fmt::format("in {} chunks, each travelling while the next is computed:",
                              split.parts.size()));
    } else if (split.kind == Split::Kind::RimLast) {
      line(depth, fmt::format("the interior {} first, and the rim after waiting:",
                              to_string(split.parts[0].boxes[0])));
    } else {
      line(depth, fmt::format("the rim first, and the interior {} after sending:",
                              to_string(split.parts[1].boxes[0])));
    }
    add(split.body, depth + 1);
  }

  const Schedule& schedule_;
  std::string text_;
  Outline outline_;
  std::map<const Launch*, int> nodes_;
};

}  // namespace

std::string describe(const Launch& launch) {
  return to_string(launch.range, launch.end.has_value());
}

GraphStats stats_of(const Schedule& schedule) {
  GraphStats stats{.loops = schedule.loops_recorded,
                   .temporaries_removed = static_cast<int>(temporaries_removed(schedule).size())};
  for_each_launch(schedule.steps, [&](const Launch& launch) {
    if (launch.role == Role::Loop) ++stats.kernels;
  });
  stats.programmatic_edges = static_cast<int>(
      std::ranges::count(Outline(schedule).edges, EdgeKind::Programmatic, &GraphEdge::kind));
  for (const int used : buffers_used(schedule.steps)) {
    const BufferInfo& buffer = schedule.buffers[used];
    if (buffer.is_array && !buffer.kept && buffer.memory == used)
      stats.temporary_bytes += buffer.bytes;
  }
  return stats;
}

std::string explain(const Schedule& schedule) { return Explainer(schedule).run(); }

}  // namespace sennit::report
