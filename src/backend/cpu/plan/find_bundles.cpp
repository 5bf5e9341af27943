// Most of a stencil's vectors straddle two cache lines, and a strided one needs several; a shuffle
// costs less than either.
#include <algorithm>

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
      : kernel_(kernel), plan_(plan), accesses_(accesses), nesting_(kernel_.body) {}

  std::vector<Bundled> run(const passes::CostModel& config) && {
    std::vector<Members> bundles;
    for (const Access& access : accesses_) {
      if (!is_candidate(access)) continue;
      const auto bundle = std::ranges::find_if(
          bundles, [&](const Members& members) { return can_join(access, members); });
      (bundle == bundles.end() ? bundles.emplace_back() : *bundle).push_back(&access);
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
    return passes::small_stride(first, kernel_) > 1 ||
           (std::ranges::count(all, first.buffer, buffer_of) <= 2 &&
            (ir::size_of(type_of(first)) == 8 || members.size() > 3));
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
    const int stride = passes::small_stride(access, kernel_);
    return access.exact && access.within && nesting_.parent[access.instr] == ir::none &&
           (stride > 1 || (stride == 1 && !access.write && view_of(access).read_only));
  }

  /// Whether `moved` may be made at the other's place in the body.
  [[nodiscard]] bool can_move(const Access& moved, const Access& to) const {
    const auto [lo, hi] = std::minmax(moved.instr, to.instr);
    return std::ranges::none_of(accesses_, [&, lo = lo, hi = hi](const Access& other) {
      return other.instr > lo && other.instr < hi &&
             (other.atomic ||
              ((other.write || moved.write) && ir::meet_within_iteration(moved, other)));
    });
  }

  [[nodiscard]] bool can_join(const Access& access, const Members& members) const {
    const Access& first = *members.front();
    if (access.buffer != first.buffer || access.write != first.write || access.step != first.step ||
        type_of(access) != type_of(first))
      return false;
    const int stride = passes::small_stride(access, kernel_);
    const std::int64_t reach = access.write ? stride : std::max(stride, plan_.lanes);
    return (access.write || can_move(access, first)) &&
           std::ranges::all_of(members, [&](const Access* member) {
             const std::int64_t apart = std::abs(elements_between(*member, access));
             return apart < reach && (!access.write || (apart > 0 && can_move(*member, access)));
           });
  }

  void add(const Members& members) {
    const bool stores = members.front()->write;
    const Access& leader = stores ? *members.back() : *members.front();
    const int stride = passes::small_stride(leader, kernel_);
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
  std::vector<Bundled> bundled_;
};

}  // namespace

std::vector<Bundled> find_bundles(const KernelStep& launch, std::span<const ir::Access> accesses,
                                  const CodePlan& plan, const passes::CostModel& model) {
  if (launch.range.extent(launch.range.rank - 1) < least_vectors_in_row * plan.lanes) return {};
  return Bundler(launch.kernel, accesses, plan).run(model);
}

}  // namespace sennit::backend::cpu
