// The leaves of a schedule: kernels, callbacks, transfers and markers.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/program.hpp"
#include "ir/analysis/footprint.hpp"
#include "passes/knobs.hpp"
#include "passes/ordering.hpp"

namespace sennit::passes {

using graph::Role;
using ir::Access;
using ir::Footprint;
using ir::Id;
using ir::Instr;
using ir::Kind;
using ir::Op;
using ir::Type;

/// How a kernel should be compiled and run.
struct Strategy {
  int lanes = 1;
  int threads = 1;
  int tasks_per_thread = 0;           // 0 leaves it to the backend
  double cycles = 0;                  // estimated, for the whole range on one thread
  bool cost_depends_on_data = false;  // so the backend should measure it, and choose threads itself
  bool serial = false;                // its iterations must run in order, on one thread
  std::vector<int> privatised;     // views on which each thread's atomics go to a copy of its own
  std::vector<int> kept_in_cache;  // views whose stores must not bypass the cache
};

/// How a scan is shared out, and run as vectors. Both kernels take the launch's arguments.
struct ScanPlan {
  ir::Kernel totals;  // a reduction that gives each block's total, and does nothing else
  int totals_lanes = 1;
  ir::Kernel body;  // the launch's own, or a form of it for vectors
};

/// What to say when a check fails.
struct CheckSite {
  int call = 0;
  int message = 0;          // of that call's body, unless this checks an index of a view
  std::vector<Type> types;  // of the values that it reports
  int view = -1;            // of that call's
  int dimension = 0;
  bool write = false;
  bool is_assertion = false;
};

/// Which part of a transfer a launch is.
enum class Phase : std::uint8_t { Whole, Start, Wait };

/// A bit for each transfer that a step comes after, and for each that comes after it.
struct Ties {
  std::uint64_t needs = 0;
  std::uint64_t feeds = 0;
};

/// Why a kernel was not fused with the earlier one that it shares most data with.
struct Apart {
  std::string why;
  std::string other;  // the name of one of that kernel's loops
  int call = -1;      // and its number
  std::int64_t shared_bytes = 0;
};

/// Steps of one body that have the same *batch* run on a device with no help from the host.
inline constexpr int no_batch = -1;

/// What every leaf has. It is always part of one of the four below, as its role says. Its buffers
/// are all homes (see graph::Buffer).
struct Launch {
  Role role = Role::Loop;
  std::vector<Source> loops;  // the recorded calls in it
  std::vector<int> calls;     // their numbers, in recorded order
  int site = every_site;      // of its first loop, or of a collective

  // What it touches.
  ir::Box range;
  std::optional<graph::End> end;
  std::vector<ir::ViewBinding> views;
  std::vector<int> results;
  std::vector<Footprint> order;  // on the buffers that stand for streams and events

  // What the passes have decided.
  Ties ties;
  Strategy strategy;
  int batch = no_batch;
  bool starts_early = false;  // its edges from kernels of its batch are programmatic
  Apart apart;
  std::string why_full_edge;  // why it does not overlap the kernel before it

  /// Null if it is of another kind.
  template <class Leaf>
  [[nodiscard]] const Leaf* as() const {
    return Leaf::has_role(role) ? static_cast<const Leaf*>(this) : nullptr;
  }
  /// Whether the passes may look into its kernel, and change it.
  [[nodiscard]] bool is_open() const { return graph::is_traced(role) && role != Role::Rotate; }
  /// Whether it is a Rotate that exchanges addresses, and so runs no code.
  [[nodiscard]] bool renames() const;
  /// Whether it runs as machine code of ours.
  [[nodiscard]] bool is_compiled() const {
    return role == Role::Loop || (role == Role::Rotate && !renames());
  }
  /// Whether it is a kernel in a batch: ours, or the user's.
  [[nodiscard]] bool is_device_kernel() const;
  /// Whether its range may turn out to end beyond its views.
  [[nodiscard]] bool may_overrun() const {
    return end &&
           (end->type == Type::U64 || end->greatest < std::numeric_limits<std::int64_t>::max());
  }
  [[nodiscard]] bool may_fail() const;
  [[nodiscard]] bool has_range_of(const Launch& other) const {
    return range == other.range && end == other.end;
  }
  /// How many of its views are of `buffer`.
  [[nodiscard]] int views_of(int buffer) const {
    return static_cast<int>(std::ranges::count(views, buffer, &ir::ViewBinding::buffer));
  }
  /// The labels of its calls, joined.
  [[nodiscard]] std::string name() const;
  /// For an empty range, finds nothing. For a callback or a transfer, finds what it declared.
  [[nodiscard]] ir::Analysis analyse() const;
};

/// Traced code over a range.
struct KernelStep : Launch {
  ir::Kernel kernel;
  Hash body;                           // before fusion: equal for calls that traced alike
  std::vector<int> sites;              // by loop
  std::vector<std::string> notes;      // for `explain`: what passes have done to its loops
  std::vector<int> numbers;            // where each is, among the program's
  std::vector<ir::KnownNumber> known;  // the values that the program's signature covers
  std::vector<std::int64_t> sizes;
  std::vector<CheckSite> checks;
  std::array<int, ir::max_rank> recorded_dimensions{0, 1, 2, 3, 4, 5, 6, 7};  // by that of `range`
  bool exchanges_addresses = false;                                           // of a Rotate
  Ordering ordering;
  std::shared_ptr<const ScanPlan> scan_plan;  // null if it must run in order

  static bool has_role(Role of) { return graph::is_traced(of); }
  using Launch::analyse;
  /// Of its own kernel, or another that takes the same arguments.
  [[nodiscard]] ir::Analysis analyse(const ir::Kernel& code) const;
  /// By view: whether no store in the kernel reaches it, through any view.
  [[nodiscard]] std::vector<bool> find_read_only(const ir::Analysis& analysis) const;
  /// Gives it one more size, and returns the instruction that reads that in `code`, which is its
  /// kernel or the one that will replace it.
  [[nodiscard]] Instr add_size(std::int64_t value, ir::Kernel& code) {
    sizes.push_back(value);
    return ir::make(Kind::Size, Type::I64, {}, code.sizes++);
  }
  /// Drops the views and numbers that the body no longer uses.
  void drop_unused_arguments();
};

/// Code that the passes cannot see into, and know only by what it declares.
struct ForeignStep : Launch {
  graph::Foreign foreign;

  static bool has_role(Role of) { return graph::is_foreign(of) || of == Role::Transfer; }
};

/// A host step or a native kernel.
struct CallbackStep : ForeignStep {
  int primary = -1;  // the call of which it is a programmatic dependent

  static bool has_role(Role of) { return graph::is_foreign(of); }
};

struct TransferStep : ForeignStep {
  std::shared_ptr<const graph::TransferFacts> transfer;
  Phase phase = Phase::Whole;
  bool joins_next = false;  // see graph::Transfer::Starting

  static bool has_role(Role of) { return of == Role::Transfer; }
};

/// An event, or a wait for one. It only keeps other steps in order.
struct MarkerStep : Launch {};

}  // namespace sennit::passes
