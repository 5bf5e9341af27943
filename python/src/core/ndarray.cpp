// Changing a NumPy array in ways that NumPy does not offer, while a body that reaches it is
// recorded.
#include "ndarray.hpp"

namespace sennit::python {

void bind_ndarray(nb::module_& m) {
  const nb::object ndarray = nb::module_::import_("numpy").attr("ndarray");
  ndarray_type = reinterpret_cast<PyTypeObject*>(ndarray.inc_ref().ptr());

  m.def("address_of",
        [](nb::handle array) { return std::bit_cast<std::uintptr_t>(array_of(array).data); });
  // NumPy refuses to unlock an array whose memory is not its own, even one that it locked.
  m.def("set_writeable", [](nb::handle array, bool writeable) {
    int& flags = array_of(array).flags;
    flags = writeable ? flags | writeable_flag : flags & ~writeable_flag;
  });

  // A class statement would make a subclass that the collector tracks, and so of another layout.
  static PyType_Slot no_slots{0, nullptr};
  static PyType_Spec spec{"numpy.ndarray", 0, 0, Py_TPFLAGS_DEFAULT, &no_slots};
  static const nb::handle watched = PyType_FromSpecWithBases(&spec, ndarray.ptr());
  if (!watched.is_valid()) throw nb::python_error();
  m.def("watched_type", []() -> nb::typed<nb::object, nb::any> { return nb::borrow(watched); });
  // The caller keeps the array alive until it has changed it back.
  m.def("set_watched", [](nb::handle array, bool is_watched) {
    auto* const subclass = reinterpret_cast<PyTypeObject*>(watched.ptr());
    if (Py_TYPE(array.ptr()) != (is_watched ? ndarray_type : subclass)) return false;
    Py_SET_TYPE(array.ptr(), is_watched ? subclass : ndarray_type);
    return true;
  });
}

}  // namespace sennit::python
