#include "backend/reference/interpreter.hpp"

#include "backend/current_range.hpp"
#include "backend/reference/accumulators.hpp"
#include "backend/reference/checker.hpp"
#include "backend/reference/part_copies.hpp"
#include "ir/evaluate.hpp"
#include "ir/reduction.hpp"

#include <atomic>

namespace sennit::backend::reference {
namespace {

class Interpreter final : public Executable {
 public:
  Interpreter(const KernelStep& launch, const Schedule& schedule, bool check)
      : launch_(launch),
        body_(launch.kernel.body),
        nesting_(body_),
        current_range_(launch),
        values_(body_.size()),
        arrays_(body_.size()),
        views_(launch.views.size()),
        numbers_(launch.numbers.size()),
        results_(launch.results.size()) {
    if (check && launch.kernel.is_independent)
      checker_ = std::make_unique<Checker>(launch, schedule);
  }

  void bind(const Arguments& arguments) override {
    current_range_.bind(arguments);
    program_ = arguments.program;
    for (std::size_t v = 0; v < views_.size(); ++v) {
      views_[v] = arguments.addresses[launch_.views[v].buffer];
    }
    for (std::size_t k = 0; k < numbers_.size(); ++k)
      numbers_[k] = arguments.numbers[launch_.numbers[k]];
    for (std::size_t r = 0; r < results_.size(); ++r)
      results_[r] = arguments.addresses[launch_.results[r]];
  }

  void run() override {
    if (launch_.range.rank == 0) {
      run_iteration();
      return;
    }
    range_ = current_range_.read();
    accumulators_ = std::make_unique<Accumulators>(launch_.kernel);
    if (checker_) checker_->start(range_);
    iteration_ = 0;
    if (range_.size() > 0) {
      PartCopies copies(launch_, range_, views_);
      run_dimension(0, copies);
    }
    if (checker_) checker_->finish();
    const std::vector<Bits> totals = accumulators_->results();
    for (std::size_t r = 0; r < results_.size(); ++r)
      ir::store(results_[r], launch_.kernel.reductions[r].type, totals[r]);
  }

 private:
  void run_dimension(int d, PartCopies& copies) {
    const std::int64_t extent = range_.extent(d);
    for (std::int64_t step = 0; step < extent; ++step) {
      index_[d] = range_.lo[d] + step;
      if (d + 1 < range_.rank) {
        run_dimension(d + 1, copies);
        continue;
      }
      column_ = step;
      if (step % ir::reduction_block == 0) {
        accumulators_->begin_block();
        copies.begin_block();
      }
      run_iteration();
      ++iteration_;
      if ((step + 1) % ir::reduction_block == 0 || step + 1 == extent) accumulators_->end_block();
    }
  }

  void run_iteration() {
    for (Id id = 0; id < std::ssize(body_); ++id) {
      if (!ir::is_control(body_[id].kind)) {
        compute(id);
      } else {
        id = follow(id);
      }
    }
  }

  /// In each inner loop around `use` that began after `declared`.
  void check_passes(const Instr& use, const void* address, Id declared = ir::none) {
    const bool is_local = !ir::is_access(use.kind);
    const Kind kind = !is_local ? use.kind : use.kind == Kind::Read ? Kind::Load : Kind::Store;
    for (Id loop = nesting_.parent[&use - body_.data()]; loop > declared;
         loop = nesting_.parent[loop]) {
      if (!body_[loop].is_inner() || (is_local && body_[loop].imm == ir::inner_in_order)) continue;
      checker_->check_pass(loop, integer(loop) - integer(body_[loop].args[0]), kind, address,
                           is_local ? nullptr : &use);
    }
  }

  /// What a Read or an Assign names.
  Bits& variable(const Instr& use) {
    const Id id = use.args[0];
    if (body_[id].kind == Kind::Accumulator) return accumulators_->at(body_[id].imm, column_);
    if (!body_[id].is_array()) return values_[id];
    const Bits index = values_[use.operands().back()];
    Bits& element = arrays_[id][std::min(index, body_[id].imm - 1)];
    if (checker_ && body_[use.operands().back()].kind != Kind::Lane)
      check_passes(use, &element, id);
    return element;
  }

  Bits atomic(const Instr& instr) {
    return ir::with_type(instr.type, [&]<class T>(T) {
      const std::atomic_ref element(*reinterpret_cast<T*>(address(instr)));
      const auto updated = [&](T old) {
        return ir::from_bits<T>(ir::evaluate_atomic(instr, ir::to_bits(old), values_[instr.args[0]],
                                                    values_[instr.args[1]]));
      };
      T old = element.load();
      while (instr.atomic != ir::AtomicOp::Load &&
             !element.compare_exchange_weak(old, updated(old))) {
      }
      return ir::to_bits(old);
    });
  }

