// The parts of `sennit._comm`: the untyped entry points of sennit::comm, for the package's Python.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "caller.hpp"
#include "handle.hpp"
#include "sennit/comm.hpp"

namespace sennit::python {

using namespace nb::literals;

using HeldCommunicator = Held<Communicator>;

inline const detail::CommunicatorRef& group_of(const HeldCommunicator& ranks) {
  return detail::Inside::of(*ranks);
}

void bind_communicator(nb::module_& m);
void bind_transfers(nb::module_& m);
void bind_grid(nb::module_& m);
void bind_local_group(nb::module_& m);

}  // namespace sennit::python
