// Which of an entry's graphs suits the memory that a call has.
#pragma once

#include "steps.hpp"

namespace sennit::python {

/// From a list of `entry.Binding`, for the NumPy arrays and Handles in a tuple of registers. It may
/// point one at other arrays. Null if none will do.
nb::object find_graph(PyObject* bindings, PyObject* memory, const Registers& registers);

}  // namespace sennit::python
