#include "passes/schedule.hpp"

#include <algorithm>
#include <utility>

namespace sennit::passes {
namespace {

void add_buffers(std::span<const Step> steps, std::vector<int>& buffers) {
  for (const Step& step : steps) {
    if (const auto* launch = step_as<Launch>(step)) {
      for (const ir::ViewBinding& view : launch->views) buffers.push_back(view.buffer);
      buffers.insert(buffers.end(), launch->results.begin(), launch->results.end());
      if (launch->end) buffers.push_back(launch->end->buffer);
      continue;
    }
    if (const auto* control = std::get_if<Control>(&step)) {
      if (control->condition) buffers.push_back(*control->condition);
      if (control->passes) buffers.push_back(*control->passes);
    }
    add_buffers(*body_of(step), buffers);
  }
}

}  // namespace

int Schedule::add_buffer(std::string label, const graph::BufferFacts& facts) {
  const auto buffer = static_cast<int>(buffers.size());
  buffers.push_back({facts, std::move(label)});
  return buffers.back().memory = buffer;
}

bool Schedule::decide(Knob knob, const KernelStep& launch, bool by_default) {
  const bool is_yes = config.knobs.get(launch.site, knob).value_or(by_default) != 0;
  if (launch.site != every_site)
    decisions.push_back({{launch.site, knob}, is_yes, launch.sites, launch.name()});
  return is_yes;
}

const std::vector<Step>* body_of(const Step& step) {
  return std::visit(
      [](const auto& kind) -> const std::vector<Step>* {
        if constexpr (std::is_base_of_v<Launch, std::decay_t<decltype(kind)>>) {
          return nullptr;
        } else {
          return &kind.body;
        }
      },
      step);
}

std::vector<Step>* body_of(Step& step) {
  return const_cast<std::vector<Step>*>(body_of(std::as_const(step)));
}

int batch_of(const Step& step) {
  if (const auto* control = std::get_if<Control>(&step)) return control->batch;
  const auto* launch = step_as<Launch>(step);
  return launch ? launch->batch : no_batch;
}

bool holds_transfer(const Step& step) {
  const std::vector<Step>* body = body_of(step);
  return body ? std::ranges::any_of(*body, holds_transfer)
              : std::holds_alternative<TransferStep>(step);
}

Footprint value_footprint(int buffer, Type type, bool write) {
  const ir::Interval bytes{0, ir::size_of(type)};
  return {.buffer = buffer, .write = write, .dense = true, .first = bytes, .hull = bytes};
}

std::vector<Footprint> footprints_of(const Step& step) {
  std::vector<Footprint> all;
  if (const auto* launch = step_as<Launch>(step)) {
    if (launch->end) all.push_back(value_footprint(launch->end->buffer, launch->end->type, false));
    for (const Access& access : launch->analyse().accesses) {
      if (access.atomic) all.emplace_back(access).write = false;
      all.push_back(access);
    }
    for (std::size_t r = 0; r < launch->results.size(); ++r) {
      all.push_back(value_footprint(launch->results[r],
                                    std::get<KernelStep>(step).kernel.reductions[r].type, true));
    }
    all.insert(all.end(), launch->order.begin(), launch->order.end());
    return all;
  }
  const auto* control = std::get_if<Control>(&step);
  if (control && control->condition)
    all.push_back(value_footprint(*control->condition, Type::Bool, false));
  for (const Step& inner : *body_of(step)) {
    for (Footprint footprint : footprints_of(inner)) {
      footprint.dense = footprint.dense && (!control || control->runs_for_certain());
      all.push_back(footprint);
    }
  }
  if (control && control->passes) all.push_back(value_footprint(*control->passes, Type::I64, true));
  return all;
}

std::vector<int> buffers_used(std::span<const Step> steps) {
  std::vector<int> buffers;
  add_buffers(steps, buffers);
  std::ranges::sort(buffers);
  buffers.erase(std::ranges::unique(buffers).begin(), buffers.end());
  return buffers;
}

std::map<int, int> count_views(std::span<const Step> steps) {
  std::map<int, int> counts;
  for_each_launch(steps, [&](const Launch& launch) {
    for (const ir::ViewBinding& view : launch.views) ++counts[view.buffer];
  });
  return counts;
}

bool uses_exposed_memory(const Step& step, const Schedule& schedule) {
  return std::ranges::any_of(buffers_used({&step, 1}),
                             [&](int buffer) { return schedule.buffers[buffer].exposed; });
}

}  // namespace sennit::passes
