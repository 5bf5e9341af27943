#include <algorithm>
#include <map>

#include "passes/memory/byte_set.hpp"
#include "passes/passes.hpp"
#include "passes/pipeline/sweep.hpp"

namespace sennit::passes {
namespace {

std::int64_t length_of(ir::Interval interval) { return interval.hi - interval.lo; }

/// Works out a window for one buffer. Whatever zero-fill the buffer needs is among the stages, so
/// nothing is read that they have not written.
class WindowPlanner {
 public:
  WindowPlanner(int buffer, const Frame& frame, const Pipeline& pipeline, const Schedule& schedule)
      : frame_(frame), pipeline_(pipeline), config_(schedule.config) {
    const std::int64_t bytes = schedule.buffers[buffer].bytes;
    const std::int64_t plane = frame.plane_bytes > 0 ? frame.plane_bytes : bytes;
    window_ = {buffer, plane, ceil_div(bytes, plane), frame.row_bytes};
  }

  /// Empty unless every access moves with the wave. `sweeps` is by stage.
  std::optional<RollingWindow> run(std::span<const Sweep> sweeps) && {
    for (int s = 0; s < std::ssize(sweeps); ++s) {
      if (!add_stage(s, sweeps[s])) return std::nullopt;
    }
    if (window_.pitch == 0 || window_.row_bytes == 0) return std::nullopt;
    for (const auto& [first, lag] : firsts_) {
      window_.needed =
          window_.needed.joined({first.lo - window_.pitch * lag, first.hi - window_.pitch * lag});
    }
    for (const std::int64_t seam :
         pipeline_.spread > 0 ? std::span(pipeline_.seams) : std::span<const std::int64_t>()) {
      window_.shared.push_back(
          Track{window_.needed, window_.pitch}.during({seam, seam + pipeline_.spread}).span());
    }
    std::ranges::copy(in_rim_.runs(), std::back_inserter(window_.shared));
    const std::int64_t each = length_of(window_.needed) + window_.pitch * pipeline_.rows;
    const bool is_small =
        each * window_.planes <=
        std::max(config_.core_cache_bytes, config_.cache_bytes / 8 / pipeline_.threads);
    return is_small && has_exact_stores() ? std::optional(window_) : std::nullopt;
  }

 private:
  bool add_stage(int s, const Sweep& sweep) {
    const Stage& stage = pipeline_.stages[s];
    for (const auto& [buffer, layout] : sweep.launch->views) {
      if (buffer == window_.buffer && (sweep.launch->role != Role::Loop || !frame_.folded(layout)))
        return false;
    }
    for (const AxisAccess& access : sweep.accesses) {
      if (access.buffer != window_.buffer) continue;
      for (const ir::Interval steps : stage.rim()) {
        if (!steps.empty()) in_rim_.add(access.wave.during(steps).span());
      }
      if (stage.core.empty()) continue;
      if (stage.wave.steps > 1) {
        if (window_.pitch == 0) window_.pitch = access.wave.pitch;
        if (access.wave.pitch == 0 || access.wave.pitch != window_.pitch) return false;
      }
      firsts_.emplace_back(access.wave.first, stage.wave.lag);
      if (!access.write) continue;
      window_.stores.push_back({s, access.wave.first, access.strip.span(), access.hull});
      skips_columns_ |= access.strip.pitch > length_of(access.strip.first);
    }
    return true;
  }

  /// A band copies out all that its stores might have written. That must not take in what another
  /// band did write.
  [[nodiscard]] bool has_exact_stores() const {
    const auto is_exact = [&](const RollingWindow::Store& store) {
      const Cut& wave = pipeline_.stages[store.stage].wave;
      return (wave.steps == 1 || length_of(store.first) <= window_.pitch * wave.scale) &&
             std::ranges::none_of(window_.stores, [&](const RollingWindow::Store& other) {
               return &other != &store && other.stage == store.stage &&
                      other.hull.overlaps(store.hull);
             });
    };
    return (!skips_columns_ || window_.stores.size() == 1) &&
           std::ranges::all_of(window_.stores, is_exact);
  }

  const Frame& frame_;
  const Pipeline& pipeline_;
  const Config& config_;
  RollingWindow window_;
  std::vector<std::pair<ir::Interval, std::int64_t>> firsts_;  // of each access, with its lag
  ByteSet in_rim_;
  bool skips_columns_ = false;
};

void roll(Pipeline& pipeline, const std::map<int, int>& users, const Sweeps& sweeps,
          Schedule& schedule) {
  if (pipeline.has_strips() || pipeline.rows >= length_of(pipeline.places)) return;
  std::vector<Sweep> by_stage;
  by_stage.reserve(pipeline.stages.size());
  for (const Stage& stage : pipeline.stages)
    by_stage.push_back(sweeps.describe(pipeline.launch_of(stage)));
  for (const auto& [buffer, count] : count_views(pipeline.body)) {
    BufferInfo& info = schedule.buffers[buffer];
    if (!info.is_scratch() || count != users.at(buffer)) continue;
    const auto window =
        WindowPlanner(buffer, sweeps.frame_of(buffer), pipeline, schedule).run(by_stage);
    if (window) pipeline.windows.push_back(*window);
    info.rolls = window.has_value();
  }
}

}  // namespace

void roll_temporaries(Costed& schedule) {
  const std::map<int, int> users = count_views(schedule.steps);
  std::optional<Sweeps> sweeps;
  for_each_body(schedule.steps, [&](std::vector<Step>& body) {
    for (Step& step : body) {
      auto* pipeline = std::get_if<Pipeline>(&step);
      if (!pipeline || pipeline->is_one_tile()) continue;
      if (!sweeps) sweeps.emplace(schedule);
      roll(*pipeline, users, *sweeps, schedule);
    }
  });
}

}  // namespace sennit::passes
