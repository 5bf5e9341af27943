// Checks a run against the collective's definition, and owes the verifier only the root or senders.
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>

#include "apps/commands.hpp"
#include "apps/json.hpp"
#include "apps/plan/commands.hpp"
#include "apps/reject.hpp"

namespace sennit::app {
namespace {

using namespace collective;
using RankData = std::vector<std::vector<double>>;

/// Multiples of 1/256 below 2^31, so that a sum is exact in any order.
RankData random_inputs(int ranks, std::int64_t size) {
  const double bytes = static_cast<double>(size) * ranks * sizeof(double);
  if (bytes >
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE)) / 4)
    reject("--count: the inputs would take {:.1f} GiB, which is over a quarter of the memory",
           bytes / (1 << 30));
  std::mt19937_64 dice(1);
  RankData inputs(ranks, std::vector<double>(size));
  for (std::vector<double>& input : inputs)
    std::ranges::generate(
        input, [&] { return static_cast<double>(static_cast<std::int64_t>(dice()) >> 24) / 256; });
  return inputs;
}

class Definition {
 public:
  Definition(const Plan& plan, const RankData& inputs, std::int64_t count)
      : plan_(plan), report_(plan.verify()), inputs_(inputs), count_(count) {}

  [[nodiscard]] bool promises_output_on(int rank) const {
    const Collective collective = plan_.collective();
    return (collective != Collective::Reduce && collective != Collective::Gather) ||
           rank == report_.root;
  }

  double operator()(int rank, std::int64_t k) const {
    using enum Collective;
    switch (plan_.collective()) {
      case AllGather:
      case Gather: return inputs_[k / count_][k % count_];
      case AllToAll: return inputs_[k / count_][rank * count_ + k % count_];
      case Broadcast: return inputs_[report_.root][k];
      case Scatter: return inputs_[report_.root][rank * count_ + k];
      case SendRecv: return inputs_[report_.senders[rank]][k];
      case ReduceScatter: return combined(rank * count_ + k);
      default: return combined(k);
    }
  }

 private:
  [[nodiscard]] double combined(std::int64_t k) const {
    double all = inputs_[0][k];
    for (std::size_t rank = 1; rank < inputs_.size(); ++rank) {
      const double term = inputs_[rank][k];
      all = sums_ ? all + term : takes_least_ ? std::min(all, term) : std::max(all, term);
    }
    return all;
  }

  const Plan& plan_;
  Report report_;
  const RankData& inputs_;
  std::int64_t count_;
  bool sums_ = plan_.reduction() == "sum";
  bool takes_least_ = plan_.reduction() == "min";
};

}  // namespace

int run_plan(const PlanOptions& options) {
  const Plan plan = Plan::load(options.file);
  const std::int64_t size = plan.input_size(options.count);
  if (is_refused(plan, "run", options.json)) return exit_answer_is_no;
  const RankData inputs = random_inputs(plan.ranks(), size);
  const auto start = std::chrono::steady_clock::now();
  const RankData outputs = plan.run(inputs, options.seed);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;

  // With no definition, it can at least be held to giving one answer.
  const bool custom = plan.collective() == Collective::Custom;
  const RankData again = custom ? plan.run(inputs, options.seed.value_or(0) + 1) : RankData();
  const Definition definition(plan, inputs, options.count);
  std::int64_t checked = 0;
  std::int64_t wrong = 0;
  for (int rank = 0; rank < plan.ranks(); ++rank) {
    for (std::int64_t k = 0; k < std::ssize(outputs[rank]) && definition.promises_output_on(rank);
         ++k, ++checked) {
      const double found = outputs[rank][k];
      const double expected = custom ? again[rank][k] : definition(rank, k);
      if (found == expected || (std::isnan(found) && std::isnan(expected))) continue;
      if (wrong++ == 0)
        fmt::print(stderr, "rank {} element {} is {}, not {}\n", rank, k, found, expected);
    }
  }
  if (options.json) {
    print_json({{"name", plan.name()},
                {"collective", name_of(plan.collective())},
                {"ranks", plan.ranks()},
                {"count", options.count},
                {"correct", wrong == 0},
                {"verdict", plan.verify().verdict()},
                {"checked", checked},
                {"wrong", wrong},
                {"seconds", time.count()}});
  } else {
    fmt::print("{}\n{} of {} elements {}, in {:.3g} s\n", heading_of(plan), checked - wrong,
               checked, custom ? "are the same in another order of steps" : "are right",
               time.count());
  }
  return wrong == 0 ? exit_success : exit_answer_is_no;
}

}  // namespace sennit::app
