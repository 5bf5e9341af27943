// remove_dead_stores knows only runs of bytes, and so misses a store to the interior of a grid.
#include <algorithm>
#include <map>
#include <utility>

#include "ir/analysis/element_box.hpp"
#include "ir/analysis/lattice.hpp"
#include "ir/boxes.hpp"
#include "passes/memory/byte_set.hpp"
#include "passes/memory/edge_loop.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

constexpr std::size_t most_lattices = 16;
constexpr std::size_t most_unwritten_boxes = 512;
constexpr std::size_t most_boxes_zeroed = 8;
/// A smaller array is zeroed whole in the time that its edges would take.
constexpr std::int64_t least_bytes_shrunk = 32 << 10;

/// A temporary, at one point after its fill.
struct Contents {
  std::vector<ir::Box> unwritten;
  std::vector<ir::Lattice> written;  // these also serve a grid that is laid flat
};

struct Temporary {
  void write(const Footprint& store, const ir::Box& range) {
    const ir::Lattice lattice(store, range);
    std::erase_if(contents.written, [&](const ir::Lattice& old) { return lattice.holds(old); });
    if (contents.written.size() < most_lattices) contents.written.push_back(lattice);
    const auto [box, is_full] = ir::elements_touched(store, range, array);
    if (!is_full || contents.unwritten.size() > most_unwritten_boxes) return;
    for (const ir::Box& old : std::exchange(contents.unwritten, {})) {
      const ir::Box common = ir::intersection(old, box);
      if (common.size() == 0) contents.unwritten.push_back(old);
      if (common.size() > 0) keep_rest(old, common);
    }
  }

  void read(const Footprint& load, const ir::Box& range) {
    const auto holds = [&](const ir::Lattice& written) { return written.holds({load, range}); };
    if (std::ranges::any_of(contents.written, holds)) return;
    const ir::Box box = ir::elements_touched(load, range, array).box;
    for (const ir::Box& old : std::exchange(contents.unwritten, {})) {
      const ir::Box common = ir::intersection(old, box);
      if (common.size() == 0) {
        contents.unwritten.push_back(old);
      } else {
        // A whole edge at once makes for fewer loops than its parts would.
        keep_rest(old, zeroed.emplace_back(old.size() <= array.size() / 8 ? old : common));
      }
    }
  }

  void keep_rest(const ir::Box& old, const ir::Box& part) {
    std::ranges::copy(ir::rim_of(old, part), std::back_inserter(contents.unwritten));
  }

  ir::Layout array;  // it has no dimensions until its fill
  Contents contents;
  std::vector<ir::Box> zeroed;  // what may be read before it is written
  bool keeps_fill = false;
};

/// Joins the boxes whose hull adds nothing to them.
std::vector<ir::Box> joined(const std::vector<ir::Box>& boxes) {
  std::vector<ir::Box> fewer;
  for (ir::Box box : boxes) {
    for (auto other = fewer.begin(); other != fewer.end();) {
      const ir::Box hull = ir::hull_of(box, *other);
      if (hull.size() + ir::intersection(box, *other).size() > box.size() + other->size()) {
        ++other;
        continue;
      }
      box = hull;
      fewer.erase(other);
      other = fewer.begin();
    }
    fewer.push_back(box);
  }
  return fewer;
}

class FillShrinker {
 public:
  explicit FillShrinker(Schedule& schedule) : schedule_(schedule) {}

  void run() && {
    follow(schedule_.steps);
    for_each_body(schedule_.steps, [&](std::vector<Step>& body) { replace_fills(body); });
  }

 private:
  void follow(const std::vector<Step>& steps) {
    for (const Step& step : steps) {
      if (const auto* control = std::get_if<Control>(&step)) {
        follow(*control);
      } else {
        follow(*step_as<Launch>(step));
      }
    }
  }

  void follow(const Control& control) {
    std::map<int, Contents> if_skipped;
    for (const int buffer : buffers_used(control.body)) {
      const auto found = temporaries_.find(buffer);
      if (!control.runs_for_certain() && found != temporaries_.end())
        if_skipped[buffer] = found->second.contents;
    }
    follow(control.body);
    for (auto& [buffer, contents] : if_skipped) temporaries_[buffer].contents = std::move(contents);
  }

