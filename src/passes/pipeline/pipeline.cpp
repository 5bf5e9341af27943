// From each kernel, grows a chain as far as it will go, and keeps it up to its last dependence.
#include <algorithm>

#include "passes/dependences.hpp"
#include "passes/overlap/tiles.hpp"
#include "passes/passes.hpp"
#include "passes/pipeline/chain.hpp"
#include "support/rounding.hpp"

namespace sennit::passes {
namespace {

/// A chain stops growing after this many kernels in a row that depend on nothing in it.
constexpr int max_independent_kernels = 8;

bool is_kernel(const Launch& launch) { return launch.is_compiled() || launch.role == Role::Native; }

/// Forbids streaming stores where another stage uses the buffer, and so wants it in the cache, and
/// where a tile's edge may cut a vector, since a streaming store needs whole ones.
void keep_stores_in_cache(Pipeline& pipeline) {
  std::map<int, int> users;  // by buffer
  for (const Stage& stage : pipeline.stages) {
    for (const int buffer : stage.buffers) ++users[buffer];
  }
  for (const Stage& stage : pipeline.stages) {
    Launch& launch = *step_as<Launch>(pipeline.body[stage.step]);
    const auto cuts_vectors = [&](const Cut& cut) {
      return cut.dimension + 1 == launch.range.rank && cut.grain % launch.strategy.lanes != 0;
    };
    std::vector<int>& kept = launch.strategy.kept_in_cache;
    for (int v = 0; !stage.part && v < std::ssize(launch.views); ++v) {
      const bool stays =
          users[stage.buffers[v]] > 1 || cuts_vectors(stage.wave) || cuts_vectors(stage.strip);
      if (stays && std::ranges::count(kept, v) == 0) kept.push_back(v);
    }
  }
}

class Pipeliner {
 public:
  Pipeliner(const Schedule& schedule, const Sweeps& sweeps, std::vector<Step>& steps)
      : schedule_(schedule), sweeps_(sweeps), steps_(steps), sweeps_by_step_(steps.size()) {}

  void run() && {
    for (std::size_t first = 0; first < steps_.size();) {
      if (auto* control = std::get_if<Control>(&steps_[first])) enter(*control);
      const auto* launch = step_as<Launch>(steps_[first]);
      const std::size_t end = launch && is_kernel(*launch) ? take_chain_from(first) : first;
      if (end == first) done_.push_back(std::move(steps_[first]));
      first = std::max(end, first + 1);
    }
    steps_ = std::move(done_);
  }

 private:
  void enter(Control& control) {
    const std::int64_t passes = control.condition ? 0 : control.limit.value_or(0);
    if (passes > 1) {
      control.why_passes_apart = Pipeliner(schedule_, sweeps_, control.body).take_passes(passes);
      if (control.why_passes_apart.empty()) return;
    }
    Pipeliner(schedule_, sweeps_, control.body).run();
  }

  std::string add(Chain& chain, std::size_t step, int place_in_body, int pass) {
    const auto& launch = *step_as<Launch>(steps_[step]);
    if (launch.renames()) {
      chain.rename(launch);
      return {};
    }
    if (const char* why_not = why_not_tiled(launch)) return why_not;
    if (launch.strategy.cost_depends_on_data) return "its cost depends on data";
    return chain.add(sweeps_of(step), place_in_body, pass);
  }

  const std::vector<Sweep>& sweeps_of(std::size_t step) {
    if (sweeps_by_step_[step].empty())
      sweeps_by_step_[step] = sweeps_.of(*step_as<Launch>(steps_[step]));
    return sweeps_by_step_[step];
  }

  /// A periodic boundary would need a rim, and a coarser grid would advance at the wrong pace.
  bool is_better_apart(std::size_t step, const Chain& chain) {
    const Launch& launch = *step_as<Launch>(steps_[step]);
    if (!is_kernel(launch) || why_not_tiled(launch)) return false;
    const std::vector<Sweep>& sweeps = sweeps_of(step);
    const std::int64_t rows = chain.links().empty() ? 0 : chain.links().front().sweep->rows;
    return std::ranges::all_of(sweeps, &Sweep::joins_ends) || 3 * sweeps.front().rows < 2 * rows;
  }

