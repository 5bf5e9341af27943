#include "backend/cpu/plan/code_plan.hpp"

#include <fmt/format.h>

#include <map>

#include "ir/analysis/lanes.hpp"
#include "ir/reduction.hpp"
#include "passes/strategy/cost.hpp"
#include "support/memory.hpp"

namespace sennit::backend::cpu {
namespace {

class CodePlanner {
 public:
  CodePlanner(const KernelStep& launch, const ir::Kernel& kernel, const Schedule& schedule)
      : launch_(launch),
        kernel_(kernel),
        schedule_(schedule),
        config_(schedule.config),
        nesting_(kernel.body),
        analysis_(launch.analyse(kernel)),
        last_(launch.range.rank - 1),
        row_(launch.range.extent(last_)) {}

  CodePlan run(int lanes) && {
    plan_ = {.lanes = lanes, .accesses = std::vector<AccessPlan>(kernel_.body.size())};
    plan_views();
    if (lanes == 1 || kernel_.has_inner_loop()) {
      prefetch_serial_loops();
    } else {
      plan_.row_cuts = find_row_cuts(launch_, config_);
      plan_accesses();
      plan_stores();
      plan_.ends = choose_ends();
    }
    // Each row is a block of its own, so with short rows, starting and ending blocks is most of the
    // work.
    if (!launch_.results.empty() && row_ <= ir::reduction_lanes && has_many_rows())
      plan_.used_lanes = std::bit_ceil(static_cast<std::uint8_t>(row_));
    if (lanes > 1 && !scans()) {
      plan_.bundled = find_bundles(launch_, analysis_.accesses, plan_, config_);
      prefetch_leading_accesses();
    }
    return std::move(plan_);
  }

 private:
  [[nodiscard]] bool scans() const { return launch_.kernel.scan != ir::Scan::None; }
  ViewPlan& view_of(const ir::Access& access) {
    return plan_.views[kernel_.body[access.instr].imm];
  }

  void plan_views() {
    const std::vector<bool> read_only =
        launch_.find_read_only(&kernel_ == &launch_.kernel ? analysis_ : launch_.analyse());
    for (int v = 0; v < std::ssize(kernel_.views); ++v) {
      const ir::ViewParam& view = kernel_.views[v];
      plan_.views.push_back({.read_only = read_only[v],
                             .exclusive = view.in_order ||
                                          (launch_.strategy.serial && !view.shared) ||
                                          std::ranges::count(launch_.strategy.privatised, v) > 0});
    }
  }

  void plan_accesses() {
    const ir::Lanes lanes(kernel_, nesting_, true, plan_.row_cuts);
    for (const ir::Access& access : analysis_.accesses) {
      const bool gathers = lanes.of_address(kernel_, kernel_.body[access.instr]) == Spread::Varying;
      // A masked load waits for its mask, which in a `while` waits for the pass before.
      plan_.accesses[access.instr] = {.stride = gathers ? passes::small_stride(access, kernel_) : 0,
                                      .needs_no_guard = !access.certain && access.exact &&
                                                        access.within && view_of(access).read_only};
    }
  }

  /// Each segment of a row is aligned apart. That pays only for streaming, and only where
  /// comparisons alone cut the rows, so that segments are few.
  void plan_stores() {
    const auto compares = [&](Id cut) { return ir::is_comparison(kernel_.body[cut].op); };
    if (!std::ranges::all_of(plan_.row_cuts, compares)) return;
    choose_aligning();
    choose_streaming();
    for (ViewPlan& view : plan_.views) view.aligning &= plan_.row_cuts.empty() || view.streaming;
  }

  [[nodiscard]] bool starts_rows_on_lines(const ir::Access& store) const {
    const auto on_line = [](std::int64_t bytes) { return bytes % cache_line_bytes == 0; };
    return plan_.row_cuts.empty() && schedule_.buffers[store.buffer].aligned &&
           on_line(store.first.lo) &&
           std::all_of(store.step.begin(), store.step.begin() + last_, on_line);
  }

