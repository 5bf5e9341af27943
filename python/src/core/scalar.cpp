// Looking at a replay's result, with no Python frame: that would be a tenth of a short replay.
#include "bindings.hpp"

namespace sennit::python {
namespace {

template <PyTypeObject* Wanted, PyObject* (*Convert)(PyObject*)>
PyObject* held_as(PyObject* self, PyObject* /*unused*/) {
  static PyObject* const held_name = PyUnicode_InternFromString("_held");
  PyObject* held = PyObject_GetAttr(self, held_name);
  if (!held || Py_TYPE(held) == Wanted) return held;
  Py_DECREF(held);
  const nb::object value = nb::steal(PyObject_CallMethod(self, "_on_host", nullptr));
  return value.is_valid() ? Convert(value.ptr()) : nullptr;
}

}  // namespace

void bind_scalar(nb::module_& m) {
  static std::array<PyMethodDef, 2> methods{
      {{"__float__", held_as<&PyFloat_Type, PyNumber_Float>, METH_NOARGS, nullptr},
       {"__int__", held_as<&PyLong_Type, PyNumber_Long>, METH_NOARGS, nullptr}}};
  m.def("add_conversions", [](const nb::type_object& stored) {
    for (PyMethodDef& method : methods) {
      stored.attr(method.ml_name) =
          nb::steal(PyDescr_NewMethod(reinterpret_cast<PyTypeObject*>(stored.ptr()), &method));
    }
  });
}

}  // namespace sennit::python
