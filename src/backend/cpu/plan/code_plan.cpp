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
    plan_ = {.lanes = lanes,
             .gathers = choose_gathers(),
             .accesses = std::vector<AccessPlan>(kernel_.body.size())};
    plan_views();
    if (lanes == 1 || kernel_.has_inner_loop()) {
      prefetch_serial_loops();
    } else {
      plan_.row_cuts = find_row_cuts(launch_, config_);
      const passes::CollapsedRows rows = collapse_rows(launch_, analysis_, config_);
      plan_.collapsed = rows.dimensions;
      row_ = rows.length;
      plan_accesses();
      plan_stores();
      plan_.ends = choose_ends();
    }
    // Each row is a block of its own, so with short rows, starting and ending blocks is most of the
    // work.
    if (!launch_.results.empty() && row_ <= ir::reduction_lanes && has_many_rows())
      plan_.used_lanes = std::bit_ceil(static_cast<std::uint8_t>(row_));
    plan_.reduces_in_any_order =
        !kernel_.reductions.empty() && !scans() && !launch_.ordering && are_exact();
    if (lanes > 1 && !scans()) {
      plan_.bundled = find_bundles(launch_, analysis_.accesses, plan_, config_);
      stream_bundles();
      prefetch_leading_accesses();
      prefetch_across_passes();
    }
    return std::move(plan_);
  }

 private:
  [[nodiscard]] bool scans() const { return launch_.kernel.scan != ir::Scan::None; }
  /// Whether the order of its reductions cannot show. That of a floating minimum or maximum shows
  /// only in the sign of a zero, and the kernel then runs again in order, so it must write nothing.
  [[nodiscard]] bool are_exact() const {
    const auto keeps_an_extreme = [&](const Instr& instr) {
      if (instr.kind != Kind::Assign || !ir::is_float(instr.type) ||
          kernel_.body[instr.args[0]].kind != Kind::Accumulator)
        return true;
      // The other way round, it would take a NaN in.
      const Instr& value = kernel_.body[instr.args[1]];
      const ir::Reduction reduction = kernel_.reductions[kernel_.body[instr.args[0]].imm];
      return value.kind == Kind::Apply && value.op == ir::op_of(reduction) &&
             kernel_.body[value.args[0]].kind == Kind::Read &&
             kernel_.body[value.args[0]].args[0] == instr.args[0];
    };
    bool has_floats = false;
    for (const ir::Reduction reduction : kernel_.reductions) {
      const bool compares =
          reduction.combine == ir::Combine::Min || reduction.combine == ir::Combine::Max;
      if (reduction.combine == ir::Combine::Custom || (ir::is_float(reduction.type) && !compares))
        return false;
      has_floats |= ir::is_float(reduction.type);
    }
    return !has_floats ||
           (std::ranges::none_of(kernel_.body, ir::writes, &Instr::kind) && kernel_.texts.empty() &&
            std::ranges::all_of(kernel_.body, keeps_an_extreme));
  }

  ViewPlan& view_of(const ir::Access& access) {
    return plan_.views[kernel_.body[access.instr].imm];
  }

  [[nodiscard]] int rank_of(const ir::Access& access) const {
    return kernel_.views[kernel_.body[access.instr].imm].rank;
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
    const std::vector<int> strides = passes::interleaved_strides(analysis_.accesses, kernel_);
    for (auto stride = strides.begin(); const ir::Access& access : analysis_.accesses) {
      const int known_stride = *stride++;
      const bool gathers = lanes.of_address(kernel_, kernel_.body[access.instr]) == Spread::Varying;
      // A masked load waits for its mask, which in a `while` waits for the pass before.
      plan_.accesses[access.instr] = {.stride = gathers ? known_stride : 0,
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
    if (!plan_.row_cuts.empty() && !plan_.streams()) plan_.aligned = ir::none;
  }

  [[nodiscard]] bool starts_rows_on_lines(const ir::Access& store) const {
    const auto on_line = [](std::int64_t bytes) { return bytes % cache_line_bytes == 0; };
    return plan_.row_cuts.empty() && schedule_.buffers[store.buffer].aligned &&
           on_line(store.first.lo) &&
           std::all_of(store.step.begin(), store.step.begin() + last_, on_line);
  }

  /// Whether it moves along the row an element at a time, from an address that can be worked out
  /// before the row begins.
  [[nodiscard]] bool can_align(const ir::Access& store, const ir::Lanes& lanes) const {
    const Instr& instr = kernel_.body[store.instr];
    const auto is_pure = [&](Id id) { return ir::is_pure(kernel_.body[id].kind); };
    return store.affine && std::ranges::all_of(kernel_.sources_of(instr.indices()), is_pure) &&
           lanes.of_address(kernel_, instr) == Spread::Rising;
  }

  /// A vector that straddles two cache lines costs two. A reduction's vectors are fixed by its
  /// range.
  void choose_aligning() {
    // It costs a masked vector a row, for all the accesses, and spares only the few that are in
    // step.
    const auto moves = [&](const ir::Access& access) {
      return !access.affine || access.step[last_] != 0;
    };
    std::int64_t least_vectors = 4 + 2 * std::ranges::count_if(analysis_.accesses, moves);
    // With many stores, there is more to gain than the extra vector costs.
    if (std::ranges::count_if(analysis_.accesses, &ir::Access::write) >= 4 &&
        choose_ends() == Ends::Redone)
      least_vectors = std::min<std::int64_t>(least_vectors, 16);
    if (!launch_.results.empty() || row_ < least_vectors * plan_.lanes) return;
    const ir::Lanes lanes(kernel_, nesting_, true, plan_.row_cuts);
    const auto store = std::ranges::find_if(analysis_.accesses, [&](const ir::Access& access) {
      return access.write && !access.atomic && can_align(access, lanes);
    });
    if (store != analysis_.accesses.end() && !starts_rows_on_lines(*store))
      plan_.aligned = store->instr;
  }

  /// Whether `store` is the only access to its buffer, and writes aligned vectors in order.
  bool can_stream(const ir::Access& store) {
    const bool aligned = plan_.aligned != ir::none ? plan_.aligned == store.instr
                                                   : store.dense && starts_rows_on_lines(store);
    return store.write && store.exact && store.certain && aligned &&
           store.step[last_] == store.first.hi - store.first.lo &&
           std::ranges::count(analysis_.accesses, store.buffer, &ir::Access::buffer) == 1;
  }

  /// An ordinary store first reads its line from memory. That is wasted when the kernel touches so
  /// much that the line will have left the cache before anything uses it.
  [[nodiscard]] bool should_stream(const ir::Access& store) const {
    const bool pays = bytes_touched_ > 2 * config_.cache_bytes &&
                      store.hull.hi - store.hull.lo > config_.cache_bytes / 2 &&
                      !launch_.strategy.cost_depends_on_data;
    const auto view = static_cast<int>(kernel_.body[store.instr].imm);
    return config_.knobs.get(launch_.site, Knob::Streaming).value_or(pays) != 0 && !scans() &&
           std::ranges::count(launch_.strategy.kept_in_cache, view) == 0;
  }

  [[nodiscard]] std::int64_t count_bytes_touched() const {
    std::map<int, std::int64_t> bytes_by_buffer;
    for (const ir::Access& access : analysis_.accesses) {
      std::int64_t& bytes = bytes_by_buffer[access.buffer];
      bytes = std::max(bytes, access.hull.hi - access.hull.lo);
    }
    std::int64_t touched = 0;
    for (const auto& [buffer, bytes] : bytes_by_buffer) touched += bytes;
    return touched;
  }

  void choose_streaming() {
    for (const ir::Access& access : analysis_.accesses) {
      if (can_stream(access) && should_stream(access)) view_of(access).streaming = true;
    }
  }

  /// Stores such as `t(8 * i + k)` fill whole lines together, wherever their vector starts.
  void stream_bundles() {
    for (const ir::Access& store : analysis_.accesses) {
      const auto member = std::ranges::find(plan_.bundled, store.instr, &Bundled::instr);
      if (!store.write || member == plan_.bundled.end()) continue;
      const auto others = std::ranges::count(analysis_.accesses, store.buffer, &ir::Access::buffer);
      if (others == member->stride && store.step[last_] % cache_line_bytes == 0 &&
          starts_rows_on_lines(store) && is_first_of_bundle(*member) && should_stream(store))
        plan_.accesses[member->leader].streams_bundle = true;
    }
  }

  [[nodiscard]] bool is_first_of_bundle(const Bundled& member) const {
    return std::ranges::none_of(plan_.bundled, [&](const Bundled& other) {
      return other.leader == member.leader && other.offset < member.offset;
    });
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
    std::vector<const ir::Access*> furthest;  // in each array, or plane of one
    for (const ir::Access& access : analysis_.accesses) {
      const passes::BufferInfo& buffer = schedule_.buffers[access.buffer];
      const bool is_plane = kernel_.rank > 1 && kernel_.rank < rank_of(access);
      if (!should_prefetch(is_plane ? ir::Interval{0, buffer.bytes} : access.hull) ||
          buffer.rolls || view_of(access).streaming || passes::small_stride(access, kernel_) == 0 ||
          nesting_.parent[access.instr] != ir::none)
        continue;
      const auto leader = std::ranges::find_if(furthest, [&](const ir::Access* other) {
        return other->buffer == access.buffer && other->hull.overlaps(access.hull);
      });
      if (leader == furthest.end()) {
        furthest.push_back(&access);
      } else if (access.first.lo > (*leader)->first.lo) {
        *leader = &access;
      }
    }
    // The CPU's own prefetchers follow only so many runs, and lose each at the end of a page.
    const bool has_many_runs = std::ssize(furthest) > config_.max_streams / 2;
    if (!config_.knobs.get(launch_.site, Knob::Prefetch) && !has_many_runs &&
        analysis_.accesses.size() < least_accesses_to_an_array * furthest.size())
      return;
    for (const ir::Access* leader : furthest)
      plan_.accesses[leader->instr].prefetch_distance = usual_prefetch_distance;
  }

  /// When a table says where each pass of a serial loop takes its vector from, the prefetchers
  /// cannot follow. What is fetched for all the passes must fit the first cache, so it asks only
  /// just ahead.
  void prefetch_across_passes() {
    constexpr int bytes_ahead = 256;
    if (kernel_.has_inner_loop() || !kernel_.has(Kind::For)) return;
    const ir::Lanes lanes(kernel_, nesting_, true, plan_.row_cuts);
    for (const ir::Access& access : analysis_.accesses) {
      const Instr& instr = kernel_.body[access.instr];
      const Id loop = nesting_.parent[access.instr];
      if (instr.kind != Kind::Load || loop == ir::none || kernel_.body[loop].kind != Kind::For)
        continue;
      const auto is_from_table = [&](Id id) {
        return id > loop && kernel_.body[id].kind == Kind::Load;
      };
      if (lanes.of_address(kernel_, instr) == Spread::Rising &&
          std::ranges::any_of(kernel_.sources_of(instr.indices()), is_from_table) &&
          should_prefetch(ir::bytes_of(launch_.views[instr.imm].layout)))
        plan_.accesses[access.instr].prefetch_distance = bytes_ahead / ir::size_of(instr.type);
    }
  }

  /// Enough to deserve code for their ends.
  [[nodiscard]] bool has_many_rows() const {
    constexpr std::int64_t least_rows = 16;
    return launch_.range.size() >= least_rows * row_;
  }

  [[nodiscard]] Gathers choose_gathers() const {
    if (config_.vector_bits < 512) return Gathers::ByLane;
    return config_.gathers_are_slow ? Gathers::ByLaneIfReloaded : Gathers::Whole;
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
  std::int64_t bytes_touched_ = count_bytes_touched();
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
  add(gathers == Gathers::ByLaneIfReloaded, "gathers reload their indices");
  add(gathers == Gathers::Whole, "gathers whole");
  add(aligned != ir::none, "%{} aligned", aligned);
  add(collapsed > 0, "last {} dimensions as one", collapsed + 1);
  add(reduces_in_any_order, "in any order");
  add(used_lanes > 0, "used lanes {}", used_lanes);
  for (std::size_t v = 0; v < views.size(); ++v) {
    add(views[v].read_only, "view{} read-only", v);
    add(views[v].streaming, "view{} streaming", v);
    add(views[v].exclusive, "view{} exclusive", v);
    add(views[v].prefetched, "view{} prefetched", v);
  }
  for (std::size_t id = 0; id < accesses.size(); ++id) {
    add(accesses[id].stride > 0, "%{} stride {}", id, accesses[id].stride);
    add(accesses[id].needs_no_guard, "%{} unguarded", id);
    add(accesses[id].streams_bundle, "%{} streams", id);
    add(accesses[id].prefetch_distance > 0, "%{} prefetches {} ahead", id,
        accesses[id].prefetch_distance);
  }
  for (const Id cut : row_cuts) add(true, "%{} cuts rows", cut);
  for (const auto& [instr, leader, offset, stride] : bundled)
    add(true, "%{} bundled at %{}{:+} by {}", instr, leader, offset, stride);
  return text;
}

}  // namespace sennit::backend::cpu
