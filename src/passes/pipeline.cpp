// From each kernel, grows a chain as far as it will go, and keeps it up to its last dependence.
#include <algorithm>

#include "ir/reduction.hpp"
#include "passes/dependences.hpp"
#include "passes/passes.hpp"
#include "passes/tile_shape.hpp"

namespace sennit::passes {
namespace {

/// So that places, which add up extents, cannot overflow.
constexpr std::int64_t max_iterations = std::int64_t{1} << 40;
constexpr std::int64_t max_blocks = 1 << 26;

bool is_kernel(const Launch& launch) { return launch.is_compiled() || launch.role == Role::Native; }

/// Null if it can run tile by tile, in any order that its footprints allow.
const char* why_not_tiled(const Launch& launch) {
  if (launch.role == Role::Native && !launch.foreign.has_reach)
    return "a native kernel declares no reach";
  if (launch.foreign.programmatic) return "a native kernel does its own waiting";
  if (launch.strategy.cost_depends_on_data) return "the cost of an iteration depends on data";
  const std::int64_t size = launch.range.size();
  if (size == 0 || size > max_iterations) return "a range is empty or enormous";
  const std::int64_t blocks = ir::count_runs(launch.range, ir::reduction_block);
  if (!launch.results.empty() && blocks > std::clamp<std::int64_t>(size / 16, 4096, max_blocks)) {
    return "a reduction would keep too many partial results";
  }
  return nullptr;
}

/// A store that bypasses the cache would take from the other stages what they came for.
void keep_stores_in_cache(Pipeline& pipeline) {
  std::map<int, int> users;  // by buffer
  for (const Stage& stage : pipeline.stages) {
    for (const int buffer : stage.buffers) ++users[buffer];
  }
  for (const Stage& stage : pipeline.stages) {
    auto& views = std::get<Launch>(pipeline.body[stage.step]).kernel.views;
    for (std::size_t v = 0; !stage.part && v < views.size(); ++v) {
      if (users[stage.buffers[v]] > 1) views[v].streaming = false;
    }
  }
}

/// Moves to `before` the Scalar arithmetic that gives the same on every pass of `body`.
void hoist_invariants(std::vector<Step>& body, std::vector<Step>& before) {
  std::map<int, int> writers;  // by buffer
  for (const Step& step : body) {
    for (const ir::Footprint& footprint : footprints_of(step))
      writers[footprint.buffer] += footprint.write ? 1 : 0;
  }
  std::vector<Step> kept;
  std::map<int, bool> seen;
  for (Step& step : body) {
    const auto* launch = std::get_if<Launch>(&step);
    const std::vector<ir::Footprint> footprints = footprints_of(step);
    const bool invariant = launch && launch->role == Role::Scalar &&
                           std::ranges::all_of(footprints, [&](const ir::Footprint& footprint) {
                             return footprint.write
                                        ? writers[footprint.buffer] == 1 && !seen[footprint.buffer]
                                        : writers[footprint.buffer] == 0;
                           });
    for (const ir::Footprint& footprint : footprints) {
      if (invariant) writers[footprint.buffer] = 0;
      seen[footprint.buffer] = true;
    }
    (invariant ? before : kept).push_back(std::move(step));
  }
  body = std::move(kept);
}

class Pipeliner {
 public:
  Pipeliner(const Schedule& schedule, const Sweeps& sweeps, std::vector<Step>& steps)
      : schedule_(schedule), sweeps_(sweeps), steps_(steps), sweeps_by_step_(steps.size()) {}

  void run() && {
    for (std::size_t first = 0; first < steps_.size();) {
      if (auto* control = std::get_if<Control>(&steps_[first])) enter(*control);
      const auto* launch = std::get_if<Launch>(&steps_[first]);
      const std::size_t end = launch && is_kernel(*launch) ? take_chain_from(first) : first;
      if (end == first) done_.push_back(std::move(steps_[first]));
      first = std::max(end, first + 1);
    }
    steps_ = std::move(done_);
  }

 private:
  void enter(Control& control) {
    if (control.runs_for_certain() && control.limit > 1) {
      hoist_invariants(control.body, done_);
      if (Pipeliner(schedule_, sweeps_, control.body).take_passes(control.limit.value_or(0)))
        return;
    }
    Pipeliner(schedule_, sweeps_, control.body).run();
  }

