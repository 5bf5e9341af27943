#include "bindings.hpp"

NB_MODULE(_comm, m) {
  using namespace sennit::python;
  // A class comes before the signatures that name it.
  nb::module_::import_("sennit._collective");
  bind_communicator(m);
  bind_transfers(m);
  bind_grid(m);
  bind_local_group(m);
}
