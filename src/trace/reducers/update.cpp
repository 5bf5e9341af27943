#include "trace/reducers/update.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "ir/evaluate.hpp"

namespace sennit::trace {
namespace {

/// With more combinations of samples than this, as many are drawn at random.
constexpr std::size_t most_trials = 8192;

class Cutter {
 public:
  Cutter(const ValueGraph& graph, const Rule& rule) : graph_(graph), rule_(rule) {}

  Update cut(const Parts& before, const std::set<Id>& between, const Parts& after) && {
    for (std::size_t k = 0; k < rule_.width(); ++k) {
      const Id input = add_input(rule_.type_of(k));
      if (!before.empty()) copies_[before[k]] = input;
    }
    for (const Id id : after) note_datum(id);
    for (const Id id : between) {
      if (graph_[id].kind != ValueNode::Kind::Apply) continue;
      for (const Id arg : graph_[id].args) note_datum(arg);
    }
    for (const Id id : between) copy(id);
    for (const Id id : after) update_.results.push_back(copy(id));
    return std::move(update_);
  }

 private:
  Id add_input(Type type) { return update_.code.add(ir::make(Kind::Index, type)); }

  [[nodiscard]] Id under_casts(Id id) const {
    while (graph_[id].applies(Op::Cast)) id = graph_[id].args[0];
    return id;
  }

  void note_datum(Id id) {
    if (!graph_.is_partial(id)) data_.insert(under_casts(id));
  }

  /// Whether a node that depends on no accumulator follows from the data, as `x != x` does from x.
  /// Treating it as an input of its own would try combinations that cannot arise.
  bool is_derived(Id id) {
    const ValueNode& node = graph_[id];
    if (node.kind != ValueNode::Kind::Apply) return node.kind == ValueNode::Kind::Const;
    if (const auto found = derived_.find(id); found != derived_.end()) return found->second;
    const auto is_known = [&](Id arg) {
      return data_.contains(under_casts(arg)) || is_derived(under_casts(arg));
    };
    const std::span args = node.args;
    bool derived = false;
    if (node.operand == Type::Bool) {
      derived = std::ranges::any_of(args, is_known);
    } else if (node.op == Op::Select) {
      derived = std::ranges::all_of(args.subspan(1), is_known);
    } else if (ir::is_comparison(node.op) || node.op == Op::Min || node.op == Op::Max) {
      derived = std::ranges::all_of(args, is_known);
    }
    return derived_[id] = derived;
  }

  Id copy(Id id) {
    if (const auto found = copies_.find(id); found != copies_.end()) return found->second;
    const ValueNode& node = graph_[id];
    if (node.kind == ValueNode::Kind::Const)
      return copies_[id] = update_.code.add(ir::make(Kind::Const, node.type, {}, node.imm));
    if (!graph_.is_partial(id) && !node.applies(Op::Cast) && !is_derived(id))
      return copies_[id] = add_input(node.type);
    if (node.kind != ValueNode::Kind::Apply) {
      // Passes of a loop, which are known to follow the rule, join in some value.
      const Parts before{copy(node.args[0])};
      return copies_[id] = RuleWriter(rule_, update_.code).join(before, {add_input(node.type)})[0];
    }
    Instr instr = ir::make_apply(node.op, node.type, node.operand, {});
    for (std::size_t k = 0; k < node.args.size(); ++k) instr.args[k] = copy(node.args[k]);
    return copies_[id] = update_.code.add(instr);
  }

  const ValueGraph& graph_;
  const Rule& rule_;
  std::set<Id> data_;
  std::map<Id, bool> derived_;
  std::map<Id, Id> copies_;
  Update update_;
};

double as_double(Bits bits, Type type) {
  return ir::from_bits<double>(ir::convert(bits, type, Type::F64));
}

std::vector<Bits> samples_of(Type type, const Rule& rule, bool of_data) {
  std::vector<Bits> samples;
  const auto add = [&](std::initializer_list<double> numbers) {
    for (const double number : numbers) {
      const Bits bits = ir::convert(ir::to_bits(number), Type::F64, type);
      if (std::ranges::count(samples, bits) == 0) samples.push_back(bits);
    }
  };
  if (type == Type::Bool) return {0, 1};
  if (rule.reduction.pair == ir::Pair::ComplexProd) {
    add({-1, 2, 3});
    return samples;
  }
  constexpr double infinity = std::numeric_limits<double>::infinity();
  add({-infinity, -1, 0, 1, 2, 3, infinity});
  if (!ir::is_float(type)) return samples;
  if (of_data) add({-0.5, 0.5, 1 - 0x1p-40, 1 + 0x1p-40});  // lost if narrowed
  if (rule.nans != Nans::Refused) add({std::numeric_limits<double>::quiet_NaN()});
  return samples;
}

class Sampler {
 public:
  Sampler(const Update& update, const Rule& rule)
      : update_(update), rule_(rule), values_(update.code.body.size()) {
    Parts a, b;
    for (Parts* side : {&a, &b}) {
      for (std::size_t k = 0; k < rule.width(); ++k)
        side->push_back(join_.add(ir::make(Kind::Index, rule.type_of(k))));
    }
    joined_ = RuleWriter(rule, join_).join(a, b);
    join_values_.resize(join_.body.size());
    for (Id id = 0; id < update.code.size(); ++id) {
      const Instr& instr = update.code.body[id];
      if (instr.kind != Kind::Index) continue;
      const bool of_data = id >= std::ssize(a);
      std::vector<Bits> samples = samples_of(instr.type, rule, of_data);
      if (of_data) std::erase_if(samples, [&](Bits bits) { return !is_data(bits, instr.type); });
      inputs_.push_back({id, std::move(samples)});
    }
  }