  std::string add(Chain& chain, std::size_t step, int place_in_body, int pass) {
    const auto& launch = std::get<Launch>(steps_[step]);
    if (launch.renames) {
      chain.rename(launch);
      return {};
    }
    if (const char* why_not = why_not_tiled(launch)) return why_not;
    if (sweeps_by_step_[step].empty()) sweeps_by_step_[step] = sweeps_.of(launch);
    return chain.add(sweeps_by_step_[step], place_in_body, pass);
  }

  /// Makes all the steps one pipeline, if that can hold several passes of them.
  bool take_passes(std::int64_t limit) {
    const auto can_be_stage = [](const Step& step) {
      const auto* launch = std::get_if<Launch>(&step);
      return launch && launch->role != Role::Host && !graph::is_marker(launch->role);
    };
    if (!std::ranges::all_of(steps_, can_be_stage)) return false;
    Chain chain(schedule_);
    const auto add_pass = [&](int pass) {
      for (int step = 0; step < std::ssize(steps_); ++step) {
        if (!add(chain, step, step, pass).empty()) return false;
      }
      return !chain.links().empty();
    };
    int passes = 0;
    while (passes < limit && add_pass(passes)) ++passes;
    if (passes < 2) return false;
    const std::int64_t evened = ceil_div(limit, ceil_div(limit, passes));
    const std::span links(chain.links().begin(),
                          std::ranges::lower_bound(chain.links(), evened, {}, &Stage::pass));
    if (std::ranges::none_of(links, &Chain::Link::depends)) return false;
    Pipeline pipeline{choose_tiles(links, schedule_.config), std::move(steps_)};
    keep_stores_in_cache(pipeline);
    steps_.clear();
    steps_.emplace_back(std::move(pipeline));
    return true;
  }

  /// The steps of the chain that grows from `first`. Those that it passes over may go before it.
  std::vector<std::size_t> grow(Chain& chain, std::size_t first) {
    std::vector<std::size_t> members;
    std::vector<ir::Footprint> touched;
    int passed_over = 0;
    for (std::size_t step = first; step < steps_.size() && passed_over < schedule_.config.lookback;
         ++step) {
      auto* launch = std::get_if<Launch>(&steps_[step]);
      if (!launch) break;
      const std::vector<ir::Footprint> footprints = footprints_of(steps_[step]);
      if (!is_kernel(*launch) && !launch->renames) {
        if (!launch->is_open() || conflict(touched, footprints)) break;
        ++passed_over;
        continue;
      }
      const std::string why_not = add(chain, step, static_cast<int>(members.size()), 0);
      if (!why_not.empty()) {
        if (launch->why_full_edge.empty() && conflict(touched, footprints))
          launch->why_full_edge = "not pipelined: " + why_not;
        break;
      }
      members.push_back(step);
      touched.insert(touched.end(), footprints.begin(), footprints.end());
    }
    return members;
  }

  /// Returns the first step that it did not take.
  std::size_t take_chain_from(std::size_t first) {
    Chain chain(schedule_);
    std::vector<std::size_t> members = grow(chain, first);
    int last = 0;
    for (const Chain::Link& link : chain.links()) last = link.depends ? link.step : last;
    if (last == 0) return first;
    members.resize(last + 1);
    const std::span links(chain.links().begin(),
                          std::ranges::upper_bound(chain.links(), last, {}, &Stage::step));
    Pipeline pipeline{choose_tiles(links, schedule_.config), {}};
    for (std::size_t step = first; step <= members.back(); ++step) {
      if (step > first) std::get<Launch>(steps_[step]).why_full_edge.clear();
      (std::ranges::binary_search(members, step) ? pipeline.body : done_)
          .push_back(std::move(steps_[step]));
    }
    keep_stores_in_cache(pipeline);
    done_.emplace_back(std::move(pipeline));
    return members.back() + 1;
  }

  const Schedule& schedule_;
  const Sweeps& sweeps_;
  std::vector<Step>& steps_;
  std::vector<std::vector<Sweep>> sweeps_by_step_;
  std::vector<Step> done_;
};

}  // namespace

void pipeline(Schedule& schedule) { Pipeliner(schedule, Sweeps(schedule), schedule.steps).run(); }

}  // namespace sennit::passes
