#include <algorithm>
#include <map>

#include "comm/messages/message.hpp"
#include "comm/transport/tags.hpp"
#include "runtime/api/transfers.hpp"
#include "sennit/grid.hpp"

namespace sennit::detail {
namespace {

using Direction = std::array<int, max_grid_rank>;
using Fields = std::span<const Handle>;

class HaloExchange {
 public:
  HaloExchange(const Blocks& blocks, const HaloOptions& options, Location where)
      : blocks_(blocks), options_(options), source_{"exchange_halo", {}, where} {}

  void run(Fields views) const {
    runtime::records_transfers(source_);
    std::map<std::pair<Type, int>, std::vector<Handle>> by_type;
    for (const Handle& view : views) {
      check(view);
      by_type[{view.layout().type, view.layout().parts}].push_back(view);
    }
    run_deferred([&] {
      for (const bool sends : {true, false}) {
        for (const auto& [type, fields] : by_type) each_direction(fields, sends);
      }
    });
  }

 private:
  /// The dimension of the view that is the grid's first.
  [[nodiscard]] int first_of(const Handle& view) const {
    return options_.components_last ? 0 : view.layout().rank - blocks_.rank;
  }

  void check(const Handle& view) const {
    if (!view.storage()) fail(source_, "a view is empty (default-constructed)");
    for (int d = 0; d < blocks_.rank; ++d) {
      const Blocks::Axis& axis = blocks_.axes[d];
      const std::int64_t extent = axis.hi - axis.lo + 2 * std::int64_t{axis.halo};
      const int own = first_of(view) + d;
      if (view.layout().extents[own] != extent)
        fail(source_,
             "\"{}\" has the extent {} in dimension {}, but the block with its halo has {}",
             view.label(), view.layout().extents[own], own, extent);
    }
  }

  /// The halo on that side, or else the cells of the block that are next to it.
  [[nodiscard]] Handle part(const Handle& view, const Direction& side, bool outside) const {
    const Layout& layout = view.layout();
    std::array<Selection, max_rank> selections;
    for (int d = 0; d < layout.rank; ++d) selections[d] = {0, layout.extents[d]};
    for (int d = 0; d < blocks_.rank; ++d) {
      Selection& along = selections[first_of(view) + d];
      const std::int64_t halo = blocks_.axes[d].halo, end = along.hi - halo;
      const std::int64_t lo = side[d] < 0 ? (outside ? 0 : halo) : (outside ? end : end - halo);
      along = side[d] == 0 ? Selection{halo, end} : Selection{lo, lo + halo};
    }
    return view.select(std::span(selections).first(layout.rank));
  }

  void each_direction(Fields fields, bool sends) const {
    for (int code = 0; code < 27; ++code) {
      const Direction to{code / 9 - 1, code / 3 % 3 - 1, code % 3 - 1},
          from{-to[0], -to[1], -to[2]};
      int moves = 0;
      bool exists = true;
      for (int d = 0; d < max_grid_rank; ++d) {
        moves += to[d] != 0 ? 1 : 0;
        exists &= to[d] == 0 || (d < blocks_.rank && blocks_.axes[d].halo > 0);
      }
      if (!exists || moves == 0 || (moves > 1 && !options_.corners)) continue;

      const int other = blocks_.neighbour(sends ? to : from);
      std::vector<Handle> parts;
      for (const Handle& view : fields) parts.push_back(part(view, sends ? to : from, !sends));
      if (other != blocks_.communicator.rank()) {
        transfer(parts, sends, other, comm::tags::first_of_halo + code);
        continue;
      }
      for (std::size_t k = 0; !sends && k < parts.size(); ++k)
        record_copy(parts[k], part(fields[k], to, false), source_.where);
    }
  }

  /// Several parts travel side by side in a temporary.
  void transfer(Fields parts, bool sends, int other, int tag) const {
    const auto submit = [&](const Handle& view) {
      comm::submit_message(Inside::of(blocks_.communicator), source_,
                           {sends, view, other, tag, source_.where});
    };
    if (parts.size() == 1 || other == no_rank) return submit(parts.front());
    std::int64_t count = 0;
    for (const Handle& each : parts) count += each.layout().size();
    const Layout& first = parts.front().layout();
    const Bound length = count;
    const Handle packed = Handle::allocate({"halos", source_.where.file, source_.where.line},
                                           {first.type, first.parts}, {&length, 1});
    if (!sends) submit(packed);
    std::int64_t offset = 0;
    for (const Handle& each : parts) {
      Layout layout = each.layout();
      layout.offset = offset;
      for (std::int64_t d = layout.rank - 1, stride = 1; d >= 0; stride *= layout.extents[d--])
        layout.strides[d] = stride;
      offset += layout.size() * ir::element_bytes(layout);
      const Handle place(packed.storage(), layout);
      record_copy(sends ? place : each, sends ? each : place, source_.where);
    }
    if (sends) submit(packed);
  }

  const Blocks& blocks_;
  const HaloOptions& options_;
  Source source_;
};

}  // namespace

void Blocks::exchange(std::span<const Handle> views, const HaloOptions& options,
                      Location where) const {
  HaloExchange(*this, options, where).run(views);
}

}  // namespace sennit::detail
