// A stencil reads each element of a temporary in several iterations, so its producer cannot fuse
// with it. Each of those loads can become a copy of the code that made the element instead.
#include <algorithm>
#include <map>
#include <numeric>

#include "ir/rewriter.hpp"
#include "ir/transform/dead_code.hpp"
#include "passes/dependences.hpp"
#include "passes/fusion/argument_renamer.hpp"
#include "passes/passes.hpp"
#include "passes/strategy/cost.hpp"

namespace sennit::passes {
namespace {

using PerDimension = std::array<std::int64_t, ir::max_rank>;

/// A store, and the straight-line code that makes its value.
struct Recipe {
  const KernelStep* launch;
  Access store;
  std::vector<Id> instrs;
  std::vector<Footprint> inputs;
};

std::optional<Recipe> recipe_for(int buffer, const KernelStep& launch) {
  const std::vector<Access> accesses = launch.analyse().accesses;
  if (std::ranges::count(accesses, buffer, &Access::buffer) != 1) return std::nullopt;
  const Access& store = *std::ranges::find(accesses, buffer, &Access::buffer);
  if (!store.write || !store.certain || !store.exact ||
      ir::meet_across_iterations(store, store, launch.range) ||
      std::ranges::any_of(store.step, [](std::int64_t step) { return step < 0; }))
    return std::nullopt;

  const std::vector<Instr>& body = launch.kernel.body;
  Recipe recipe{&launch, store, launch.kernel.sources_of(body[store.instr].operands().first(1))};
  for (const Id id : recipe.instrs) {
    if (!ir::is_pure(body[id].kind) && body[id].kind != Kind::Load) return std::nullopt;
  }
  for (const Access& access : accesses) {
    if (std::ranges::binary_search(recipe.instrs, access.instr)) recipe.inputs.push_back(access);
  }
  return recipe;
}

/// The steps of the producer that move its store by `bytes`. Empty if none do.
std::optional<PerDimension> steps_across(std::int64_t bytes, const Footprint& store) {
  std::array<int, ir::max_rank> order{};
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](int d) { return store.step[d]; });
  PerDimension steps{};
  for (const int d : order) {
    if (store.step[d] == 0) continue;
    steps[d] = bytes / store.step[d];
    bytes %= store.step[d];
  }
  return bytes == 0 ? std::optional(steps) : std::nullopt;
}

/// By dimension of the producer: the steps from its start to the iteration that stored what `load`
/// reads. Empty unless there always is one.
std::optional<std::array<ir::IndexMap, ir::max_rank>> find_source(const Recipe& recipe,
                                                                  const Access& load,
                                                                  const ir::Box& range) {
  const auto start = steps_across(load.first.lo - recipe.store.first.lo, recipe.store);
  if (!start || !load.exact || !load.affine) return std::nullopt;
  std::array<ir::IndexMap, ir::max_rank> source{};
  PerDimension least = *start, greatest = *start;
  for (int e = 0; e < range.rank; ++e) {
    const auto steps = steps_across(load.step[e], recipe.store);
    if (!steps) return std::nullopt;
    for (int d = 0; d < ir::max_rank; ++d) {
      source[d].step[e] = (*steps)[d];
      ((*steps)[d] < 0 ? least : greatest)[d] += (*steps)[d] * (range.extent(e) - 1);
    }
  }
  for (int d = 0; d < recipe.launch->range.rank; ++d) {
    if (least[d] < 0 || greatest[d] >= recipe.launch->range.extent(d)) return std::nullopt;
    source[d].first = (*start)[d];
  }
  return source;
}

/// Appends integer arithmetic. A large term is likely to come from a size, and so is not compiled
/// in.
class IndexWriter {
 public:
  IndexWriter(ir::Rewriter& out, KernelStep& launch) : out_(out), launch_(launch) {}

