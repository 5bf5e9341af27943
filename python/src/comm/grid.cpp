// The blocks under a Grid.
#include "sennit/grid.hpp"

#include <nanobind/stl/tuple.h>

#include "bindings.hpp"

namespace sennit::python {
namespace {

using HeldBlocks = Held<detail::Blocks>;
/// A dimension's cells, whether it is periodic, the ranks asked for along it, and its halo.
using AskedAxis = std::tuple<std::int64_t, bool, int, int>;

void make_blocks(HeldBlocks* self, const HeldCommunicator& ranks,
                 const std::vector<AskedAxis>& axes) {
  std::vector<detail::Bound> cells;
  std::array<bool, detail::max_grid_rank> periodic{};
  std::vector<int> asked, halo;
  for (const auto& [extent, wraps, count, width] : axes) {
    periodic.at(cells.size()) = wraps;
    cells.emplace_back(extent);
    asked.push_back(count);
    halo.push_back(width);
  }
  new (self) HeldBlocks(std::in_place, *ranks, cells, halo, periodic, asked, caller());
}

}  // namespace

void bind_grid(nb::module_& m) {
  m.attr("most_grid_dimensions") = detail::max_grid_rank;
  nb::class_<HeldBlocks>(m, "Blocks")
      .def("__init__", &make_blocks)
      .def("lo", [](const HeldBlocks& self, int dimension) { return self->axis(dimension).lo; })
      .def("hi", [](const HeldBlocks& self, int dimension) { return self->axis(dimension).hi; })
      .def("ranks",
           [](const HeldBlocks& self, int dimension) { return self->axis(dimension).ranks; })
      .def("neighbour", [](const HeldBlocks& self,
                           const std::vector<int>& steps) { return self->neighbour(steps); })
      .def("exchange", [](const HeldBlocks& self, const std::vector<const HeldHandle*>& views,
                          bool corners, bool components_last) {
        working([&, where = caller()] {
          std::vector<detail::Handle> fields;
          fields.reserve(views.size());
          for (const HeldHandle* view : views) fields.push_back(**view);
          self->exchange(fields, {corners, components_last}, where);
        });
      });
}

}  // namespace sennit::python
