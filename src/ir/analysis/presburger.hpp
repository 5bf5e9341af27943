// A loop's integers and conditions as isl's sets, which give exact answers with /, % and branches.
//
// Whatever cannot be written so, such as a load, is a free variable. A question about two
// iterations uses two copies of the variables, one for each *side*.
#pragma once

#include <isl/cpp.h>

#include <map>
#include <memory>

#include "ir/analysis/loop_facts.hpp"

namespace sennit::ir {

/// Any call throws isl::exception once the question has taken too many steps.
class Presburger {
 public:
  /// What the two sides have in common.
  struct Common {
    int dimensions = 0;  // this many of the first indices
    Id loop = none;      // or all that comes before this inner loop, whose passes the sides are
  };

  /// For a question about one iteration, which is side 0.
  explicit Presburger(const LoopFacts& facts);
  /// For a question about two. It assumes that no 64-bit sum overflows, unless it is then divided.
  Presburger(const LoopFacts& facts, Common common);

  isl::pw_aff constant(Wide number);
  isl::pw_aff index(int dimension, int side = 0);
  /// A bool is 0 or 1.
  isl::pw_aff value(Id id, int side = 0);
  isl::set holds(Id condition, int side = 0);
  /// Where an iteration gets to the instruction, if it has got to `from`.
  isl::set reaches(Id id, int side = 0, Id from = none);
  /// What an Accumulator holds as the iteration starts.
  isl::pw_aff start_of(Id accumulator, int side) { return unknown(accumulator, side); }

  /// The instructions, with their sides, that have become free variables so far.
  [[nodiscard]] std::vector<std::pair<Id, int>> unknowns() const { return unknowns_; }
  /// Narrows all later questions.
  void assume(const isl::set& fact) { context_ = context_.intersect(fact).coalesce(); }
  [[nodiscard]] bool is_possible(const isl::set& claim) const {
    return !claim.intersect(context_).is_empty();
  }

 private:
  using Key = std::pair<Id, int>;

  Key key_of(Id id, int side);
  bool is_common(Id id);
  isl::pw_aff variable(const std::string& name, const ValueRange& range);
  isl::pw_aff unknown(Id id, int side);
  isl::pw_aff find_value(Id id, int side);
  isl::set find_truth(Id id, int side);
  std::optional<isl::pw_aff> arithmetic(Id id, int side);
  /// As its type holds it. A hash relies on overflow, which a division then shows.
  isl::pw_aff wrapped(Id id, int side);
  std::optional<isl::pw_aff> with_constant(Op op, const isl::pw_aff& a, Wide b);
  isl::set takes_exit(Id exit, Id at, int side, Id from);

  std::unique_ptr<isl_ctx, decltype(&isl_ctx_free)> owner_;  // first, so that it goes last
  const LoopFacts& facts_;
  const std::vector<Instr>& body_;
  std::vector<bool> is_running_;  // by instruction: it is made from a scan's total
  Common common_;
  bool assumes_no_overflow_ = false;
  isl::set everything_;
  isl::set context_;
  std::map<std::string, isl::pw_aff> variables_;
  std::map<Key, isl::pw_aff> values_;
  std::map<Key, isl::set> truths_;
  std::map<std::pair<Key, Id>, isl::set> reached_;
  std::map<Id, bool> is_common_;
  std::vector<Key> unknowns_;
  int depth_ = 0;
};

}  // namespace sennit::ir