  [[nodiscard]] bool is_at_own_indices(const ir::Access& access) const {
    const ir::ViewParam& view = kernel_.views[kernel_.body[access.instr].imm];
    for (int d = 0; d <= last_; ++d) {
      ir::IndexMap own{launch_.range.lo[d]};
      own.step[d] = launch_.range.extent(d) > 1 ? 1 : 0;
      if (access.indices[d] != own) return false;
    }
    return view.rank == kernel_.rank && view.unit_stride;
  }

  /// A vector that straddles two cache lines costs two. A reduction's vectors are fixed by its
  /// range.
  void choose_aligning() {
    // It costs a masked vector a row, for all the accesses, and spares only the few that are in
    // step.
    const auto moves = [&](const ir::Access& access) {
      return !access.affine || access.step[last_] != 0;
    };
    const std::int64_t least_vectors = 4 + 2 * std::ranges::count_if(analysis_.accesses, moves);
    if (!launch_.results.empty() || row_ < least_vectors * plan_.lanes) return;
    const auto store = std::ranges::find_if(analysis_.accesses, [&](const ir::Access& access) {
      return access.write && !access.atomic && is_at_own_indices(access);
    });
    if (store != analysis_.accesses.end() && !starts_rows_on_lines(*store))
      view_of(*store).aligning = true;
  }

  /// Whether `store` is the only access to its buffer, and writes aligned vectors in order.
  bool can_stream(const ir::Access& store) {
    const auto view = static_cast<int>(kernel_.body[store.instr].imm);
    const bool aligned = std::ranges::any_of(plan_.views, &ViewPlan::aligning)
                             ? view_of(store).aligning
                             : store.dense && starts_rows_on_lines(store);
    return store.write && store.exact && store.certain && aligned &&
           store.step[last_] == store.first.hi - store.first.lo &&
           std::ranges::count(analysis_.accesses, store.buffer, &ir::Access::buffer) == 1 &&
           std::ranges::count(launch_.strategy.kept_in_cache, view) == 0;
  }

  /// An ordinary store first reads its line from memory. That is wasted when the kernel touches so
  /// much that the line will have left the cache before anything uses it.
  void choose_streaming() {
    std::map<int, std::int64_t> bytes_by_buffer;
    for (const ir::Access& access : analysis_.accesses) {
      std::int64_t& bytes = bytes_by_buffer[access.buffer];
      bytes = std::max(bytes, access.hull.hi - access.hull.lo);
    }
    std::int64_t touched = 0;
    for (const auto& [buffer, bytes] : bytes_by_buffer) touched += bytes;
    const auto asked = config_.knobs.get(launch_.site, Knob::Streaming);
    const bool pays = touched > 2 * config_.cache_bytes && !launch_.strategy.cost_depends_on_data;
    if (asked.value_or(pays) == 0 || scans()) return;
    for (const ir::Access& access : analysis_.accesses) {
      const bool large = access.hull.hi - access.hull.lo > config_.cache_bytes / 2;
      if ((large || asked) && can_stream(access)) view_of(access).streaming = true;
    }
  }

  [[nodiscard]] bool should_prefetch(ir::Interval bytes) const {
    const bool is_large = bytes.hi - bytes.lo > config_.cache_bytes / 4;
    return config_.knobs.get(launch_.site, Knob::Prefetch).value_or(is_large) != 0;
  }

  /// A scalar loop has few loads in flight, and so waits on memory unless it asks ahead.
  void prefetch_serial_loops() {
    for (const Instr& instr : kernel_.body) {
      if (instr.kind == Kind::Load && !instr.indices().empty() &&
          kernel_.body[kernel_.as_written(instr.indices().back())].kind == Kind::For &&
          should_prefetch(ir::bytes_of(launch_.views[instr.imm].layout)))
        plan_.views[instr.imm].prefetched = true;
    }
  }

