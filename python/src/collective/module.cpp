#include "bindings.hpp"

NB_MODULE(_collective, m) {
  using namespace sennit::python;
  // A class comes before the signatures that name it.
  bind_report(m);
  bind_plan(m);
  bind_chunks(m);
  bind_worker(m);
  bind_program(m);
}
