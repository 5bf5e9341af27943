// What the modules use of Python's C API beyond its stable ABI, in terms of that.
#pragma once

#include <nanobind/nanobind.h>

#ifdef Py_LIMITED_API

namespace sennit::python {

/// Borrowed, for an attribute that its owner keeps. Null if there is none.
inline PyObject* kept_attribute(PyObject* owner, PyObject* name) {
  PyObject* value = PyObject_GetAttr(owner, name);
  value ? Py_DecRef(value) : PyErr_Clear();
  return value;
}

inline PyTypeObject* function_type() {
  static PyObject* const type =
      kept_attribute(PyImport_ImportModule("types"), PyUnicode_InternFromString("FunctionType"));
  return reinterpret_cast<PyTypeObject*>(type);
}

}  // namespace sennit::python

#define SENNIT_ATTRIBUTE(owner, name)                                   \
  sennit::python::kept_attribute(owner, [] {                            \
    static PyObject* const interned = PyUnicode_InternFromString(name); \
    return interned;                                                    \
  }())

// NOLINTBEGIN(readability-identifier-naming)
#undef PySequence_Fast_GET_ITEM
#undef PySequence_Fast_GET_SIZE
#define PySequence_Fast_GET_ITEM(of, k) \
  (PyList_Check(of) ? PyList_GetItem(of, k) : PyTuple_GetItem(of, k))
#define PySequence_Fast_GET_SIZE Py_SIZE
#define PyByteArray_AS_STRING PyByteArray_AsString
#define PyBytes_AS_STRING PyBytes_AsString
#define PyCell_GET(cell) SENNIT_ATTRIBUTE(cell, "cell_contents")
#define PyDict_GET_SIZE PyDict_Size
#define PyFloat_AS_DOUBLE PyFloat_AsDouble
#define PyFunction_Check(object) Py_IS_TYPE(object, sennit::python::function_type())
#define PyFunction_GET_CLOSURE(function) SENNIT_ATTRIBUTE(function, "__closure__")
#define PyFunction_GET_CODE(function) SENNIT_ATTRIBUTE(function, "__code__")
#define PyFunction_GET_GLOBALS(function) SENNIT_ATTRIBUTE(function, "__globals__")
#define PyGILState_Check() (PyThreadState_GetDict() != nullptr)
#define PyList_GET_ITEM PyList_GetItem
#define PyList_GET_SIZE Py_SIZE
#define PyTuple_GET_ITEM PyTuple_GetItem
#define PyTuple_GET_SIZE Py_SIZE
// NOLINTEND(readability-identifier-naming)
#define SENNIT_DICT_OF_FUNCTION(function) SENNIT_ATTRIBUTE(function, "__dict__")

#else

#define SENNIT_DICT_OF_FUNCTION(function) (reinterpret_cast<PyFunctionObject*>(function)->func_dict)

#endif
