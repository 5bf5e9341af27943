#include "passes/strategy/cost.hpp"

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

/// Of the place that an instruction touches, or else of its value.
Spread spread_of(Id id, const ir::Kernel& kernel, const ir::Lanes& lanes) {
  const Instr& instr = kernel.body[id];
  if (ir::is_access(instr.kind)) return lanes.of_address(kernel, instr);
  const bool uses_array = (instr.kind == Kind::Read || instr.kind == Kind::Assign) &&
                          kernel.body[instr.args[0]].is_array();
  return lanes.spread[uses_array ? instr.operands().back() : id];
}

/// Short rows leave lanes empty. A lone short row is too cheap to deserve code of its own.
double lanes_in_use(const KernelStep& launch, const CostModel& config) {
  const int lanes = vector_lanes(launch.kernel, config);
  const std::int64_t row = launch.range.extent(launch.range.rank - 1);
  if (launch.range.rank == 1 || launch.kernel.has_inner_loop()) return lanes;
  return static_cast<double>(row) / static_cast<double>(ceil_div(row, lanes));
}

/// Lanes cannot wait for each other's locks, nor print in order; and each has its own local arrays.
bool must_be_scalar(const ir::Kernel& kernel, const ir::Nesting& nesting, const CostModel& config) {
  for (Id id = 0; id < kernel.size(); ++id) {
    if (kernel.body[id].kind != Kind::Atomic) continue;
    if (!ir::reduction_like(kernel.body[id])) return true;
    for (Id around = id; around != ir::none; around = nesting.parent[around]) {
      if (kernel.body[around].kind == Kind::Loop) return true;
    }
  }
  return kernel.scan == ir::Scan::Blocked || kernel.scan == ir::Scan::Serial ||
         kernel.has(Kind::Print) || local_bytes(kernel) > config.max_local_bytes;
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
  constexpr std::int64_t greatest = 4;
  const std::int64_t element = ir::size_of(kernel.body[access.instr].type);
  const std::int64_t step = access.step[kernel.rank - 1];
  const bool small = access.affine && !access.atomic && step > 0 && step % element == 0 &&
                     step <= greatest * element;
  return small && !kernel.has_inner_loop() ? static_cast<int>(step / element) : 0;
}

int vector_lanes(const ir::Kernel& kernel, const CostModel& config) {
  int widest = 1;
  for (const Instr& instr : kernel.body) {
    // Index arithmetic is 64-bit, but seldom reaches a vector register.
    const bool data =
        ir::is_access(instr.kind) || ir::is_variable(instr.kind) || ir::is_float(instr.type);
    if (data) widest = std::max(widest, ir::size_of(instr.type));
  }
  return std::min(config.vector_bits / 8 / widest,
                  kernel.has_inner_loop() ? ir::inner_lanes : ir::reduction_lanes);
}

Cost estimate_cost(const KernelStep& launch, const ir::Analysis& analysis, const CostModel& config,
                   std::span<const Id> row_cuts) {
  if (launch.range.size() == 0) return {};
  const ir::Kernel& kernel = launch.kernel;
  const ir::Nesting nesting(kernel.body);
  const ir::Lanes lanes(kernel, nesting, true, row_cuts);
  const double width = lanes_in_use(launch, config);
  const bool has_only_masked_vectors =
      config.masks_are_slow && launch.range.rank > 1 && !kernel.has_inner_loop() &&
      launch.range.extent(launch.range.rank - 1) < vector_lanes(kernel, config);

  Cost total;
  auto access = analysis.accesses.begin();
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
      total.depends_on_data |=
          std::ranges::count(analysis.trip_counts, id, &std::pair<Id, std::int64_t>::first) == 0;
    }
    const Spread spread = spread_of(id, kernel, lanes);
    const int stride = ir::is_access(instr.kind) ? small_stride(*access++, launch.kernel) : 0;
    Price price =
        price_of(instr, spread, spread == Spread::Varying ? stride : 0, lanes.divergent[id]);
    if (instr.kind == Kind::Apply && spread != Spread::Varying)
      price = {price.scalar, price.scalar};
    if (ir::is_access(instr.kind) && has_only_masked_vectors) price.vector *= masked_penalty;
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
  total.must_be_scalar =
      launch.ordering.needs_scalar_code || must_be_scalar(kernel, nesting, config);
  if (total.must_be_scalar) total.as_vector = 2 * total.as_scalar + 1;
  return total;
}

}  // namespace sennit::passes
