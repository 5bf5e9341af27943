#include "trace/reducers/sample.hpp"

#include <cmath>
#include <limits>
#include <random>

#include "ir/evaluate.hpp"
#include "ir/reduction.hpp"

namespace sennit::trace {
namespace {

using ir::Bits;
using ir::Id;
using ir::Type;

/// With more combinations of samples than this, as many are drawn at random.
constexpr std::size_t most_trials = 8192;

double as_double(Bits bits, Type type) {
  return ir::from_bits<double>(ir::convert(bits, type, Type::F64));
}

void run_straight_line(const ir::Kernel& code, std::vector<Bits>& values) {
  for (Id id = 0; id < code.size(); ++id) {
    const ir::Instr& instr = code.body[id];
    const auto arg = [&](int k) { return instr.args[k] == ir::none ? 0 : values[instr.args[k]]; };
    if (instr.kind != ir::Kind::Index) values[id] = ir::evaluate(instr, arg(0), arg(1), arg(2));
  }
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
        side->push_back(join_.add(ir::make(ir::Kind::Index, rule.type_of(k))));
    }
    joined_ = RuleWriter(rule, join_).join(a, b);
    join_values_.resize(join_.body.size());
    for (Id id = 0; id < update.code.size(); ++id) {
      const ir::Instr& instr = update.code.body[id];
      if (instr.kind != ir::Kind::Index) continue;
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

bool follows_on_samples(const Update& update, const Rule& rule) {
  return Sampler(update, rule).passes();
}

}  // namespace sennit::trace
