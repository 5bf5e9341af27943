// Checks that a function's arguments and surroundings are as they were when it was captured.
//
// What is checked is plain tuples, so that Python's collector can see through them.
#include "guards.hpp"

#include "ndarray.hpp"

namespace sennit::python {
namespace {

/// Which memory an array names, and how. Its dtype must be kept alive.
class Signature {
 public:
  explicit Signature(const Array& array) {
    words_[0] = std::bit_cast<Py_ssize_t>(array.data);
    words_[1] = std::bit_cast<Py_ssize_t>(array.dtype);
    words_[2] = array.rank | (array.flags & writeable_flag);
    for (int d = 0; d < std::min(array.rank, detail::max_rank); ++d) {
      words_[count_++] = array.shape[d];
      words_[count_++] = array.strides[d];
    }
  }
  [[nodiscard]] std::string_view bytes() const {
    return {reinterpret_cast<const char*>(words_.data()), count_ * sizeof(Py_ssize_t)};
  }

 private:
  std::array<Py_ssize_t, 3 + 2 * detail::max_rank> words_;
  std::size_t count_ = 3;
};

std::string_view bytes_of(PyObject* bytes) {
  return {PyBytes_AS_STRING(bytes), static_cast<std::size_t>(PyBytes_GET_SIZE(bytes))};
}

bool has_signature(PyObject* object, PyObject* signature) {
  return PyObject_TypeCheck(object, ndarray_type) &&
         Signature(*reinterpret_cast<Array*>(object)).bytes() == bytes_of(signature);
}

/// The same object, or an equal int, float, str or bytes.
bool is_same(PyObject* a, PyObject* b) {
  if (a == b) return true;
  if (!a || Py_TYPE(a) != Py_TYPE(b)) return false;
  if (PyFloat_Check(a))
    return std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(a)) ==
           std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(b));
  return (PyLong_CheckExact(a) || PyUnicode_CheckExact(a) || PyBytes_CheckExact(a)) &&
         PyObject_RichCompareBool(a, b, Py_EQ) == 1;
}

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
enum class Check : std::uint8_t { Item, NoItem, Cell, Attribute, Items, Entries, Array, Call };

bool holds(PyObject* guard) {
  PyObject *holder = PyTuple_GET_ITEM(guard, 1), *key = PyTuple_GET_ITEM(guard, 2),
           *value = PyTuple_GET_ITEM(guard, 3);
  switch (static_cast<Check>(PyLong_AsLong(PyTuple_GET_ITEM(guard, 0)))) {
    case Check::Item: return is_same(PyDict_GetItem(holder, key), value);
    case Check::NoItem: return PyDict_GetItem(holder, key) == nullptr;
    case Check::Cell: return is_same(PyCell_GET(holder) ? PyCell_GET(holder) : key, value);
    case Check::Attribute: return is_same(nb::getattr(holder, key, nb::handle()).ptr(), value);
    case Check::Items: return has_items(holder, value);
    case Check::Entries: return has_entries(holder, key, value);
    case Check::Array: return has_signature(holder, value);
    case Check::Call: return is_same(nb::handle(key)(nb::handle(holder)).ptr(), value);
  }
  return false;
}

}  // namespace

Py_ssize_t first_broken(PyObject* guards) {
  for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(guards); ++k) {
    if (!holds(PyTuple_GET_ITEM(guards, k))) return k;
  }
  return -1;
}

bool matches(PyObject* arguments, PyObject* expected) {
  const Py_ssize_t count = PyTuple_GET_SIZE(arguments);
  if (count != PyTuple_GET_SIZE(expected)) return false;
  for (Py_ssize_t k = 0; k < count; ++k) {
    PyObject *argument = PyTuple_GET_ITEM(arguments, k), *wanted = PyTuple_GET_ITEM(expected, k),
             *first = PyTuple_GET_ITEM(wanted, 0);
    switch (PyTuple_GET_SIZE(wanted)) {
      case 1:
        if (!is_same(argument, first)) return false;
        break;
      case 2:
        if (!has_signature(argument, first)) return false;
        break;
      default:
        if (!nb::handle(argument).type().is(first)) return false;
        const nb::object described = nb::handle(PyTuple_GET_ITEM(wanted, 1))(nb::handle(argument));
        if (!described.equal(nb::handle(PyTuple_GET_ITEM(wanted, 2)))) return false;
    }
  }
  return true;
}

void bind_guards(nb::module_& m) {
  nb::enum_<Check>(m, "Check", nb::is_arithmetic())
      .value("Item", Check::Item)
      .value("NoItem", Check::NoItem)
      .value("Cell", Check::Cell)
      .value("Attribute", Check::Attribute)
      .value("Items", Check::Items)
      .value("Entries", Check::Entries)
      .value("Array", Check::Array)
      .value("Call", Check::Call);
  m.def("first_broken", [](const nb::tuple& guards) { return first_broken(guards.ptr()); });
  m.def("signature_of", [](nb::handle array) {
    const Signature signature(array_of(array));
    return nb::bytes(signature.bytes().data(), signature.bytes().size());
  });
}

}  // namespace sennit::python
