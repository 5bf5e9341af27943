#pragma once

#include "bindings.hpp"

namespace sennit::python {

/// The same object, or an equal int, float, str, bytes or range. `a` may be null.
bool is_same(PyObject* a, PyObject* b);

}  // namespace sennit::python
