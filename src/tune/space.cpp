#include "tune/space.hpp"

#include <algorithm>
#include <bit>

#include "backend/backend.hpp"
#include "support/rounding.hpp"
#include "tune/worker/wire.hpp"

namespace sennit::tune {
namespace {

using backend::doubling;
using backend::Placing;
using passes::KernelStep;
using passes::Knob;
using passes::Launch;
using passes::Step;
using Choices = std::vector<std::int64_t>;

class Surveyor {
 public:
  Surveyor(const passes::Schedule& schedule, std::span<const int> frozen)
      : schedule_(schedule), config_(schedule.config), frozen_(frozen) {}

  void visit(const std::vector<Step>& steps, bool repeats) {
    const auto kernels = std::ranges::count_if(steps, [](const Step& step) {
      const auto* launch = passes::step_as<Launch>(step);
      return launch && launch->role == graph::Role::Loop;
    });
    for (const Step& step : steps) {
      if (const auto* pipeline = std::get_if<passes::Pipeline>(&step)) {
        add_pipeline(*pipeline);
      } else if (const auto* launch = std::get_if<KernelStep>(&step)) {
        add_kernel(*launch, repeats || kernels > 1 ? Placing::CouldBeStage : Placing::Alone);
      } else if (body_of(step)) {
        const auto* control = std::get_if<passes::Control>(&step);
        visit(*body_of(step), control && !control->condition);
      }
    }
  }

  void add_decisions() {
    for (const auto& [dial, is_yes, sites, kernel] : schedule_.decisions) {
      if (are_free(sites)) add({dial, is_yes, {0, 1}, sites, kernel});
    }
  }

  std::vector<Axis> axes;

 private:
  [[nodiscard]] bool are_free(std::span<const int> sites) const {
    return std::ranges::none_of(sites,
                                [&](int site) { return std::ranges::count(frozen_, site) > 0; });
  }
  [[nodiscard]] bool is_free(const KernelStep& launch) const {
    return launch.role == graph::Role::Loop && launch.range.size() > 0 && !launch.sites.empty() &&
           are_free(launch.sites);
  }

  void add(Axis axis) {
    axis.value = config_.knobs.get(axis.dial.site, axis.dial.knob).value_or(axis.value);
    std::ranges::sort(axis.choices);
    axis.choices.erase(std::ranges::unique(axis.choices).begin(), axis.choices.end());
    if (axis.dial.site != passes::every_site && axis.choices.size() > 1 &&
        std::ranges::count(axes, axis.dial, &Axis::dial) == 0)
      axes.push_back(std::move(axis));
  }

  void add_kernel(const KernelStep& launch, Placing placing) {
    if (!is_free(launch)) return;
    for (std::size_t k = 0; k < launch.sites.size(); ++k) {
      if (k > 0 || config_.knobs.get(launch.site, Knob::Cut))
        add({{launch.sites[k], Knob::Cut}, 0, {0, 1}, launch.sites, launch.loops[k].label});
    }
    for (auto& [knob, value, choices] : backend::of(config_).knobs_of(launch, placing, schedule_))
      add({{launch.site, knob}, value, std::move(choices), launch.sites, launch.name()});
  }

  void add_pipeline(const passes::Pipeline& pipeline) {
    std::vector<int> sites;
    bool all_free = true;
    for (const Step& step : pipeline.body) {
      const auto* launch = std::get_if<KernelStep>(&step);
      // A worker cannot time a native kernel.
      all_free &= launch && (launch->role != graph::Role::Loop || is_free(*launch));
      if (!launch) continue;
      add_kernel(*launch, pipeline.is_one_tile() ? Placing::Alone : Placing::Stage);
      sites.insert(sites.end(), launch->sites.begin(), launch->sites.end());
    }
    const auto has_site = [&](const passes::Stage& stage) {
      return pipeline.launch_of(stage).site != passes::every_site;
    };
    const auto stage = std::ranges::find_if(pipeline.stages, has_site);
    if (!all_free || stage == pipeline.stages.end()) return;
    const Launch& first = pipeline.launch_of(*stage);
    const auto add_axis = [&](Knob knob, std::int64_t value, Choices choices) {
      add({{first.site, knob}, value, std::move(choices), sites, first.name()});
    };
    const std::int64_t rows = pipeline.places.hi - pipeline.places.lo;
    const std::int64_t all_columns = pipeline.strip_places.hi - pipeline.strip_places.lo;
    const auto whole_rows =
        static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(all_columns)));
    Choices columns{whole_rows};
    for (const int strips : {2, 3, 4, 6, 8, 16}) {
      if (all_columns / strips >= 64) columns.push_back(ceil_div(all_columns, strips));
    }
    add_axis(Knob::Depth, std::ssize(pipeline.stages), {1, 2, 4, 6, 8, 12, 16, 24, 32, 64});
    add_axis(Knob::Rows, pipeline.rows,
             doubling(std::max<std::int64_t>(rows >> 12, 1), rows, rows > 16 ? 4 : 2));
    add_axis(Knob::Columns, pipeline.has_strips() ? pipeline.columns : whole_rows,
             std::move(columns));
    Choices bands = doubling(config_.threads, config_.threads == 1 ? 1 : 8L * config_.threads);
    bands.push_back(1);
    add_axis(Knob::Bands, std::ssize(pipeline.seams) + 1, std::move(bands));
  }

  const passes::Schedule& schedule_;
  const passes::Config& config_;
  std::span<const int> frozen_;
};

void describe(const std::vector<Step>& steps, const passes::Schedule& schedule, Writer& writer) {
  writer(steps.size());
  for (const Step& step : steps) {
    writer(step.index());
    if (const auto* launch = passes::step_as<Launch>(step)) {
      const passes::Strategy& strategy = launch->strategy;
      writer(launch->calls, strategy.lanes, strategy.threads, strategy.tasks_per_thread);
      if (launch->is_compiled() && launch->range.size() > 0)
        writer(backend::of(schedule.config).describe_code(std::get<KernelStep>(step), schedule));
      continue;
    }
    if (const auto* front = std::get_if<passes::Pipeline>(&step))
      writer(front->passes, front->rows, front->columns, front->seams, front->threads);
    describe(*body_of(step), schedule, writer);
  }
}

}  // namespace

std::vector<Axis> space_of(const passes::Schedule& schedule, std::span<const int> frozen_sites) {
  Surveyor surveyor(schedule, frozen_sites);
  surveyor.visit(schedule.steps, false);
  surveyor.add_decisions();
  return std::move(surveyor.axes);
}

Hash code_of(const passes::Schedule& schedule) {
  Writer writer;
  describe(schedule.steps, schedule, writer);
  return hash_bytes(writer.bytes);
}

}  // namespace sennit::tune
