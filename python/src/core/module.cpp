#include <nanobind/nanobind.h>

#include "sennit/error.hpp"

NB_MODULE(_core, m) { nanobind::exception<sennit::Error>(m, "Error", PyExc_RuntimeError); }