  void follow(const Launch& launch) {
    // Stores such as `t(8 * i + k)` cover together what none of them covers alone.
    std::map<std::pair<int, decltype(Footprint::step)>, ByteSet> side_by_side;
    std::vector<Footprint> dense;  // a serial loop has made these only once it ends
    for (Access access : launch.analyse().accesses) {
      const BufferInfo& buffer = schedule_.buffers[access.buffer];
      if (!buffer.is_array || buffer.kept || access.hull.empty()) continue;
      Temporary& temporary = temporaries_[access.buffer];
      const bool is_filled = temporary.array.rank > 0;
      if (launch.role == Role::Fill) {
        temporary.keeps_fill |= is_filled || access.hull != ir::Interval{0, buffer.bytes};
        temporary.array = ir::row_major(launch.views[0].layout);
        temporary.contents = {{{.hi = temporary.array.extents, .rank = temporary.array.rank}}};
      } else if (!access.write || access.atomic) {
        temporary.keeps_fill |= !is_filled;
        if (!temporary.contents.unwritten.empty()) temporary.read(access, launch.range);
      } else if (temporary.contents.unwritten.empty()) {
        continue;
      } else if (access.exact && access.certain) {
        ByteSet& bytes = side_by_side[{access.buffer, access.step}];
        bytes.add(access.first);
        access.first = bytes.run_holding(access.first.lo);
        temporary.write(access, launch.range);
      } else if (access.dense) {
        dense.push_back(
            {.buffer = access.buffer, .dense = true, .first = access.hull, .hull = access.hull});
      }
    }
    for (const Footprint& store : dense) temporaries_[store.buffer].write(store, {});
  }

  /// What stands for a fill; empty if it must stay as it is.
  [[nodiscard]] std::optional<std::vector<Step>> loops_for(const KernelStep& fill) const {
    const auto found =
        fill.views.empty() ? temporaries_.end() : temporaries_.find(fill.views[0].buffer);
    if (fill.role != Role::Fill || found == temporaries_.end() || found->second.keeps_fill)
      return std::nullopt;
    const auto& [buffer, temporary] = *found;
    const std::vector<ir::Box> boxes = joined(temporary.zeroed);
    std::int64_t elements = 0;
    for (const ir::Box& box : boxes) elements += box.size();
    const bool pays = boxes.size() <= most_boxes_zeroed && elements <= temporary.array.size() / 4 &&
                      schedule_.buffers[buffer].bytes >= least_bytes_shrunk;
    if (!boxes.empty() && !pays) return std::nullopt;
    std::vector<Step> loops;
    loops.reserve(boxes.size());
    for (const ir::Box& box : boxes)
      loops.emplace_back(zeroing(fill, ir::part_of(temporary.array, box)));
    return loops;
  }

  [[nodiscard]] KernelStep zeroing(const KernelStep& fill, const ir::Layout& part) const {
    const int buffer = fill.views[0].buffer;
    Source source = fill.loops[0];
    source.label = schedule_.buffers[buffer].label;
    return make_edge_loop(fill, std::move(source), part, {buffer},
                          [&](ir::Builder& out, std::span<const Id> at) {
                            out.store(0, at, out.constant(part.type, 0));
                          });
  }

  /// The loops go just before the array's first use, where they can join its pipeline.
  void replace_fills(std::vector<Step>& body) const {
    std::map<int, std::vector<Step>> waiting;
    std::vector<Step> done;
    done.reserve(body.size());
    for (Step& step : body) {
      const auto* launch = std::get_if<KernelStep>(&step);
      if (auto loops = launch ? loops_for(*launch) : std::nullopt) {
        if (!loops->empty()) waiting[launch->views[0].buffer] = *std::move(loops);
        continue;
      }
      for (const int buffer : waiting.empty() ? std::vector<int>() : buffers_used({&step, 1})) {
        if (auto loops = waiting.extract(buffer))
          std::ranges::move(loops.mapped(), std::back_inserter(done));
      }
      done.push_back(std::move(step));
    }
    for (auto& [buffer, loops] : waiting) std::ranges::move(loops, std::back_inserter(done));
    body = std::move(done);
  }

  Schedule& schedule_;
  std::map<int, Temporary> temporaries_;
};

}  // namespace

void shrink_fills(Resolved& schedule) { FillShrinker(schedule).run(); }

}  // namespace sennit::passes
