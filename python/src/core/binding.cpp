#include "binding.hpp"

#include "ndarray.hpp"

namespace sennit::python {
namespace {

/// The fields of `entry.Binding`.
enum BindingField : std::uint8_t { Places, Launched, Shiftable };

/// So that a pair of buffers that take turns needs no pointing.
constexpr Py_ssize_t least_bindings_to_shift = 2;

/// An array's address, or a Handle's storage and offset. A binding keeps that storage alive.
using Place = std::array<std::intptr_t, 2>;

Place place_of(nb::handle memory) {
  if (PyObject_TypeCheck(memory.ptr(), ndarray_type))
    return {std::bit_cast<std::intptr_t>(array_of(memory).data), 0};
  const detail::Handle& handle = **nb::inst_ptr<HeldHandle>(memory);
  return {std::bit_cast<std::intptr_t>(handle.storage()), handle.layout().offset};
}

nb::bytearray places_of(const nb::list& memory) {
  std::vector<Place> places;
  for (const nb::handle each : memory) places.push_back(place_of(each));
  return nb::bytearray(places.data(), places.size() * sizeof(Place));
}

Place* places_in(PyObject* binding) {
  return reinterpret_cast<Place*>(PyByteArray_AS_STRING(PyTuple_GET_ITEM(binding, Places)));
}

/// Whether the binding's places from `first` on are the call's.
bool has_places(PyObject* binding, Py_ssize_t first, PyObject* memory, const Registers& registers) {
  for (Py_ssize_t k = first; k < PyTuple_GET_SIZE(memory); ++k) {
    if (places_in(binding)[k] != place_of(at(registers, PyTuple_GET_ITEM(memory, k)))) return false;
  }
  return true;
}

bool shift(PyObject* binding, PyObject* memory, const Registers& registers) {
  PyObject* handles = PyTuple_GET_ITEM(binding, Shiftable);
  const Py_ssize_t count = PyTuple_GET_SIZE(handles);
  if (count == 0 || !has_places(binding, count, memory, registers)) return false;
  std::vector<const detail::Handle*> wrapped(count);
  std::vector<std::ptrdiff_t> shifts(count);
  for (Py_ssize_t k = 0; k < count; ++k) {
    wrapped[k] = &**nb::inst_ptr<HeldHandle>(PyTuple_GET_ITEM(handles, k));
    shifts[k] = place_of(at(registers, PyTuple_GET_ITEM(memory, k)))[0] - places_in(binding)[k][0];
  }
  // Only its Replayer launches the graph, and this thread has that, so nothing is waited for.
  if (!detail::shift_graph(**nb::inst_ptr<HeldGraph>(PyTuple_GET_ITEM(binding, Launched)), wrapped,
                           shifts))
    return false;
  for (Py_ssize_t k = 0; k < count; ++k) places_in(binding)[k][0] += shifts[k];
  return true;
}

}  // namespace

nb::object find_graph(PyObject* bindings, PyObject* memory, const Registers& registers) {
  const Py_ssize_t count = PyList_GET_SIZE(bindings);
  for (Py_ssize_t k = count; k-- > 0;) {
    PyObject* binding = PyList_GET_ITEM(bindings, k);
    if (has_places(binding, 0, memory, registers))
      return nb::borrow(PyTuple_GET_ITEM(binding, Launched));
  }
  for (Py_ssize_t k = count; count >= least_bindings_to_shift && k-- > 0;) {
    PyObject* binding = PyList_GET_ITEM(bindings, k);
    if (shift(binding, memory, registers)) return nb::borrow(PyTuple_GET_ITEM(binding, Launched));
  }
  return {};
}

void bind_places(nb::module_& m) { m.def("places_of", &places_of); }

}  // namespace sennit::python
