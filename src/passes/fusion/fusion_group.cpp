#include "passes/fusion/fusion_group.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "ir/reduction.hpp"
#include "ir/rewriter.hpp"
#include "passes/fusion/argument_renamer.hpp"
#include "passes/memory/byte_set.hpp"

namespace sennit::passes {
namespace {

constexpr double launch_cycles = 50;
constexpr double cycles_per_shared_array = 1;
constexpr double least_cycles_hidden = 2000;
constexpr double cost_tolerance = 1.05;
constexpr double most_cycles_beside_scan = 8;
/// An element that need not go through memory is worth compiling this much more.
constexpr int instrs_per_element_handed_on = 100;
constexpr int most_times_the_limit = 12;
/// Shorter loops stay in the first-level cache, where the number of streams does not matter.
constexpr std::int64_t streaming_iterations = 4096;

/// The arrays, or planes of them, that would travel to or from memory. A temporary first written
/// here should not.
int count_streams(const std::vector<Footprint>& earlier, const std::vector<Footprint>& later,
                  const Schedule& schedule) {
  std::vector<const Footprint*> seen;
  int streams = 0;
  for (const auto* footprints : {&earlier, &later}) {
    for (const Footprint& footprint : *footprints) {
      const auto is_same_run = [&](const Footprint* other) {
        return other->buffer == footprint.buffer && other->hull.overlaps(footprint.hull);
      };
      if (std::ranges::any_of(seen, is_same_run)) continue;
      seen.push_back(&footprint);
      const BufferInfo& buffer = schedule.buffers[footprint.buffer];
      if (buffer.is_array && (buffer.kept || !footprint.write)) ++streams;
    }
  }
  return streams;
}

/// The elements of temporaries that each iteration of `earlier` hands to `later`.
int count_handed_on(const std::vector<Footprint>& earlier, const std::vector<Footprint>& later,
                    const Schedule& schedule) {
  return static_cast<int>(std::ranges::count_if(earlier, [&](const Footprint& store) {
    return store.write && !schedule.buffers[store.buffer].kept &&
           std::ranges::any_of(later, [&](const Footprint& load) {
             return !load.write && ir::same_element(store, load);
           });
  }));
}

/// What every row of the range walks anew, as a matrix product does its right operand.
std::int64_t bytes_reread(const std::vector<Footprint>& earlier,
                          const std::vector<Footprint>& later) {
  std::map<int, std::int64_t> by_buffer;
  for (const auto* footprints : {&earlier, &later}) {
    for (const Footprint& footprint : *footprints) {
      if (footprint.step[0] != 0 || footprint.step == Footprint().step) continue;
      std::int64_t& bytes = by_buffer[footprint.buffer];
      bytes = std::max(bytes, footprint.hull.hi - footprint.hull.lo);
    }
  }
  std::int64_t total = 0;
  for (const auto& [buffer, bytes] : by_buffer) total += bytes;
  return total;
}

void append(ir::Join& fused, const ir::Join& next) {
  std::vector<Id> renamed(next.body.size());
  ir::rewrite(next.body, renamed, [&](Id /*id*/, Instr instr) {
    if (instr.kind == Kind::Index) instr.imm += 2 * fused.outputs.size();
    fused.body.push_back(instr);
    return static_cast<Id>(fused.body.size()) - 1;
  });
  for (const Id output : next.outputs) fused.outputs.push_back(renamed[output]);
  fused.identities.insert(fused.identities.end(), next.identities.begin(), next.identities.end());
}

void append(KernelStep& fused, const KernelStep& next) {
  append(fused.kernel.join, next.kernel.join);
  fused.kernel.scan = std::max(fused.kernel.scan, next.kernel.scan);
  const ArgumentRenamer rename(fused, next);
  std::vector<Id> renamed(next.kernel.body.size());
  ir::rewrite(next.kernel.body, renamed, [&](Id /*id*/, Instr instr) {
    instr = rename(instr);
    if (ir::is_check(instr.kind)) instr.imm += fused.checks.size();
    if (instr.kind == Kind::Accumulator) instr.imm += fused.results.size();
    return fused.kernel.add(instr);
  });
  const auto extend = [](auto& list, const auto& more) {
    list.insert(list.end(), more.begin(), more.end());
  };
  extend(fused.notes, next.notes);
  extend(fused.checks, next.checks);
  extend(fused.results, next.results);
  extend(fused.kernel.reductions, next.kernel.reductions);
  if (fused.site == every_site) fused.site = next.site;
  if (next.role == Role::Loop) extend(fused.loops, next.loops);
  extend(fused.sites, next.sites);
  extend(fused.calls, next.calls);
  for (const Footprint& token : next.order) {
    if (std::ranges::count(fused.order, token) == 0) fused.order.push_back(token);
  }
}

}  // namespace

FusionGroup::FusionGroup(Step step, const Config& config) : footprints_(footprints_of(step)) {
  for (const Footprint& footprint : footprints_) buffer_filter_ |= 1ULL << (footprint.buffer % 64);
  if (const auto* launch = std::get_if<KernelStep>(&step);
      launch && launch->is_open() && launch->range.rank > 0) {
    is_kernel_ = true;
    results_ = launch->results;
    if (launch->role == Role::Loop) ties_ = launch->ties;
    const ir::Analysis analysis = launch->analyse();
    cost_ = estimate_cost(*launch, analysis, config);
    last_dimension_ = best_last_dimension(*launch, analysis);
    local_bytes_ = local_bytes(launch->kernel);
    instrs_ = launch->kernel.length();
    scans_ = launch->kernel.scan != ir::Scan::None;
    prints_ = !launch->kernel.texts.empty();
    is_ordered_ = static_cast<bool>(launch->ordering);
    has_inner_loop_ = launch->kernel.has_inner_loop();
    needs_cuts_ = needs_its_rows_cut(*launch, config);
  }
  steps_.push_back(std::move(step));
}

const Source& FusionGroup::source() const {
  const auto* launch = step_as<Launch>(steps_.back());
  return launch ? launch->loops.back() : std::get<Control>(steps_.back()).source;
}

bool FusionGroup::has_loop() const {
  return is_kernel_ && step_as<Launch>(steps_.back())->role == Role::Loop;
}

bool FusionGroup::is_result(const Footprint& footprint) const {
  return std::ranges::count(results_, footprint.buffer) > 0;
}

double FusionGroup::cycles_hidden_apart_from(const FusionGroup& other,
                                             const Schedule& schedule) const {
  const std::uint64_t unrelated = ~(ties_.needs | ties_.feeds);
  if (((other.ties_.needs | other.ties_.feeds) & unrelated) == 0) return 0;
  double cycles = 0;
  for (std::size_t bit = 0; bit < schedule.hideable.size(); ++bit) {
    if (((other.ties_.needs & unrelated) >> bit & 1) != 0) cycles += schedule.hideable[bit].first;
    if (((other.ties_.feeds & unrelated) >> bit & 1) != 0) cycles += schedule.hideable[bit].second;
  }
  return std::min(cycles, cost_.best() * static_cast<double>(range().size()));
}

Dependence FusionGroup::dependence_of(const FusionGroup& later) const {
  Dependence found;
  if ((buffer_filter_ & later.buffer_filter_) == 0) return found;
  const bool same_range = is_kernel_ && later.is_kernel_ && has_range_of(later);
  for (const Footprint& a : footprints_) {
    for (const Footprint& b : later.footprints_) {
      if (a.buffer != b.buffer || !a.hull.overlaps(b.hull)) continue;
      found.shares_data = found.shares_data || a.hull.hi - a.hull.lo > ir::size_of(Type::F64);
      if (!a.write && !b.write) continue;
      if (!same_range || is_result(a) || later.is_result(b) ||
          ir::meet_across_iterations(a, b, range())) {
        return {Dependence::Kind::Full, &a, &b, true};
      }
      found.kind = Dependence::Kind::SameIteration;
    }
  }
  return found;
}

std::int64_t FusionGroup::bytes_shared_with(const FusionGroup& other) const {
  if ((buffer_filter_ & other.buffer_filter_) == 0) return 0;
  std::map<int, ByteSet> shared;
  for (const Footprint& a : footprints_) {
    for (const Footprint& b : other.footprints_) {
      if (a.buffer == b.buffer) shared[a.buffer].add(a.hull.within(b.hull));
    }
  }
  // A boundary loop spans its grid, and touches little of it.
  const std::int64_t most = std::min(range().size(), other.range().size()) * ir::size_of(Type::F64);
  std::int64_t bytes = 0;
  for (const auto& [buffer, set] : shared) bytes += std::min(set.size(), most);
  return bytes;
}

const char* FusionGroup::why_not_worth_joining(const FusionGroup& later,
                                               const Schedule& schedule) const {
  const Config& config = schedule.config;
  const auto is_cut = [&](const Step& step) {
    const auto& launch = *step_as<Launch>(step);
    return launch.role == Role::Loop && config.knobs.get(launch.site, Knob::Cut) == 1;
  };
  if (std::ranges::any_of(later.steps_, is_cut)) return "the config cuts here";
  if (local_bytes_ + later.local_bytes_ > config.max_local_bytes)
    return "their local arrays would be too large";
  if (last_dimension_ != later.last_dimension_ && range().size() > streaming_iterations)
    return "they walk memory in different orders";
  if (prints_ || later.prints_) return "a loop that prints runs alone";
  if (is_ordered_ || later.is_ordered_) return "a loop whose iterations may collide runs alone";
  if ((scans_ && !later.results_.empty()) || (later.scans_ && !results_.empty()))
    return "a scan shares its kernel with no other reduction";
  if ((scans_ || later.scans_) && (has_inner_loop_ || later.has_inner_loop_))
    return "a scan takes in no inner loop";
  const double beside_scan = scans_ ? later.cost_.best() : later.scans_ ? cost_.best() : 0;
  if (config.threads > 1 && beside_scan > most_cycles_beside_scan)
    return "a scan on several threads might do that work twice";
  const Hash body = std::get<KernelStep>(later.steps_.back()).body;
  const auto is_copy = [&](const Step& step) { return std::get<KernelStep>(step).body == body; };
  const auto handed_on = [&] { return count_handed_on(footprints_, later.footprints_, schedule); };
  if (const int instrs = instrs_ + later.instrs_; instrs > config.max_kernel_instrs) {
    const int limit = std::max({instrs_, later.instrs_, config.max_kernel_instrs}) +
                      instrs_per_element_handed_on * handed_on();
    const bool chains_copies = std::ranges::any_of(steps_, is_copy);
    if (chains_copies || instrs > std::min(limit, most_times_the_limit * config.max_kernel_instrs))
      return "the kernel would be too long";
  }
  const auto& order = step_as<Launch>(steps_.back())->order;
  const auto& later_order = step_as<Launch>(later.steps_.back())->order;
  if (!order.empty() && !later_order.empty() && order[0] != later_order[0])
    return "they are on different streams";

  if (std::ranges::count_if(steps_, is_copy) >= config.max_copies) {
    return "the kernel holds this loop many times already";
  }
  const auto reductions = std::ssize(results_) + std::ssize(later.results_);
  if (!results_.empty() && !later.results_.empty() && reductions > config.max_reductions) {
    return "the accumulators would not fit in registers";
  }
  if (range().size() > streaming_iterations) {
    const int before = count_streams(footprints_, {}, schedule);
    const int excess = count_streams(footprints_, later.footprints_, schedule) -
                       std::max(before, config.max_streams);
    if (excess > 0 && excess > handed_on()) {
      return "the kernel would stream through too many arrays at once";
    }
    const std::int64_t apart =
        std::max(bytes_reread(footprints_, {}), bytes_reread(later.footprints_, {}));
    if (apart <= config.core_cache_bytes &&
        bytes_reread(footprints_, later.footprints_) > config.core_cache_bytes)
      return "what their rows read again would no longer fit the cache";
  }

  return why_slower_joined(later, schedule);
}

const char* FusionGroup::why_slower_joined(const FusionGroup& later,
                                           const Schedule& schedule) const {
  const Config& config = schedule.config;
  const double iterations = std::max(1.0, static_cast<double>(range().size()));
  const double saved =
      launch_cycles / iterations + (dependence_of(later).shares_data ? cycles_per_shared_array : 0);
  const double hidden = std::max(cycles_hidden_apart_from(later, schedule),
                                 later.cycles_hidden_apart_from(*this, schedule));
  if (hidden > saved * iterations + least_cycles_hidden)
    return "apart, one of them hides a transfer";
  if ((needs_cuts_ && later.scans_) || (later.needs_cuts_ && scans_))
    return "beside a scan, one would have to divide its index in every iteration";
  // Beside an inner loop, the rest of a kernel is scalar code.
  const auto beside = [](const FusionGroup& group, const FusionGroup& other) {
    return other.has_inner_loop_ && !group.has_inner_loop_
               ? Cost{group.cost_.as_scalar, group.cost_.as_scalar}
               : group.cost_;
  };
  if (results_.empty() != later.results_.empty()) {
    // A reduction gives each GPU thread several iterations, and so uses fewer threads.
    const FusionGroup& plain = results_.empty() ? *this : later;
    const bool fills_device = ir::count_runs(range(), ir::reduction_block) * ir::reduction_lanes >=
                              config.resident_threads;
    if (!fills_device && plain.cost_.depends_on_data)
      return "a reduction this short would leave most of the GPU idle during the heavier loop";
  }
  if (!config.has_vector_code && !has_inner_loop_ && !later.has_inner_loop_) return nullptr;
  if ((beside(*this, later) + beside(later, *this)).best() >
      cost_tolerance * (cost_.best() + later.cost_.best()) + saved) {
    return "one is faster as scalar code and the other as vector code";
  }

  // A reduction is shared out in whole blocks; any other loop, more finely.
  if (results_.empty() != later.results_.empty() && config.threads > 1) {
    const double cycles = (results_.empty() ? cost_ : later.cost_).best() * iterations;
    const bool few_blocks = ir::count_runs(range(), ir::reduction_block) < 2L * config.threads;
    if (few_blocks && cycles > 16 * config.cycles_per_thread) {
      return "a reduction this short would leave threads idle during the heavier loop";
    }
  }
  return nullptr;
}

std::vector<std::pair<FusionGroup, FusionGroup>> FusionGroup::ways_to_part(
    const Config& config) const {
  constexpr std::size_t most_loops = 8;  // the work here grows as their square
  std::vector<std::pair<FusionGroup, FusionGroup>> ways;
  for (std::size_t k = 0; steps_.size() > 1 && steps_.size() <= most_loops && k < steps_.size();
       ++k) {
    FusionGroup one(steps_[k], config);
    if (!one.has_loop() || !one.results_.empty()) continue;
    const std::size_t first = k == 0 ? 1 : 0;
    FusionGroup rest(steps_[first], config);
    for (std::size_t other = first + 1; other < steps_.size(); ++other) {
      if (other != k) rest.absorb(FusionGroup(steps_[other], config));
    }
    if (rest.has_loop() && one.dependence_of(rest).kind == Dependence::Kind::None)
      ways.emplace_back(std::move(one), std::move(rest));
  }
  return ways;
}

int FusionGroup::traffic(const Schedule& schedule) const {
  std::set<std::pair<int, bool>> streams;
  for (const Footprint& footprint : footprints_) {
    if (!schedule.buffers[footprint.buffer].is_array) continue;
    streams.emplace(footprint.buffer, false);  // a store first reads its line
    streams.emplace(footprint.buffer, footprint.write);
  }
  return static_cast<int>(streams.size());
}

void FusionGroup::absorb(FusionGroup later) {
  for (const Footprint& footprint : later.footprints_) {
    if (std::ranges::count(footprints_, footprint) == 0) footprints_.push_back(footprint);
  }
  std::ranges::move(later.steps_, std::back_inserter(steps_));
  results_.insert(results_.end(), later.results_.begin(), later.results_.end());
  buffer_filter_ |= later.buffer_filter_;
  cost_ = cost_ + later.cost_;
  ties_ = {ties_.needs | later.ties_.needs, ties_.feeds | later.ties_.feeds};
  instrs_ += later.instrs_;
  last_dimension_ = later.last_dimension_;
  local_bytes_ += later.local_bytes_;
  scans_ |= later.scans_;
  prints_ |= later.prints_;
  has_inner_loop_ |= later.has_inner_loop_;
  needs_cuts_ |= later.needs_cuts_;
}

Step FusionGroup::into_step(Apart apart) && {
  if (steps_.size() > 1) {
    KernelStep fused{{.range = range(), .end = step_as<Launch>(steps_.front())->end}};
    fused.kernel.rank = fused.range.rank;
    fused.ties = ties_;
    for (const Step& step : steps_) append(fused, std::get<KernelStep>(step));
    steps_.front() = std::move(fused);
  }
  if (auto* launch = step_as<Launch>(steps_.front())) launch->apart = std::move(apart);
  return std::move(steps_.front());
}

}  // namespace sennit::passes
