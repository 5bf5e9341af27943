// Each index is proved in bounds, or gets a check before its use. The access itself stays as it
// was, so the other passes see the same footprints with checks as without.
#include <map>

#include "ir/analysis/prove.hpp"
#include "ir/rewriter.hpp"
#include "ir/transform/dead_code.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

class BoundsChecker {
 public:
  BoundsChecker(KernelStep& launch, std::vector<Access> accesses, bool checks)
      : launch_(launch),
        accesses_(std::move(accesses)),
        checks_(checks),
        facts_(launch.kernel, launch.range, launch.views, launch.known, {}),
        out_(launch.kernel) {
    for (const Instr& instr : launch.kernel.body) {
      follows_index_.push_back(
          ir::is_pure(instr.kind) &&
          std::ranges::all_of(instr.operands(), [&](Id arg) { return follows_index_[arg]; }));
    }
  }

  ir::Kernel run() && {
    // They come first, so that they are in scope everywhere. Unused ones are removed as dead.
    for (const Access& access : accesses_) {
      const ir::Layout& layout = launch_.views[launch_.kernel.body[access.instr].imm].layout;
      for (int d = 0; !access.within && d < layout.rank; ++d) declare_size(layout.extents[d]);
    }
    auto access = accesses_.begin();
    ir::Kernel kernel = out_.run([&](Id id, Instr instr) {
      if (ir::is_check(instr.kind)) return visit_check(id, instr);
      if (ir::is_access(instr.kind) && !(access++)->within) visit_indices(id, instr);
      return out_.add(instr);
    });
    ir::remove_dead_code(kernel);
    return kernel;
  }

 private:
  struct Use {
    Id at;
    Id index;
    ir::Extent extent;
    bool counts_from_end;
  };
  struct CheckedIndex {
    Id at;
    Id value;
  };

  void declare_size(std::int64_t extent) {
    if (!sizes_.contains(extent))
      sizes_[extent] = out_.add(launch_.add_size(extent, out_.kernel()));
  }

  void visit_indices(Id id, Instr& access) {
    const ir::Layout& layout = launch_.views[access.imm].layout;
    const std::span<const Id> indices = launch_.kernel.body[id].indices();
    for (int d = 0; d < layout.rank; ++d) {
      access.operands().last(layout.rank)[d] = checked(
          {id, indices[d], {layout.extents[d]}, launch_.kernel.counts_from_end},
          {.view = static_cast<int>(access.imm), .dimension = d, .write = ir::writes(access.kind)});
    }
  }

  Id visit_check(Id id, const Instr& instr) {
    const Instr& old = launch_.kernel.body[id];
    const CheckSite site{.message = static_cast<int>(instr.imm),
                         .is_assertion = instr.kind == Kind::Check};
    if (instr.kind != Kind::Check)
      return checked({id, old.args[0], {.value = old.args[1]}, instr.kind == Kind::Subscript},
                     site);
    return ir::prove_true(facts_, id, old.args[0]) ? ir::none : add_check(instr, site);
  }

  Id add_check(Instr instr, CheckSite site) {
    site.call = launch_.calls.front();
    for (const Id value : instr.reported()) site.types.push_back(out_[value].type);
    instr.imm = launch_.checks.size();
    launch_.checks.push_back(std::move(site));
    return out_.add(instr);
  }

  /// The index to use in its place.
  Id checked(const Use& use, const CheckSite& site) {
    const Id extent = use.extent.value;
    const bool is_fixed = extent == ir::none || facts_.range_of(extent).is_constant();
    const ir::Wide length = extent == ir::none ? use.extent.number
                            : is_fixed         ? facts_.range_of(extent).least
                                               : facts_.canonical(extent);
    std::vector<CheckedIndex>& earlier =
        checked_[{facts_.canonical(use.index), length, is_fixed, use.counts_from_end}];
    for (const auto& [at, value] : earlier) {
      if (at == use.at || facts_.dominates(at, use.at))
        return value == ir::none ? out_.renamed(use.index) : value;
    }
    const Id value = check_anew(use, site);
    earlier.push_back({use.at, value == out_.renamed(use.index) ? ir::none : value});
    return value;
  }

  Id check_anew(const Use& use, const CheckSite& site) {
    const ir::IndexProof proof = ir::prove_index(facts_, use.at, use.index, use.extent);
    const Id index = out_.renamed(use.index);
    const Id extent = use.extent.value == ir::none ? sizes_.at(use.extent.number)
                                                   : out_.renamed(use.extent.value);
    const auto add = [&](Kind kind) {
      Instr check = ir::make(kind, Type::I64, {index, extent});
      const ir::ValueRange narrow = ir::range_of_type(Type::I32);
      if (kind == Kind::Subscript && use.extent.value == ir::none &&
          use.extent.number <= narrow.greatest && !follows_index_[use.index] &&
          narrow.holds(facts_.range_of(use.index)))
        check.operand = Type::I32;
      return add_check(check, site);
    };
    if (!use.counts_from_end || proof.is_not_negative) {
      if (checks_ && !(proof.is_not_negative && proof.is_below_extent)) add(Kind::InBounds);
      return index;
    }
    if (checks_ && !(proof.reaches_start && proof.is_below_extent)) {
      const Id subscript = add(Kind::Subscript);
      if (!follows_index_[use.index]) return subscript;
    }
    // Written out, a periodic index such as `j - 1` lets the row be cut where it wraps.
    const Id from_end = out_.apply(Op::Add, {index, extent});
    if (facts_.range_of(use.index).greatest < 0) return from_end;
    return out_.apply(Op::Select, {out_.apply(Op::Lt, {index, out_.integer(0)}), from_end, index});
  }

  KernelStep& launch_;
  std::vector<Access> accesses_;
  bool checks_;
  ir::LoopFacts facts_;
  ir::Rewriter out_;
  std::vector<bool> follows_index_;  // it is made of the loop's indices and numbers alone
  std::map<std::int64_t, Id> sizes_;
  std::map<std::tuple<Id, ir::Wide, bool, bool>, std::vector<CheckedIndex>> checked_;
};

}  // namespace

void check_bounds(Lowered& schedule, KernelStep& launch) {
  if (launch.role != Role::Loop) return;
  if (launch.range.size() == 0) {
    launch.kernel.body.clear();
  } else if (!schedule.config.check_bounds && !launch.kernel.counts_from_end &&
             !launch.kernel.has_checks()) {
    ir::remove_dead_code(launch.kernel);
  } else if (std::vector<Access> accesses = launch.analyse().accesses;
             launch.kernel.has_checks() || !std::ranges::all_of(accesses, &Access::within)) {
    launch.kernel = BoundsChecker(launch, std::move(accesses), schedule.config.check_bounds).run();
  }
  launch.kernel.messages.clear();
  launch.kernel.counts_from_end = false;
}

}  // namespace sennit::passes
