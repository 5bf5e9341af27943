#include <bit>
#include <span>

#include "collective/verify/checks.hpp"

namespace sennit::collective {
namespace {

using enum Collective;

class Postcondition {
 public:
  Postcondition(const Events& events, Values& values, Report& report)
      : events_(events),
        plan_(events.plan),
        values_(values),
        report_(report),
        cells_(plan_.output_chunks * events.geometry.cells),
        share_(cells_ / plan_.output_shares()) {}

  void check() {
    const Collective collective = plan_.collective;
    const bool only_root = collective == Reduce || collective == Gather;
    if (report_.root < 0 && (only_root || collective == Broadcast || collective == Scatter))
      report_.root = plan_.root >= 0 ? plan_.root : likeliest_root(only_root);
    if (collective == SendRecv && report_.senders.empty()) infer_senders();

    for (int offset = 0; offset < cells_; ++offset) {
      int proved = Values::unset;  // all-reduce's ranks mostly hold the very same sum
      for (int rank = 0; rank < plan_.size(); ++rank) {
        if (only_root && rank != report_.root) continue;
        const int value = held(rank, offset);
        if (collective == AllReduce && value == proved && value != Values::unset) continue;
        const std::vector<int> terms = expected(rank, offset, report_.root);
        if (values_.terms(value) != terms) {
          complain(rank, offset, terms);
          continue;
        }
        if (report_.fixed_tree && value != tree_of(terms)) report_.fixed_tree = false;
        if (collective == AllReduce && proved != Values::unset && !report_.has(Kind::SumOrder)) {
          note(report_, Kind::SumOrder,
               "ranks sum output[{}] in different orders, so their floating-point bits may differ",
               offset / events_.geometry.cells);
        }
        proved = value;
      }
    }
  }

 private:
  [[nodiscard]] int cell_of(int rank, int offset) const {
    return events_.first_cell({rank, Buffer::Output}) + offset;
  }
  [[nodiscard]] int held(int rank, int offset) const { return values_.at(cell_of(rank, offset)); }

  [[nodiscard]] std::vector<int> expected(int rank, int offset, int root) const {
    const int own_share = plan_.input_shares() > 1 ? rank * share_ : 0;
    const int from = own_share + offset % share_;
    switch (plan_.collective) {
      case AllGather:
      case Gather:
      case AllToAll: return {values_.input(offset / share_, from)};
      case Broadcast:
      case Scatter: return {values_.input(root, from)};
      case SendRecv: return {values_.input(report_.senders[rank], from)};
      default: break;
    }
    std::vector<int> all(plan_.size());
    for (int term = 0; term < plan_.size(); ++term) all[term] = values_.input(term, from);
    return all;
  }

  [[nodiscard]] int likeliest_root(bool only_root) const {
    std::vector<int> votes(plan_.size());
    for (int rank = 0; rank < plan_.size(); ++rank) {
      for (int offset = 0; offset < cells_; ++offset) {
        const int value = held(rank, offset);
        if (only_root) {
          votes[rank] += values_.terms(value) == expected(rank, offset, rank) ? 1 : 0;
        } else if (values_.owner_of(value) >= 0) {
          ++votes[values_.owner_of(value)];
        }
      }
    }
    return static_cast<int>(std::ranges::max_element(votes) - votes.begin());
  }

  /// Each rank hears from another, and no two from the same.
  void infer_senders() {
    const int ranks = plan_.size();
    std::vector<int> hearer(ranks, -1);
    for (int rank = 0; rank < ranks; ++rank) {
      const int sender = values_.owner_of(held(rank, 0));
      const bool plausible = sender >= 0 && sender != rank;
      if (plausible && hearer[sender] >= 0) {
        note(report_, Kind::WrongValue, "ranks {} and {} both receive the input of rank {}",
             hearer[sender], rank, sender);
      }
      if (plausible) hearer[sender] = rank;
      report_.senders.push_back(plausible ? sender : (rank + ranks - 1) % ranks);
    }
  }

  int tree_of(std::span<const int> terms) {
    if (terms.size() == 1) return terms[0];
    const std::size_t half = std::bit_ceil(terms.size()) / 2;
    return values_.sum(tree_of(terms.first(half)), tree_of(terms.subspan(half)));
  }

  void complain(int rank, int offset, const std::vector<int>& terms) {
    if (!wants(report_, Kind::WrongValue)) return;
    const int value = held(rank, offset);
    const int writer = values_.writer_of(cell_of(rank, offset));
    const int cells = events_.geometry.cells;
    note(report_, Kind::WrongValue, "output[{}]{} of rank {} holds {}, but should hold {}; {}",
         offset / cells,
         cells > 1 ? fmt::format(" (part {} of {})", offset % cells + 1, cells) : "", rank,
         value == Values::unset ? "nothing" : values_.describe(values_.terms(value)),
         values_.describe(terms),
         writer < 0 ? "no step writes it" : "its last writer is " + events_.place(writer));
  }

  const Events& events_;
  const Ir& plan_;
  Values& values_;
  Report& report_;
  int cells_;  // of the output
  int share_;
};

}  // namespace

void check_postcondition(const Events& events, Values& values, Report& report) {
  if (events.plan.collective != Custom) Postcondition(events, values, report).check();
}

}  // namespace sennit::collective
