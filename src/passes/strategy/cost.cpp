#include "passes/strategy/cost.hpp"

#include <map>

#include <fmt/ranges.h>

#include "ir/analysis/lanes.hpp"
#include "ir/reduction.hpp"

namespace sennit::passes {
namespace {

using ir::Spread;

constexpr double least_unknown_trips = 16;
constexpr double idle_lane_penalty = 1.3;
constexpr double masked_penalty = 4;
constexpr double latency_cycles = 4;
/// Low, since copies that prove needless cost more than locks that prove frequent.
constexpr double share_of_guarded_atomics = 0.1;

constexpr int greatest_lone_stride = 4;

int stride_up_to(std::int64_t greatest, const Access& access, const ir::Kernel& kernel) {
  const std::int64_t element = ir::size_of(kernel.body[access.instr].type);
  const std::int64_t step = access.step_along_row.value_or(0);
  const bool small =
      !access.atomic && step > 0 && step % element == 0 && step <= greatest * element;
  return small ? static_cast<int>(step / element) : 0;
}

/// Cycles for one scalar instruction, for one on a whole vector, and more for each of its lanes.
struct Price {
  double scalar = 0;
  double vector = 0;
  double per_lane = 0;
};

Price price_of_apply(const Instr& instr) {
  if (ir::traits_of(instr.op).family == ir::Family::CLibrary) return {20, 5, 25};
  if (ir::is_library_call(instr.op)) return {40, 60};
  if (instr.op == Op::Gcd) return {100, 200};
  if (ir::is_half(instr.type) && instr.op != Op::Select) return {3, 3};  // it is rounded
  const bool divides = instr.op == Op::Div || instr.op == Op::Mod;
  if (divides && instr.type == Type::I32) return {5, 3, 1.5};  // as doubles
  if (divides && !ir::is_float(instr.type)) return {5, 2, 6};
  if (divides || instr.op == Op::Sqrt) return {5, 2, 1};
  const bool saturates =
      instr.op == Op::Cast && ir::is_float(instr.operand) && ir::is_integer(instr.type);
  if (saturates && ir::size_of(instr.type) <= 4) return {2, 2};
  return ir::is_float(instr.operand) ? Price{0.5, 0.5} : Price{0.25, 0.5};
}

/// `stride` is 0 unless it is known and small. An atomic is priced as on one thread.
Price price_of(const Instr& instr, Spread address, int stride, bool divergent) {
  if (instr.kind == Kind::Apply) return price_of_apply(instr);
  if (instr.kind == Kind::Atomic) return {2, 2, 3};
  if (instr.kind == Kind::Prefix) return {0.5, 6};
  if (instr.kind == Kind::Read && instr.args[1] != ir::none)
    return address == Spread::Varying ? Price{0.5, 4, 1.2} : Price{0.1, 0.2};
  if (instr.kind == Kind::Assign && instr.args[2] != ir::none)
    return address == Spread::Varying ? Price{1, 4, 3} : Price{0.1, 0.2};
  if (stride > greatest_lone_stride)
    return instr.kind == Kind::Load ? Price{0.5, 2.5} : Price{1, 4};
  if (stride > 0)
    return instr.kind == Kind::Load ? Price{0.5, 1.5 * stride} : Price{1, 3.0 * stride};
  if (instr.kind == Kind::Load)
    return address == Spread::Varying ? Price{0.5, 4, 1.2} : Price{0.5, 1};
  if (instr.kind == Kind::Store) return address == Spread::Varying ? Price{1, 4, 3} : Price{1, 2};
  if (ir::is_loop(instr.kind)) return {1, divergent ? 3.0 : 1.0};
  if (instr.kind == Kind::If || ir::is_exit(instr.kind)) return {divergent ? 2.0 : 0.5, 1};
  return {};
}

/// A loop whose length is data is taken to share out the largest view that it walks.
double trips_of(Id loop, Id end, const KernelStep& launch, const ir::Analysis& analysis) {
  const auto known =
      std::ranges::find(analysis.trip_counts, loop, &std::pair<Id, std::int64_t>::first);
  if (known != analysis.trip_counts.end()) return static_cast<double>(known->second);
  double trips = least_unknown_trips;
  for (Id id = loop; id < end; ++id) {
    const Instr& instr = launch.kernel.body[id];
    const auto is_counter = [&](Id index) { return launch.kernel.as_written(index) == loop; };
    if (!ir::is_access(instr.kind) || std::ranges::none_of(instr.indices(), is_counter)) continue;
    const auto elements = static_cast<double>(launch.views[instr.imm].layout.size());
    trips = std::max(trips, elements / static_cast<double>(launch.range.size()));
  }
  return trips;
}

/// Whether each pass of a loop waits for this Assign's last value, in more passes than the CPU can
/// look past.
bool carries_a_sum(Id assign, const ir::Kernel& kernel, const ir::Nesting& nesting,
                   const ir::Analysis& analysis) {
  constexpr std::int64_t least_trips = 64;
  const Id loop = nesting.parent[assign], variable = kernel.body[assign].args[0];
  const auto trips =
      std::ranges::find(analysis.trip_counts, loop, &std::pair<Id, std::int64_t>::first);
  return trips != analysis.trip_counts.end() && trips->second >= least_trips && variable < loop &&
         !kernel.body[loop].is_inner() && !kernel.body[variable].is_array() &&
         ir::is_float(kernel.body[variable].type);
}

/// For a long serial loop: the cycles from loading what an earlier pass stored to storing again.
double recurrence_cycles(Id loop, const ir::Kernel& kernel, const ir::Nesting& nesting,
                         const ir::Analysis& analysis) {
  constexpr double reload_cycles = 8, division_cycles = 13, call_cycles = 60;
  const auto trips =
      std::ranges::find(analysis.trip_counts, loop, &std::pair<Id, std::int64_t>::first);
  if (trips == analysis.trip_counts.end() || trips->second < 16 || kernel.body[loop].is_inner())
    return 0;
  const auto first = std::ranges::lower_bound(analysis.accesses, loop, {}, &Access::instr);
  const std::span inside(
      first, std::ranges::lower_bound(analysis.accesses, nesting.end[loop], {}, &Access::instr));
  std::map<Id, double> ready;  // when each value that waits on an earlier pass is
  for (const Access& load : inside) {
    const auto feeds = [&](const Access& store) {
      return store.write && store.affine && store.step == load.step && store.first != load.first &&
             ir::meet_within_iteration(store, load);
    };
    if (!load.write && std::ranges::any_of(inside, feeds)) ready[load.instr] = reload_cycles;
  }
  double longest = 0;
  for (Id id = loop + 1; !ready.empty() && id < nesting.end[loop]; ++id) {
    const Instr& instr = kernel.body[id];
    if (ir::is_loop(instr.kind)) return 0;
    double start = 0;
    for (const Id arg : instr.operands())
      start = std::max(start, ready.contains(arg) ? ready[arg] : 0);
    if (instr.kind == Kind::Store) longest = std::max(longest, start);
    if (start == 0 || instr.kind != Kind::Apply) continue;
    ready[id] = start + (ir::is_library_call(instr.op)                 ? call_cycles
                         : instr.op == Op::Div || instr.op == Op::Sqrt ? division_cycles
                         : ir::is_float(instr.type)                    ? latency_cycles
                                                                       : 1);
  }
  return longest;
}

/// Of the place that an instruction touches, or else of its value.
Spread spread_of(Id id, const ir::Kernel& kernel, const ir::Lanes& lanes) {
  const Instr& instr = kernel.body[id];
  if (ir::is_access(instr.kind)) return lanes.of_address(kernel, instr);
  const bool uses_array = (instr.kind == Kind::Read || instr.kind == Kind::Assign) &&
                          kernel.body[instr.args[0]].is_array();
  return lanes.spread[uses_array ? instr.operands().back() : id];
}

/// Short rows leave lanes empty. A lone short row is too cheap to deserve code of its own.
double lanes_in_use(const KernelStep& launch, std::int64_t row, const CostModel& config) {
  const int lanes = vector_lanes(launch.kernel, config);
  if (launch.range.rank == 1 || launch.kernel.has_inner_loop()) return lanes;
  return static_cast<double>(row) / static_cast<double>(ceil_div(row, lanes));
}

/// Lanes cannot wait for each other's locks, nor print in order; and each has its own local arrays.
const char* why_never_vectors(const KernelStep& launch, const ir::Nesting& nesting,
                              const CostModel& config) {
  const ir::Kernel& kernel = launch.kernel;
  if (launch.ordering.forbids_vectors(kernel)) return "neighbouring iterations may collide";
  for (Id id = 0; id < kernel.size(); ++id) {
    if (kernel.body[id].kind != Kind::Atomic) continue;
    bool may_wait = !ir::reduction_like(kernel.body[id]);
    for (Id around = id; around != ir::none; around = nesting.parent[around])
      may_wait |= kernel.body[around].kind == Kind::Loop;
    if (may_wait) return "its atomics may wait for other iterations";
  }
  if (kernel.scan == ir::Scan::Blocked || kernel.scan == ir::Scan::Serial)
    return "each iteration needs the result so far";
  if (kernel.has(Kind::Print)) return "it prints";
  return local_bytes(kernel) > config.max_local_bytes ? "its local arrays are too large" : nullptr;
}

}  // namespace

double estimate_cycles(const std::vector<Step>& steps, const Passes& passes) {
  double cycles = 0;
  for (const Step& step : steps) {
    if (const auto* launch = step_as<Launch>(step)) {
      if (launch->role == Role::Loop) cycles += launch->strategy.cycles / launch->strategy.threads;
      continue;
    }
    const auto* control = std::get_if<Control>(&step);
    cycles += static_cast<double>(control ? passes.of(*control) : 1) *
              estimate_cycles(*body_of(step), passes);
  }
  return cycles;
}

std::int64_t local_bytes(const ir::Kernel& kernel) {
  std::int64_t bytes = 0;
  for (const Instr& instr : kernel.body)
    bytes += instr.is_array() ? static_cast<std::int64_t>(instr.imm) * ir::size_of(instr.type) : 0;
  return bytes;
}

int best_last_dimension(const KernelStep& launch, const ir::Analysis& analysis) {
  constexpr std::int64_t least_row = 8;
  const int last = launch.range.rank - 1;
  const bool order_shows =
      !launch.results.empty() || !launch.kernel.texts.empty() || launch.end || launch.ordering;
  if (order_shows || launch.kernel.has_inner_loop()) return last;
  // By dimension: the accesses that it moves by an element.
  std::array<int, ir::max_rank> in_order{};
  for (const Access& access : analysis.accesses) {
    const std::int64_t element = ir::size_of(launch.kernel.body[access.instr].type);
    for (int d = 0; d <= last; ++d)
      in_order[d] += access.step[d] != 0 && std::abs(access.step[d]) <= 2 * element ? 1 : 0;
  }
  const auto best = static_cast<int>(std::ranges::max_element(in_order) - in_order.begin());
  return in_order[best] > in_order[last] && launch.range.extent(best) >= least_row ? best : last;
}

int small_stride(const Access& access, const ir::Kernel& kernel) {
  const int stride = stride_up_to(greatest_lone_stride, access, kernel);
  return stride > 0 && !kernel.has_inner_loop() ? stride : 0;
}

std::vector<int> interleaved_strides(std::span<const Access> accesses, const ir::Kernel& kernel) {
  const std::int64_t greatest = kernel.has_inner_loop() ? 0 : 16;
  const auto stride_of = [&](const Access& access) {
    const int stride = stride_up_to(greatest, access, kernel);
    return stride > greatest_lone_stride && !(access.certain && access.exact) ? 0 : stride;
  };
  const auto record_of = [&](const Access& access) {
    const std::int64_t step = access.step[kernel.rank - 1];
    return std::tuple(access.buffer, access.write, access.step, floor_div(access.first.lo, step));
  };
  std::map<decltype(record_of(accesses[0])), int> fields;
  for (const Access& access : accesses) {
    if (stride_of(access) > greatest_lone_stride) ++fields[record_of(access)];
  }
  std::vector<int> strides;
  strides.reserve(accesses.size());
  for (const Access& access : accesses) {
    const int stride = stride_of(access);
    const bool has_gaps = stride > greatest_lone_stride &&
                          fields[record_of(access)] < (access.write ? stride : stride / 2);
    strides.push_back(has_gaps ? 0 : stride);
  }
  return strides;
}

int vector_lanes(const ir::Kernel& kernel, const CostModel& config) {
  int widest = 1;
  for (const Instr& instr : kernel.body) {
    // Index arithmetic is 64-bit, but seldom reaches a vector register. Nor does a loop's counter.
    const bool is_counter =
        instr.kind == Kind::Load && instr.indices().empty() && instr.type == Type::I64;
    const bool data = (ir::is_access(instr.kind) && !is_counter) || ir::is_variable(instr.kind) ||
                      ir::is_float(instr.type);
    if (data) widest = std::max(widest, ir::size_of(instr.type));
  }
  return std::min(config.vector_bits / 8 / widest,
                  kernel.has_inner_loop() ? ir::inner_lanes : ir::reduction_lanes);
}

std::string why_scalar(const KernelStep& launch, const Schedule& schedule) {
  const Config& config = schedule.config;
  const ir::Kernel& kernel = launch.kernel;
  const ir::Nesting nesting(kernel.body);
  if (const char* reason = why_never_vectors(launch, nesting, config)) return reason;
  if (config.knobs.get(launch.site, Knob::Lanes)) return "the config says so";
  const ir::Lanes lanes(kernel, nesting, true, find_row_cuts(launch, config));
  std::vector<std::string> scattered;
  for (const Instr& instr : kernel.body) {
    if (!ir::is_access(instr.kind) || lanes.of_address(kernel, instr) != Spread::Varying) continue;
    const std::string& label = schedule.buffers[launch.views[instr.imm].buffer].label;
    if (std::ranges::count(scattered, label) == 0) scattered.push_back(label);
  }
  if (!scattered.empty())
    return fmt::format("neighbouring iterations do not touch neighbouring elements of \"{}\"",
                       fmt::join(scattered, "\", \""));
  if (launch.range.extent(launch.range.rank - 1) < vector_lanes(kernel, config))
    return "its rows are shorter than a vector";
  if (std::ranges::count(lanes.divergent, true) > 0) return "its iterations take different paths";
  return "its operations are no faster on vectors";
}

Cost estimate_cost(const KernelStep& launch, const ir::Analysis& analysis, const CostModel& config,
                   std::span<const Id> row_cuts) {
  if (launch.range.size() == 0) return {};
  const ir::Kernel& kernel = launch.kernel;
  const ir::Nesting nesting(kernel.body);
  const ir::Lanes lanes(kernel, nesting, true, row_cuts);
  const std::int64_t row = collapse_rows(launch, analysis, config).length;
  const double width = lanes_in_use(launch, row, config);
  const bool has_only_masked_vectors = config.masks_are_slow && launch.range.rank > 1 &&
                                       !kernel.has_inner_loop() &&
                                       row < vector_lanes(kernel, config);

  Cost total{.row = row};
  const std::vector<int> strides = interleaved_strides(analysis.accesses, kernel);
  std::size_t accesses_seen = 0;
  std::vector<Cost> weights{{1, 1, false, 1}};  // how often the code at each depth runs
  for (Id id = 0; id < kernel.size(); ++id) {
    const Instr& instr = kernel.body[id];
    if (ir::opens(instr.kind)) weights.push_back(weights.back());
    if (instr.kind == Kind::End) weights.pop_back();
    Cost& weight = weights.back();
    if (instr.kind == Kind::If || ir::is_exit(instr.kind))
      weight.atomics *= share_of_guarded_atomics;
    if (ir::is_loop(instr.kind)) {
      const double trips = trips_of(id, nesting.end[id], launch, analysis);
      weight.as_scalar *= trips;
      weight.as_vector *= trips * (lanes.divergent[id] ? idle_lane_penalty : 1);
      const double waiting = recurrence_cycles(id, kernel, nesting, analysis);
      total.as_scalar += weight.as_scalar * waiting;
      total.as_vector += weight.as_vector * waiting / (lanes.wide[id] ? width : 1);
      total.depends_on_data |=
          std::ranges::count(analysis.trip_counts, id, &std::pair<Id, std::int64_t>::first) == 0;
    }
    const Spread spread = spread_of(id, kernel, lanes);
    const Access* access = ir::is_access(instr.kind) ? &analysis.accesses[accesses_seen] : nullptr;
    const int stride = access ? strides[accesses_seen++] : 0;
    Price price =
        price_of(instr, spread, spread == Spread::Varying ? stride : 0, lanes.divergent[id]);
    if (instr.kind == Kind::Apply && spread != Spread::Varying)
      price = {price.scalar, price.scalar};
    // Only affine stores can be bundled to fill each other's gaps.
    const bool masks_gaps = config.masks_are_slow && stride > 1 && access->write && !access->affine;
    if ((access && has_only_masked_vectors) || masks_gaps) price.vector *= masked_penalty;
    if (instr.kind == Kind::Assign && carries_a_sum(id, kernel, nesting, analysis))
      price = {latency_cycles, latency_cycles / 2};
    total.atomics += instr.kind == Kind::Atomic ? weight.as_scalar * weight.atomics : 0;
    total.as_scalar += weight.as_scalar * price.scalar;
    if (ir::is_float(instr.type) && (instr.kind == Kind::Apply || spread != Spread::Uniform))
      total.on_floats += weight.as_scalar * price.scalar;
    total.as_vector +=
        weight.as_vector * (lanes.wide[id] ? price.vector / width + price.per_lane : price.scalar);
  }
  if (kernel.has_inner_loop()) total.as_scalar = total.as_vector;  // its author asked for vectors
  total.must_be_scalar = why_never_vectors(launch, nesting, config) != nullptr;
  if (total.must_be_scalar) total.as_vector = 2 * total.as_scalar + 1;
  return total;
}

}  // namespace sennit::passes