  bool passes() {
    std::size_t combinations = 1;
    for (const Input& input : inputs_)
      combinations = std::min(combinations * input.samples.size(), most_trials + 1);
    std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): the same verdict each time
    for (std::size_t trial = 0; trial < combinations; ++trial) {
      std::size_t digits = trial;
      for (const auto& [id, samples] : inputs_) {
        values_[id] = samples[(combinations > most_trials ? random() : digits) % samples.size()];
        digits /= samples.size();
      }
      if (is_reachable({values_[0], values_[rule_.width() - 1]}) && !trial_passes()) return false;
    }
    return true;
  }

 private:
  using Pair = std::array<Bits, 2>;

  struct Input {
    Id id;
    std::vector<Bits> samples;
  };

  [[nodiscard]] bool is_nan(Bits value) const {
    return std::isnan(as_double(value, rule_.reduction.type));
  }

  /// The location that means "nothing yet" is no datum, and nor is what a check refuses.
  [[nodiscard]] bool is_data(Bits bits, Type type) const {
    if (rule_.locates() && type == rule_.second && bits == rule_.identity(1)) return false;
    if (!rule_.needs_exact_values || type == Type::Bool) return true;
    ir::Kernel test;
    RuleWriter writer(rule_, test);
    const Id fits = writer.fits(writer.constant(type, bits));
    std::vector<Bits> values(test.body.size());
    run_straight_line(test, values);
    return values[fits] != 0;
  }

  [[nodiscard]] bool is_reachable(const Pair& partial) const {
    if (is_nan(partial[0]) && !rule_.keeps_nans()) return false;
    return !rule_.locates() ||
           (partial[0] == rule_.identity(0)) == (partial[1] == rule_.identity(1));
  }

  Pair updated(const Pair& partial) {
    for (std::size_t k = 0; k < rule_.width(); ++k) values_[k] = partial[k];
    run_straight_line(update_.code, values_);
    return {values_[update_.results.front()], values_[update_.results.back()]};
  }

  bool trial_passes() {
    const std::size_t width = rule_.width();
    const Pair partial{values_[0], values_[width - 1]};
    const Pair direct = updated(partial);
    const Pair alone = updated({rule_.identity(0), rule_.identity(width - 1)});
    if (is_nan(alone[0]) && !rule_.keeps_nans()) return false;
    for (std::size_t k = 0; k < width; ++k) {
      join_values_[k] = partial[k];
      join_values_[width + k] = alone[k];
    }
    run_straight_line(join_, join_values_);
    for (std::size_t k = 0; k < width; ++k) {
      if (!agree(direct[k], join_values_[joined_[k]], rule_.type_of(k))) return false;
    }
    return true;
  }

  [[nodiscard]] bool agree(Bits a, Bits b, Type type) const {
    if (a == b || !ir::is_float(type)) return a == b;
    const double x = as_double(a, type);
    const double y = as_double(b, type);
    if (rule_.reduction.pair == ir::Pair::ComplexProd) return std::abs(x - y) < 1e-3;
    return x == y || (std::isnan(x) && std::isnan(y));
  }

  const Update& update_;
  const Rule& rule_;
  std::vector<Bits> values_;
  std::vector<Input> inputs_;
  ir::Kernel join_;
  Parts joined_;
  std::vector<Bits> join_values_;
};

}  // namespace

Update cut_update(const ValueGraph& graph, const Rule& rule, const Parts& before,
                  const std::set<Id>& between, const Parts& after) {
  return Cutter(graph, rule).cut(before, between, after);
}

void run_straight_line(const ir::Kernel& code, std::vector<Bits>& values) {
  ir::run_straight_line(code.body, values,
                        [&](const Instr& input) { return values[&input - code.body.data()]; });
}

bool follows_on_samples(const Update& update, const Rule& rule) {
  return Sampler(update, rule).passes();
}

}  // namespace sennit::trace