  Id write(std::int64_t first, const PerDimension& step) {
    Id sum = ir::none;
    const auto add = [&](Id term) {
      sum = sum == ir::none ? term : out_.apply(Op::Add, {sum, term});
    };
    for (int e = 0; e < launch_.range.rank; ++e) {
      if (step[e] == 0) continue;
      first -= step[e] * launch_.range.lo[e];
      const Id index = out_.index(e);
      add(step[e] == 1    ? index
          : step[e] == -1 ? out_.apply(Op::Neg, {index})
                          : out_.apply(Op::Mul, {index, number(step[e])}));
    }
    if (first != 0 || sum == ir::none) add(number(first));
    return sum;
  }

 private:
  Id number(std::int64_t value) {
    constexpr std::int64_t greatest_constant = 8;
    if (std::abs(value) <= greatest_constant) return out_.integer(value);
    return out_.add(launch_.add_size(value, out_.kernel()));
  }

  ir::Rewriter& out_;
  KernelStep& launch_;
};

/// Empty if it touches the temporary in some way that the recipe cannot serve.
std::optional<KernelStep> with_recipe(KernelStep reader, const Recipe& recipe,
                                      const Schedule& schedule) {
  const std::string& label = schedule.buffers[recipe.store.buffer].label;
  const KernelStep& producer = *recipe.launch;
  const Instr& store = producer.kernel.body[recipe.store.instr];
  std::map<Id, std::array<ir::IndexMap, ir::max_rank>> sources;  // by load
  for (const Access& access : reader.analyse().accesses) {
    if (access.buffer != recipe.store.buffer) continue;
    const auto source = find_source(recipe, access, reader.range);
    if (access.write || !source || reader.kernel.body[access.instr].type != store.type)
      return std::nullopt;
    sources[access.instr] = *source;
  }
  if (std::ssize(sources) * std::ssize(recipe.instrs) > schedule.config.max_kernel_instrs)
    return std::nullopt;

  const ArgumentRenamer rename(reader, producer);
  ir::Rewriter out(reader.kernel);
  IndexWriter indices(out, reader);
  std::vector<Id> copies(producer.kernel.body.size());
  reader.kernel = out.run([&](Id id, const Instr& instr) {
    const auto source = sources.find(id);
    if (source == sources.end()) return out.add(instr);
    for (const Id step : recipe.instrs) {
      Instr copy = rename(producer.kernel.body[step]);
      for (Id& arg : copy.operands()) arg = copies[arg];
      copies[step] =
          copy.kind != Kind::Index
              ? out.add(copy)
              : indices.write(producer.range.lo[copy.imm] + source->second[copy.imm].first,
                              source->second[copy.imm].step);
    }
    return copies[store.args[0]];
  });
  reader.notes.push_back(fmt::format("\"{}\" is computed where it is read, as {} would have", label,
                                     producer.loops.back().name()));
  reader.calls.insert(reader.calls.begin(), producer.calls.begin(), producer.calls.end());
  return reader;
}

class Inliner {
 public:
  explicit Inliner(Resolved& schedule) : schedule_(schedule), uses_(count_views(schedule.steps)) {}

  /// From the last step back, so that each producer is weighed against its readers as they end up.
  void run(std::vector<Step>& steps) {
    std::vector<bool> has_gone(steps.size());
    for (std::size_t at = steps.size(); at-- > 0;) {
      auto* producer = std::get_if<KernelStep>(&steps[at]);
      if (!producer || !is_plain(*producer) || producer->kernel.has_checks()) continue;
      for (const int buffer : buffers_used({&steps[at], 1})) {
        const BufferInfo& info = schedule_.buffers[buffer];
        if (info.is_array && !info.kept && try_inlining(buffer, std::span(steps).subspan(at)))
          has_gone[at] = producer->kernel.body.empty();
      }
    }
    std::erase_if(steps, [&](const Step& step) { return has_gone[&step - steps.data()]; });
  }

 private:
  static bool is_plain(const KernelStep& launch) {
    return launch.role == Role::Loop && launch.range.size() > 0 && !launch.end &&
           !launch.ordering && launch.order.empty() && launch.kernel.scan == ir::Scan::None;
  }

