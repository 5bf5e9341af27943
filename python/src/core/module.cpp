#include "bindings.hpp"
#include "sennit/error.hpp"

NB_MODULE(_core, m) {
  using namespace sennit::python;
  // Recorded work may hold Python's objects until the process ends.
  nb::set_leak_warnings(false);
  const nb::exception<sennit::Error> error(m, "Error", PyExc_RuntimeError);
  error.attr("__doc__") = "A mistake in the use of Sennit, or work that failed as it ran.";
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*unused*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Raised& raised) {
      PyErr_SetObject(PyExceptionInstance_Class(raised.exception.get()), raised.exception.get());
    }
  });

  // A class comes before the signatures that name it.
  bind_handle(m);
  bind_devices(m);
  bind_tracer(m);
  bind_loops(m);
  bind_calls(m);
  bind_reports(m);
  bind_graph(m);
  bind_ndarray(m);
  bind_guards(m);
  bind_steps(m);
  bind_places(m);
  bind_replayer(m);
  bind_scalar(m);
  bind_loop_template(m);
}
