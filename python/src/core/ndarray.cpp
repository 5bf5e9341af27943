// What NumPy does not offer of its arrays.
#include "ndarray.hpp"

namespace sennit::python {

void bind_ndarray(nb::module_& m) {
  const nb::object ndarray = nb::module_::import_("numpy").attr("ndarray");
  ndarray_type = reinterpret_cast<PyTypeObject*>(ndarray.inc_ref().ptr());

  m.def("address_of",
        [](nb::handle array) { return std::bit_cast<std::uintptr_t>(array_of(array).data); });
}

}  // namespace sennit::python
