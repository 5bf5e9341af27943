// Each band is a task for the pool. Whichever of two neighbours ends last runs the wedge between
// them, so no thread ever waits. See passes/wavefront.hpp.
#include "backend/cpu/run/executables.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include "backend/control.hpp"
#include "backend/cpu/run/stage.hpp"
#include "support/threads/first_exception.hpp"
#include "support/threads/polling.hpp"
#include "support/threads/thread_pool.hpp"

namespace sennit::backend::cpu {
namespace {

/// Further than any place.
constexpr std::int64_t far_away = std::int64_t{1} << 61;

ir::Interval shifted(ir::Interval interval, std::int64_t by) {
  return {interval.lo + by, interval.hi + by};
}

/// Narrows `tile` to `steps` of the cut; false if none are left.
bool narrow(ir::Box& tile, const passes::Cut& cut, ir::Interval steps) {
  if (cut.scale > 1) steps = cut.indices_at(steps);
  if (steps.empty()) return false;
  if (cut.dimension < 0) return true;
  tile.hi[cut.dimension] = tile.lo[cut.dimension] + steps.hi;
  tile.lo[cut.dimension] += steps.lo;
  return true;
}

class Wave final : public Executable {
 public:
  Wave(const passes::Pipeline& pipeline, const Schedule& schedule, Meters* meters)
      : pipeline_(pipeline), arrivals_(pipeline.seams.size()), name_("kernel", "pipeline") {
    std::vector<Ready> renamers;
    for (const Step& step : pipeline.body) {
      const auto& launch = *passes::step_as<Launch>(step);
      probes_.emplace_back("tile", launch, meters, pipeline.threads);
      has_native_ |= launch.role == graph::Role::Native;
      if (launch.renames()) renamers.push_back(make_renamer(launch));
    }
    renames_ = make_sequence(std::move(renamers));
    for (const passes::Stage& stage : pipeline.stages) {
      stages_.push_back(make_stage(stage, pipeline.launch_of(stage), schedule));
      for (const int buffer : stage.buffers) {
        if (schedule.buffers[buffer].rotates) rotating_[buffer] = nullptr;
      }
    }
    for (std::size_t band = 0; !pipeline.windows.empty() && band <= pipeline.seams.size(); ++band)
      windows_.emplace_back(pipeline);
  }

  void bind(const Arguments& arguments) override {
    arguments_ = arguments;
    for (auto& [buffer, address] : rotating_) address = arguments.addresses[buffer];
    renames_->bind(arguments);
    for (const auto& stage : stages_) stage->bind(arguments);
    for (RollingWindows& windows : windows_) windows.bind(arguments);
  }

  void run() override { repeat(1); }

  void repeat(std::int64_t passes) override {
    for (; passes > 0; passes -= pipeline_.passes) {
      interrupt::throw_if_any();
      sweep(std::min<std::int64_t>(passes, pipeline_.passes));
    }
  }

 private:
  /// The iterations whose t + lag is in `places`, and whose t + back is in `backs`.
  struct Region {
    ir::Interval places;
    ir::Interval backs;
    RollingWindows* windows = nullptr;
  };

  void sweep(std::int64_t passes) {
    const timeline::Span span(name_);
    const auto has_moved = [&](const auto& entry) {
      return arguments_.addresses[entry.first] != entry.second;
    };
    if (std::ranges::any_of(rotating_, has_moved)) bind(arguments_);
    const auto& stages = pipeline_.stages;
    const auto count = static_cast<int>(
        std::ranges::lower_bound(stages, passes, {}, &passes::Stage::pass) - stages.begin());
    for (int s = 0; s < count; ++s) {
      if (stages[s].is_early) stages_[s]->run({}, nullptr);
      stages_[s]->take_snapshots();
    }
    const auto task = [&](int band) { run_band(band, count); };
    if (const int bands = static_cast<int>(pipeline_.seams.size()) + 1; pipeline_.threads > 1) {
      has_native_ ? ThreadPool::shared().run(bands, pipeline_.threads, task)
                  : ThreadPool::shared().run_kernels(bands, pipeline_.threads, task);
    } else {
      for (int band = 0; band < bands; ++band) task(band);
    }
    for (int s = 0; s < count && !exception_.caught(); ++s) {
      if (!stages[s].is_early) run_rim(s);
      stages_[s]->deliver_results();
    }
    renames_->repeat(passes);
    exception_.rethrow();
    for (const Probe& probe : probes_) probe.count(passes);
  }

