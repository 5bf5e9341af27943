#include "comm/collectives/choice.hpp"

#include <algorithm>
#include <bit>

#include "ir/types.hpp"
#include "sennit/collective/algorithms.hpp"
#include "support/memory.hpp"
#include "support/rounding.hpp"
#include "support/text.hpp"

namespace sennit::comm {
namespace {

using Algorithm = graph::Way::Algorithm;
using Call = Spec::Call;

/// A plan between all pairs takes too long to build for more.
constexpr int most_ranks_in_pairs = 64;
constexpr std::int64_t pieces_on_network = 32;
constexpr std::int64_t least_piece_on_network = 128 << 10;
constexpr std::int64_t most_piece_on_network = 4 << 20;
constexpr std::int64_t most_scratch = 64 << 20;
constexpr std::size_t most_users_plans = 64;

/// MPIs send up to some power of two, with their own header, without first asking the receiver.
std::int64_t just_under(std::int64_t bytes) { return bytes - bytes / 16; }

bool order_matters(const Spec& spec) {
  return spec.reduces() && ir::is_float(spec.share.type) && ir::is_sum_or_product(spec.combine);
}

bool order_is_free(const Spec& spec, int ranks) {
  return spec.any_order || !order_matters(spec) || ranks == 2;
}

/// Any order will do, but it must not depend on what has been tuned.
bool way_would_show(const Spec& spec, int ranks) {
  return spec.any_order && order_matters(spec) && ranks > 2;
}

bool is_in_pairs(const Spec& spec) {
  return spec.call != Call::AllReduce && spec.call != Call::Broadcast;
}

}  // namespace

std::string Choice::describe(const Wiring& wiring) const {
  if (!plan) return fmt::format("MPI's own collective: {}", why);
  const char* over = wiring.is_one_node() && may_share              ? "shared memory"
                     : may_share && wiring.shared_message_bytes > 0 ? "shared memory and MPI"
                                                                    : "MPI";
  return fmt::format("{} over {}{}: {}", plan->name, over,
                     may_reach ? ", directly on views that were allocated together" : "", why);
}

const collective::Rounds& Chooser::built_in(BuiltIn which, int root) {
  constexpr std::array names{"allreduce_doubling",
                             "allreduce_halving_doubling",
                             "allreduce_allpairs",
                             "allgather",
                             "reducescatter_tree",
                             "alltoall",
                             "broadcast",
                             "reduce",
                             "gather",
                             "scatter"};
  const std::size_t index = root * names.size() + static_cast<std::size_t>(which);
  if (index >= built_.size()) built_.resize(index + 1);
  if (!built_[index]) {
    const char* name = names.at(static_cast<int>(which));
    collective::Rounds rounds =
        rounds_of(collective::build(name, wiring_.size, {.root = root}), wiring_.rank);
    rounds.name = name;
    built_[index] = std::make_unique<collective::Rounds>(std::move(rounds));
  }
  return *built_[index];
}

Chooser::BuiltIn Chooser::only_one_for(Call call) {
  switch (call) {
    case Call::AllGather: return BuiltIn::AllGather;
    case Call::ReduceScatter: return BuiltIn::ReduceScatter;
    case Call::AllToAll: return BuiltIn::AllToAll;
    case Call::Reduce: return BuiltIn::Reduce;
    case Call::Gather: return BuiltIn::Gather;
    case Call::Scatter: return BuiltIn::Scatter;
    default: return BuiltIn::Broadcast;
  }
}

Choice Chooser::cut(Choice choice, std::int64_t share_bytes, int instances) const {
  const auto cell_within = [](std::int64_t bytes, int cells) {
    return round_down(bytes / std::max(cells, 1), cache_line_bytes);
  };
  const collective::Rounds* plan = choice.plan;
  const std::int64_t grain = cache_line_bytes * (plan ? plan->cells : 1);
  const std::int64_t asked =
      round_up(std::max<std::int64_t>(ceil_div(share_bytes, std::max(instances, 1)), 1), grain);
  if (plan && wiring_.shared_message_bytes > 0) {
    choice.cell_bytes =
        std::min({cell_within(wiring_.shared_message_bytes, plan->most_cells_in_message),
                  cell_within(most_scratch, plan->scratch_cells),
                  instances > 0 ? cell_within(asked, plan->cells) : most_scratch});
    choice.piece_bytes = choice.cell_bytes * plan->cells;
    // Between nodes, pieces of that size would each wait out the network.
    if (choice.cell_bytes > 0 && (wiring_.is_one_node() || share_bytes <= choice.piece_bytes)) {
      choice.may_reach = wiring_.is_one_node() && !is_small(share_bytes) &&
                         !plan->needs_even_cells && !plan->reaches(collective::Buffer::Scratch);
      return choice;
    }
  }
  choice.may_share = false;
  const auto share = static_cast<std::int64_t>(
      std::bit_floor(static_cast<std::uint64_t>(share_bytes / pieces_on_network)));
  choice.piece_bytes = std::min(
      instances > 0 ? asked
                    : just_under(std::clamp(share, least_piece_on_network, most_piece_on_network)),
      wiring_.mpi_message_bytes);
  if (!plan) return choice;
  choice.cell_bytes =
      std::max(std::min({cell_within(choice.piece_bytes, plan->cells),
                         cell_within(wiring_.mpi_message_bytes, plan->most_cells_in_message),
                         cell_within(most_scratch, plan->scratch_cells)}),
               cache_line_bytes);
  choice.piece_bytes = choice.cell_bytes * plan->cells;
  return choice;
}

/// MPI promises no order, and says nothing of NaN. Releases in use saturate narrow sums, and
/// compare unsigned numbers as signed.
bool Chooser::mpi_can_do(const Spec& spec) const {
  if (!wiring_.transport || spec.call > Call::Broadcast) return false;
  if (is_in_pairs(spec) && spec.share_bytes() > wiring_.mpi_message_bytes) return false;
  if (!spec.reduces()) return true;
  const detail::Type type = spec.share.type;
  if (spec.combine == Combine::Min || spec.combine == Combine::Max)
    return type == detail::Type::I32 || type == detail::Type::I64;
  return ir::size_of(type) >= 4 && (spec.any_order || !order_matters(spec));
}

bool Chooser::mpi_has_edge(const Spec& spec) const {
  return (!wiring_.is_one_node() && wiring_.size > 2 && !is_small(spec.share_bytes())) ||
         (is_in_pairs(spec) && wiring_.size > most_ranks_in_pairs);
}

std::optional<Choice> Chooser::by(Algorithm algorithm, const Spec& spec) {
  constexpr const char* why = "it was tuned";
  if (algorithm == Algorithm::Mpi && mpi_can_do(spec)) return Choice{.why = why};
  if (spec.call != Call::AllReduce) return {};
  if (algorithm == Algorithm::Doubling)
    return Choice{.plan = &built_in(BuiltIn::Doubling), .why = why};
  if (algorithm == Algorithm::HalvingDoubling)
    return Choice{.plan = &built_in(BuiltIn::HalvingDoubling), .why = why};
  if (algorithm == Algorithm::AllPairs && order_is_free(spec, wiring_.size) &&
      wiring_.size <= most_ranks_in_pairs)
    return Choice{.plan = &built_in(BuiltIn::AllPairs), .why = why};
  return {};
}

std::vector<graph::Way> Chooser::ways_for(const Spec& spec, const Choice& usual) {
  constexpr std::int64_t least_piece_bytes = 8 << 10;
  std::vector<graph::Way> ways;
  if (way_would_show(spec, wiring_.size)) return ways;
  for (const Algorithm algorithm :
       {Algorithm::Doubling, Algorithm::AllPairs, Algorithm::HalvingDoubling, Algorithm::Mpi}) {
    if (const auto choice = by(algorithm, spec); choice && choice->plan != usual.plan)
      ways.push_back({algorithm});
  }
  const std::int64_t bytes = spec.share_bytes();
  for (const int instances : {4, 16, 64, 1}) {
    const bool differs = cut(usual, bytes, instances).piece_bytes != usual.piece_bytes;
    if (differs && bytes / instances >= least_piece_bytes) ways.push_back({.instances = instances});
  }
  return ways;
}

Choice Chooser::all_reduce(const Spec& spec) {
  const bool is_free = order_is_free(spec, wiring_.size);
  if (is_free && wiring_.size <= most_ranks_in_pairs &&
      (wiring_.is_one_node() || wiring_.size == 2))
    return {.plan = &built_in(BuiltIn::AllPairs),
            .why = "it is large, and this passes over it once"};
  return {.plan = &built_in(BuiltIn::HalvingDoubling),
          .why = is_free ? "it is large, and this sends the least"
                         : "it is large, and must be summed in the fixed tree"};
}

Choice Chooser::users(const Source& source, const Spec& spec, const collective::Plan& plan) {
  const auto called = spec.collective();
  if (plan.collective() != called || plan.ranks() != wiring_.size) {
    fail(source, "the plan \"{}\" is for {} on {}, but this is {} on {}", plan.name(),
         name_of(plan.collective()), counted(plan.ranks(), "rank", "ranks"), name_of(called),
         wiring_.size);
  }
  const collective::Report report = plan.verify();
  if (!report.right())
    fail(source, "the plan \"{}\" is wrong: {}", plan.name(), report.errors[0].message);
  if (spec.has_root() && report.root != spec.root && wiring_.size > 1)
    fail(source, "the root is {}, but that of the plan \"{}\" is {}", spec.root, plan.name(),
         report.root);
  if (order_matters(spec) && report.has(collective::Finding::Kind::SumOrder))
    fail(source, "the plan \"{}\" sums in different orders, so its ranks would get different bits",
         plan.name());
  const void* const identity = &plan.name();
  if (!users_.contains(identity)) {
    if (users_.size() == most_users_plans) users_.clear();
    users_.try_emplace(identity, plan,
                       std::make_shared<collective::Rounds>(rounds_of(plan, wiring_.rank)));
  }
  const auto& rounds = users_.at(identity).second;
  return {.plan = rounds.get(), .users_plan = rounds, .why = "it was asked for"};
}

Choice Chooser::choose(const Source& source, const Spec& spec, const collective::Plan* plan,
                       graph::Way way) {
  if (way_would_show(spec, wiring_.size)) way = {};
  const std::int64_t bytes = spec.share_bytes();
  if (!spec.has_shares() || (!plan && is_small_all_reduce(spec))) {
    return {.plan = &plan_for_packets(),
            .why = "it is small, and this takes the fewest steps",
            .in_packets = true,
            .may_share = bytes <= wiring_.shared_message_bytes};
  }
  Choice choice;
  if (plan) {
    choice = users(source, spec, *plan);
  } else if (const auto asked = by(way.algorithm, spec)) {
    choice = *asked;
  } else if (mpi_has_edge(spec) && mpi_can_do(spec)) {
    choice.why = "it is large or crosses many ranks, and its result depends on no order";
  } else if (spec.call == Call::AllReduce) {
    choice = all_reduce(spec);
  } else {
    choice.plan = &built_in(only_one_for(spec.call), spec.root);
    const bool is_tree = spec.call == Call::Broadcast || spec.call == Call::Reduce;
    choice.why = is_tree ? "it takes the fewest steps" : "it moves each byte once";
  }
  // With a root some rank hears from nobody, and MPI's messages carry no fingerprint.
  choice.meets_first = !choice.plan || spec.has_root();
  return cut(std::move(choice), bytes, way.instances);
}

}  // namespace sennit::comm
