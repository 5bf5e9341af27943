// Loop distribution. Most of a heavy body often has nothing to do with the accesses that collide.
#include <map>

#include "ir/rewriter.hpp"
#include "ir/transform/dead_code.hpp"
#include "passes/collisions/colliding_loop.hpp"

namespace sennit::passes {
namespace {

constexpr std::int64_t most_bytes_passed = std::int64_t{1} << 30;
constexpr double least_cycles_distributed = 50000;
constexpr double least_share_saved_by_distributing = 0.2;
/// To store a value in one core's cache, and load it in another's.
constexpr double cycles_per_value_passed = 1.5;

/// Whether moving `access` to the second loop would take it past another access that it may meet.
bool meets_parallel_part(const CollidingLoop& loop, const Instr& access) {
  const KernelStep& launch = loop.launch;
  return std::ranges::any_of(launch.kernel.body, [&](const Instr& other) {
    return ir::is_access(other.kind) && (ir::writes(access.kind) || ir::writes(other.kind)) &&
           ir::share_bytes(launch.views[access.imm], launch.views[other.imm]) &&
           !loop.is_involved(other);
  });
}

/// By instruction: the colliding accesses and all that is worked out from them. Empty unless those
/// stand outside loops, and use each other only along one straight stretch of code.
std::vector<bool> find_ordered(const CollidingLoop& loop) {
  const std::vector<Instr>& body = loop.launch.kernel.body;
  std::vector<bool> is_ordered(body.size());
  for (Id id = 0, stretch = 0; id < std::ssize(body); ++id) {
    const bool is_involved = loop.is_involved(body[id]);
    if (is_involved && (loop.is_in_loop(id) || meets_parallel_part(loop, body[id]))) return {};
    is_ordered[id] = is_involved;
    for (const Id arg : body[id].operands()) {
      if (!is_ordered[arg]) continue;
      if (arg < stretch || (!is_involved && body[id].kind != Kind::Apply)) return {};
      is_ordered[id] = true;
    }
    if (ir::is_control(body[id].kind)) stretch = id;
  }
  return is_ordered;
}

class Distributor {
 public:
  Distributor(const CollidingLoop& loop, Schedule& schedule)
      : loop_(loop),
        body_(loop.launch.kernel.body),
        is_ordered_(find_ordered(loop)),
        schedule_(schedule),
        first_(loop.launch),
        second_(loop.launch),
        out_(loop.launch.kernel),
        later_(second_.kernel) {
    second_.kernel.body.clear();
    second_.kernel.reductions.clear();
    second_.kernel.join = {};
    second_.results.clear();
    for (int d = 0; d < first_.range.rank; ++d) {
      const Instr lo = ir::make(Kind::Size, Type::I64, {}, first_.sizes.size());
      first_.sizes.push_back(first_.range.lo[d]);
      steps_.push_back(out_.apply(Op::Sub, {out_.index(d), out_.add(lo)}));
      later_steps_.push_back(later_.apply(Op::Sub, {later_.index(d), later_.add(lo)}));
    }
    second_.sizes = first_.sizes;
    second_.kernel.sizes = out_.kernel().sizes = static_cast<int>(first_.sizes.size());
  }

  std::vector<KernelStep> run(bool flags_every_stretch) && {
    declare_flags(flags_every_stretch);
    first_.kernel = out_.run([&](Id id, const Instr& instr) {
      if (ir::is_control(instr.kind)) end_stretch();
      if (!is_ordered_[id]) return out_.add(instr);
      if (const auto flag = flags_.find(id); flag != flags_.end()) {
        out_.store(flag->second, steps_, out_.constant(Type::Bool, 1));
        later_.add(ir::make(Kind::If, Type::Bool, {later_.load(flag->second, later_steps_)}));
        is_guarded_ = true;
      }
      copy(id);
      return ir::none;
    });
    end_stretch();
    for (KernelStep* launch : {&first_, &second_}) {
      ir::remove_dead_code(launch->kernel);
      launch->drop_unused_arguments();
    }
    return {std::move(first_), std::move(second_)};
  }

 private:
  /// Returns the view's number, which is the same in both loops.
  ir::Bits add_array(Type type) {
    std::vector<std::int64_t> extents(first_.range.rank);
    for (int d = 0; d < first_.range.rank; ++d) extents[d] = first_.range.extent(d);
    const ir::ViewBinding array =
        make_array(schedule_, "values for the loop in order", type, extents);
    first_.views.push_back(array);
    out_.kernel().views.push_back(ir::param_for(array.layout));
    return add_view(second_, array);
  }

