// A NumPy array, seen without NumPy's headers.
#pragma once

#include "bindings.hpp"

namespace sennit::python {

/// The start of NumPy's PyArrayObject, which its ABI fixes.
struct Array {
  PyObject head;
  char* data;
  int rank;
  const Py_ssize_t* shape;
  const Py_ssize_t* strides;
  PyObject* base;
  PyObject* dtype;
  int flags;
};
inline constexpr int aligned_flag = 0x100;
inline constexpr int writeable_flag = 0x400;

inline PyTypeObject* ndarray_type = nullptr;

inline Array& array_of(nb::handle object) {
  if (!PyObject_TypeCheck(object.ptr(), ndarray_type)) throw nb::type_error("not a NumPy array");
  return *reinterpret_cast<Array*>(object.ptr());
}

}  // namespace sennit::python
