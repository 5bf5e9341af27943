// Stores in both arms of a branch become one store after it. A masked store is slow on many CPUs,
// and the other passes can prove more about an unconditional access.
#include <algorithm>

#include "ir/rewriter.hpp"
#include "ir/transform/dead_code.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

/// Stores to one element, in the two arms of an If.
struct Pair {
  Id branch;
  Id end;
  Id first;
  Id second;
};

class Finder {
 public:
  explicit Finder(const KernelStep& launch)
      : body_(launch.kernel.body), nesting_(body_), accesses_(launch.analyse().accesses) {
    for (const Instr& instr : body_) {
      is_pure_.push_back(ir::is_pure(instr.kind) && instr.kind != Kind::Lane &&
                         are_pure(instr.operands()));
    }
  }

  [[nodiscard]] std::optional<Pair> find() const {
    for (const Access& first : accesses_) {
      const Id branch = nesting_.parent[first.instr];
      if (branch == ir::none || body_[branch].kind != Kind::If) continue;
      const Id otherwise = nesting_.target[branch], end = nesting_.end[branch];
      if (otherwise < first.instr || !can_sink(first, otherwise) || !is_plain(branch, end))
        continue;
      for (const Access& second : accesses_) {
        if (second.instr > otherwise && nesting_.parent[second.instr] == branch &&
            ir::same_element(first, second) && body_[first.instr].imm == body_[second.instr].imm &&
            can_sink(second, end))
          return Pair{branch, end, first.instr, second.instr};
      }
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] bool is_plain(Id from, Id to) const {
    return std::none_of(&body_[from], &body_[to], [](const Instr& instr) {
      return ir::is_exit(instr.kind) || instr.kind == Kind::Atomic;
    });
  }

  [[nodiscard]] bool are_pure(std::span<const Id> ids) const {
    return std::ranges::all_of(ids, [&](Id id) { return is_pure_[id]; });
  }

  [[nodiscard]] bool can_sink(const Access& store, Id to) const {
    const Instr& instr = body_[store.instr];
    return instr.kind == Kind::Store && store.exact && store.affine && are_pure(instr.indices()) &&
           std::ranges::none_of(accesses_, [&](const Access& later) {
             return later.instr > store.instr && later.instr < to &&
                    ir::meet_within_iteration(store, later);
           });
  }

  const std::vector<Instr>& body_;
  ir::Nesting nesting_;
  std::vector<Access> accesses_;
  std::vector<bool> is_pure_;
};

Id computed_again(ir::Builder& out, const std::vector<Instr>& old, std::vector<Id>& copies, Id id) {
  if (copies[id] != ir::none) return copies[id];
  Instr instr = old[id];
  for (Id& arg : instr.operands()) arg = computed_again(out, old, copies, arg);
  return copies[id] = out.add(instr);
}

ir::Kernel merge(const ir::Kernel& kernel, const Pair& pair) {
  const Instr& store = kernel.body[pair.first];
  ir::Rewriter out(kernel);
  Id value = ir::none;
  return out.run([&](Id id, const Instr& instr) {
    if (id == pair.branch) value = out.variable(out.constant(store.type, 0));
    if (id == pair.first || id == pair.second) return out.assign(value, instr.args[0]);
    const Id copy = out.add(instr);
    if (id != pair.end) return copy;
    std::vector<Id> indices, copies(kernel.body.size(), ir::none);
    for (const Id index : store.indices())
      indices.push_back(computed_again(out, kernel.body, copies, index));
    out.store(store.imm, indices, out.read(value));
    return copy;
  });
}

}  // namespace

void merge_stores(Resolved& /*schedule*/, KernelStep& launch) {
  if (launch.role != Role::Loop || launch.kernel.scan != ir::Scan::None ||
      !launch.kernel.has(Kind::Else))
    return;
  while (const std::optional<Pair> pair = Finder(launch).find()) {
    launch.kernel = merge(launch.kernel, *pair);
    ir::remove_dead_code(launch.kernel);
  }
}

}  // namespace sennit::passes