  /// A stretch that an iteration may skip has a flag, which says whether it did not.
  void declare_flags(bool for_every_stretch) {
    bool has_flag = false, has_exited = false;
    for (Id id = 0; id < std::ssize(body_); ++id) {
      if (ir::is_control(body_[id].kind)) {
        has_exited |= ir::is_exit(body_[id].kind);
        has_flag = false;
      }
      if (!is_ordered_[id] || std::exchange(has_flag, true)) continue;
      if (!for_every_stretch && !has_exited && loop_.facts.nesting.parent[id] == ir::none) continue;
      flags_[id] = add_array(Type::Bool);
      out_.store(flags_[id], steps_, out_.constant(Type::Bool, 0));
    }
  }

  void end_stretch() {
    if (std::exchange(is_guarded_, false)) later_.add(ir::make(Kind::End));
    copies_.clear();
  }

  /// Whether the second loop had better work it out again than load it.
  [[nodiscard]] bool is_cheap(Id id, int depth = 0) const {
    using enum Op;
    constexpr std::array quick{Cast, Select, Neg, Not, Abs, Add, Sub, Mul};
    constexpr int deepest = 4;
    const Instr& instr = body_[id];
    const bool is_simple = ir::is_leaf(instr.kind) ||
                           (instr.kind == Kind::Load && !loop_.facts.is_written(instr.imm)) ||
                           (instr.kind == Kind::Apply && std::ranges::count(quick, instr.op) > 0 &&
                            !ir::is_float(instr.operand));
    return is_simple && depth <= deepest &&
           std::ranges::all_of(instr.operands(), [&](Id arg) { return is_cheap(arg, depth + 1); });
  }

  /// Its name in the second loop.
  Id copy(Id id) {
    if (const auto found = copies_.find(id); found != copies_.end()) return found->second;
    Instr instr = body_[id];
    if (is_ordered_[id] || is_cheap(id)) {
      for (Id& arg : instr.operands()) arg = copy(arg);
      return copies_[id] = later_.add(instr);
    }
    const ir::Bits array = add_array(instr.type);
    out_.store(array, steps_, out_.renamed(id));
    return copies_[id] = later_.load(array, later_steps_);
  }

  const CollidingLoop& loop_;
  const std::vector<Instr>& body_;
  std::vector<bool> is_ordered_;
  Schedule& schedule_;
  KernelStep first_, second_;
  ir::Rewriter out_;   // of the first
  ir::Builder later_;  // of the second
  std::vector<Id> steps_, later_steps_;
  std::map<Id, ir::Bits> flags_;  // by the first ordered instruction of a stretch
  std::map<Id, Id> copies_;       // in the current stretch
  bool is_guarded_ = false;
};

}  // namespace

bool can_distribute(const CollidingLoop& loop) {
  return !loop.launch.end && loop.launch.kernel.scan == ir::Scan::None &&
         !find_ordered(loop).empty();
}

std::vector<KernelStep> distribute(const CollidingLoop& loop, const Ordering& ordering,
                                   Schedule& schedule) {
  const Config& config = schedule.config;
  const auto cycles_of = [&](const KernelStep& launch, bool is_scalar) {
    const Cost cost = estimate_cost(launch, launch.analyse(), config);
    return is_scalar ? cost.as_scalar : cost.best();
  };
  const KernelStep& launch = loop.launch;
  const double whole = cycles_of(launch, ordering.forbids_vectors(launch.kernel));
  const std::int64_t size = launch.range.size();
  if (!can_distribute(loop) || size > most_bytes_passed ||
      whole * static_cast<double>(size) < least_cycles_distributed)
    return {};
  const std::size_t buffers = schedule.buffers.size();
  std::vector<KernelStep> both = Distributor(loop, schedule).run(false);
  // The first loop makes the checks, so the second must depend on it, even if it needs no value.
  if (schedule.buffers.size() == buffers) both = Distributor(loop, schedule).run(true);
  const auto passed = static_cast<std::int64_t>(schedule.buffers.size() - buffers);
  const double apart = cycles_of(both[0], false) / config.threads + cycles_of(both[1], true) +
                       cycles_per_value_passed * static_cast<double>(passed);
  if (apart > (1 - least_share_saved_by_distributing) * whole ||
      passed * size * ir::size_of(Type::F64) > most_bytes_passed) {
    schedule.buffers.resize(buffers);
    return {};
  }
  both[1].ordering = ordering;
  both[1].ordering.needs_scalar_code = true;
  return both;
}

}  // namespace sennit::passes
