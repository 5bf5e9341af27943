#include <algorithm>
#include <map>

#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

/// The bytes that `access` may touch in the stage's first step.
ir::Interval first_row(const Access& access, const Stage& stage, const ir::Box& range) {
  ir::Interval bytes = access.first;
  for (int d = 0; d < range.rank; ++d) {
    if (d != stage.wave.dimension)
      (access.step[d] < 0 ? bytes.lo : bytes.hi) += access.step[d] * (range.extent(d) - 1);
  }
  return bytes;
}

/// Empty unless one store writes `buffer` row by row, and every access moves with it. A zero-fill
/// would be a second store, so without one nothing is read that was not written.
std::optional<RollingWindow> window_for(int buffer, const Pipeline& pipeline,
                                        const Config& config) {
  RollingWindow window{.buffer = buffer};
  for (int s = 0; s < std::ssize(pipeline.stages); ++s) {
    const Stage& stage = pipeline.stages[s];
    if (std::ranges::count(stage.buffers, buffer) == 0) continue;
    const Launch& launch = pipeline.launch_of(stage);
    if (launch.role != Role::Loop || stage.wave.dimension < 0) return std::nullopt;
    for (const Access& access : launch.analyse().accesses) {
      if (access.buffer != buffer) continue;
      const std::int64_t pitch = access.step[stage.wave.dimension];
      const ir::Interval row = first_row(access, stage, launch.range);
      const bool is_first = window.pitch == 0;
      if (pitch <= 0 || access.write != is_first) return std::nullopt;
      if (is_first) window = {.buffer = buffer, .writer = s, .pitch = pitch, .written = row};
      if (pitch != window.pitch || (is_first && row.hi - row.lo > pitch)) return std::nullopt;
      window.needed =
          window.needed.joined({row.lo - pitch * stage.wave.lag, row.hi - pitch * stage.wave.lag});
    }
  }
  const std::int64_t bytes = window.needed.hi - window.needed.lo + window.pitch * pipeline.rows;
  return window.pitch > 0 && bytes <= config.core_cache_bytes ? std::optional(window)
                                                              : std::nullopt;
}

/// By buffer: how many views name it.
std::map<int, int> count_users(const std::vector<Step>& steps) {
  std::map<int, int> users;
  for_each_launch(steps, [&](const Launch& launch) {
    for (const ir::ViewBinding& view : launch.views) ++users[view.buffer];
  });
  return users;
}

void roll_within(std::vector<Step>& steps, const std::map<int, int>& users, Schedule& schedule) {
  for (Step& step : steps) {
    if (auto* control = std::get_if<Control>(&step)) roll_within(control->body, users, schedule);
    auto* pipeline = std::get_if<Pipeline>(&step);
    if (!pipeline || pipeline->passes > 1 || pipeline->has_strips()) continue;
    if (pipeline->rows >= pipeline->places.hi - pipeline->places.lo) continue;
    for (const auto& [buffer, count] : count_users(pipeline->body)) {
      BufferInfo& info = schedule.buffers[buffer];
      if (!info.is_array || !info.fresh || info.kept || info.rotates || count != users.at(buffer))
        continue;
      const auto window = window_for(buffer, *pipeline, schedule.config);
      if (window) pipeline->windows.push_back(*window);
      info.rolls = window.has_value();
    }
  }
}

}  // namespace

void roll_temporaries(Costed& schedule) {
  roll_within(schedule.steps, count_users(schedule.steps), schedule);
}

}  // namespace sennit::passes