  [[nodiscard]] std::int64_t integer(Id id) const { return static_cast<std::int64_t>(values_[id]); }

  std::byte* address(const Instr& access) {
    const ir::Layout& layout = launch_.views[access.imm].layout;
    std::int64_t offset = layout.offset;
    for (int d = 0; d < layout.rank; ++d) {
      const std::int64_t index = integer(access.indices()[d]);
      offset += index * layout.strides[d] * ir::size_of(layout.type);
    }
    if (checker_) checker_->check_race(access, offset, iteration_);
    if (checker_) check_passes(access, views_[access.imm] + offset);
    return views_[access.imm] + offset;
  }

  [[noreturn]] void fail_check(const Instr& check) const {
    CheckFailure failure{.check = static_cast<std::int64_t>(check.imm), .iteration = index_};
    std::ranges::transform(check.reported(), failure.values.begin(),
                           [&](Id id) { return values_[id]; });
    throw_failure(failure, launch_, *program_);
  }

  void compute(Id id) {
    const Instr& instr = body_[id];
    const auto arg = [&](int k) { return instr.args[k] == ir::none ? 0 : values_[instr.args[k]]; };
    Bits& value = values_[id];
    switch (instr.kind) {
      case Kind::Const: value = instr.imm; break;
      case Kind::Number: value = numbers_[instr.imm]; break;
      case Kind::Size: value = ir::to_bits(launch_.sizes[instr.imm]); break;
      case Kind::Check:
        if (arg(0) == 0) fail_check(instr);
        break;
      case Kind::InBounds:
      case Kind::Subscript:
        value = arg(0) + (instr.kind == Kind::Subscript && integer(instr.args[0]) < 0 ? arg(1) : 0);
        if (value >= arg(1)) fail_check(instr);
        break;
      case Kind::Index: value = ir::to_bits(index_[instr.imm]); break;
      case Kind::Lane:
        value = (arg(0) - values_[body_[instr.args[0]].args[0]]) % ir::inner_lanes;
        break;
      case Kind::Apply: value = ir::evaluate(instr, arg(0), arg(1), arg(2)); break;
      case Kind::Atomic: value = atomic(instr); break;
      case Kind::Print:
        ir::print_text(launch_.kernel.texts[instr.imm].c_str(), instr.type, arg(0));
        break;
      case Kind::Load: value = ir::load(address(instr), instr.type); break;
      case Kind::Store: ir::store(address(instr), instr.type, arg(0)); break;
      case Kind::Var:
        value = arg(0);
        arrays_[id].assign(instr.imm, 0);
        break;
      case Kind::Read: value = variable(instr); break;
      case Kind::Assign: variable(instr) = arg(1); break;
      default: break;
    }
  }

  /// The instruction after which to go on.
  Id follow(Id id) {
    const Instr& instr = body_[id];
    const bool holds = instr.args[0] != ir::none && values_[instr.args[0]] != 0;
    const Id target = nesting_.target[id];
    switch (instr.kind) {
      case Kind::If:
        if (holds) return id;
        return target == ir::none ? nesting_.end[id] : target;
      case Kind::Else: return nesting_.end[id];
      case Kind::For:
        if (checker_) checker_->begin_inner_loop(id);
        values_[id] = values_[instr.args[0]];
        return integer(id) < integer(instr.args[1]) ? id : nesting_.end[id];
      case Kind::End: return another_pass(nesting_.parent[id]) ? nesting_.parent[id] : id;
      case Kind::Continue: return holds ? nesting_.end[target] - 1 : id;
      case Kind::Break:
      case Kind::Return: return holds ? nesting_.end[target] : id;
      default: return id;
    }
  }

  bool another_pass(Id construct) {
    if (body_[construct].kind == Kind::Loop) interrupt::throw_if_any();
    if (body_[construct].kind != Kind::For) return body_[construct].kind == Kind::Loop;
    ++values_[construct];
    return integer(construct) < integer(body_[construct].args[1]);
  }

  const KernelStep& launch_;
  const std::vector<Instr>& body_;
  ir::Nesting nesting_;
  std::unique_ptr<Checker> checker_;
  CurrentRange current_range_;
  const graph::Program* program_ = nullptr;
  ir::Box range_;
  std::vector<Bits> values_;
  std::vector<std::vector<Bits>> arrays_;
  std::vector<std::byte*> views_;  // the start of each one's buffer
  std::vector<Bits> numbers_;
  std::vector<std::byte*> results_;
  std::unique_ptr<Accumulators> accumulators_;
  std::array<std::int64_t, ir::max_rank> index_{};
  std::int64_t column_ = 0;
  std::int64_t iteration_ = 0;
};

}  // namespace

Ready interpret(const KernelStep& launch, const Schedule& schedule, bool check) {
  return std::make_unique<Interpreter>(launch, schedule, check);
}

}  // namespace sennit::backend::reference
