#pragma once

#include "bindings.hpp"

namespace sennit::python {

/// Of a tuple of guards; -1 if all hold.
Py_ssize_t first_broken(PyObject* guards);
/// Each of `expected` is `(value,)`, `(signature, dtype)`, or `(type, describe, description)`.
bool matches(PyObject* arguments, PyObject* expected);

}  // namespace sennit::python