  void run_rim(int s) {
    const passes::Stage& stage = pipeline_.stages[s];
    const Launch& launch = pipeline_.launch_of(stage);
    const std::array ends = stage.rim();
    const auto run_end = [&](int end) {
      if (ir::Box tile = launch.range; narrow(tile, stage.wave, ends[end]))
        exception_.attempt(
            [&] { probes_[stage.step].time([&] { stages_[s]->run(tile, nullptr); }); });
    };
    if (ends[0].empty() || ends[1].empty()) return run_end(ends[0].empty() ? 1 : 0);
    ThreadPool::shared().run(2, std::min(pipeline_.threads, launch.strategy.threads), run_end);
  }

  void run_band(std::size_t band, int stages) {
    const std::vector<std::int64_t>& seams = pipeline_.seams;
    const bool is_first = band == 0;
    const bool is_last = band == seams.size();
    const Region region{.places = {is_first ? pipeline_.places.lo : seams[band - 1],
                                   is_last ? pipeline_.places.hi : seams[band]},
                        .backs = {is_first ? -far_away : seams[band - 1], far_away},
                        .windows = windows_.empty() ? nullptr : &windows_[band]};
    exception_.attempt([&] { run_region(region, stages); });
    if (!is_first) arrive(band - 1, stages);
    if (!is_last) arrive(band, stages);
  }

  void arrive(std::size_t seam, int stages) {
    if (arrivals_[seam].fetch_add(1, std::memory_order_acq_rel) % 2 == 0) return;
    const std::int64_t at = pipeline_.seams[seam];
    exception_.attempt([&] { run_region({{at, at + pipeline_.spread}, {-far_away, at}}, stages); });
  }

  void run_region(const Region& region, int stages) {
    if (region.windows) region.windows->start(region.places.lo);
    for (std::int64_t column = pipeline_.strip_places.lo; column < pipeline_.strip_places.hi;
         column += pipeline_.columns) {
      for (std::int64_t place = region.places.lo; place < region.places.hi;
           place += pipeline_.rows) {
        if (region.windows) region.windows->advance(place);
        const ir::Interval places{place, std::min(place + pipeline_.rows, region.places.hi)};
        for (int s = 0; s < stages; ++s)
          run_tile(s, region, places, {column, column + pipeline_.columns});
      }
    }
  }

  void run_tile(int s, const Region& region, ir::Interval places, ir::Interval columns) {
    const passes::Stage& stage = pipeline_.stages[s];
    const passes::Cut& wave = stage.wave;
    const ir::Interval steps =
        shifted(places, -wave.lag).within(shifted(region.backs, -wave.back)).within(stage.core);
    ir::Box tile = pipeline_.launch_of(stage).range;
    if (!narrow(tile, wave, steps) ||
        !narrow(tile, stage.strip,
                shifted(columns, -stage.strip.lag).within({0, stage.strip.steps})))
      return;
    probes_[stage.step].time([&] { stages_[s]->run(tile, region.windows); });
    polling::poll();
    if (region.windows) region.windows->publish(s, steps);
  }

  const passes::Pipeline& pipeline_;
  Arguments arguments_;
  std::vector<std::unique_ptr<StageRunner>> stages_;
  std::vector<Probe> probes_;  // by step
  Ready renames_;
  std::map<int, std::byte*> rotating_;           // each such buffer, and its address when bound
  std::deque<RollingWindows> windows_;           // by band
  std::vector<std::atomic<unsigned>> arrivals_;  // by seam: odd while one neighbour has ended
  FirstException exception_;
  bool has_native_ = false;
  timeline::Name name_;
};

}  // namespace

Ready make_pipeline(const passes::Pipeline& pipeline, const Schedule& schedule, Meters* meters) {
  return std::make_unique<Wave>(pipeline, schedule, meters);
}

}  // namespace sennit::backend::cpu