  /// A CPU looks only so many instructions ahead. When those span few cache lines, it waits on
  /// memory.
  void prefetch_leading_accesses() {
    constexpr std::size_t least_accesses_to_an_array = 4;
    std::map<int, const ir::Access*> furthest;  // by buffer
    for (const ir::Access& access : analysis_.accesses) {
      if (!should_prefetch(access.hull) || view_of(access).streaming ||
          passes::small_stride(access, kernel_) == 0 || nesting_.parent[access.instr] != ir::none)
        continue;
      const ir::Access*& leader = furthest[access.buffer];
      if (!leader || access.first.lo > leader->first.lo) leader = &access;
    }
    if (!config_.knobs.get(launch_.site, Knob::Prefetch) &&
        analysis_.accesses.size() < least_accesses_to_an_array * furthest.size())
      return;
    for (const auto& [buffer, leader] : furthest) plan_.accesses[leader->instr].prefetches = true;
  }

  /// Enough to deserve code for their ends.
  [[nodiscard]] bool has_many_rows() const {
    constexpr std::int64_t least_rows = 16;
    return launch_.range.size() >= least_rows * row_;
  }

  /// Sparing a masked store takes more code, so it is for kernels with many ends.
  [[nodiscard]] Ends choose_ends() const {
    constexpr std::int64_t most_vectors_in_row = 128;
    const bool has_many_ends =
        !plan_.row_cuts.empty() || (has_many_rows() && row_ <= most_vectors_in_row * plan_.lanes);
    if (!has_many_ends || !config_.masks_are_slow) return Ends::Masked;
    const bool may_run_twice =
        launch_.results.empty() && !launch_.ordering && !plan_.streams() &&
        std::ranges::none_of(kernel_.body, [&](const Instr& instr) {
          return instr.kind == Kind::Atomic || ir::is_loop(instr.kind) ||
                 (instr.kind == Kind::Load && !plan_.views[instr.imm].read_only);
        });
    return may_run_twice ? Ends::Redone : Ends::InHalves;
  }

  const KernelStep& launch_;
  const ir::Kernel& kernel_;
  const Schedule& schedule_;
  const Config& config_;
  ir::Nesting nesting_;
  ir::Analysis analysis_;
  int last_;  // of the range's dimensions
  std::int64_t row_;
  CodePlan plan_;
};

}  // namespace

CodePlan plan_code(const KernelStep& launch, const ir::Kernel& kernel, int lanes,
                   const Schedule& schedule) {
  return CodePlanner(launch, kernel, schedule).run(lanes);
}

std::string CodePlan::text() const {
  constexpr std::array ends_names{"masked", "redone", "in halves"};
  std::string text = fmt::format("lanes {}, ends {}", lanes, ends_names.at(static_cast<int>(ends)));
  const auto add = [&]<class... Args>(bool applies, fmt::format_string<Args...> format,
                                      Args&&... args) {
    if (applies) text += ", " + fmt::format(format, std::forward<Args>(args)...);
  };
  add(used_lanes > 0, "used lanes {}", used_lanes);
  for (std::size_t v = 0; v < views.size(); ++v) {
    add(views[v].read_only, "view{} read-only", v);
    add(views[v].streaming, "view{} streaming", v);
    add(views[v].aligning, "view{} aligning", v);
    add(views[v].exclusive, "view{} exclusive", v);
    add(views[v].prefetched, "view{} prefetched", v);
  }
  for (std::size_t id = 0; id < accesses.size(); ++id) {
    add(accesses[id].stride > 0, "%{} stride {}", id, accesses[id].stride);
    add(accesses[id].needs_no_guard, "%{} unguarded", id);
    add(accesses[id].prefetches, "%{} prefetches", id);
  }
  for (const Id cut : row_cuts) add(true, "%{} cuts rows", cut);
  for (const auto& [instr, leader, offset, stride] : bundled)
    add(true, "%{} bundled at %{}{:+} by {}", instr, leader, offset, stride);
  return text;
}

}  // namespace sennit::backend::cpu
