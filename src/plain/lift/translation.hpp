// A C++ body as kernels, for launches like the one that it was translated for.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "plain/lift/host_program.hpp"
#include "trace/body.hpp"

namespace sennit::plain {

/// Elements of one type, in the block that a uniform pointer points into.
struct ViewSource {
  Id root;  // a slot of the host program
  Type type;
  bool starts_at_root;  // or else it covers the whole block, since an index may be negative
  bool operator==(const ViewSource&) const = default;
};

/// Where one of a kernel's host numbers comes from.
struct NumberSource {
  Id slot = ir::none;  // of the host program
  int view = -1;       // or else: how many elements of this view come before its root
  Type type = Type::I64;
  bool operator==(const NumberSource&) const = default;
};

/// A number in the reducer's value.
struct Part {
  std::int64_t offset;
  Type type;
  bool is_truth_value;  // the body stores only 0 and 1
  bool is_read = true;

  /// A location is widened, so that Sennit can see that it is the loop's index.
  [[nodiscard]] Type accumulator_type() const {
    return is_truth_value ? Type::Bool : !is_read && ir::is_signed(type) ? Type::I64 : type;
  }
};

struct LiftedKernel {
  std::shared_ptr<const trace::Body> body;
  std::vector<ViewSource> views;
  std::vector<NumberSource> numbers;
};

struct Translation {
  HostProgram host;
  std::map<Id, std::set<int>> loads;  // by slot: which of the body's loads it stands for
  std::set<int> changing;  // the loads that are left in the kernel, as the loop may write there
  int threads = 1;         // only whether there are several matters
  std::size_t scratch_bytes = 0;
  std::string refusal;  // if not empty, there are no kernels

  LiftedKernel main;
  std::vector<Part> parts;  // by reduction; any further reductions are ours
  /// Index 2k is a part's first value, and 2k + 1 the kernel's result. It gives the final values.
  ir::Join merge;
  bool shows_order = false;  // its result depends on which iteration comes first
  /// Its last reduction says that it has met a NaN, whose effect would depend on the order.
  bool may_give_up = false;

  /// If some iterations may come to what cannot be translated: reduces to whether any does.
  LiftedKernel probe;
  std::string probe_reason;
  bool probe_follows_stores = false;  // in the body, some of its loads come after a store
};

/// It never throws Untranslatable, but gives that as the refusal.
std::unique_ptr<Translation> translate(Evaluation& evaluation, std::set<int> changing);

}  // namespace sennit::plain
