// Checks that Python's objects are as they were.
//
// What is checked is plain tuples, so that Python's collector can see through them.
#include "guards.hpp"

namespace sennit::python {
namespace {

bool has_items(PyObject* sequence, PyObject* items) {
  const Py_ssize_t count = PyTuple_GET_SIZE(items);
  if (PySequence_Fast_GET_SIZE(sequence) != count) return false;
  for (Py_ssize_t k = 0; k < count; ++k) {
    if (!is_same(PySequence_Fast_GET_ITEM(sequence, k), PyTuple_GET_ITEM(items, k))) return false;
  }
  return true;
}

bool has_entries(PyObject* dict, PyObject* keys, PyObject* values) {
  if (PyDict_GET_SIZE(dict) != PyTuple_GET_SIZE(keys)) return false;
  PyObject *key = nullptr, *value = nullptr;
  for (Py_ssize_t place = 0, k = 0; PyDict_Next(dict, &place, &key, &value); ++k) {
    if (!is_same(key, PyTuple_GET_ITEM(keys, k)) || !is_same(value, PyTuple_GET_ITEM(values, k)))
      return false;
  }
  return true;
}

/// A guard is `(check, holder, key, value)`. A cell's key stands for its being empty.
enum class Check : std::uint8_t { Item, NoItem, Cell, Attribute, Items, Entries, Call };

bool holds(PyObject* guard) {
  PyObject *holder = PyTuple_GET_ITEM(guard, 1), *key = PyTuple_GET_ITEM(guard, 2),
           *value = PyTuple_GET_ITEM(guard, 3);
  switch (static_cast<Check>(PyLong_AsLong(PyTuple_GET_ITEM(guard, 0)))) {
    case Check::Item: return is_same(PyDict_GetItem(holder, key), value);
    case Check::NoItem: return PyDict_GetItem(holder, key) == nullptr;
    case Check::Cell: {
      PyObject* contents = PyCell_GET(holder);
      return is_same(contents ? contents : key, value);
    }
    case Check::Attribute: return is_same(nb::getattr(holder, key, nb::handle()).ptr(), value);
    case Check::Items: return has_items(holder, value);
    case Check::Entries: return has_entries(holder, key, value);
    case Check::Call: return is_same(nb::handle(key)(nb::handle(holder)).ptr(), value);
  }
  return false;
}

Py_ssize_t first_broken(PyObject* guards) {
  for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(guards); ++k) {
    if (!holds(PyTuple_GET_ITEM(guards, k))) return k;
  }
  return -1;
}

}  // namespace

bool is_same(PyObject* a, PyObject* b) {
  if (a == b) return true;
  if (!a || Py_TYPE(a) != Py_TYPE(b)) return false;
  if (PyFloat_Check(a))
    return std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(a)) ==
           std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(b));
  return (PyLong_CheckExact(a) || PyUnicode_CheckExact(a) || PyBytes_CheckExact(a) ||
          PyRange_Check(a)) &&
         PyObject_RichCompareBool(a, b, Py_EQ) == 1;
}

void bind_guards(nb::module_& m) {
  nb::enum_<Check>(m, "Check", nb::is_arithmetic())
      .value("Item", Check::Item)
      .value("NoItem", Check::NoItem)
      .value("Cell", Check::Cell)
      .value("Attribute", Check::Attribute)
      .value("Items", Check::Items)
      .value("Entries", Check::Entries)
      .value("Call", Check::Call);
  m.def("first_broken", [](const nb::tuple& guards) { return first_broken(guards.ptr()); });
}

}  // namespace sennit::python
