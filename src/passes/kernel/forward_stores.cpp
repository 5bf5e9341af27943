// Accesses that are certain to name one element form a cell. Each store also sets the cell's Var,
// so that a value stored in both arms of a branch is known after it. Dead code removal then takes
// away the Vars that nothing read.
#include <algorithm>
#include <utility>

#include "ir/rewriter.hpp"
#include "ir/transform/dead_code.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

struct Cell {
  const Access* access;
  Instr load;  // with operands already renamed
  Id var;      // none if the kernel never writes there
};

/// Where a cell's contents can be had, at one point in the body.
struct Contents {
  Id value = ir::none;
  bool in_var = false;
};

using State = std::vector<Contents>;

void keep_common(State& state, const State& other) {
  state.resize(std::min(state.size(), other.size()));
  for (std::size_t c = 0; c < state.size(); ++c) {
    if (state[c].value != other[c].value) state[c].value = ir::none;
    state[c].in_var = state[c].in_var && other[c].in_var;
  }
}

/// A hull stops at the edge of its view, and a cell may be reached through several.
std::vector<Access> with_shared_hulls(std::vector<Access> accesses) {
  for (Access& access : accesses) {
    for (const Access& other : accesses) {
      if (ir::same_element(access, other)) access.hull = access.hull.joined(other.hull);
    }
  }
  return accesses;
}

class Forwarder {
 public:
  explicit Forwarder(const KernelStep& launch)
      : old_(launch.kernel),
        nesting_(old_.body),
        accesses_(with_shared_hulls(launch.analyse().accesses)),
        out_(old_) {}

  ir::Kernel run() && {
    declare_vars();
    auto access = accesses_.begin();
    return out_.run([&](Id id, const Instr& instr) {
      if (instr.kind == Kind::Load) return load(instr, *access++);
      if (instr.kind == Kind::Store) return store(instr, *access++);
      if (instr.kind == Kind::Atomic) pass_atomic(instr, *access++);
      const Id copy = out_.add(instr);
      follow_control(id);
      return copy;
    });
  }

 private:
  struct Construct {
    Id id;
    /// The other ways of reaching its end: skipping it, its other arm, or a Return.
    std::optional<State> other_path;
  };

  void declare_vars() {
    for (const Access& access : accesses_) {
      const bool written = std::ranges::any_of(accesses_, [&](const Access& other) {
        return other.write && ir::meet_within_iteration(access, other);
      });
      const Type type = old_.body[access.instr].type;
      vars_.push_back(written ? out_.variable(out_.constant(type, 0)) : ir::none);
    }
  }

  std::size_t cell_of(const Instr& instr, const Access& access) {
    Instr load = ir::make(Kind::Load, instr.type, {}, instr.imm);
    std::ranges::copy(instr.indices(), load.args.begin());
    // One rule for each kind of access, so that no access could belong to two cells.
    const auto matches = [&](const Cell& cell) {
      if (!access.exact) return !cell.access->exact && cell.load == load;
      return cell.load.type == load.type && ir::same_element(*cell.access, access);
    };
    const std::size_t index = std::ranges::find_if(cells_, matches) - cells_.begin();
    if (index == cells_.size())
      cells_.push_back({&access, load, vars_[&access - accesses_.data()]});
    state_.resize(cells_.size());
    return index;
  }

  void remember(std::size_t cell, Id value) {
    const Id var = inner_loops_ > 0 ? ir::none : cells_[cell].var;  // their passes may share no Var
    if (var != ir::none) out_.assign(var, value);
    state_[cell] = {value, var != ir::none};
  }

  Id load(const Instr& instr, const Access& access) {
    const std::size_t cell = cell_of(instr, access);
    Contents& contents = state_[cell];
    if (contents.value == ir::none && contents.in_var) {
      contents.value = out_.read(cells_[cell].var);
    } else if (contents.value == ir::none) {
      remember(cell, out_.add(instr));
    }
    return contents.value;
  }

  Id store(const Instr& instr, const Access& access) {
    const std::size_t cell = cell_of(instr, access);
    const Id copy = out_.add(instr);
    forget_what_may_change(access, true);
    remember(cell, instr.args[0]);
    return copy;
  }

  /// All but an add, a minimum or a maximum may take a lock, under which anything may have changed.
  void pass_atomic(const Instr& instr, const Access& access) {
    using enum ir::AtomicOp;
    if (instr.atomic != Add && instr.atomic != Min && instr.atomic != Max)
      state_.assign(state_.size(), {});
    forget_what_may_change(access, false);
  }

  /// A store to the very same cell keeps the cell's Var up to date.
  void forget_what_may_change(const Access& store, bool sets_var) {
    for (std::size_t c = 0; c < state_.size(); ++c) {
      const Cell& cell = cells_[c];
      if (!ir::meet_within_iteration(*cell.access, store)) continue;
      const bool same =
          ir::same_element(*cell.access, store) && cell.load.type == old_.body[store.instr].type;
      state_[c] = {ir::none, sets_var && same && state_[c].in_var};
    }
  }

  void enter_loop(Id loop) {
    const auto passes = std::span(old_.body).subspan(loop, nesting_.end[loop] - loop);
    const bool holds_inner = std::ranges::any_of(passes, &Instr::is_inner);
    inner_loops_ += old_.body[loop].is_inner() ? 1 : 0;
    for (const Access& access : accesses_) {
      const bool inside = access.instr > loop && access.instr < nesting_.end[loop];
      if (access.atomic && inside) pass_atomic(old_.body[access.instr], access);
      if (access.write && inside) forget_what_may_change(access, !holds_inner && inner_loops_ == 0);
    }
  }

  void leave() {
    const Construct construct = std::move(open_.back());
    open_.pop_back();
    inner_loops_ -= old_.body[construct.id].is_inner() ? 1 : 0;
    if (construct.other_path) keep_common(state_, *construct.other_path);
    for (Contents& contents : state_) {
      if (contents.value >= out_.renamed(construct.id))
        contents.value = ir::none;  // now out of scope
    }
  }

  void follow_control(Id id) {
    const Kind kind = old_.body[id].kind;
    if (ir::is_loop(kind)) enter_loop(id);
    if (ir::opens(kind)) {
      open_.push_back({id, kind == Kind::Block ? std::nullopt : std::optional(state_)});
    } else if (kind == Kind::Else) {
      state_ = std::exchange(open_.back().other_path, state_).value_or(State{});
    } else if (kind == Kind::Return) {
      auto& path = std::ranges::find(open_, nesting_.target[id], &Construct::id)->other_path;
      if (!path) path = state_;
      keep_common(*path, state_);
    } else if (kind == Kind::End) {
      leave();
    }
  }

  const ir::Kernel& old_;
  ir::Nesting nesting_;
  std::vector<Access> accesses_;
  std::vector<Id> vars_;  // by access
  std::vector<Cell> cells_;
  State state_;
  std::vector<Construct> open_;
  int inner_loops_ = 0;  // that are open
  ir::Rewriter out_;
};

}  // namespace

ir::Kernel with_stores_forwarded(const KernelStep& launch) {
  ir::Kernel kernel = Forwarder(launch).run();
  ir::remove_dead_code(kernel);
  return kernel;
}

void forward_stores(Resolved& /*schedule*/, KernelStep& launch) {
  if (launch.role == Role::Loop && launch.range.size() > 0)
    launch.kernel = with_stores_forwarded(launch);
}

}  // namespace sennit::passes
