// Most of a stencil's vectors straddle two cache lines, and a strided one needs several; a shuffle
// costs less than either.
#include <algorithm>
#include <map>

#include "backend/cpu/plan/code_plan.hpp"
#include "passes/strategy/cost.hpp"

namespace sennit::backend::cpu {
namespace {

using ir::Access;
using Members = std::vector<const Access*>;

constexpr std::int64_t least_vectors_in_row = 2;

class Bundler {
 public:
  Bundler(const ir::Kernel& kernel, std::span<const Access> accesses, const CodePlan& plan)
      : kernel_(kernel),
        plan_(plan),
        accesses_(accesses),
        nesting_(kernel_.body),
        strides_(passes::interleaved_strides(accesses, kernel)) {}

  std::vector<Bundled> run(const passes::CostModel& config) && {
    std::vector<Members> bundles;
    std::multimap<std::pair<int, std::int64_t>, std::size_t> by_place;  // of the first member
    for (const Access& access : accesses_) {
      if (!is_candidate(access)) continue;
      const std::int64_t reach = reach_of(access) * ir::size_of(type_of(access));
      std::size_t chosen = bundles.size();
      for (auto near = by_place.upper_bound({access.buffer, access.first.lo - reach});
           near != by_place.end() &&
           near->first < std::pair(access.buffer, access.first.lo + reach);
           ++near) {
        if (near->second < chosen && can_join(access, bundles[near->second])) chosen = near->second;
      }
      if (chosen == bundles.size()) {
        by_place.emplace(std::pair(access.buffer, access.first.lo), chosen);
        bundles.emplace_back();
      }
      bundles[chosen].push_back(&access);
    }
    std::erase_if(bundles, [](const Members& members) { return members.size() < 2; });
    for (const Members& members : bundles) {
      if (config.vector_bits >= 512 || pays_in_short_vectors(members, bundles)) add(members);
    }
    return std::move(bundled_);
  }

 private:
  /// Before AVX-512, shuffles take the adders' turns, and registers for carries are few.
  [[nodiscard]] bool pays_in_short_vectors(const Members& members,
                                           const std::vector<Members>& all) const {
    const Access& first = *members.front();
    const auto buffer_of = [](const Members& other) { return other.front()->buffer; };
    return stride_of(first) > 1 || (std::ranges::count(all, first.buffer, buffer_of) <= 2 &&
                                    (ir::size_of(type_of(first)) == 8 || members.size() > 3));
  }

  [[nodiscard]] int stride_of(const Access& access) const {
    return strides_[&access - accesses_.data()];
  }

  /// In elements: how far apart the members of its bundle may be.
  [[nodiscard]] std::int64_t reach_of(const Access& access) const {
    return access.write ? stride_of(access) : std::max(stride_of(access), plan_.lanes);
  }

  [[nodiscard]] ir::Type type_of(const Access& access) const {
    return kernel_.body[access.instr].type;
  }
  [[nodiscard]] const ViewPlan& view_of(const Access& access) const {
    return plan_.views[kernel_.body[access.instr].imm];
  }
  [[nodiscard]] std::int64_t elements_between(const Access& a, const Access& b) const {
    return (b.first.lo - a.first.lo) / ir::size_of(type_of(a));
  }

  [[nodiscard]] bool is_candidate(const Access& access) const {
    const int stride = stride_of(access);
    return access.exact && access.within && nesting_.parent[access.instr] == ir::none &&
           (stride > 1 || (stride == 1 && !access.write && view_of(access).read_only));
  }

  /// Whether `moved` may be made at the other's place in the body.
  [[nodiscard]] bool can_move(const Access& moved, const Access& to) const {
    const auto [lo, hi] = std::minmax({&moved, &to});
    return std::none_of(lo + 1, hi, [&](const Access& other) {
      return other.atomic ||
             ((other.write || moved.write) && ir::meet_within_iteration(moved, other));
    });
  }

  [[nodiscard]] bool can_join(const Access& access, const Members& members) const {
    const Access& first = *members.front();
    if (access.buffer != first.buffer || access.write != first.write || access.step != first.step ||
        type_of(access) != type_of(first))
      return false;
    const std::int64_t reach = reach_of(access);
    return (access.write || can_move(access, first)) &&
           std::ranges::all_of(members, [&](const Access* member) {
             const std::int64_t apart = std::abs(elements_between(*member, access));
             return apart < reach && (!access.write || (apart > 0 && can_move(*member, access)));
           });
  }

  void add(const Members& members) {
    const bool stores = members.front()->write;
    const Access& leader = stores ? *members.back() : *members.front();
    const int stride = stride_of(leader);
    if (stores && std::ssize(members) != stride) return;  // it would leave gaps
    for (const Access* member : members) {
      bundled_.push_back({member->instr, leader.instr,
                          static_cast<int>(elements_between(leader, *member)), stride});
    }
  }

  const ir::Kernel& kernel_;
  const CodePlan& plan_;
  std::span<const Access> accesses_;
  ir::Nesting nesting_;
  std::vector<int> strides_;
  std::vector<Bundled> bundled_;
};

}  // namespace

std::vector<Bundled> find_bundles(const KernelStep& launch, std::span<const ir::Access> accesses,
                                  const CodePlan& plan, const passes::CostModel& model) {
  if (launch.range.extent(launch.range.rank - 1) < least_vectors_in_row * plan.lanes) return {};
  return Bundler(launch.kernel, accesses, plan).run(model);
}

}  // namespace sennit::backend::cpu