  void count_uses(const Launch& launch, int each) {
    for (const ir::ViewBinding& view : launch.views) uses_[view.buffer] += each;
  }

  [[nodiscard]] KernelStep tidied(KernelStep launch) const {
    forward_stores(schedule_, launch);
    simplify(schedule_, launch);
    launch.drop_unused_arguments();
    return launch;
  }

  [[nodiscard]] double cycles_of(const KernelStep& launch) const {
    constexpr double launch_cycles = 100;
    if (launch.kernel.body.empty()) return 0;
    const Config& config = schedule_.config;
    return launch_cycles +
           estimate_cost(launch, launch.analyse(), config, find_row_cuts(launch, config)).best() *
               static_cast<double>(launch.range.size());
  }

  /// What the cost model leaves out: the trip to a slower cache, and back. A pipeline shortens
  /// that, unless a loop of lower rank follows: the wave then runs across all the planes at once.
  [[nodiscard]] double cycles_to_move(int buffer, const Launch& producer,
                                      std::span<const Step> following) const {
    const Config& config = schedule_.config;
    const std::int64_t bytes = schedule_.buffers[buffer].bytes;
    const auto* next = following.empty() ? nullptr : step_as<KernelStep>(following.front());
    const bool crosses_planes =
        next && producer.range.rank > 2 && next->range.rank < producer.range.rank;
    const bool rolls = config.pipeline && !crosses_planes;
    const double per_byte = !config.has_vector_code                ? 1
                            : bytes > config.cache_bytes / 4       ? (rolls ? 0.2 : 0.35)
                            : bytes > config.core_cache_bytes / 32 ? 0.08
                                                                   : 0;
    return per_byte * static_cast<double>(bytes);
  }

  /// `steps` begin with the producer.
  bool try_inlining(int buffer, std::span<Step> steps) {
    auto& producer = std::get<KernelStep>(steps.front());
    const std::optional<Recipe> recipe = recipe_for(buffer, producer);
    if (!recipe) return false;

    std::vector<std::pair<KernelStep*, KernelStep>> changes;
    int uses_left = uses_[buffer] - producer.views_of(buffer);
    std::size_t seen = 0;
    for (; uses_left > 0 && seen < std::min<std::size_t>(steps.size(), schedule_.config.lookback);
         ++seen) {
      Step& step = steps[seen];
      if (conflict(recipe->inputs, footprints_of(step))) return false;
      auto* reader = std::get_if<KernelStep>(&step);
      if (!reader || reader == &producer || reader->views_of(buffer) == 0) continue;
      auto changed = is_plain(*reader) ? with_recipe(*reader, *recipe, schedule_) : std::nullopt;
      if (!changed) return false;
      changes.emplace_back(reader, tidied(*std::move(changed)));
      if (changes.back().second.kernel.length() > schedule_.config.max_kernel_instrs) return false;
      uses_left -= reader->views_of(buffer);
    }
    if (uses_left > 0 || changes.empty()) return false;

    std::vector<bool> dropped(producer.kernel.body.size());
    dropped[recipe->store.instr] = true;
    KernelStep& rest = changes.emplace_back(&producer, producer).second;
    ir::remove_dead_code(rest.kernel, dropped);
    rest = tidied(std::move(rest));

    double gain = cycles_to_move(buffer, producer, steps.subspan(seen));
    for (const auto& [old, changed] : changes) gain += cycles_of(tidied(*old)) - cycles_of(changed);
    if (!schedule_.decide(Knob::Inline, producer, gain > 0)) return false;
    for (auto& [old, changed] : changes) {
      count_uses(*old, -1);
      count_uses(*old = std::move(changed), 1);
    }
    return true;
  }

  Resolved& schedule_;
  std::map<int, int> uses_;  // by buffer: the views that name it
};

}  // namespace

void inline_producers(Resolved& schedule) {
  Inliner inliner(schedule);
  for_each_body(schedule.steps, [&](std::vector<Step>& body) { inliner.run(body); });
}

}  // namespace sennit::passes