  /// Makes all the steps one pipeline, if that can hold several passes of them; or says why not.
  std::string take_passes(std::int64_t limit) {
    const auto can_be_stage = [](const Step& step) {
      const auto* launch = step_as<Launch>(step);
      return launch && (graph::is_traced(launch->role) || launch->role == Role::Native);
    };
    if (!std::ranges::all_of(steps_, can_be_stage))
      return "it holds a host step, a transfer, an event, dependents or a body of its own";
    Chain chain(schedule_);
    constexpr const char* nothing_carried = "no array is carried from one to the next";
    std::string why_not;
    const auto add_pass = [&](int pass) {
      for (int step = 0; step < std::ssize(steps_) && why_not.empty(); ++step)
        why_not = add(chain, step, step, pass);
      return why_not.empty() && !chain.links().empty();
    };
    int passes = 0;
    while (passes < limit && add_pass(passes)) ++passes;
    if (passes < 2) return why_not.empty() ? nothing_carried : why_not;
    const std::int64_t evened = ceil_div(limit, ceil_div(limit, passes));
    const std::span links(chain.links().begin(),
                          std::ranges::lower_bound(chain.links(), evened, {}, &Stage::pass));
    if (std::ranges::none_of(links, &Chain::Link::depends)) return nothing_carried;
    Pipeline pipeline{choose_tiles(links, schedule_), std::move(steps_)};
    keep_stores_in_cache(pipeline);
    steps_.clear();
    steps_.emplace_back(std::move(pipeline));
    return {};
  }

  /// The steps of the chain that grows from `first`. Those that it passes over may go before it.
  std::vector<std::size_t> grow(Chain& chain, std::size_t first) {
    std::vector<std::size_t> members;
    std::vector<Footprint> touched;
    int passed_over = 0;
    int independent = 0;
    for (std::size_t step = first; step < steps_.size() && passed_over < schedule_.config.lookback;
         ++step) {
      auto* launch = step_as<Launch>(steps_[step]);
      if (!launch) break;
      const std::vector<Footprint> footprints = footprints_of(steps_[step]);
      if (!is_kernel(*launch) && !launch->renames()) {
        if (!launch->is_open() || conflict(touched, footprints)) break;
        ++passed_over;
        continue;
      }
      const bool goes_first = is_better_apart(step, chain) && !conflict(touched, footprints);
      const std::string why_not =
          goes_first ? "it goes first" : add(chain, step, static_cast<int>(members.size()), 0);
      if (!why_not.empty()) {
        if (step > first && !conflict(touched, footprints)) {
          ++passed_over;
          continue;
        }
        if (step > first && launch->why_full_edge.empty())
          launch->why_full_edge = "not pipelined: " + why_not;
        break;
      }
      const auto depends = [&](const Chain::Link& link) {
        return link.step == std::ssize(members) && link.depends;
      };
      // An edge costs the pipeline little, and may let its array roll.
      const bool is_thin = is_kernel(*launch) && sweeps_of(step).front().thin;
      independent =
          std::ranges::any_of(chain.links(), depends) ? 0 : independent + (is_thin ? 1 : 4);
      if (independent > 4 * max_independent_kernels) break;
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
    Pipeline pipeline{choose_tiles(links, schedule_), {}};
    for (std::size_t step = first; step <= members.back(); ++step) {
      const bool is_member = std::ranges::binary_search(members, step);
      if (is_member && step > first) step_as<Launch>(steps_[step])->why_full_edge.clear();
      (is_member ? pipeline.body : done_).push_back(std::move(steps_[step]));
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

void pipeline(Costed& schedule) { Pipeliner(schedule, Sweeps(schedule), schedule.steps).run(); }

}  // namespace sennit::passes
